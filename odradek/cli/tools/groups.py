"""`odradek groups`: lists, describes, resets and deletes groups, as Kafka's ConsumerGroupCommand does."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click
import trio

from odradek.cli.tools.completion import GROUP_NAMES, TOPIC_NAMES
from odradek.cli.tools.flags import INT64_MAX, json_option, names_from, read_time
from odradek.cli.tools.running import Failures, connected
from odradek.cli.tools.spelling import ToolWithVerbs
from odradek.cli.tools.terminal import Row, counted, note, progress, say, say_json, show, table
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.groups import (
    Group,
    delete_group,
    delete_offsets,
    describe_group,
    list_groups,
    require_all_coordinators,
    require_group,
)
from odradek.client.offsets import EARLIEST, LATEST, Offsets, commit_offsets, committed_offsets, offsets_at
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.commands.lag import partition_lag, total_lag
from odradek.wire.messages.list_groups import ListedGroup

_GROUPS_AT_ONCE = 8
_TARGETS = ("to_earliest", "to_latest", "to_current", "to_offset", "shift_by", "to_datetime")


def _group_names(command: Callable[..., None]) -> Callable[..., None]:
    click.option("--all-groups", is_flag=True, help="Every group.")(json_option(command))
    click.option("--group", "-g", multiple=True, metavar="GROUP", help="The same as the argument.", **GROUP_NAMES)(
        command
    )
    return click.argument("names", metavar="[GROUP]...", nargs=-1, **GROUP_NAMES)(command)


def _read_topics(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> list[tuple[str, list[int]]]:
    topics = []
    for text in texts:
        name, colon, indexes = text.partition(":")
        if not name or (colon and not all(each.strip().isdecimal() and len(each) < 10 for each in indexes.split(","))):
            raise click.BadParameter(f"expected TOPIC or TOPIC:0,1,2, got {text!r}")
        topics.append((name, [int(each) for each in indexes.split(",")] if colon else []))
    return topics


_topics = click.option(
    "--topic", "-t", multiple=True, metavar="TOPIC[:0,1]", callback=_read_topics, help="Its offsets.", **TOPIC_NAMES
)


@click.group(cls=ToolWithVerbs)
def groups() -> None:
    """List, describe, reset and delete consumer groups.

    A verb may also be a flag, as for kafka-consumer-groups.sh: `odradek groups --describe --group billing`.
    """


async def _listed(cluster: ClusterClient, failures: Failures) -> list[ListedGroup]:
    listed = await list_groups(cluster)
    with failures.alone():
        await require_all_coordinators(cluster)
    return listed


async def _chosen(cluster: ClusterClient, flags: dict[str, Any], failures: Failures) -> list[str]:
    names = names_from(flags["names"], flags["group"], "group", required=not flags["all_groups"])
    if names and flags["all_groups"]:
        raise click.UsageError("Name groups or give --all-groups, not both.")
    await cluster.open()
    return names or [group.group_id for group in await _listed(cluster, failures)]


async def _partitions(cluster: ClusterClient, topics: list[tuple[str, list[int]]]) -> list[TopicPartition]:
    await cluster.require(name for name, _ in topics)
    return sorted({tp for name, indexes in topics for tp in cluster.partitions_of(name, indexes)})


async def _still_there(cluster: ClusterClient, partitions: Iterable[TopicPartition]) -> list[TopicPartition]:
    listed = sorted(set(partitions))
    found = await cluster.existing(tp.topic for tp in listed)
    return [at for at in listed if at.topic in found and at.partition < len(found[at.topic].partitions)]


@groups.command("list")
@click.option("--state", is_flag=True, help="Show each group's state in a pipe too. Arguments choose states.")
@click.option("--type", is_flag=True, help="The same for its type: classic or consumer.")
@click.argument("kinds", metavar="[STATE|TYPE]...", nargs=-1)
@json_option
@connected()
async def list_(cluster: ClusterClient, **flags: Any) -> None:
    """List groups: a table on a terminal, bare names in a pipe."""
    kinds = {kind.strip().lower() for text in flags["kinds"] for kind in text.split(",")}
    types = kinds & {"classic", "consumer", "share", "streams"}
    await cluster.open()
    failures = Failures()
    rows = [
        {"group": one.group_id, "type": kind, "protocol": one.protocol_type, "state": one.group_state}
        for one in await _listed(cluster, failures)
        if (kind := one.group_type.lower() or "classic") in (types or [kind])
        and one.group_state.lower() in (kinds - types or [one.group_state.lower()])
    ]
    if flags["as_json"] or flags["state"] or flags["type"] or sys.stdout.isatty():
        show(rows, flags["as_json"], "There are no groups.")
    else:
        say(*(row["group"] for row in rows))
    failures.exit()


@groups.command()
@_group_names
@click.option("--offsets", is_flag=True, help="Show offsets and lag, as by default.")
@click.option("--members", is_flag=True, help="Show members and their partitions.")
@click.option("--state", is_flag=True, help="Show only the summary.")
@click.option("--verbose", is_flag=True, hidden=True)  # Kafka's tool needs it to show assignments
@connected()
async def describe(cluster: ClusterClient, **flags: Any) -> None:
    """Show each partition's committed offset, lag and owner."""
    failures = Failures()
    names = await _chosen(cluster, flags, failures)
    found: dict[str, tuple[Group, Offsets]] = {}
    waiting = iter(names)

    async def ask() -> None:
        for name in waiting:
            with failures.alone():
                group = await (describe_group if flags["all_groups"] else require_group)(cluster, name)
                if group:
                    found[name] = group, await committed_offsets(cluster, name)
            bar.update(len(found), len(names))

    with progress("Describing") as bar:
        async with trio.open_nursery() as nursery:
            for _ in range(_GROUPS_AT_ONCE):
                nursery.start_soon(ask)
    partitions = await _still_there(cluster, (tp for each in found.values() for tp in _partitions_of(*each)))
    led, _ = cluster.by_leader(partitions)
    ends = await offsets_at(cluster, (tp for own in led.values() for tp in own), LATEST)
    described = [_described(*found[name], ends) for name in names if name in found]
    if flags["as_json"]:
        say_json(described)
    else:
        _print_descriptions(described, flags["offsets"] or not (flags["members"] or flags["state"]), flags["members"])
    failures.exit()


