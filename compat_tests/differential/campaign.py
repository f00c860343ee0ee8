"""Many scripts, some at a time, until enough requests have been compared."""

import time
import traceback
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from secrets import token_bytes, token_hex
from threading import Lock

from compat_tests.differential.compare import Difference
from compat_tests.differential.comparison import Comparison
from compat_tests.differential.generator import play_seed
from compat_tests.differential.moves import THEMES
from compat_tests.differential.script import BY_NAME, Step
from compat_tests.differential.shrink import shrink
from odradek.wire.messages.alter_user_scram_credentials import (
    AlterUserScramCredentialsRequest,
    ScramCredentialDeletion,
    ScramCredentialUpsertion,
)
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.uuids import ZERO_UUID, uuid_text
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

_PARKED_AFTER_IN_REPLAYS_S = 0.1
_MOST_BROKEN = 10  # then a broker is probably gone

# Scripts spend most of their time waiting for Kafka's controller, which by default holds each change back for 25 ms.
KAFKA_CONFIG = {"controller.quorum.append.linger.ms": 0}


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
    kafka: str
    odradek: str
    length: int = 250
    themes: Collection[str] = tuple(THEMES)
    replays: int = 2
    """How often a difference gets the chance to show again. With 0, each is taken as it is."""
    scripts: int = 0
    compared: Counter = field(default_factory=Counter)
    """The requests whose two answers were compared, by API and version. Replays do not count."""
    endings: Counter = field(default_factory=Counter)
    """The scripts that ended early, by reason."""
    explained: Counter = field(default_factory=Counter)
    unexplained: dict[str, Found] = field(default_factory=dict)
    """The shortest script of each kind."""
    races: list[Found] = field(default_factory=list)
    """Differences whose scripts were clean in every replay."""
    broken: dict[int, str] = field(default_factory=dict)
    """The scripts that could not be played to an end, each with its traceback."""

    @property
    def is_clean(self):
        return not self.unexplained and not self.broken

    def run(self, requests, first_seed=0, threads=8, limit_s=float("inf"), seeds=None):
        """With `seeds`, it ends when those are played."""
        deadline = time.monotonic() + limit_s
        self.versions = _common_versions(self.kafka, self.odradek)
        for address in (self.kafka, self.odradek):
            _wake_coordinators(address)
        seeds, self._lock = iter(seeds or count(first_seed)), Lock()

        def work(_):
            while self.compared.total() < requests and len(self.broken) < _MOST_BROKEN and time.monotonic() < deadline:
                if (seed := next(seeds, None)) is None:
                    return
                try:
                    self._play(seed)
                except Exception:  # one script's failure should not cost the results of the others
                    self.broken[seed] = traceback.format_exc()

        with _spare_credentials(self.kafka), ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, range(threads)))

    def _play(self, seed):
        with Comparison(self.kafka, self.odradek) as comparison:
            play_seed(seed, comparison, self.versions, self.length, self.themes)
        found = Found(seed, comparison.unexplained[0], comparison.steps) if comparison.unexplained else None
        is_race = False
        if found and self.replays and found.difference.kind not in self.unexplained:
            replays = (self._replay(comparison.steps) for _ in range(self.replays))
            again = next(filter(None, replays), None)
            is_race, found.difference = not again, again[0] if again else found.difference
        kind = found and found.difference.kind
        with self._lock:
            self.scripts += 1
            self.compared = self.compared + comparison.compared  # a new one, since other threads are reading it
            if comparison.is_over:
                self.endings["an unexplained difference" if found else comparison.ending] += 1
            self.explained += comparison.explained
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
        return comparison.unexplained

    def _shows(self, kind, steps):
        return next((difference for difference in self._replay(steps) if difference.kind == kind), None)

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
        apis = len({api for api, _ in self.compared})
        lines += [
            f"Compared {self.compared.total()} requests, over {apis} APIs and {len(self.compared)} of "
            f"{len(self.compared) + len(self.never_sent)} versions.",
            f"Of {self.scripts} scripts {self.endings.total()} ended early, and {len(self.broken)} more broke down.",
            f"{len(self.unexplained)} kinds of unexplained difference, and {len(self.races)} that did not repeat.",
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


def _wake_coordinators(address):
    """The internal topics are made, and producer ids reserved, on first use."""
    with RawClient(address) as client:
        wait_until(lambda: not client.request(InitProducerIdRequest(transactional_id=None), 0).error_code, 120)
        for key_type in (0, 1):
            request = FindCoordinatorRequest(key_type=key_type, coordinator_keys=[str(key) for key in range(500)])
            wait_until(
                lambda request=request: not any(each.error_code for each in client.request(request, 4).coordinators),
                120,
            )
        keys = [f"{key}:{uuid_text(ZERO_UUID)}:0" for key in range(500)]
        request = FindCoordinatorRequest(key_type=2, coordinator_keys=keys)
        wait_until(lambda: not any(each.error_code for each in client.request(request, 6).coordinators), 120)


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
