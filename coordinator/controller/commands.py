"""What any broker can ask of the controller, as plain data, and what comes back.

A command whose reply was lost is sent again, so applying one twice must do no harm.
"""

import msgspec

from odradek.wire.errors import ErrorCode, Refusal


class _Command(msgspec.Struct, frozen=True, tag=True):
    pass


class NewTopic(msgspec.Struct, frozen=True):
    """A topic to create.

    -1 stands for the broker's default. The configs have been validated by whoever submits them.
    """

    name: str
    partitions: int = -1
    replication_factor: int = -1
    configs: dict[str, str] = {}
    assignments: list[tuple[int, list[int]]] = []  # (partition, its replicas), in place of the two counts
    id: bytes = b""  # filled in on submission, so that a repeated command recognises the topic it made
    config_error: str | None = None  # why the configs are invalid; Kafka reports a bad or taken name ahead of that


class CreateTopics(_Command, frozen=True):
    """Create topics. One verdict for each topic, with its id and size."""

    topics: list[NewTopic]
    validate_only: bool = False


class DeleteTopics(_Command, frozen=True):
    """Delete topics. One verdict for each id."""

    ids: list[bytes]


class MorePartitions(msgspec.Struct, frozen=True):
    topic: str
    count: int  # the new total
    assignments: list[list[int]] | None = None


class CreatePartitions(_Command, frozen=True):
    """Add partitions to topics. One verdict for each topic."""

    topics: list[MorePartitions]
    validate_only: bool = False


class SetConfigs(_Command, frozen=True):
    """Change a resource's overrides, which the submitter has validated. None deletes one; `replace` drops the rest.

    With `expected`, it is refused with INVALID_UPDATE_VERSION unless the overrides are still exactly those.
    """

    resource_type: int
    name: str
    values: dict[str, str | None]
    replace: bool = False
    expected: dict[str, str] | None = None


class SetExtras(_Command, frozen=True):
    """Store values that the controller does not interpret. None deletes one."""

    section: str
    values: dict[str, bytes | None]


class AdvanceClock(_Command, frozen=True):
    """Make all that is stored older by a step."""

    step_ms: int
    ends: dict[tuple[bytes, int], int]  # (topic id, partition) -> end offset
    token: int = 0  # filled in on submission, so that a repeated command does not jump twice


class ElectLeaders(_Command, frozen=True):
    """Elect preferred, or unclean, leaders.

    One verdict for each partition. None means every partition that needs it.
    """

    partitions: list[tuple[str, int]] | None
    unclean: bool = False


class MoveLeader(_Command, frozen=True):
    """Hand a partition to another member of its ISR, leaving the preferred leader as it is."""

    topic: str
    index: int
    broker_id: int


class Reassign(_Command, frozen=True):
    """Move partitions.

    One verdict for each (topic, partition, replicas). None for the replicas cancels a reassignment.
    """

    targets: list[tuple[str, int, list[int] | None]]
    allow_replication_factor_change: bool = True


class CreateInternalTopic(_Command, frozen=True):
    name: str
    id: bytes


class LeaveIsr(_Command, frozen=True):
    """A broker cannot write these partitions. It gives up each one that has another replica in sync.

    If it has lost data, it gives them all up, and is not elected again until it has caught up or proved the best left.
    """

    broker_id: int
    partitions: list[tuple[bytes, int]]  # (topic id, partition)
    lost_data: bool = False


class AdoptLogs(_Command, frozen=True):
    """A broker that has yet to serve brings logs of this topic from elsewhere. One verdict, with the topic's id."""

    broker_id: int
    topic: str
    ids: list[bytes]  # a topic that has to be created takes the first that is free
    last_epochs: dict[int, int]  # partition -> the last leader epoch in its log


class RaiseEpochs(_Command, frozen=True):
    """Go past the leader epochs and producer ids that logs hold already, so that none is used a second time."""

    last_epochs: dict[tuple[bytes, int], int]  # by (topic id, partition)
    next_producer_id: int


class FeatureUpdate(msgspec.Struct, frozen=True):
    name: str
    level: int
    upgrade_type: int


class UpdateFeatures(_Command, frozen=True):
    """Change the levels of features, all or none."""

    updates: list[FeatureUpdate]
    validate_only: bool = False


class UnregisterBroker(_Command, frozen=True):
    """Forget one incarnation of a broker."""

    broker_id: int
    epoch: int


class SetTokenExpiry(_Command, frozen=True):
    """Move the expiry of a delegation token, which the submitter has checked."""

    token_id: str
    expiry_ms: int


class CatchUp(_Command, frozen=True):
    """Change nothing. The reply carries the controller's revision."""


Command = (
    CreateTopics
    | DeleteTopics
    | CreatePartitions
    | SetConfigs
    | SetExtras
    | AdvanceClock
    | ElectLeaders
    | MoveLeader
    | Reassign
    | CreateInternalTopic
    | LeaveIsr
    | AdoptLogs
    | RaiseEpochs
    | UpdateFeatures
    | UnregisterBroker
    | SetTokenExpiry
    | CatchUp
)


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one topic or partition of a command fared. Each succeeds or fails alone."""

    topic: str = ""
    index: int = -1
    code: ErrorCode = ErrorCode.NONE
    message: str | None = None
    topic_id: bytes = bytes(16)
    partitions: int = -1
    replication_factor: int = -1

    @classmethod
    def refused(cls, refusal: Refusal, topic: str = "", index: int = -1) -> "Verdict":
        return cls(topic, index, refusal.code, refusal.message)

    def check(self) -> None:
        """Raise the refusal that this verdict holds, if any."""
        if self.code != ErrorCode.NONE:
            raise Refusal(self.code, self.message)


class Reply(msgspec.Struct, frozen=True):
    revision: int  # a cache that has reached it shows the command's effect
    verdicts: list[Verdict] = []
    code: ErrorCode = ErrorCode.NONE  # for the command as a whole
    message: str | None = None
