"""What kafka-consumer-groups.sh prints."""

from collections.abc import Iterable, Mapping, Sequence

import click

from odradek.cli.logs import printable
from odradek.cli.tools.like_kafka.java import columns, hash_order, joined, put
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.groups import Group
from odradek.client.offset_reset import GroupIsActive
from odradek.client.offsets import Commit, Offsets
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.commands.lag import partition_lag
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.list_groups import ListedGroup

# Java's exception and its text, for the refusals that come with no message.
_EXCEPTIONS: dict[int, tuple[str, str]] = {
    ErrorCode.GROUP_ID_NOT_FOUND: ("GroupIdNotFoundException", "The group id does not exist."),
    ErrorCode.NON_EMPTY_GROUP: ("GroupNotEmptyException", "The group is not empty."),
    ErrorCode.GROUP_AUTHORIZATION_FAILED: ("GroupAuthorizationException", "Group authorization failed."),
    ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC: (
        "GroupSubscribedToTopicException",
        "Deleting offsets of a topic is forbidden while the consumer group is actively subscribed to it.",
    ),
}


def print_list(listed: Sequence[ListedGroup], types: bool, states: bool) -> None:
    found = {group.group_id: group for group in listed}
    if not types and not states:
        put("".join(f"{printable(name)}\n" for name in hash_order(found)))
        return
    headings = [("GROUP", max([15, *map(len, found)]) + 10), *[("TYPE", 20)] * types, *[("STATE", 20)] * states]
    rows = [
        [name, *[found[name].group_type.title() or "Unknown"] * types, *[found[name].group_state or "Unknown"] * states]
        for name in hash_order(found)
    ]
    put(columns(headings, rows))


def note_state(group: Group) -> None:
    name = printable(group.id)
    if group.state == "Empty":
        click.echo(
            f"\n{'Share' if group.type == 'share' else 'Consumer'} group '{name}' has no active members.", err=True
        )
    elif group.state != "Stable":
        click.echo(f"\nWarning: Consumer group '{name}' is rebalancing.", err=True)


def print_offsets(group: Group, commits: Mapping[TopicPartition, Commit], ends: Offsets, verbose: bool) -> None:
    """Partitions come member by member, the one with most first, and then those that nobody has."""
    members = sorted(group.members, key=lambda member: -len(member.partitions))
    owned = {tp: [one.id, one.host, one.client_id] for one in members for tp in sorted(one.partitions)}
    rows = []
    for tp in [*owned, *sorted(commits.keys() - owned.keys())]:
        offset, epoch = commits.get(tp, (None, None))
        offsets = [offset, ends.get(tp), partition_lag(offset, ends.get(tp))]
        rows.append([group.id, *tp, *[epoch] * verbose, *offsets, *owned.get(tp, [None] * 3)])
    headings = [("GROUP", -15), ("TOPIC", -15), ("PARTITION", 10), *[("LEADER-EPOCH", 15)] * verbose]
    headings += [("CURRENT-OFFSET", 15), ("LOG-END-OFFSET", 15), ("LAG", 15)]
    if rows:
        put("\n" + columns([*headings, ("CONSUMER-ID", -15), ("HOST", -15), ("CLIENT-ID", 0)], rows))


def print_members(group: Group, verbose: bool) -> None:
    has_instances = any(member.instance_id for member in group.members)
    is_migrating = {True, False} <= {member.is_upgraded for member in group.members}
    headings = [("GROUP", -15), ("CONSUMER-ID", -15), *[("GROUP-INSTANCE-ID", -17)] * has_instances]
    headings += [("HOST", -15), ("CLIENT-ID", -15), ("#PARTITIONS", 15)]
    if verbose:
        headings += [("CURRENT-EPOCH", 15), ("CURRENT-ASSIGNMENT", -20), ("TARGET-EPOCH", 15)]
        headings += [("TARGET-ASSIGNMENT", -20), *[("UPGRADED", 0)] * is_migrating]
    else:
        headings += [("", 0)]
    rows = []
    for one in group.members:
        row = [group.id, one.id, *[one.instance_id or ""] * has_instances, one.host, one.client_id, len(one.partitions)]
        now, later = assignment_text(one.partitions) or None, assignment_text(one.target) or None
        upgraded = [None if one.is_upgraded is None else str(one.is_upgraded).lower()] * is_migrating
        rows.append([*row, one.epoch, now, group.assignment_epoch, later, *upgraded] if verbose else [*row, ""])
    put("\n" + columns(headings, rows))


