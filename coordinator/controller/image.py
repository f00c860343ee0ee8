"""The cluster's metadata as of one revision, like Kafka's `MetadataImage`. Only `replay.py` changes an image."""

from typing import Final

import msgspec

from odradek.coordinator.ageing import Advance, Ageing
from odradek.coordinator.controller.history import History
from odradek.coordinator.coordinators import INTERNAL_TOPICS

NO_LEADER: Final = -1
NO_CONTROLLER: Final = -1

# Kafka's numbers for the kinds of resource that have configs. The broker named "" holds the cluster-wide defaults.
TOPIC_RESOURCE: Final = 2
BROKER_RESOURCE: Final = 4


class Endpoint(msgspec.Struct, frozen=True):
    """Where one listener of a broker is reached."""

    listener: str
    host: str
    port: int
    protocol: str = "PLAINTEXT"


class BrokerInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    """One incarnation of a broker. It starts fenced: it may neither lead nor join an ISR until it is ready."""

    id: int
    epoch: int  # higher at each registration, so that messages from an earlier incarnation are refused (KIP-380)
    endpoints: tuple[Endpoint, ...] = ()
    rack: str | None = None
    fenced: bool = True
    incarnation: bytes = b""  # chosen by the broker at start, so that a repeated registration is recognised

    def endpoint(self, listener: str) -> Endpoint | None:
        return next((endpoint for endpoint in self.endpoints if endpoint.listener == listener), None)


class PartitionState(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A partition's replicas, leader, ISR and epochs. Kafka's counterpart is `PartitionRegistration`."""

    replicas: tuple[int, ...]  # the first is the preferred leader
    isr: tuple[int, ...] = ()
    leader: int = NO_LEADER
    leader_epoch: int = 0
    partition_epoch: int = 0  # rises with every change, so that an ISR proposal applies only to the state it saw
    elr: tuple[int, ...] = ()  # left the ISR while the high watermark was frozen, so still complete (KIP-966)
    last_known_elr: tuple[int, ...] = ()  # were complete until a restart that may have cost them their page cache
    restarted: tuple[int, ...] = ()  # the same, but kept until they are in sync again, however large the ISR is
    adding: tuple[int, ...] = ()  # during a reassignment, `replicas` holds the old and the new
    removing: tuple[int, ...] = ()
    # (broker, the first leader epoch without it) for each former replica: its permission to delete its log.
    removed: tuple[tuple[int, int], ...] = ()

    @property
    def is_reassigning(self) -> bool:
        return bool(self.adding or self.removing)


class Topic(msgspec.Struct, weakref=True, eq=False):
    """A topic and its partitions. It stays one object, whose list of partitions is updated in place."""

    name: str
    id: bytes
    partitions: list[PartitionState]
    revision: int = 0  # of the last change to any of its partitions

    @property
    def is_internal(self) -> bool:
        return self.name in INTERNAL_TOPICS


class DeletedTopic(msgspec.Struct, frozen=True):
    """The record of a deletion: a broker's permission to delete the topic's logs."""

    name: str
    revision: int


class MetadataImage(msgspec.Struct, eq=False):
    revision: int = 0
    controller_id: int = NO_CONTROLLER
    controller_epoch: int = 0
    brokers: dict[int, BrokerInfo] = {}
    topics: dict[str, Topic] = {}
    topics_by_id: dict[bytes, Topic] = {}
    deleted_topics: dict[bytes, DeletedTopic] = {}  # the latest, by id
    lookalikes: dict[str, list[str]] = {}  # topic names, by their `collision_key`
    configs: dict[tuple[int, str], dict[str, str]] = {}  # no entry without an override
    ageing: Ageing = msgspec.field(default_factory=Ageing)
    extras: dict[str, dict[str, bytes]] = {}  # section -> key -> value; no empty section
    history: History = History()
    next_producer_id: int = 0
    topics_placed: int = 0  # moves the first replica on from one topic to the next
    # A change too large for one commit stores partitions before the topic record that counts them, and deletes them
    # after it. In between they wait here, by topic id and index.
    unclaimed: dict[bytes, dict[int, PartitionState]] = {}

    def partition(self, topic_name: str, index: int) -> PartitionState | None:
        topic = self.topics.get(topic_name)
        return topic.partitions[index] if topic and 0 <= index < len(topic.partitions) else None

    def topic_overrides(self, name: str) -> dict[str, str]:
        return self.configs.get((TOPIC_RESOURCE, name), {})

    def is_live(self, broker_id: int) -> bool:
        broker = self.brokers.get(broker_id)
        return broker is not None and not broker.fenced

    def live_brokers(self) -> list[BrokerInfo]:
        """The unfenced brokers, by id."""
        return [self.brokers[broker_id] for broker_id in sorted(self.brokers) if self.is_live(broker_id)]


class MetadataDelta(msgspec.Struct):
    """What one commit changed. The new values are in the image.

    Handle `deleted_topics` first: after a reload, one delta can delete a topic and create another of the same name.
    """

    deleted_topics: list[Topic] = []
    created_topics: list[Topic] = []
    partitions: list[tuple[Topic, int]] = []  # new or changed
    configs: list[tuple[int, str]] = []
    brokers: list[int] = []
    advances: list[Advance] = []
    extras: list[tuple[str, str]] = []  # (section, key)
    controller: bool = False
