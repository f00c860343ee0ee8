"""Many scripts, some at a time, until enough requests have been compared."""

import time
import traceback
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from secrets import randbelow, token_bytes, token_hex
from threading import Lock

from compat_tests.differential.compare import Difference
from compat_tests.differential.comparison import Comparison
from compat_tests.differential.generator import play_seed
from compat_tests.differential.moves import THEMES
from compat_tests.differential.script import BY_NAME, Step
from compat_tests.differential.setups import make_ready
from compat_tests.differential.shrink import shrink
from compat_tests.differential.side import Target
from odradek.wire.messages.alter_user_scram_credentials import (
    AlterUserScramCredentialsRequest,
    ScramCredentialDeletion,
    ScramCredentialUpsertion,
)
from odradek.wire.messages.api_versions import ApiVersionsRequest
from tests.support.raw import RawClient

_PARKED_AFTER_IN_REPLAYS_S = 0.1
_MOST_BROKEN = 10  # then a broker is probably gone
_MOST_TRIES = 6  # of replays, since random member ids can send one another way
_REQUESTS_PER_LINE = 10_000
REQUESTS_PER_RACE = 20_000
_DATA = ("records", "base_offset", "committed_offset")


def fresh_seed():
    return randbelow(10**12)


def is_in_data(difference):
    return any(name in _DATA for name in difference.path.split("."))


def gravest(differences):
    """The first one in data, or else the first. A missing record shows in the high watermark before the records."""
    return max(differences, key=is_in_data)


@dataclass
class Found:
    seed: int
    difference: Difference
    steps: list[Step]
    times: int = 1

    def __str__(self):
        return "\n".join(
            [
                f"{self.difference.kind} (seed {self.seed}, {self.times} times)",
                *map(str, self.steps),
                str(self.difference),
            ]
        )


