"""Keeps the replicas of one broker in step with the cluster's metadata, like Kafka's `ReplicaManager`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.replication.damage_repair import DamageRepair
from odradek.broker.replication.fetch_session_cache import FetchSessionCache
from odradek.broker.replication.fetcher_manager import ReplicaFetcherManager
from odradek.broker.replication.isr_manager import IsrManager
from odradek.broker.replication.log_dir_failures import LogDirFailures
from odradek.broker.replication.log_flusher import LogFlusher
from odradek.broker.replication.log_manager import LogManager
from odradek.broker.replication.partition import Partition, PartitionCallbacks, PartitionConfig
from odradek.broker.replication.replica_fetcher import ReplicaFetcher
from odradek.broker.replication.strays import Strays
from odradek.broker.replication.throttle import ReplicationQuota
from odradek.broker.replication.waits import Deadlines
from odradek.coordinator.controller.image import BROKER_RESOURCE, TOPIC_RESOURCE, MetadataDelta, Topic
from odradek.storage.log_dir import LogDir, LogDirUnusable
from odradek.wire.errors import ErrorCode, Refusal

LeadershipCallback = Callable[[int, Partition | None], None]

# Of the partitions of new or deleted topics, this many are dealt with at once, and the rest between other requests.
_OPENED_PER_STEP = 500
_DELETED_PER_STEP = 100


class ReplicaManager:
    """Opens, reconfigures and removes partitions, and owns the tasks that work on them."""

    _tasks: trio.Nursery  # of all that writes to the logs in the background

    def __init__(
        self,
        broker: BrokerContext,
        log_dir: LogDir,
        controller: ControllerClient,
        peers: Peers,
        *,
        ready: trio.Event,
        has_left: Callable[[int], bool],
    ) -> None:
        """`ready` is set once the broker serves clients. `has_left` says whether a connection's client has gone."""
        self._broker = broker
        self._log_dir = log_dir
        self._controller = controller
        self._ready = ready
        self._topics: dict[str, dict[int, Partition]] = {}
        self._unopened: dict[tuple[str, int], Topic] = {}
        self._configs: dict[str, PartitionConfig] = {}
        self._callbacks: dict[str, list[LeadershipCallback]] = {}
        self._running = False
        self._stopped = trio.Event()
        self.deadlines = Deadlines()
        self._strays = Strays(broker, log_dir, controller)
        self.isr_manager = IsrManager(broker, controller, self._start_soon)
        self.fetch_sessions = FetchSessionCache(broker)
        self.log_flusher = LogFlusher(self._start_soon)
        self.log_manager = LogManager(broker, log_dir, peers, self.all, has_left)
        self.log_dir_failures = LogDirFailures(broker, log_dir, controller, self._start_soon)
        self.leader_throttle = ReplicationQuota(broker, "leader")
        self.follower_throttle = ReplicationQuota(broker, "follower")
        new_fetcher = partial(
            ReplicaFetcher,
            broker,
            controller=controller,
            peers=peers,
            throttle=self.follower_throttle,
            checkpoint=self.log_manager.checkpoint,
        )
        self.fetchers = ReplicaFetcherManager(broker, new_fetcher, self.all, self._start_soon)
        self._repair = DamageRepair(
            broker, log_dir, controller, self.fetchers, self.log_manager.checker, ready, self._start_soon
        )
        self._partition_callbacks = PartitionCallbacks(
            followers_are_behind=self.isr_manager.watch,
            write_failed=self.log_dir_failures.cannot_write,
            offsets_moved=self.log_manager.offsets_moved,
            sync_soon=self.log_flusher.sync_soon,
            apply_flush_settings=self.log_flusher.schedule,
        )

    def get(self, topic: str, index: int) -> Partition | None:
        partitions = self._topics.get(topic)
        partition = partitions.get(index) if partitions else None
        if partition is None and (new := self._unopened.get((topic, index))):
            self._apply_state(new, index)  # out of turn, since Metadata shows it already
            return self.get(topic, index)
        return partition

    def all(self) -> list[Partition]:
        self._open_some(len(self._unopened))
        return [partition for partitions in self._topics.values() for partition in partitions.values()]

    def held_here(self, topic: str, index: int) -> Partition:
        """The partition, if this broker has a replica of it. Raises the error that a client should get."""
        partition = self.get(topic, index)
        if partition is not None:
            return partition
        state = self._broker.metadata.image.partition(topic, index)
        if state is None:
            raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
        broken = state.leader == self._broker.id and self._running
        raise Refusal(ErrorCode.KAFKA_STORAGE_ERROR if broken else ErrorCode.NOT_LEADER_OR_FOLLOWER)

    def led_here(self, topic: str, index: int, leader_epoch: int = -1) -> Partition:
        """The partition, if this broker leads it, and in `leader_epoch` if the caller names one."""
        try:
            partition = self._topics[topic][index]
        except KeyError:
            partition = self.held_here(topic, index)
        if leader_epoch != -1 or partition.leader_state is None:
            partition.check_epoch(leader_epoch)
            partition.leading()
        return partition

    def on_leadership(self, topic: str, callback: LeadershipCallback) -> None:
        """Call back at each gain, new epoch and loss (as None) of leadership, starting with the partitions led now."""
        self._callbacks.setdefault(topic, []).append(callback)
        for index, partition in list(self._topics.get(topic, {}).items()):
            if partition.is_leader:
                callback(index, partition)

    async def clean_now(self) -> None:
        """Roll, apply retention, compact and expire producers, whether or not it is time. Returns when done."""
        await self.log_manager.clean_now()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        broker = self._broker
        try:
            await self._strays.reconcile()
            async with trio.open_nursery() as self._tasks:
                self._running = True
                self._strays.remove_all_strays()
                for topic in broker.metadata.image.topics.values():
                    for index in range(len(topic.partitions)):
                        self._apply_state(topic, index)
                broker.metadata.subscribe(self._on_delta)
                for part in (
                    self.deadlines,
                    self.isr_manager,
                    self.log_flusher,
                    self.log_manager,
                ):
                    self._tasks.start_soon(part.run)
                self._tasks.start_soon(self._leave_if_the_disk_fails)
                task_status.started()
        finally:
            self._running = False
            self._stopped.set()

    async def close(self) -> None:
        """Let go of every partition, and end all that touches the logs, so that the folder can be closed."""
        if self._running:
            self._running = False
            self._drop_all()
            self._tasks.cancel_scope.cancel()
            await self._stopped.wait()

    def _start_soon(self, task: Callable[..., Awaitable[object]], *arguments: object) -> None:
        self._tasks.start_soon(task, *arguments)

    async def _leave_if_the_disk_fails(self) -> None:
        self._log_dir.on_offline(lambda: self.log_dir_failures.give_up(self._log_dir.offline or ""))
        self._repair.start(self.all(), self.get)
        reason = await self.log_dir_failures.failure()
        if not self._ready.is_set():
            raise LogDirUnusable(f"the disk of broker {self._broker.id} failed while it started: {reason}")
        self._broker.log.error("This broker leaves the cluster until it is restarted. Its disk failed: %s", reason)
        self._drop_all()
        self._controller.leave()

    def _drop_all(self) -> None:
        self._unopened.clear()
        for partition in self.all():
            self._drop(partition)

    def _on_delta(self, delta: MetadataDelta) -> None:
        if not self._running or self.log_dir_failures.has_failed:
            return
        if delta.deleted_topics:
            self._delete_topics(delta.deleted_topics)
        if any(kind == BROKER_RESOURCE for kind, _ in delta.configs):
            self._reconfigure(list(self._topics))
        else:
            self._reconfigure([name for kind, name in delta.configs if kind == TOPIC_RESOURCE])
        self._apply_changed(delta)
        if delta.brokers:
            self.fetchers.brokers_changed(delta.brokers)
            for partition in self.all():
                if partition.is_leader and len(partition.state.isr) < len(partition.state.replicas):
                    self.isr_manager.review(partition)
        if delta.advances:
            self.log_manager.clock_advanced()

    def _apply_changed(self, delta: MetadataDelta) -> None:
        """Apply a commit's partition states. Those of a large new topic are empty, and are opened bit by bit."""
        may_wait = {topic.id for topic in delta.created_topics if topic.name not in self._callbacks}
        was_idle = not self._unopened
        for count, (topic, index) in enumerate(delta.partitions):
            if count >= _OPENED_PER_STEP and topic.id in may_wait:
                self._unopened[topic.name, index] = topic
            else:
                self._apply_state(topic, index)
        if was_idle and self._unopened:
            self._tasks.start_soon(self._open_the_rest)

    async def _open_the_rest(self) -> None:
        while self._unopened:
            await trio.lowlevel.checkpoint()
            self._open_some(_OPENED_PER_STEP)

    def _open_some(self, count: int) -> None:
        for topic, index in list(islice(self._unopened, count)):
            self.get(topic, index)

    def _apply_state(self, topic: Topic, index: int) -> None:
        self._unopened.pop((topic.name, index), None)
        state = topic.partitions[index]
        partition = self.get(topic.name, index)
        if self._broker.id not in state.replicas:
            if partition is not None:
                self._delete(partition)
            return
        if partition is None:
            config = self._config_of(topic.name)
            if (older := self._log_dir.find(topic.name, index)) and older.directory.topic_id != topic.id:
                self._strays.remove(older)  # its topic was deleted, and its turn had not come
            try:
                log = self._log_dir.log(topic.name, index, topic.id, config.log)
            except Refusal as refusal:
                self.log_dir_failures.give_up(f"{topic.name}-{index} cannot be opened: {refusal.message}")
                return
            partition = Partition(
                self._broker, topic.name, topic.id, index, log, config, self._partition_callbacks, self.deadlines
            )
            self._topics.setdefault(topic.name, {})[index] = partition
        earlier = partition.leader_state
        partition.become_leader_or_follower(state)
        self.fetchers.update(partition)
        if partition.leader_state is not None:
            self.isr_manager.review(partition)
            self.fetch_sessions.expect_followers(partition)
        if partition.leader_state is not earlier:
            self._announce(partition)

    def _announce(self, partition: Partition) -> None:
        for callback in self._callbacks.get(partition.topic, ()):
            callback(partition.index, partition if partition.is_leader else None)

    def _drop(self, partition: Partition) -> None:
        siblings = self._topics[partition.topic]
        del siblings[partition.index]
        if not siblings:
            del self._topics[partition.topic]
            self._forget_settings(partition.topic)
        was_leader = partition.is_leader
        self.fetchers.forget(partition)
        partition.resign()
        if was_leader:
            self._announce(partition)

    def _delete(self, partition: Partition) -> None:
        self._drop(partition)
        self._delete_logs([partition])

    def _delete_topics(self, topics: list[Topic]) -> None:
        if self._unopened:
            for topic in topics:
                for index in range(len(topic.partitions)):
                    self._unopened.pop((topic.name, index), None)
        deleted = [partition for topic in topics for partition in self._topics.get(topic.name, {}).values()]
        for partition in deleted:
            self._drop(partition)
        self._delete_logs(deleted[:_DELETED_PER_STEP])
        if len(deleted) > _DELETED_PER_STEP:
            self._tasks.start_soon(self._delete_the_rest, deleted[_DELETED_PER_STEP:])

    async def _delete_the_rest(self, deleted: list[Partition]) -> None:
        for at in range(0, len(deleted), _DELETED_PER_STEP):
            await trio.lowlevel.checkpoint()
            self._delete_logs(deleted[at : at + _DELETED_PER_STEP])

    def _delete_logs(self, deleted: list[Partition]) -> None:
        for partition in deleted:
            self._strays.remove(partition.log)

    def _config_of(self, topic: str) -> PartitionConfig:
        if topic not in self._configs:
            self._configs[topic] = PartitionConfig.of(self._broker, topic)
        return self._configs[topic]

    def _forget_settings(self, topic: str) -> None:
        self._configs.pop(topic, None)
        self.leader_throttle.forget(topic)
        self.follower_throttle.forget(topic)

    def _reconfigure(self, topics: list[str]) -> None:
        for topic in topics:
            self._forget_settings(topic)
            for partition in self._topics.get(topic, {}).values():
                partition.apply_config(self._config_of(topic))
