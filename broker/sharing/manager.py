"""Keeps the share sessions and the share partitions of one broker. Kafka's counterpart is `SharePartitionManager`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

import trio

from odradek.broker.coordination.persister import Persister
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.timers import Timers
from odradek.broker.replication.replica_manager import ReplicaManager
from odradek.broker.sharing.dead_letters import DeadLetterWriter
from odradek.broker.sharing.leader import Cause, LockObserver, SharePartitionLeader, StateWrite, Surroundings
from odradek.broker.sharing.sessions import ShareSession, ShareSessions, TopicIdPartition
from odradek.broker.sharing.settings import ShareSettings
from odradek.coordinator.controller.image import MetadataDelta
from odradek.coordinator.share_partition.in_flight import Run
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.wire.errors import ErrorCode, Refusal

_CHECK_WITHIN_S = 1
_SETTLE_WITHIN_S = 5  # a write takes milliseconds, unless a test has cut off the broker that is to take it


class SharePartitionManager:
    """A share partition is loaded by its first fetch, and stays while its group has a connection to this broker."""

    _tasks: trio.Nursery

    def __init__(
        self,
        broker: BrokerContext,
        replicas: ReplicaManager,
        persister: Persister,
        controller: ControllerClient,
        peers: Peers,
    ) -> None:
        self._broker = broker
        self._replicas = replicas
        self._has_stopped = False
        self.lock_observer: LockObserver | None = None
        """Set by the test kit, for its findings."""
        self.sessions = ShareSessions(broker.settings)
        self.settings = ShareSettings(broker)
        self._groups: dict[str, dict[TopicIdPartition, SharePartitionLeader]] = {}
        self._groups_left: dict[int, dict[str, None]] = {}  # by the connection on which a session has ended
        self._unloading: set[str] = set()
        self._around = Surroundings(
            broker=broker,
            settings=self.settings,
            persister=persister,
            dead_letters=DeadLetterWriter(broker, self.settings, controller, peers),
            timers=Timers(SharePartitionLeader.expire_locks),
            start_soon=self._start_soon,
            forget=self._forget,
            on_unlocking=self._on_unlocking,
        )

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as self._tasks:
            self._broker.metadata.subscribe(self._on_metadata)
            task_status.started()
            try:
                await self._around.timers.run()
            finally:
                self._has_stopped = True

    # Share partitions

    def get(self, group_id: str, topic_partition: TopicIdPartition) -> SharePartitionLeader | None:
        """The share partition, if it is loaded or loading here."""
        leaders = self._groups.get(group_id)
        leader = leaders.get(topic_partition) if leaders else None
        if leader is not None and not leader.partition.is_leader:
            leader.close(Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER))
            return None
        return leader

    def load(self, group_id: str, topic: str, topic_partition: TopicIdPartition) -> SharePartitionLeader:
        """Like `get`, but start to load it if need be. Raises Refusal unless this broker leads the partition."""
        if (leader := self.get(group_id, topic_partition)) is None:
            partition = self._replicas.led_here(topic, topic_partition[1])
            if partition.topic_id != topic_partition[0]:  # the name has passed to a new topic
                raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
            leader = SharePartitionLeader(SharePartitionKey(group_id, *topic_partition), partition, self._around)
            self._groups.setdefault(group_id, {})[topic_partition] = leader
        return leader

    def all(self) -> list[SharePartitionLeader]:
        return [leader for leaders in self._groups.values() for leader in leaders.values()]

    def forget_group(self, group_id: str) -> None:
        """Drop a group's share partitions with their locks, so that its next fetch reads the stored state."""
        for leader in list(self._groups.get(group_id, {}).values()):
            leader.close(Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER))

    async def forget_if_reset(self, group_id: str) -> None:
        """Drop the group's share partitions whose offsets have been altered or deleted, of which nothing tells us.

        A worker that hangs keeps them loaded by its connection, long after its group has become empty.
        """
        if group_id in self._groups:
            with trio.move_on_after(_CHECK_WITHIN_S):  # after that, the state epoch still fences their next write
                async with trio.open_nursery() as nursery:
                    for leader in self._groups[group_id].values():
                        nursery.start_soon(leader.close_if_reset)

    async def settle(self) -> None:
        """Wait until the changes made so far, such as those of an advance of the clock, are stored or have failed."""
        with trio.move_on_after(_SETTLE_WITHIN_S):
            for leader in self.all():
                await leader.settle()

    def _forget(self, leader: SharePartitionLeader) -> None:
        group_id, topic_id, index = leader.key
        del self._groups[group_id][topic_id, index]
        if not self._groups[group_id]:
            del self._groups[group_id]

    # Sessions

    def close_session(self, session: ShareSession) -> list[StateWrite]:
        """End a session, and release the member's records in its partitions."""
        if not self.sessions.is_open(session):
            return []
        self.drop_session(session)
        leaders = (self.get(session.group_id, topic_partition) for topic_partition in session.partitions)
        return [write for leader in leaders if leader and (write := leader.release(session.member_id))]

    def drop_session(self, session: ShareSession) -> None:
        """End a session, and leave its member's locks to run out."""
        self.sessions.remove(session)
        if session.group_id in self._groups:
            self._groups_left.setdefault(session.connection_id, {})[session.group_id] = None

    def connection_closed(self, connection_id: int) -> None:
        for session in self.sessions.of_connection(connection_id):
            self.close_session(session)
        for group_id in self._groups_left.pop(connection_id, ()):
            if not self.sessions.has_group(group_id) and group_id not in self._unloading:
                self._unloading.add(group_id)
                self._start_soon(self._unload_if_unused, group_id)

    async def _unload_if_unused(self, group_id: str) -> None:
        """Unload a group that has left, once its last changes and dead letters are written."""
        while busy := [leader for leader in self._groups.get(group_id, {}).values() if not leader.is_settled]:
            await busy[0].settle()
            if self.sessions.has_group(group_id):
                break
        self._unloading.remove(group_id)
        if not self.sessions.has_group(group_id):
            self.forget_group(group_id)

    # Events

    def _start_soon(self, task: Callable[..., Awaitable[object]], *arguments: object) -> None:
        if not self._has_stopped:  # connections end while the broker stops, and may outlast this part
            self._tasks.start_soon(task, *arguments)

    def _on_unlocking(self, leader: SharePartitionLeader, runs: list[Run], cause: Cause) -> None:
        if self.lock_observer is not None:
            self.lock_observer(leader, runs, cause)

    def _on_metadata(self, delta: MetadataDelta) -> None:
        if delta.extras and not self.settings.level:
            for session in self.sessions.all():
                self.sessions.remove(session)
            for group_id in list(self._groups):
                self.forget_group(group_id)
        if not (delta.partitions or delta.deleted_topics or delta.advances or delta.configs):
            return
        for leader in self.all():
            partition = leader.partition
            # After a gap in the epochs another broker may have led, and have changed the stored state.
            if not partition.is_leader or partition.leader_epoch > leader.stored.leader_epoch + 1:
                is_deleted = partition.topic_id not in self._broker.metadata.image.topics_by_id
                code = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION if is_deleted else ErrorCode.NOT_LEADER_OR_FOLLOWER
                leader.close(Refusal(code))
                continue
            leader.stored.leader_epoch = partition.leader_epoch
            if delta.advances:
                leader.expire_locks()
            if delta.configs:
                leader.notify_watchers()
