"""The outcomes of an earlier run, by check, API and version, and the file that keeps them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from odradek.broker.settings.text import decode
from odradek.conformance.verdicts import Outcome

Version = tuple[str, int]
"""An API's name, and a version of it."""


class _File(msgspec.Struct):
    odradek_baseline: Literal[1]
    target_died: bool
    checks: dict[str, dict[str, dict[Outcome, list[int]]]]
    killers: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Baseline:
    outcomes: Mapping[str, Mapping[Version, Outcome]]
    """By the id of the check."""
    target_died: bool = False
    killers: frozenset[str] = frozenset()
    """The checks that killed the target. They run alone from the start, which saves the search for each."""

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        """Raises OSError or ValueError."""
        try:
            file = msgspec.json.decode(decode(path.read_bytes()), type=_File)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ValueError(f"it is not a file that --write-baseline wrote: {error}") from None
        outcomes: dict[str, dict[Version, Outcome]] = {name: {} for name in file.checks}
        for name, apis in file.checks.items():
            for api, lists in apis.items():
                for outcome, version in ((outcome, each) for outcome, listed in lists.items() for each in listed):
                    if (other := outcomes[name].setdefault((api, version), outcome)) is not outcome:
                        raise ValueError(f"{name} lists {api} v{version} under both {other} and {outcome}")
        return cls(outcomes, file.target_died, file.killers)

    def limited_to(self, ids: set[str]) -> "Baseline":
        """Without the entries of other checks."""
        outcomes = {name: each for name, each in self.outcomes.items() if name in ids}
        return Baseline(outcomes, self.target_died, self.killers & ids)

    def as_text(self) -> str:
        """JSON with a line for each check, so that a change reads well as a diff."""
        lines = []
        for name, outcomes in sorted(self.outcomes.items()):
            apis: dict[str, dict[Outcome, list[int]]] = {}
            for (api, version), outcome in sorted(outcomes.items()):
                apis.setdefault(api, {}).setdefault(outcome, []).append(version)
            lines.append(f"{json.dumps(name)}: {json.dumps(apis)}")
        start = f'{{"odradek_baseline": 1, "target_died": {json.dumps(self.target_died)}, "checks": {{\n'
        return start + ",\n".join(lines) + f'\n}}, "killers": {json.dumps(sorted(self.killers), indent=0)}}}\n'
