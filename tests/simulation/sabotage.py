"""Rules of the broker, each broken on purpose. A checker that misses one of these proves nothing.

python -m tests.simulation --break followers_never_truncate --seeds 20
"""

from unittest.mock import patch

from msgspec.structs import replace

from odradek.broker.apis import list_offsets
from odradek.broker.coordination import share_coordinator
from odradek.broker.coordination.persister import Persister
from odradek.broker.coordination.runtime import CoordinatorRuntime
from odradek.broker.replication.damage_repair import DamageRepair
from odradek.broker.replication.leader_state import LeaderState
from odradek.broker.replication.partition import Partition
from odradek.broker.sharing.leader import SharePartitionLeader
from odradek.coordinator.controller import brokers, leadership, recovery
from odradek.coordinator.groups.classic.group import ClassicGroup
from odradek.coordinator.groups.consumer import group_type as consumer_group_type
from odradek.coordinator.groups.consumer import reconcile
from odradek.coordinator.share_partition import partition as share_partition
from odradek.coordinator.share_partition.states import RecordState
from odradek.coordinator.share_state.log_format import ShareUpdateKey
from odradek.coordinator.share_state.shard import ShareShard
from odradek.coordinator.transactions.shard import TransactionShard
from odradek.storage import producers, segments
from odradek.storage.compaction_filter import CompactionFilter
from odradek.storage.log import Log

BROKEN_RULES = {}


def broken(make_patch):
    BROKEN_RULES[make_patch.__name__] = make_patch
    return make_patch


async def _at_once(*arguments):
    return


@broken
def the_high_watermark_waits_for_nobody():
    return patch.object(LeaderState, "replicated_up_to", lambda self, leader_end, *rest: leader_end)


@broken
def writes_are_acknowledged_before_they_are_copied():
    return patch.object(Partition, "until", _at_once)


@broken
def writes_are_acknowledged_before_they_are_synced():
    return patch.object(Partition, "_require_sync", lambda self, end_offset: None)


@broken
def followers_report_what_they_have_not_synced():
    honest = Partition._require_sync
    return patch.object(Partition, "_require_sync", lambda self, end: honest(self, end) if self.is_leader else None)


@broken
def followers_never_truncate():
    return patch.object(Partition, "truncate_to", lambda self, offset: None)


@broken
def any_follower_may_join_the_isr():
    def may_join(self, broker, high_watermark, eligible):
        return self.proposal is None and broker not in self.in_sync

    return patch.object(LeaderState, "may_join", may_join)


@broken
def any_living_replica_may_lead():
    def elect(draft, topic, state):
        live = [replica for replica in state.replicas if draft.is_live(replica)]
        return leadership.start_afresh(state, (live[-1],)) if live else honest(draft, topic, state)

    honest = leadership._elect
    return patch.object(leadership, "_elect", elect)


@broken
def a_crashed_broker_is_trusted():
    return patch.object(brokers, "distrust", lambda state, broker_id: state)


@broken
def the_shortest_log_wins_after_all_died():
    return patch.object(recovery, "_best", min)


@broken
def a_new_leader_reports_its_stale_end():
    honest = list_offsets.look_up
    return patch.object(list_offsets, "look_up", lambda *arguments, for_client: honest(*arguments, for_client=False))


@broken
def retries_are_not_recognised():
    return patch.object(producers, "_check_sequence", lambda header, producer: None)


@broken
def open_transactions_are_readable():
    return patch.object(Log, "last_stable_offset", property(lambda self: self.high_watermark))


@broken
def aborted_transactions_are_not_listed():
    return patch.object(Log, "aborted_between", lambda self, offset, upto: [])


@broken
def records_are_read_without_the_check():
    return patch.object(segments, "is_plain_run", lambda records, offset, epoch: True)


@broken
def damaged_replicas_are_not_repaired():
    return patch.object(DamageRepair, "_found", lambda self, partition: None)


@broken
def coordinators_answer_before_replication():
    return patch.object(CoordinatorRuntime, "_replicated", _at_once)


@broken
def any_generation_may_commit():
    def current_member(self, member_id, instance_id, generation):
        return self.members.get(member_id) or next(iter(self.members.values()), None) or self.member(member_id, None)

    return patch.object(ClassicGroup, "current_member", current_member)


@broken
def any_member_epoch_may_commit():
    return patch.object(consumer_group_type, "_check_member_epoch", lambda *arguments: None)


@broken
def a_partition_is_handed_over_before_it_is_given_up():
    return patch.object(reconcile, "_may_have_any", lambda partitions, owned: False)


@broken
def an_end_txn_is_taken_from_any_connection():
    return patch.object(TransactionShard, "predates_transaction", lambda *arguments: False)


@broken
def the_cleaner_drops_tombstones_and_keeps_what_they_deleted():
    return patch.object(CompactionFilter, "is_latest", lambda self, record: record.value is not None)


# Share groups


@broken
def share_acknowledgements_are_confirmed_but_not_stored():
    async def write(self, key, **changes):
        return

    return patch.object(Persister, "write", write)


@broken
def share_updates_are_not_loaded():
    def decode(self, key, value):
        record = honest(self, key, value)
        return None if isinstance(record.key, ShareUpdateKey) else record

    honest = ShareShard.decode
    return patch.object(ShareShard, "decode", decode)


@broken
def share_state_is_pruned_while_in_use():
    async def prune(hosted, effect):
        hosted.partition.delete_before(hosted.partition.log.high_watermark)

    return patch.object(share_coordinator, "_prune", prune)


def _with_rules(**changes):
    honest = SharePartitionLeader.rules.fget
    return patch.object(SharePartitionLeader, "rules", property(lambda self: replace(honest(self), **changes)))


@broken
def share_locks_end_early():
    return _with_rules(lock_duration_ms=300)


@broken
def share_deliveries_have_a_higher_limit():
    return _with_rules(delivery_count_limit=8)


@broken
def share_groups_get_aborted_records():
    return _with_rules(read_committed=False)


@broken
def share_releases_count_as_acceptance():
    return patch.object(share_partition, "state_after", lambda *arguments, **keywords: RecordState.ACKNOWLEDGED)
