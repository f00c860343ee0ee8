"""Lists what one check has created on the target, for `cleanup.py` to remove."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import trio

from odradek.conformance.display import plain, show
from odradek.wire.declaration import Request
from odradek.wire.messages.metadata import MetadataResponsePartition


@dataclass(frozen=True)
class Topic:
    name: str
    id: bytes
    partitions: Sequence[MetadataResponsePartition]


class Undo(NamedTuple):
    request: Request[Any]
    broker: int | None = None

    def __str__(self) -> str:
        api = self.request.api
        return plain(f"a change that is undone by {api.name} {show(self.request, api.max_version)}")


class CreatedResources:
    """What one check has created. Each is listed before it is asked for, since an unanswered request may create it."""

    def __init__(self, prefix: str, numbers: Iterator[int], runs: int) -> None:
        self.topics: list[str] = []
        self.groups: dict[str, int] = {}
        """With their coordinators, as are the next."""
        self.open_transactions: dict[str, int] = {}
        self.undo: list[Undo] = []
        """Requests that take back a change of settings, or close a fetch session."""
        self.runs = runs
        self.spare_partitions: dict[object, list[tuple[Topic, int]]] = {}
        """The runs of a check share a topic, and each takes partitions of its own."""
        self.spare_lock = trio.Lock()
        self._prefix = prefix
        self._numbers = numbers

    def new_name(self, kind: str) -> str:
        return f"{self._prefix}-{kind}{next(self._numbers)}"

    @property
    def left(self) -> list[str]:
        return [
            *(f"topic {name}" for name in self.topics),
            *(f"group {name}" for name in self.groups),
            *map(str, self.undo),
        ]
