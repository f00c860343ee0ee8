"""`odradek groups`: lists, describes, resets and deletes groups, as Kafka's ConsumerGroupCommand does."""

import sys
from collections import Counter
from typing import Any, NamedTuple

import click
import trio

from odradek.cli.tools.asking import confirm, yes_option
from odradek.cli.tools.flags import json_option
from odradek.cli.tools.group_choice import (
    all_groups,
    chosen_groups,
    chosen_partitions,
    group_options,
    share_option,
    topic_option,
    type_of,
)
from odradek.cli.tools.like_kafka import groups as like_kafka
from odradek.cli.tools.like_kafka import share_groups as like_kafkas_share_tool
from odradek.cli.tools.reset_offsets import reset_offsets
from odradek.cli.tools.running import Failures, connected
from odradek.cli.tools.spelling import ToolWithVerbs, prints_like_kafka
from odradek.cli.tools.terminal import Row, counted, progress, say, say_json, show, table
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, failure_of
from odradek.client.groups import Group, delete_group, delete_offsets, describe_group
from odradek.client.offset_reset import still_there
from odradek.client.offsets import LATEST, Commit, Offsets, commits_of, offsets_at
from odradek.client.share_offsets import SharePosition, delete_share_offsets, share_positions
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.commands.lag import partition_lag, total_lag
from odradek.wire.errors import ErrorCode

_GROUPS_AT_ONCE = 8


class _Found(NamedTuple):
    group: Group
    commits: dict[TopicPartition, Commit]
    positions: dict[TopicPartition, SharePosition]  # what a share group has in place of commits

    @property
    def partitions(self) -> list[TopicPartition]:
        return sorted({*self.commits, *self.positions, *(tp for one in self.group.members for tp in one.partitions)})


@click.group(cls=ToolWithVerbs, own_flags="--json --yes")
def groups() -> None:
    """List, describe, reset and delete groups of consumers, share consumers or streams.

    A verb may also be a flag, as for kafka-consumer-groups.sh: `odradek groups --describe --group billing`.
    """


groups.add_command(reset_offsets)


@groups.command("list")
@click.option("--state", is_flag=True, help="Show each group's state in a pipe too. Arguments choose states.")
@click.option("--type", is_flag=True, help="The same for its type: classic, consumer, share or streams.")
@click.argument("kinds", metavar="[STATE|TYPE]...", nargs=-1)
@share_option
@json_option
@connected()
async def list_(cluster: ClusterClient, **flags: Any) -> None:
    """List groups: a table on a terminal, bare names in a pipe."""
    kinds = {kind.strip().lower() for text in flags["kinds"] for kind in text.split(",")}
    types = kinds & {"classic", "consumer", "share", "streams"}
    await cluster.open()
    failures = Failures()
    listed = [
        one
        for one in await all_groups(cluster, flags, failures)
        if type_of(one) in (types or [type_of(one)])
        and one.group_state.lower() in (kinds - types or [one.group_state.lower()])
    ]
    rows = [
        {"group": one.group_id, "type": type_of(one), "protocol": one.protocol_type, "state": one.group_state}
        for one in listed
    ]
    if prints_like_kafka() and flags["share"] and flags["state"]:
        like_kafkas_share_tool.print_states(listed)
    elif prints_like_kafka():
        like_kafka.print_list(listed, flags["type"], flags["state"])
    elif flags["as_json"] or flags["state"] or flags["type"] or sys.stdout.isatty():
        show(rows, flags["as_json"], "There are no groups.")
    else:
        say(*(row["group"] for row in rows))
    failures.exit()


@groups.command()
@group_options
@click.option("--offsets", is_flag=True, help="Show offsets and lag, as by default.")
@click.option("--members", is_flag=True, help="Show members and their partitions.")
@click.option("--state", is_flag=True, help="Show only the summary.")
@click.option("--verbose", is_flag=True, hidden=True)  # Kafka's tool needs it to show assignments
@connected()
async def describe(cluster: ClusterClient, **flags: Any) -> None:
    """Show each partition's committed offset, lag and owner."""
    failures = Failures()
    names = await chosen_groups(cluster, flags, failures)
    found: dict[str, _Found] = {}
    waiting = iter(names)

    async def ask() -> None:
        for name in waiting:
            with failures.alone():
                if each := await _find(cluster, name, flags):
                    found[name] = each
            bar.update(len(found), len(names))

    with progress("Describing") as bar:
        async with trio.open_nursery() as nursery:
            for _ in range(_GROUPS_AT_ONCE):
                nursery.start_soon(ask)
    led, _ = cluster.by_leader(await still_there(cluster, (tp for each in found.values() for tp in each.partitions)))
    ends = await offsets_at(cluster, (tp for own in led.values() for tp in own), LATEST)
    flags["offsets"] |= not (flags["members"] or flags["state"])
    described = [_described(found[name], ends) for name in names if name in found]
    if flags["as_json"]:
        say_json(described)
    elif prints_like_kafka():
        for name in sorted(found):
            _describe_like_kafka(cluster, found[name], ends, flags)
    else:
        _print_descriptions(described, flags["offsets"], flags["members"])
    failures.exit()


async def _find(cluster: ClusterClient, name: str, flags: dict[str, Any]) -> _Found | None:
    group = await describe_group(cluster, name)
    if group and group.type == "share":
        return _Found(group, {}, await share_positions(cluster, name))
    if group and flags["share"]:
        raise Failure(f"group {name!r} is not a share group")
    if group:
        return _Found(group, await commits_of(cluster, name), {})
    if flags["all_groups"]:  # it has gone since it was listed
        return None
    if prints_like_kafka():
        like_kafka.print_missing(name, "share" if flags["share"] else "consumer")
    raise failure_of(ErrorCode.GROUP_ID_NOT_FOUND, f"group {name!r}")


