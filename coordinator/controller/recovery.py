"""Choosing a leader when nothing vouches for any replica, as after every broker died at once.

Each may have lost a different tail. The best log is the one whose last batch has the highest leader epoch, and among
those the longest. An epoch counts only if one of the replicas that were last in sync has reached it.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import NO_LEADER, PartitionState, Topic
from odradek.coordinator.controller.leadership import settle, start_afresh


class LogEnd(NamedTuple):
    """A log's last leader epoch and log end offset, ordered so that the better log is the greater."""

    last_epoch: int  # -1 for a log without batches
    end_offset: int


class LogEnds(NamedTuple):
    """What the replicas of one partition answered while it had no leader."""

    topic_id: bytes
    partition: int
    leader_epoch: int
    ends: dict[int, LogEnd]  # by broker id


def needs_recovery(state: PartitionState) -> bool:
    return state.leader == NO_LEADER and not state.isr and not state.elr


def replicas_to_hear(state: PartitionState, is_live: Callable[[int], bool], *, waits_for_all: bool) -> list[int] | None:
    """Whom to ask, or None while one of them is away.

    At first that is every replica. One that never returns must not keep the partition offline for ever, so in the end
    it is enough to hear the living and all that were complete last.
    """
    required = state.replicas if waits_for_all or not state.last_known_elr else state.last_known_elr
    return [replica for replica in state.replicas if is_live(replica)] if all(map(is_live, required)) else None


def elect_by_logs(draft: Draft, partitions: list[LogEnds], broker_epochs: dict[int, int]) -> list[tuple[Topic, int]]:
    """Elect each partition's best log, and return those that got a leader. `broker_epochs` says who answered."""
    current = {
        broker.id
        for broker in draft.brokers.values()
        if not broker.fenced and broker_epochs.get(broker.id) == broker.epoch
    }
    recovered = []
    for logs in partitions:
        topic = draft.image.topics_by_id.get(logs.topic_id)
        if topic is None:
            continue
        state = draft.partition(topic, logs.partition)
        if not needs_recovery(state) or state.leader_epoch != logs.leader_epoch or not logs.ends.keys() <= current:
            continue
        best = _best(_without_abandoned_epochs(logs, state))
        # Logs that end at the same offset in the same epoch are the same log, so they are all in sync already.
        if equals := tuple(replica for replica in state.replicas if logs.ends.get(replica) == best):
            draft.update_partition(topic, logs.partition, settle(draft, topic, start_afresh(state, equals)))
            recovered.append((topic, logs.partition))
    return recovered


def _without_abandoned_epochs(logs: LogEnds, state: PartitionState) -> list[LogEnd]:
    """Leave out the logs that end in a later epoch than any replica that was last in sync has.

    Nothing of that epoch was committed, and a later leader may have committed older records at the same offsets.
    """
    in_sync = (*state.last_known_elr, *state.restarted)
    latest = max((logs.ends[one].last_epoch for one in in_sync if one in logs.ends), default=-1)
    return [end for end in logs.ends.values() if latest < 0 or end.last_epoch <= latest]


def _best(ends: Collection[LogEnd]) -> LogEnd:
    """The best of these logs. One that retention has emptied shows no epoch, but all below its end was committed."""
    committed = max((end.end_offset for end in ends if end.last_epoch < 0), default=0)
    return max(end for end in ends if end.end_offset >= committed)