def assignment_text(partitions: Iterable[TopicPartition]) -> str:
    topics = by_topic(sorted(partitions))
    return ";".join(sorted(f"{name}:{joined(tp.partition for tp in own)}" for name, own in topics))


def coordinator_text(cluster: ClusterClient, group: Group) -> str:
    broker, (host, port) = cluster.coordinator_of(group.id)
    return f"{host}:{port}  ({'-' if broker is None else broker})"


def print_state(cluster: ClusterClient, group: Group, verbose: bool) -> None:
    headings = [("GROUP", -15), ("COORDINATOR (ID)", -25), ("ASSIGNMENT-STRATEGY", 20), ("STATE", 20)]
    headings += [("GROUP-EPOCH", 15), ("TARGET-ASSIGNMENT-EPOCH", 25)] * verbose
    row = [group.id, coordinator_text(cluster, group), group.assignor or None, group.state]
    epochs = [group.epoch, group.assignment_epoch] * verbose
    put("\n" + columns([*headings, ("#MEMBERS", 0)], [[*row, *epochs, len(group.members)]]))


def print_missing(name: str, kind: str) -> None:
    cause = f"org.apache.kafka.common.errors.GroupIdNotFoundException: Group {name} not found."
    put(f"\nError: Executing {kind} group command failed due to {cause}\n")


def print_active(name: str, failure: GroupIsActive) -> None:
    rule = f"Assignments can only be reset if the group '{name}' is inactive"
    put(f"\nError: {rule}, but the current state is {failure.state}.\n")


def warn_of_ends(new: Offsets, ends: Offsets) -> None:
    """Name the partitions that have no record from the wanted time on."""
    for tp in hash_order(tp for tp in new if new[tp] == ends[tp]):
        put(f"\nWarn: Partition {tp.partition} from topic {tp.topic} is empty. Falling back to latest known offset.\n")


def in_print_order(offsets: Mapping[str, Offsets]) -> dict[str, Offsets]:
    return {name: {tp: offsets[name][tp] for tp in hash_order(offsets[name])} for name in hash_order(offsets)}


def print_new_offsets(offsets: Mapping[str, Offsets]) -> None:
    headings = [("GROUP", max([15, *map(len, offsets)])), ("TOPIC", -15), ("PARTITION", 10), ("NEW-OFFSET", 0)]
    rows = [[name, *tp, offset] for name, own in in_print_order(offsets).items() for tp, offset in own.items()]
    put("\n" + columns(headings, rows) if offsets else "\n")


def print_deleted(outcomes: Mapping[str, Failure | None], kind: str) -> None:
    """`kind` is "consumer" or "share"."""
    deleted = ", ".join(f"'{name}'" for name in hash_order(name for name in outcomes if not outcomes[name]))
    failed = {name: failure for name, failure in outcomes.items() if failure}
    if not failed:
        put(f"Deletion of requested {kind} groups ({deleted}) was successful.\n")
        return
    put(f"\nError: Deletion of some {kind} groups failed:\n")
    for name in hash_order(failed):
        exception, text = _EXCEPTIONS.get(failed[name].code, ("ApiException", str(failed[name])))
        cause = f"org.apache.kafka.common.errors.{exception}: {failed[name].message or text}"
        put(f"* Group '{name}' could not be deleted due to: {cause}\n")
    if deleted:
        put(f"\nThese {kind} groups were deleted successfully: {deleted}\n")


def print_deleted_offsets(name: str, partitions: Sequence[TopicPartition], failure: Failure | None) -> None:
    status = "Successful"
    if failure is None:
        put(f"Request succeeded for deleting offsets from group {name}.\n")
    else:
        exception, text = _EXCEPTIONS.get(failure.code, ("ApiException", str(failure)))
        status = f"Error: org.apache.kafka.common.errors.{exception}: {text}"
        if failure.code == ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC:
            text = "Encountered some partition-level error, see the follow-up details."
        put(f"\nError: {text}\n")
    rows = [[*tp, status] for tp in sorted(partitions, key=lambda tp: f"{tp.topic}{tp.partition}")]
    put("\n" + columns([("TOPIC", -15), ("PARTITION", 10), ("STATUS", 15)], rows))
