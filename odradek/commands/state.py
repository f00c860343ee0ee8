"""Commands on a cluster's state as a whole: its age, its seed and its snapshots."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from odradek.commands.base import Command
from odradek.commands.cluster import CreateTopic
from odradek.commands.fields import Int32, Name, Result
from odradek.commands.groups import Positions
from odradek.commands.records import NewRecord, Partitioner
from odradek.commands.schemas import Encoding, SeedSubject

_A_THOUSAND_YEARS_S = 1000 * 366 * 86_400
NO_VALUE = "it has no value: a tombstone is written with the value null"


class ClockState(Result, frozen=True, kw_only=True):
    advanced_s: float


class AdvanceClock(Command[ClockState], kw_only=True):
    """Make all that is stored this much older, and return when what fell due is done."""

    seconds: Annotated[float, Meta(ge=0, le=_A_THOUSAND_YEARS_S)]


class ReadClock(Command[ClockState], kw_only=True):
    """The sum of all advances."""

    test_control = False


class RunCleaner(Command[None], kw_only=True):
    """Roll every log, apply retention and compact, whether or not it is time."""


class SeedRecord(NewRecord, kw_only=True):
    """It must have a value. An explicit null is a tombstone."""

    value: Any = msgspec.UNSET

    def __post_init__(self) -> None:
        if self.value is msgspec.UNSET:
            if self.value_base64 is None:
                raise ValueError(NO_VALUE)
            self.value = None


class SeedTopic(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """-1 takes the broker's default."""

    partitions: Int32 = -1
    replication_factor: Int32 = -1
    config: dict[str, str] = {}
    records: list[SeedRecord] = []
    key_schema: Encoding | None = None
    value_schema: Encoding | None = None
    partitioner: Partitioner = "java"

    def creation(self, name: str) -> CreateTopic:
        """The command that creates this topic unless it exists."""
        return CreateTopic(
            name=name,
            partitions=self.partitions,
            replication_factor=self.replication_factor,
            config=self.config,
            exist_ok=True,
        )


class Seed(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Topics by name, offsets by group, start offsets by share group, and schemas by subject."""

    topics: dict[Name, SeedTopic] = {}
    offsets: dict[Name, Positions] = {}
    share_offsets: dict[Name, Positions] = {}
    schemas: dict[Name, SeedSubject] = {}


class ApplySeed(Command[None], kw_only=True):
    """Add what is missing: topics, the records of topics never written to, and offsets never committed.

    Its records stay unless it sets a retention. With `on_reset`, each later `Reset` applies it again.
    """

    seed: Seed
    on_reset: bool = False


class Snapshot(Result, frozen=True, kw_only=True):
    name: str


class TakeSnapshot(Command[Snapshot], kw_only=True):
    """Keep a copy of all data and metadata until the cluster stops. It replaces one of the same name."""

    name: Name | None = None


class RestoreSnapshot(Command[None], kw_only=True):
    """Go back to a snapshot. The brokers restart on their ports. Faults and the journal stay as they are."""

    name: Name


class Reset(Command[None], kw_only=True):
    """Go back to a new cluster with its seed, on the same ports: no faults, no journal entries, no advances."""
