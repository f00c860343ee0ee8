"""Commands on brokers, topics and leaders, and their results."""

from typing import Literal

import msgspec

from odradek.commands.base import Command
from odradek.commands.fields import Int32


class BrokerDescription(msgspec.Struct, frozen=True, kw_only=True):
    id: int
    address: str
    log_dir: str
    running: bool


class ClusterDescription(msgspec.Struct, frozen=True, kw_only=True):
    cluster_id: str
    bootstrap_servers: str
    data_dir: str
    controller: int | None
    brokers: list[BrokerDescription]
    schema_registry_url: str | None = None
    """None while the registry's port is not open."""


class PartitionDescription(msgspec.Struct, frozen=True, kw_only=True):
    topic: str
    index: int
    leader: int | None
    leader_epoch: int
    replicas: list[int]
    isr: list[int]


class DescribeCluster(Command[ClusterDescription], kw_only=True):
    test_control = False


class GetClientConfig(Command[dict[str, str]], kw_only=True):
    """A client's settings for this cluster, with a throwaway user's password or certificate if it has such users."""

    client: Literal["librdkafka", "kafka-python", "java"] = "librdkafka"
    user: str = "admin"
    mechanism: str | None = None
    listener: str | None = None


class GetRegistryLogin(Command[dict[str, str]], kw_only=True):
    """The setting with which a throwaway user logs in to the schema registry. Empty if there are no such users."""

    user: str = "admin"


class CreateTopic(Command[None], kw_only=True):
    test_control = False

    name: str
    partitions: Int32 = -1
    replication_factor: Int32 = -1
    config: dict[str, str] = {}
    exist_ok: bool = False


class DescribePartition(Command[PartitionDescription], kw_only=True):
    test_control = False

    topic: str
    index: int = 0


class WaitForIsr(Command[PartitionDescription], kw_only=True):
    """Wait until exactly these brokers are in sync. None stands for all replicas."""

    test_control = False

    topic: str
    index: int = 0
    isr: list[int] | None = None
    timeout_s: float = 30


class AddBroker(Command[BrokerDescription], kw_only=True):
    config: dict[str, str] = {}


class StartBroker(Command[None], kw_only=True):
    broker: int


class StopBroker(Command[None], kw_only=True):
    broker: int


class KillBroker(Command[None], kw_only=True):
    broker: int


class LoseUnsyncedData(Command[None], kw_only=True):
    broker: int


class MoveLeader(Command[int], kw_only=True):
    """The result is the new leader. With no `to`, it is any other replica in sync."""

    topic: str
    index: int = 0
    to: int | None = None


class FindCoordinator(Command[int], kw_only=True):
    test_control = False

    kind: Literal["group", "transaction", "share"]
    key: str  # for "share", GROUP:TOPIC:PARTITION


class MoveCoordinator(Command[int], kw_only=True):
    kind: Literal["group", "transaction", "share"]
    key: str  # for "share", GROUP:TOPIC:PARTITION
    to: int | None = None


class StallFollower(Command[None], kw_only=True):
    """Stop or resume a broker's copying of one partition, one topic or all. It goes on with all else."""

    broker: int
    topic: str | None = None
    index: int | None = None
    stalled: bool = True


class CutOff(Command[None], kw_only=True):
    """No broker of one side reaches one of the other. With no `others`, that side is all the rest."""

    brokers: list[int]
    others: list[int] | None = None


class Heal(Command[None], kw_only=True):
    pass
