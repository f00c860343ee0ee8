"""A streams group and its members. Only `replay.py` changes them. Kafka's counterpart is `StreamsGroup`."""

from collections.abc import Collection
from enum import IntEnum, StrEnum
from typing import ClassVar

import msgspec

from odradek.coordinator.groups.handover import HandoverGroup
from odradek.coordinator.groups.streams.internal_topics import ConfiguredTopology
from odradek.coordinator.groups.streams.records import StreamsGroupMemberMetadataValue
from odradek.coordinator.groups.streams.tasks import NO_TASKS, Task, Tasks
from odradek.coordinator.groups.streams.topology import Topology
from odradek.wire.messages.streams_group_topology_description_update import TopologyDescription

NO_TOPOLOGY = Topology(-1, ())
NO_PROFILE = StreamsGroupMemberMetadataValue(instance_id=None, rack_id=None, topology_epoch=NO_TOPOLOGY.epoch)


class State(StrEnum):
    """The state of a group. It is never stored, as it follows from the epochs."""

    EMPTY = "Empty"
    NOT_READY = "NotReady"  # a topic is missing, or has the wrong number of partitions
    ASSIGNING = "Assigning"  # the target assignment is older than the group's epoch
    RECONCILING = "Reconciling"  # some member has not reached its target
    STABLE = "Stable"


class MemberState(IntEnum):
    """The state of a member, numbered as in the log."""

    STABLE = 1
    UNREVOKED = 2  # has tasks to give up, and gets no new active one until it has
    UNRELEASED = 3  # waits for tasks that others have yet to give up


class Member(msgspec.Struct, frozen=True, kw_only=True):
    """One stream thread of one instance of the application."""

    id: str
    profile: StreamsGroupMemberMetadataValue = msgspec.field(default_factory=lambda: NO_PROFILE)
    epoch: int = 0
    previous_epoch: int = 0
    state: MemberState = MemberState.STABLE
    assigned: Tasks = NO_TASKS
    revoking: Tasks = NO_TASKS  # no longer assigned, but its own until it says that it has let go
    active_since: dict[Task, int] = {}  # the epoch at which it got each active task, assigned or revoking

    def held(self) -> Tasks:
        return Tasks(self.assigned.active | self.revoking.active, self.assigned.standby | self.revoking.standby)

    def has_reached(self, assignment_epoch: int) -> bool:
        return self.state is MemberState.STABLE and self.epoch == assignment_epoch


class TaskOffsets(msgspec.Struct, frozen=True):
    """How far a member's local state has got for each task, and where the task's changelogs end."""

    offsets: dict[Task, int] = {}
    end_offsets: dict[Task, int] = {}


NO_OFFSETS = TaskOffsets()


class StreamsGroup(HandoverGroup[Member]):
    kind: ClassVar[str] = "streams"
    protocol_type = "streams"

    def __init__(self, group_id: str) -> None:
        super().__init__(group_id)
        self.topology = NO_TOPOLOGY
        self.validated_epoch = NO_TOPOLOGY.epoch  # the topology's, once the topics fit it
        self.assignment_configs: dict[str, str] = {}  # the settings that the last epoch was raised with
        self.targets: dict[str, Tasks] = {}

        # Indexes of the members' tasks, assigned or revoking.
        self.active_owners: dict[Task, str] = {}
        self.standby_owners: dict[Task, frozenset[str]] = {}

        # Soft state.
        self.configured: ConfiguredTopology | None = None  # worked out at a heartbeat
        self.is_in_initial_delay = False
        self.task_offsets: dict[str, TaskOffsets] = {}
        self.endpoints_epoch = 0
        self.shutdown_requested_by: str | None = None
        self.description: TopologyDescription | None = None
        self.description_requests = 0
        self.description_requested_at_ms = 0  # on the monotonic clock

    @property
    def state(self) -> State:
        if not self.members:
            return State.EMPTY
        if self.topology is NO_TOPOLOGY or self.validated_epoch != self.topology.epoch:
            return State.NOT_READY
        if self.epoch > self.assignment_epoch:
            return State.ASSIGNING
        if all(member.has_reached(self.assignment_epoch) for member in self.members.values()):
            return State.STABLE
        return State.RECONCILING

    def subscribed_topics(self) -> Collection[str]:
        return self.topology.readers if self.members else ()