def _partitions_of(group: Group, committed: Offsets) -> list[TopicPartition]:
    return sorted({*committed, *(tp for member in group.members for tp in member.partitions)})


def _described(group: Group, committed: Offsets, ends: Offsets) -> Row:
    owners = {tp: member for member in group.members for tp in member.partitions}
    offsets: list[Row] = [
        tp._asdict()
        | {
            "current_offset": committed.get(tp),
            "log_end_offset": ends.get(tp),
            "lag": partition_lag(committed.get(tp), ends.get(tp)),
            "client_id": owners[tp].client_id if tp in owners else None,
            "host": owners[tp].host if tp in owners else None,
            "member": owners[tp].id if tp in owners else None,
        }
        for tp in _partitions_of(group, committed)
    ]
    members = [
        {"member": member.id, "instance_id": member.instance_id, "client_id": member.client_id, "host": member.host}
        | {"assignment": {topic: [at.partition for at in own] for topic, own in by_topic(sorted(member.partitions))}}
        for member in group.members
    ]
    summary = {"group": group.id, "type": group.type, "state": group.state, "assignor": group.assignor or None}
    lag = total_lag((row["current_offset"], row["log_end_offset"]) for row in offsets)
    return summary | {"lag": lag, "members": members, "offsets": offsets}


def _print_descriptions(described: list[Row], offsets: bool, members: bool) -> None:
    for group in described:
        lag = "unknown" if group["lag"] is None else f"{group['lag']:,}"
        facts = [group["state"], group["type"], counted(len(group["members"]), "member"), f"lag {lag}"]
        facts += [f"assignor {group['assignor']}"] if group["assignor"] else []
        say(*[""] * (group is not described[0]), f"Group {group['group']}: {', '.join(facts)}")
        if offsets and group["offsets"]:
            # A member's id is too long for a terminal, and --members has it.
            table([{name: cell for name, cell in row.items() if name != "member"} for row in group["offsets"]])
        if members and group["members"]:
            table([row | {"assignment": _assignment_text(row["assignment"])} for row in group["members"]])


def _assignment_text(assignment: dict[str, list[int]]) -> str:
    return " ".join(f"{topic}:{','.join(map(str, indexes))}" for topic, indexes in assignment.items())


