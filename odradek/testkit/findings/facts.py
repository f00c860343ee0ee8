"""What is known of a cluster, for the rules that cannot go by one client's requests alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from odradek.broker.hosting.host import Host
    from odradek.broker.hosting.node import Node
    from odradek.broker.sharing.leader import LockObserver
    from odradek.coordinator.controller.image import Topic
    from odradek.coordinator.offsets.table import Commit
    from odradek.storage.log import Log


class ClusterFacts(Protocol):
    """Each answer is None if it is not known here."""

    def topic(self, broker_id: int | str, name: str, topic_id: bytes) -> Topic | None: ...

    def committed(self, broker_id: int | str, group_id: str) -> Mapping[str, Mapping[int, Commit]] | None: ...

    def end_offset(self, topic: Topic, index: int, client_id: str) -> int | None:
        """The end of a partition, by which that client's commits may be judged."""

    def log(self, topic: str, index: int) -> Log | None: ...

    def observe_locks(self, broker_id: int | str, observer: LockObserver) -> None: ...


class HostFacts:
    """What the brokers of this process know. That leaves out a partition that another process leads."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def topic(self, broker_id: int | str, name: str, topic_id: bytes) -> Topic | None:
        """The topic that a request to this broker means, by its name or else by its id."""
        if (node := self._node(broker_id)) is None:
            return None
        image = node.metadata.image
        return image.topics.get(name) if name else image.topics_by_id.get(topic_id)

    def committed(self, broker_id: int | str, group_id: str) -> Mapping[str, Mapping[int, Commit]] | None:
        """A group's offsets by topic and partition, if this broker is its coordinator."""
        node = self._node(broker_id)
        shard = node.groups.runtime.peek(group_id) if node else None
        return None if shard is None else shard.offsets.committed(group_id)

    def end_offset(self, topic: Topic, index: int, client_id: str) -> int | None:
        log = self.log(topic.name, index)
        return None if log is None else log.end_offset

    def log(self, topic: str, index: int) -> Log | None:
        """The leader's log of a partition."""
        for hosted in self._host.brokers.values():
            node = hosted.broker.node
            if node and (state := node.metadata.image.partition(topic, index)) and state.leader == node.id:
                partition = node.replicas.get(topic, index)
                return partition.log if partition else None
        return None

    def observe_locks(self, broker_id: int | str, observer: LockObserver) -> None:
        """Hear of the acquisition locks that end on this broker, until it stops."""
        if node := self._node(broker_id):
            node.share_partitions.lock_observer = observer

    def _node(self, broker_id: int | str) -> Node | None:
        hosted = self._host.brokers.get(broker_id) if isinstance(broker_id, int) else None
        return hosted.broker.node if hosted else None