@dataclass
class Campaign:
    kafka: Target
    odradek: Target
    length: int = 250
    themes: Collection[str] = tuple(THEMES)
    replays: int = 2
    """How often a difference gets the chance to show again. With 0, each is taken as it is."""
    tell: Callable[[str], object] = lambda _: None
    """Gets a line about the progress now and then, and one for each new difference."""
    versions: dict[str, list[int]] = field(default_factory=dict)
    """By API, those that both brokers serve."""
    scripts: int = 0
    compared: Counter = field(default_factory=Counter)
    """The requests whose two answers were compared, by API and version. Replays do not count."""
    endings: Counter = field(default_factory=Counter)
    """The scripts that ended early, by reason."""
    emptied: Counter = field(default_factory=Counter)
    """The groups that were emptied so that a script could go on, by reason."""
    seeds: list[int] = field(default_factory=list)
    explained: Counter = field(default_factory=Counter)
    unexplained: dict[str, Found] = field(default_factory=dict)
    """The shortest script of each kind."""
    races: list[Found] = field(default_factory=list)
    """Differences whose scripts were clean in every replay."""
    broken: dict[int, str] = field(default_factory=dict)
    """The scripts that could not be played to an end, each with its traceback."""

    @property
    def race_budget(self):
        return 1 + self.compared.total() // REQUESTS_PER_RACE

    @property
    def is_within_budget(self):
        """A difference in data, or of one kind in two scripts, is no accident of timing, whatever the budget."""
        if any(is_in_data(found.difference) for found in self.races):
            return False
        return len({found.difference.kind for found in self.races}) == len(self.races) <= self.race_budget

    @property
    def is_clean(self):
        return self.compared.total() > 0 and not self.unexplained and not self.broken and self.is_within_budget

    def run(self, requests, first_seed=0, threads=8, limit_s=float("inf"), seeds=None):
        """With `seeds`, it ends when those are played."""
        deadline = time.monotonic() + limit_s
        self.versions = _common_versions(self.kafka.addresses[0], self.odradek.addresses[0])
        for target in (self.kafka, self.odradek):
            make_ready(target)
        seeds, self._lock = iter(seeds or count(first_seed)), Lock()

        def work(_):
            while self.compared.total() < requests and len(self.broken) < _MOST_BROKEN and time.monotonic() < deadline:
                if (seed := next(seeds, None)) is None:
                    return
                self.seeds.append(seed)
                try:
                    self._play(seed)
                except Exception:  # one script's failure should not cost the results of the others
                    self.broken[seed] = traceback.format_exc()

        with _spare_credentials(self.kafka.addresses[0]), ThreadPoolExecutor(threads) as pool:
            try:
                list(pool.map(work, range(threads)))
            finally:
                deadline = 0  # after Ctrl-C, no script is begun

    def _play(self, seed):
        with Comparison(self.kafka, self.odradek) as comparison:
            play_seed(seed, comparison, self.versions, self.length, self.themes)
        found = Found(seed, gravest(comparison.unexplained), comparison.steps) if comparison.unexplained else None
        is_race = False
        if found and self.replays and found.difference.kind not in self.unexplained:
            is_race = not self._repeats(found)
        kind = found and found.difference.kind
        with self._lock:
            self.scripts += 1
            self.compared = self.compared + comparison.compared  # a new one, since other threads are reading it
            if self.compared.total() % _REQUESTS_PER_LINE < comparison.compared.total():
                self.tell(f"{self.compared.total()} requests")
            if found and kind not in self.unexplained:
                self.tell(f"Seed {seed}{', not repeatable' * is_race}: {kind}")
            if comparison.is_over and len(comparison.steps) < self.length:
                self.endings["an unexplained difference" if found else comparison.ending] += 1
            self.explained += comparison.explained
            self.emptied += comparison.emptied
            if is_race:
                self.races.append(found)
            elif found:
                known = self.unexplained.get(kind)
                self.unexplained[kind] = min(filter(None, (known, found)), key=lambda each: len(each.steps))
                self.unexplained[kind].times = known.times + 1 if known else 1

    def _replay(self, steps):
        with Comparison(self.kafka, self.odradek, _PARKED_AFTER_IN_REPLAYS_S) as comparison:
            for step in steps:
                if not comparison.is_over:
                    comparison.play(step)
        return comparison

    def _repeats(self, found):
        """Any unexplained difference in a replay counts. A replay that ends before the last step does not."""
        clean = 0
        for _ in range(_MOST_TRIES):
            replay = self._replay(found.steps)
            if replay.unexplained:
                return True
            clean += len(replay.steps) == len(found.steps)
            if clean == self.replays:
                return False
        return not clean

    def _shows(self, kind, steps):
        return next((each for each in self._replay(steps).unexplained if each.kind == kind), None)

    def shrink_all(self, limit_s=60, threads=8):
        def shorten(found):
            def shows_it(steps):
                difference = self._shows(found.difference.kind, steps)
                found.difference = difference or found.difference
                return difference is not None

            found.steps = shrink(found.steps, shows_it, limit_s)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(shorten, self.unexplained.values()))

    @property
    def never_sent(self):
        return [
            (api, version)
            for api, versions in self.versions.items()
            for version in versions
            if not self.compared[api, version]
        ]

    def report(self):
        lines = [f"{found}\n" for found in self.unexplained.values()]
        lines += [
            f"Not repeatable, seed {found.seed}: {found.difference.step}\n{found.difference}\n" for found in self.races
        ]
        lines += [f"Seed {seed} could not be played:\n{trace}" for seed, trace in self.broken.items()]
        lines += [f"{times:8} explained: {name}" for name, times in self.explained.most_common()]
        lines += [f"{times:8} scripts ended early: {reason}" for reason, times in self.endings.most_common()]
        lines += [f"{times:8} groups emptied: {reason}" for reason, times in self.emptied.most_common()]
        apis = len({api for api, _ in self.compared})
        lines += [
            f"Played seeds {min(self.seeds, default=None)} to {max(self.seeds, default=None)}.",
            f"Compared {self.compared.total()} requests, over {apis} APIs and {len(self.compared)} of "
            f"{len(self.compared) + len(self.never_sent)} versions.",
            f"Of {self.scripts} scripts {self.endings.total()} ended early, and {len(self.broken)} more broke down.",
            f"{len(self.unexplained)} kinds of unexplained difference, and {len(self.races)} that did not repeat: "
            f"{'within' if self.is_within_budget else 'OVER'} the budget of {self.race_budget}, "
            "each of another kind and none in data.",
        ]
        return "\n".join(lines)


def _common_versions(*addresses):
    versions = {name: set(api.versions) for name, api in BY_NAME.items()}
    for address in addresses:
        with RawClient(address) as client:
            served = {
                each.api_key: range(each.min_version, each.max_version + 1)
                for each in client.request(ApiVersionsRequest(), 0).api_keys
            }
        versions = {name: known.intersection(served.get(BY_NAME[name].key, ())) for name, known in versions.items()}
    return {name: sorted(common) for name, common in versions.items() if common}


@contextmanager
def _spare_credentials(address):
    """Kafka can lose a new credential that reaches it together with the deletion of its mechanism's last one.

    Scripts that run side by side would do that to each other, so each mechanism keeps one that nobody can use.
    """
    users = [{"name": f"spare-{token_hex(5)}", "mechanism": mechanism} for mechanism in (1, 2)]
    secret = {"iterations": 4096, "salt": token_bytes(16), "salted_password": token_bytes(32)}

    def alter(**changes):
        with RawClient(address) as client:
            client.request(AlterUserScramCredentialsRequest(**changes), 0)

    alter(upsertions=[ScramCredentialUpsertion(**user, **secret) for user in users])
    try:
        yield
    finally:
        alter(deletions=[ScramCredentialDeletion(**user) for user in users])
