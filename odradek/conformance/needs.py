"""The APIs and versions that a check needs its target to advertise."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from odradek.conformance.retired import RETIRED
from odradek.wire.apis import APIS, Api

API_BY_NAME = {api.name: api for api in APIS.values()}


@dataclass(frozen=True)
class Need:
    """An API, and the versions of it that will do."""

    api: Api
    versions: range

    @classmethod
    def parse(cls, text: str) -> Need:
        """Read "Fetch", "Fetch 7", "Fetch 7+" or "Fetch 7-12". A version that Kafka 4 dropped must be named."""
        found = re.fullmatch(r"(\w+)(?: (\d+)(?:(\+)|-(\d+))?)?", text)
        assert found, text
        name, first, is_open, last = found.groups()
        api = API_BY_NAME[name]
        if first is None:
            return cls(api, api.versions)
        if int(first) < api.min_version:
            api = RETIRED[name]
        return cls(api, range(int(first), (api.max_version if is_open else int(last or first)) + 1))

    def __str__(self) -> str:
        return f"{self.api.name} {span(self.versions)}"


def span(versions: Sequence[int]) -> str:
    """Show a run of versions as "v3" or "v3-7"."""
    return f"v{versions[0]}" if len(versions) == 1 else f"v{versions[0]}-{versions[-1]}"


def spans(versions: Iterable[tuple[str, int]]) -> str:
    """Show versions of APIs as "Fetch v4-6 v9, Produce v3"."""
    by_api: dict[str, set[int]] = {}
    for api, version in versions:
        by_api.setdefault(api, set()).add(version)
    parts = []
    for api, numbers in by_api.items():
        runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
        parts.append(" ".join([api, *(span([number for _, number in run]) for _, run in runs)]))
    return ", ".join(parts)
