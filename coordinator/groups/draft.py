"""A copy of a group on which one transition tries its records. Consumer, share and streams groups each extend it."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from odradek.coordinator.groups.modern import ModernGroup
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.wire.declaration import Struct

G = TypeVar("G", bound=ModernGroup[Any])


class GroupDraft(Generic[G]):
    """A group as it will be once the outcome's records so far are written.

    One heartbeat can change a member, raise the epoch, set a new target and move the member towards it. Each step must
    see the one before, and none may touch the real group, so each record is replayed on a copy. The copy is made at the
    first record: a heartbeat that changes nothing costs nothing.
    """

    def __init__(self, builder: OutcomeBuilder, group: G, replay: Callable[[G, Any, Any], None]) -> None:
        self.builder = builder
        self.group = self.original = group
        self._replay = replay

    def _write(self, key: Struct, value: Struct | None) -> None:
        self._replay(self._own_copy(), key, value)
        self.builder.write(key, value)

    def _own_copy(self) -> G:
        if self.group is self.original:
            self.group = self.group.copy()
        return self.group
