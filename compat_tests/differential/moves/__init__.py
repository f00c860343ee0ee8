"""A move makes one request from the state of the world: its API, its body and, if it matters, the versions that fit.

A body may have the fields of all versions. A theme says how often each move is made.
"""

from compat_tests.differential.moves import (
    assignors,
    cluster,
    consumers,
    features,
    groups,
    offsets,
    records,
    shares,
    streams,
    topics,
    transactions,
)

_TOPIC_CHANGES = {topics.create_topics: 0.3, topics.create_partitions: 0.2, topics.delete_topics: 0.15}
_OFFSETS = {offsets.offset_commit: 10, offsets.offset_fetch: 10, offsets.offset_delete: 2}
_GROUP_TOOLS = {groups.describe_groups: 6, groups.list_groups: 2, groups.delete_groups: 1, consumers.describe: 1}
_CLASSIC = {groups.join: 14, groups.sync: 10, groups.heartbeat: 12, groups.leave: 4}
_IN_TRANSACTIONS = {transactions.init: 1, transactions.commit_offsets: 5, transactions.end: 1.5}
_READS = {records.fetch: 20, records.list_offsets: 12, records.describe_producers: 4}

THEMES = {
    "assignors": {assignors.consumer: 8, assignors.share_consumer: 8, assignors.stream_thread: 4, assignors.grow: 0.5},
    "records": {
        **_TOPIC_CHANGES,
        **_READS,
        records.produce: 15,
        records.produce_idempotently: 20,
        records.produce_again: 4,
        records.fetch_in_session: 12,
        records.delete_records: 2,
        records.offset_for_leader_epoch: 4,
        transactions.init_idempotence: 2,
        topics.set_log_settings: 0.5,
        cluster.describe_log_dirs: 1,
    },
    "classic groups": {**_TOPIC_CHANGES, **_OFFSETS, **_GROUP_TOOLS, **_CLASSIC, cluster.find_coordinator: 2},
    "consumer groups": {**_TOPIC_CHANGES, **_OFFSETS, **_GROUP_TOOLS, consumers.heartbeat: 45, consumers.describe: 10},
    "mixed groups": {
        **_OFFSETS,
        **_GROUP_TOOLS,
        **_CLASSIC,
        consumers.heartbeat: 15,
        consumers.describe: 6,
        **_IN_TRANSACTIONS,
    },
    "share groups": {
        **_TOPIC_CHANGES,
        **dict.fromkeys((groups.describe_groups, groups.list_groups, groups.delete_groups, consumers.describe), 1),
        **dict.fromkeys((offsets.offset_fetch, offsets.offset_delete, records.produce), 1),
        offsets.offset_commit: 0.3,
        shares.heartbeat: 20,
        shares.leave: 10,
        shares.describe: 8,
        shares.describe_offsets: 8,
        shares.alter_offsets: 5,
        shares.delete_offsets: 3,
    },
    "share state": {
        **_TOPIC_CHANGES,
        shares.initialize_state: 4,
        shares.write_state: 20,
        shares.read_state: 12,
        shares.read_summary: 6,
        shares.delete_state: 1,
    },
    "share consumers": {
        shares.produce: 12,
        shares.heartbeat: 4,
        shares.fetch: 20,
        shares.acknowledge: 12,
        shares.describe_offsets: 3,
    },
    "streams groups": {
        **_TOPIC_CHANGES,
        **_OFFSETS,
        **_IN_TRANSACTIONS,
        **dict.fromkeys((groups.describe_groups, groups.list_groups, groups.delete_groups, consumers.describe), 1),
        **dict.fromkeys((groups.heartbeat, groups.leave, streams.send_description), 0.5),
        streams.heartbeat: 60,
        streams.describe: 10,
        streams.set_standbys: 2,
    },
    "transactions": {
        **_TOPIC_CHANGES,
        **_READS,
        offsets.offset_fetch: 8,
        offsets.offset_commit: 2,
        offsets.offset_delete: 1,
        groups.delete_groups: 0.5,
        records.produce: 2,
        records.produce_again: 2,
        records.delete_records: 0.5,
        transactions.init: 4,
        transactions.add_partitions: 10,
        transactions.produce: 22,
        transactions.add_offsets: 4,
        transactions.commit_offsets: 8,
        transactions.end: 10,
        transactions.describe: 5,
        transactions.list_transactions: 1,
        transactions.write_markers: 0.5,
    },
    "administration": {
        **dict.fromkeys((topics.metadata, topics.describe_topic_partitions, topics.describe_configs), 14),
        **dict.fromkeys((topics.create_topics, topics.create_partitions, topics.alter_configs), 4),
        **dict.fromkeys((topics.try_broker_settings, topics.try_group_settings), 3),
        **dict.fromkeys((topics.delete_topics, topics.list_config_resources), 1),
        **dict.fromkeys((cluster.api_versions, cluster.find_coordinator, cluster.describe_cluster), 5),
        **dict.fromkeys((cluster.describe_quorum, cluster.describe_log_dirs, cluster.alter_replica_log_dirs), 3),
        **dict.fromkeys((cluster.elect_leaders, cluster.reassign, cluster.list_reassignments), 3),
        **dict.fromkeys((cluster.acls, cluster.sasl, cluster.describe_quotas, cluster.describe_credentials), 3),
        **dict.fromkeys((cluster.alter_quotas, cluster.alter_credentials), 1.5),
        **dict.fromkeys((features.update_features, features.try_subscription, features.tokens), 4),
        features.unregister_nobody: 1,
    },
}
