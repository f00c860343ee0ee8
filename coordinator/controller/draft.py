"""The changes that one decision makes, laid over an image that stays as it is."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from odradek.coordinator.controller import records
from odradek.coordinator.controller.image import TOPIC_RESOURCE, BrokerInfo, MetadataImage, PartitionState, Topic
from odradek.coordinator.controller.policy import Policy


class Draft:
    """Collects a decision's changes. Later steps see the brokers, partitions and configs that earlier steps wrote.

    `changes` may be committed in several parts, and the controller may die between two. So write in an order that
    leaves the metadata valid after each key.
    """

    def __init__(self, image: MetadataImage, policy: Policy, now_ms: int) -> None:
        self.image = image
        self.policy = policy
        self.now_ms = now_ms
        self.changes: dict[str, bytes | None] = {}
        self.brokers = dict(image.brokers)
        self.topics_placed = image.topics_placed
        self._partitions: dict[tuple[bytes, int], PartitionState] = {}
        self._configs: dict[tuple[int, str], Mapping[str, str]] = {}

    def put(self, key: str, value: object) -> None:
        self.changes[key] = records.encode(value)

    def delete(self, key: str) -> None:
        self.changes[key] = None

    def is_live(self, broker_id: int) -> bool:
        broker = self.brokers.get(broker_id)
        return broker is not None and not broker.fenced

    def put_broker(self, broker: BrokerInfo) -> None:
        self.brokers[broker.id] = broker
        self.put(records.broker_key(broker.id), broker)

    def partition(self, topic: Topic, index: int) -> PartitionState:
        return self._partitions.get((topic.id, index)) or topic.partitions[index]

    def partitions(self) -> Iterator[tuple[Topic, int, PartitionState]]:
        for topic in self.image.topics.values():
            for index in range(len(topic.partitions)):
                yield topic, index, self.partition(topic, index)

    def update_partition(
        self,
        topic: Topic,
        index: int,
        state: PartitionState,
        *,
        new_leader_epoch: bool = False,
        new_partition_epoch: bool = False,
    ) -> None:
        """Store a state under the epochs that its changes call for, and any that the flags insist on."""
        old = self.partition(topic, index)
        if state == old and not (new_leader_epoch or new_partition_epoch):
            return
        # A replica that was removed may still be fetching. The new leader epoch is what turns it away.
        leaving = [replica for replica in old.replicas if replica not in state.replicas]
        leader_epoch = old.leader_epoch + (new_leader_epoch or state.leader != old.leader or bool(leaving))
        removed = [former for former in old.removed if former[0] not in state.replicas]
        removed += [(replica, leader_epoch) for replica in leaving]
        state = replace(
            state, leader_epoch=leader_epoch, partition_epoch=old.partition_epoch + 1, removed=tuple(removed)
        )
        self._partitions[topic.id, index] = state
        self.put(records.partition_key(topic.id, index), state)

    def overrides(self, resource_type: int, name: str) -> Mapping[str, str]:
        resource = (resource_type, name)
        return self._configs[resource] if resource in self._configs else self.image.configs.get(resource, {})

    def put_overrides(self, resource_type: int, name: str, overrides: Mapping[str, str]) -> None:
        if overrides != self.overrides(resource_type, name):
            self._configs[resource_type, name] = overrides
            self.changes[records.config_key(resource_type, name)] = records.encode(overrides) if overrides else None

    def min_isr(self, topic: Topic) -> int:
        return int(self.overrides(TOPIC_RESOURCE, topic.name).get("min.insync.replicas", self.policy.min_isr))

    def allows_unclean_election(self, topic: Topic) -> bool:
        text = self.overrides(TOPIC_RESOURCE, topic.name).get("unclean.leader.election.enable")
        return self.policy.unclean_election if text is None else text.strip().lower() == "true"