def _describe_like_kafka(cluster: ClusterClient, found: _Found, ends: Offsets, flags: dict[str, Any]) -> None:
    group, verbose = found.group, flags["verbose"]
    tool = like_kafkas_share_tool if group.type == "share" else like_kafka
    if group.type != "share" or not flags["offsets"]:
        like_kafka.note_state(group)
    if not flags["offsets"]:
        if flags["members"]:
            tool.print_members(group, verbose)
        else:
            tool.print_state(cluster, group, verbose)
    elif group.type == "share":
        like_kafkas_share_tool.print_offsets(group, found.positions, verbose)
    else:
        like_kafka.print_offsets(group, found.commits, ends, verbose)


def _consumer_offsets(found: _Found, ends: Offsets) -> tuple[list[Row], int | None]:
    committed = {tp: commit.offset for tp, commit in found.commits.items()}
    owners = {tp: member for member in found.group.members for tp in member.partitions}
    rows: list[Row] = [
        tp._asdict()
        | {
            "current_offset": committed.get(tp),
            "log_end_offset": ends.get(tp),
            "lag": partition_lag(committed.get(tp), ends.get(tp)),
            "client_id": owners[tp].client_id if tp in owners else None,
            "host": owners[tp].host if tp in owners else None,
            "member": owners[tp].id if tp in owners else None,
        }
        for tp in found.partitions
    ]
    return rows, total_lag((row["current_offset"], row["log_end_offset"]) for row in rows)


def _share_offsets(found: _Found, ends: Offsets) -> tuple[list[Row], int | None]:
    """The broker counts the lag, since records after the start offset may be done with already."""
    sharers = Counter(tp for member in found.group.members for tp in member.partitions)
    rows: list[Row] = []
    for tp in found.partitions:
        start, _, lag = found.positions.get(tp, (None, None, None))
        rows.append(
            tp._asdict() | {"start_offset": start, "log_end_offset": ends.get(tp), "lag": lag, "members": sharers[tp]}
        )
    lags = [row["lag"] for row in rows if row["log_end_offset"] != 0]
    return rows, None if None in lags else sum(lags)


def _described(found: _Found, ends: Offsets) -> Row:
    group = found.group
    offsets, lag = (_share_offsets if group.type == "share" else _consumer_offsets)(found, ends)
    members = [
        {"member": member.id, "instance_id": member.instance_id, "client_id": member.client_id, "host": member.host}
        | {"assignment": {topic: [at.partition for at in own] for topic, own in by_topic(sorted(member.partitions))}}
        | (member.tasks or {})
        for member in group.members
    ]
    summary = {"group": group.id, "type": group.type, "state": group.state, "assignor": group.assignor or None}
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


@groups.command()
@group_options
@topic_option
@yes_option
@connected()
async def delete(cluster: ClusterClient, **flags: Any) -> None:
    """Delete stopped groups, or with --topic only their offsets there."""
    await _delete(cluster, flags)


@groups.command("delete-offsets")
@group_options
@topic_option
@yes_option
@connected()
async def delete_offsets_(cluster: ClusterClient, **flags: Any) -> None:
    """The same as `delete --topic`."""
    if not flags["topic"]:
        raise click.UsageError("Name a topic with --topic.")
    await _delete(cluster, flags)


async def _delete(cluster: ClusterClient, flags: dict[str, Any]) -> None:
    failures = Failures()
    names = await chosen_groups(cluster, flags, failures)
    partitions = await chosen_partitions(cluster, flags["topic"])
    topics = [topic for topic, _ in by_topic(partitions)]
    if flags["all_groups"] and not flags["yes"]:
        await confirm(f"Delete {'the offsets of ' * bool(topics)}{counted(len(names), 'group')}?", names)
    outcomes: dict[str, Failure | None] = {}
    for name in names:
        is_share = flags["share"]
        with failures.alone():
            group = await describe_group(cluster, name) if partitions or is_share else None
            if is_share and group and group.type != "share":
                raise Failure(f"group {name!r} is not a share group")
            is_share |= group is not None and group.type == "share"
            if not partitions:
                await delete_group(cluster, name)
            elif not is_share:
                await delete_offsets(cluster, name, partitions)
            elif any(indexes for _, indexes in flags["topic"]):
                raise Failure(f"group {name!r} is a share group, which forgets only whole topics")
            else:
                await delete_share_offsets(cluster, name, topics)
        outcomes[name] = failures.latest
        if prints_like_kafka():
            if partitions and is_share:
                like_kafkas_share_tool.print_deleted_offsets(topics, outcomes[name])
            elif partitions:
                like_kafka.print_deleted_offsets(name, partitions, outcomes[name])
        elif not flags["as_json"] and not outcomes[name]:
            say(f"Deleted the offsets of group {name} in {', '.join(topics)}." if topics else f"Deleted group {name}.")
    if flags["as_json"]:
        done = {"result": "deleted"} | ({"topics": topics} if topics else {})
        say_json([{"group": name} | done for name, failure in outcomes.items() if not failure])
    elif prints_like_kafka() and not partitions:
        like_kafka.print_deleted(outcomes, "share" if flags["share"] else "consumer")
    failures.exit()
