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


@dataclass(frozen=True)
class Baseline:
    outcomes: Mapping[str, Mapping[Version, Outcome]]
    """By the id of the check."""
    target_died: bool = False

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        """Raises OSError or ValueError."""
        try:
            file = msgspec.json.decode(decode(path.read_bytes()), type=_File)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ValueError(f"it is not a file that --write-baseline wrote: {error}") from None
        return cls(
            {
                name: {(api, each): outcome for api in apis for outcome, listed in apis[api].items() for each in listed}
                for name, apis in file.checks.items()
            },
            file.target_died,
        )

    def as_text(self) -> str:
        """JSON with a line for each check, so that a change reads well as a diff."""
        lines = []
        for name, outcomes in sorted(self.outcomes.items()):
            apis: dict[str, dict[Outcome, list[int]]] = {}
            for (api, version), outcome in sorted(outcomes.items()):
                apis.setdefault(api, {}).setdefault(outcome, []).append(version)
            lines.append(f"{json.dumps(name)}: {json.dumps(apis)}")
        start = f'{{"odradek_baseline": 1, "target_died": {json.dumps(self.target_died)}, "checks": {{\n'
        return start + ",\n".join(lines) + "\n}}\n"
