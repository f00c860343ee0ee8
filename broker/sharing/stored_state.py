"""What a share partition's leader reads from the share coordinator and writes to it."""

from operator import attrgetter

from odradek.broker.coordination.persister import Persister
from odradek.broker.replication.offset_lookup import EARLIEST, LATEST, look_up
from odradek.broker.replication.partition import Partition
from odradek.broker.settings.share_table import reset_duration_ms
from odradek.coordinator.share_partition.in_flight import Run
from odradek.coordinator.share_partition.partition import SharePartition
from odradek.coordinator.share_partition.states import RecordState
from odradek.coordinator.share_state.key import NO_COUNT, NO_START_OFFSET, SharePartitionKey
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.write_share_group_state import StateBatch

# What a client is told of the share coordinator's errors. Any other is UNKNOWN_SERVER_ERROR, as in Kafka.
_FOR_CLIENTS = {
    ErrorCode.FENCED_LEADER_EPOCH: ErrorCode.NOT_LEADER_OR_FOLLOWER,
    ErrorCode.FENCED_STATE_EPOCH: ErrorCode.NOT_LEADER_OR_FOLLOWER,
    ErrorCode.COORDINATOR_NOT_AVAILABLE: ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION: ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
}


class StoredState:
    """Its methods raise the `Refusal` that a client should get."""

    def __init__(self, key: SharePartitionKey, partition: Partition, persister: Persister) -> None:
        self._key = key
        self._partition = partition
        self._persister = persister
        self.leader_epoch = partition.leader_epoch
        self._state_epoch = 0
        self._start_offset = NO_START_OFFSET  # the highest that the coordinator is known to have

    async def load(self, offset_reset: str, now_ms: int) -> SharePartition:
        """Read the state. Without a start offset, the group begins where its `share.auto.offset.reset` says."""
        try:
            stored = await self._persister.read(self._key, self.leader_epoch)
        except Refusal as refusal:
            raise _for_clients(refusal) from None
        if not self._partition.is_leader:
            raise Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER)
        self._state_epoch = stored.state_epoch
        self._start_offset = start_offset = stored.start_offset
        if start_offset < 0:
            start_offset = await self._begin(offset_reset, now_ms, stored.state_batches)
        return SharePartition(start_offset, stored.state_batches)

    async def _begin(self, offset_reset: str, now_ms: int, stored: list[StateBatch]) -> int:
        """Choose the first start offset, and see that no later load chooses a higher one.

        The choice is stored as a record that is available and was never delivered, and not as the start offset. So, as
        on Kafka, the group shows none before its first acknowledgement, and until then `earliest` can still be set.
        """
        try:
            offset = _offset_by_setting(self._partition, offset_reset, now_ms)
        except Refusal:
            if not stored:
                raise
            return stored[0].first_offset
        if stored and stored[0].first_offset <= offset:
            return stored[0].first_offset
        if offset_reset != "earliest":
            first = StateBatch(first_offset=offset, last_offset=offset, delivery_state=int(RecordState.AVAILABLE))
            await self._write(NO_START_OFFSET, NO_COUNT, [first], offset)
        return offset

    async def write(self, state: SharePartition, runs: list[Run]) -> None:
        """Store the runs' next states, and return once that is replicated."""
        batches = [
            StateBatch(
                first_offset=run.first,
                last_offset=run.last,
                delivery_state=int(run.next_state or RecordState.AVAILABLE),
                delivery_count=run.delivery_count,
            )
            for run in sorted(runs, key=attrgetter("first"))
        ]
        start_offset = state.in_flight.start_offset
        end_offset = max(start_offset, batches[-1].last_offset + 1)
        await self._write(start_offset, state.delivery_complete_count(), batches, end_offset)

    async def _write(self, start_offset: int, count: int, batches: list[StateBatch], end_offset: int) -> None:
        # Records written with acks=1 go to disk first. After a power cut, new records would take their offsets.
        await self._partition.sync_up_to(end_offset, self.leader_epoch)
        try:
            await self._persister.write(
                self._key,
                state_epoch=self._state_epoch,
                leader_epoch=self.leader_epoch,
                start_offset=start_offset,
                delivery_complete_count=count,
                batches=batches,
            )
        except Refusal as refusal:
            raise _for_clients(refusal) from None
        self._start_offset = start_offset

    async def was_reset(self, state: SharePartition) -> bool:
        """Whether the group's offsets have been altered or deleted since the load. False if that cannot be found out.

        The state epoch alone does not say: a group that is deleted and made again counts its epochs anew.
        """
        lowest, partition = self._start_offset, (self._key.topic_id, self._key.partition)
        summary = (await self._persister.read_summaries(self._key.group_id, [partition]))[partition]
        return not isinstance(summary, Refusal) and not (
            summary.state_epoch == self._state_epoch and lowest <= summary.start_offset <= state.in_flight.start_offset
        )


def _offset_by_setting(partition: Partition, offset_reset: str, now_ms: int) -> int:
    if (duration_ms := reset_duration_ms(offset_reset)) is not None:
        timestamp = max(0, now_ms - duration_ms)
    else:
        timestamp = EARLIEST if offset_reset == "earliest" else LATEST
    if (found := look_up(partition, timestamp, partition.log.high_watermark, for_client=True)) is None:
        raise Refusal(ErrorCode.OFFSET_NOT_AVAILABLE)
    return found.offset


def _for_clients(refusal: Refusal) -> Refusal:
    return Refusal(_FOR_CLIENTS.get(refusal.code, ErrorCode.UNKNOWN_SERVER_ERROR), refusal.message)