@groups.command("reset-offsets")
@_group_names
@_topics
@click.option("--all-topics", is_flag=True, help="Every partition that the group has an offset for.")
@click.option("--to-earliest", is_flag=True, help="To the start of each log.")
@click.option("--to-latest", is_flag=True, help="To the end.")
@click.option("--to-current", is_flag=True, help="To where it is, or the end if that is nowhere.")
@click.option("--to-offset", type=click.IntRange(0, INT64_MAX), metavar="N", help="To this offset.")
@click.option("--shift-by", type=int, metavar="N", help="Forward, or back if negative.")
@click.option(
    "--to-datetime", "--by-duration", metavar="TIME", callback=read_time, help="2026-01-31T12:00:00Z, 15m or PT15M."
)
@click.option("--dry-run", is_flag=True, help="Only show the new offsets, as by default.")
@click.option("--execute", is_flag=True, help="Commit them.")
@connected()
async def reset_offsets(cluster: ClusterClient, **flags: Any) -> None:
    """Move a stopped group's offsets. Nothing changes without --execute."""
    if len([name for name in _TARGETS if flags[name] is not None and flags[name] is not False]) != 1:
        raise click.UsageError(f"Give just one of {', '.join('--' + name.replace('_', '-') for name in _TARGETS)}.")
    if bool(flags["topic"]) == flags["all_topics"]:
        raise click.UsageError("Give either --topic or --all-topics.")
    if flags["dry_run"] and flags["execute"]:
        raise click.UsageError("--dry-run and --execute exclude each other.")
    rows, failures = [], Failures()
    for name in await _chosen(cluster, flags, failures):
        with failures.alone():
            rows += await _reset(cluster, name, flags)
    if rows or flags["as_json"]:
        show(rows, flags["as_json"], "")
    if rows and not flags["execute"]:
        note("This was a dry run. Add --execute to commit these offsets.")
    failures.exit()


async def _reset(cluster: ClusterClient, name: str, flags: dict[str, Any]) -> list[Row]:
    group = await describe_group(cluster, name)
    if group and group.members:
        raise Failure(f"group {name!r} has {counted(len(group.members), 'member')}: stop its consumers first")
    old = await committed_offsets(cluster, name)
    partitions = await (_partitions(cluster, flags["topic"]) if flags["topic"] else _still_there(cluster, old))
    if not partitions:
        raise Failure(f"group {name!r} has no offsets: name a topic with --topic")
    starts, ends = await offsets_at(cluster, partitions, EARLIEST), await offsets_at(cluster, partitions, LATEST)
    if flags["to_datetime"] is not None:
        wanted = await offsets_at(cluster, partitions, flags["to_datetime"])
    elif flags["to_offset"] is not None:
        wanted = dict.fromkeys(partitions, flags["to_offset"])
    elif flags["shift_by"] is not None:
        if missing := [tp for tp in partitions if tp not in old]:
            raise Failure(f"group {name!r} has no offset to shift in {missing[0]}")
        wanted = {tp: old[tp] + flags["shift_by"] for tp in partitions}
    else:
        wanted = starts if flags["to_earliest"] else ends | old if flags["to_current"] else ends
    new = {tp: max(starts[tp], min(wanted[tp], ends[tp])) for tp in partitions}
    if flags["execute"]:
        await commit_offsets(cluster, name, new)
    return [{"group": name, **at._asdict(), "old_offset": old.get(at), "new_offset": new[at]} for at in partitions]


@groups.command()
@_group_names
@_topics
@connected()
async def delete(cluster: ClusterClient, **flags: Any) -> None:
    """Delete stopped groups, or with --topic only their offsets there."""
    await _delete(cluster, flags)


@groups.command("delete-offsets")
@_group_names
@_topics
@connected()
async def delete_offsets_(cluster: ClusterClient, **flags: Any) -> None:
    """The same as `delete --topic`."""
    if not flags["topic"]:
        raise click.UsageError("Name a topic with --topic.")
    await _delete(cluster, flags)


async def _delete(cluster: ClusterClient, flags: dict[str, Any]) -> None:
    failures = Failures()
    names = await _chosen(cluster, flags, failures)
    partitions = await _partitions(cluster, flags["topic"])
    topics = [topic for topic, _ in by_topic(partitions)]
    rows = []
    for name in names:
        with failures.alone():
            await (delete_offsets(cluster, name, partitions) if partitions else delete_group(cluster, name))
            rows.append({"group": name, "result": "deleted"} | ({"topics": topics} if topics else {}))
            if not flags["as_json"]:
                say(
                    f"Deleted the offsets of group {name} in {', '.join(topics)}."
                    if topics
                    else f"Deleted group {name}."
                )
    if flags["as_json"]:
        say_json(rows)
    failures.exit()
