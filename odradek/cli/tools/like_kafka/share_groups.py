"""What kafka-share-groups.sh prints, where that differs from kafka-consumer-groups.sh."""

from collections.abc import Mapping, Sequence

from odradek.cli.tools.like_kafka.groups import assignment_text, coordinator_text
from odradek.cli.tools.like_kafka.java import columns, hash_order, put
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.groups import Group
from odradek.client.share_offsets import SharePosition
from odradek.client.topic_partition import TopicPartition
from odradek.wire.messages.list_groups import ListedGroup


def print_states(listed: Sequence[ListedGroup]) -> None:
    states = {group.group_id: group.group_state for group in listed}
    put(columns([("GROUP", -15), ("STATE", 0)], [[name, states[name]] for name in hash_order(states)]))


def print_offsets(group: Group, positions: Mapping[TopicPartition, SharePosition], verbose: bool) -> None:
    headings = [("GROUP", -15), ("TOPIC", -15), ("PARTITION", 10), *[("LEADER-EPOCH", 13)] * verbose]
    rows = [[group.id, *tp, *[at.leader_epoch] * verbose, at.start_offset, at.lag] for tp, at in positions.items()]
    if rows:
        put("\n" + columns([*headings, ("START-OFFSET", 13), ("LAG", 0)], rows))
    else:
        put(f"\nShare group '{group.id}' has no offset information.\n")


def print_members(group: Group, verbose: bool) -> None:
    headings = [("GROUP", -15), ("CONSUMER-ID", -15), ("HOST", -15), ("CLIENT-ID", -15), ("#PARTITIONS", 12)]
    rows = [
        [
            group.id,
            one.id,
            one.host,
            one.client_id,
            len(one.partitions),
            *[one.epoch] * verbose,
            assignment_text(one.partitions),
        ]
        for one in sorted(group.members, key=lambda member: member.id)
    ]
    if rows:
        put("\n" + columns([*headings, *[("MEMBER-EPOCH", 13)] * verbose, ("ASSIGNMENT", 0)], rows))


def print_state(cluster: ClusterClient, group: Group, verbose: bool) -> None:
    headings = [("GROUP", -15), ("COORDINATOR (ID)", -25), ("STATE", 15)]
    headings += [("GROUP-EPOCH", 12), ("ASSIGNMENT-EPOCH", 17)] * verbose
    row = [group.id, coordinator_text(cluster, group), group.state, *[group.epoch, group.assignment_epoch] * verbose]
    put("\n" + columns([*headings, ("#MEMBERS", 0)], [[*row, len(group.members)]]))


def print_deleted_offsets(topics: Sequence[str], failure: Failure | None) -> None:
    status = f"Error: {failure.message or failure}" if failure else "Successful"
    put("\n" + columns([("TOPIC", -15), ("STATUS", 0)], [[name, status] for name in sorted(topics)]))
