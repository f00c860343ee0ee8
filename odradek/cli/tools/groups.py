"""`odradek groups`."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click
import trio

from odradek.cli.tools.completion import GROUP_NAMES, TOPIC_NAMES
from odradek.cli.tools.flags import INT64_MAX, json_option, names_from, read_time
from odradek.cli.tools.running import Tally, connected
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


async def _listed(remote: ClusterClient, tally: Tally) -> list[ListedGroup]:
    listed = await list_groups(remote)
    with tally.alone():
        await require_all_coordinators(remote)
    return listed


async def _chosen(remote: ClusterClient, flags: dict[str, Any], tally: Tally) -> list[str]:
    names = names_from(flags["names"], flags["group"], "group", required=not flags["all_groups"])
    if names and flags["all_groups"]:
        raise click.UsageError("Name groups or give --all-groups, not both.")
    await remote.open()
    return names or [group.group_id for group in await _listed(remote, tally)]


async def _places(remote: ClusterClient, topics: list[tuple[str, list[int]]]) -> list[TopicPartition]:
    await remote.require(name for name, _ in topics)
    return sorted({place for name, indexes in topics for place in remote.places_of(name, indexes)})


async def _still_there(remote: ClusterClient, places: Iterable[TopicPartition]) -> list[TopicPartition]:
    listed = sorted(set(places))
    found = await remote.existing(place.topic for place in listed)
    return [at for at in listed if at.topic in found and at.partition < len(found[at.topic].partitions)]


@groups.command("list")
@click.option("--state", is_flag=True, help="Show each group's state in a pipe too. Arguments choose states.")
@click.option("--type", is_flag=True, help="The same for its type: classic or consumer.")
@click.argument("kinds", metavar="[STATE|TYPE]...", nargs=-1)
@json_option
@connected()
async def list_(remote: ClusterClient, **flags: Any) -> None:
    """List groups: a table on a terminal, bare names in a pipe."""
    kinds = {kind.strip().lower() for text in flags["kinds"] for kind in text.split(",")}
    types = kinds & {"classic", "consumer", "share", "streams"}
    await remote.open()
    tally = Tally()
    rows = [
        {"group": one.group_id, "type": kind, "protocol": one.protocol_type, "state": one.group_state}
        for one in await _listed(remote, tally)
        if (kind := one.group_type.lower() or "classic") in (types or [kind])
        and one.group_state.lower() in (kinds - types or [one.group_state.lower()])
    ]
    if flags["as_json"] or flags["state"] or flags["type"] or sys.stdout.isatty():
        show(rows, flags["as_json"], "There are no groups.")
    else:
        say(*(row["group"] for row in rows))
    tally.exit()


@groups.command()
@_group_names
@click.option("--offsets", is_flag=True, help="Show offsets and lag, as by default.")
@click.option("--members", is_flag=True, help="Show members and their partitions.")
@click.option("--state", is_flag=True, help="Show only the summary.")
@click.option("--verbose", is_flag=True, hidden=True)  # Kafka's tool needs it to show assignments
@connected()
async def describe(remote: ClusterClient, **flags: Any) -> None:
    """Show each partition's committed offset, lag and owner."""
    tally = Tally()
    names = await _chosen(remote, flags, tally)
    found: dict[str, tuple[Group, Offsets]] = {}
    waiting = iter(names)

    async def ask() -> None:
        for name in waiting:
            with tally.alone():
                group = await (describe_group if flags["all_groups"] else require_group)(remote, name)
                if group:
                    found[name] = group, await committed_offsets(remote, name)
            bar.update(len(found), len(names))

    with progress("Describing") as bar:
        async with trio.open_nursery() as nursery:
            for _ in range(_GROUPS_AT_ONCE):
                nursery.start_soon(ask)
    places = await _still_there(remote, (place for each in found.values() for place in _places_of(*each)))
    led, leaderless = remote.by_leader(places)
    ends = await offsets_at(remote, (place for own in led.values() for place in own), LATEST)
    described = [_described(*found[name], ends, set(leaderless)) for name in names if name in found]
    if flags["as_json"]:
        say_json(described)
    else:
        _print_descriptions(described, flags["offsets"] or not (flags["members"] or flags["state"]), flags["members"])
    tally.exit()


def _places_of(group: Group, committed: Offsets) -> list[TopicPartition]:
    return sorted({*committed, *(place for member in group.members for place in member.places)})


def _described(group: Group, committed: Offsets, ends: Offsets, leaderless: set[TopicPartition]) -> Row:
    """The group's lag is unknown if a partition has no leader, or has records and no commit."""
    owners = {place: member for member in group.members for place in member.places}
    offsets: list[Row] = [
        place._asdict()
        | {
            "current_offset": committed.get(place),
            "log_end_offset": ends.get(place),
            "lag": ends[place] - committed[place] if place in ends and place in committed else None,
            "client_id": owners[place].client_id if place in owners else None,
            "host": owners[place].host if place in owners else None,
            "member": owners[place].id if place in owners else None,
        }
        for place in _places_of(group, committed)
    ]
    members = [
        {"member": member.id, "instance_id": member.instance_id, "client_id": member.client_id, "host": member.host}
        | {"assignment": {topic: [at.partition for at in own] for topic, own in by_topic(sorted(member.places))}}
        for member in group.members
    ]
    summary = {"group": group.id, "type": group.type, "state": group.state, "assignor": group.assignor or None}
    is_unknown = any(at in leaderless or (ends.get(at) and at not in committed) for at in _places_of(group, committed))
    lag = None if is_unknown else sum(max(row["lag"] or 0, 0) for row in offsets)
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
async def reset_offsets(remote: ClusterClient, **flags: Any) -> None:
    """Move a stopped group's offsets. Nothing changes without --execute."""
    if len([name for name in _TARGETS if flags[name] is not None and flags[name] is not False]) != 1:
        raise click.UsageError(f"Give just one of {', '.join('--' + name.replace('_', '-') for name in _TARGETS)}.")
    if bool(flags["topic"]) == flags["all_topics"]:
        raise click.UsageError("Give either --topic or --all-topics.")
    if flags["dry_run"] and flags["execute"]:
        raise click.UsageError("--dry-run and --execute exclude each other.")
    rows, tally = [], Tally()
    for name in await _chosen(remote, flags, tally):
        with tally.alone():
            rows += await _reset(remote, name, flags)
    if rows or flags["as_json"]:
        show(rows, flags["as_json"], "")
    if rows and not flags["execute"]:
        note("This was a dry run. Add --execute to commit these offsets.")
    tally.exit()


async def _reset(remote: ClusterClient, name: str, flags: dict[str, Any]) -> list[Row]:
    group = await describe_group(remote, name)
    if group and group.members:
        raise Failure(f"group {name!r} has {counted(len(group.members), 'member')}: stop its consumers first")
    old = await committed_offsets(remote, name)
    places = await (_places(remote, flags["topic"]) if flags["topic"] else _still_there(remote, old))
    if not places:
        raise Failure(f"group {name!r} has no offsets: name a topic with --topic")
    starts, ends = await offsets_at(remote, places, EARLIEST), await offsets_at(remote, places, LATEST)
    if flags["to_datetime"] is not None:
        wanted = await offsets_at(remote, places, flags["to_datetime"])
    elif flags["to_offset"] is not None:
        wanted = dict.fromkeys(places, flags["to_offset"])
    elif flags["shift_by"] is not None:
        if missing := [place for place in places if place not in old]:
            raise Failure(f"group {name!r} has no offset to shift in {missing[0]}")
        wanted = {place: old[place] + flags["shift_by"] for place in places}
    else:
        wanted = starts if flags["to_earliest"] else ends | old if flags["to_current"] else ends
    new = {place: max(starts[place], min(wanted[place], ends[place])) for place in places}
    if flags["execute"]:
        await commit_offsets(remote, name, new)
    return [{"group": name, **at._asdict(), "old_offset": old.get(at), "new_offset": new[at]} for at in places]


@groups.command()
@_group_names
@_topics
@connected()
async def delete(remote: ClusterClient, **flags: Any) -> None:
    """Delete stopped groups, or with --topic only their offsets there."""
    await _delete(remote, flags)


@groups.command("delete-offsets")
@_group_names
@_topics
@connected()
async def delete_offsets_(remote: ClusterClient, **flags: Any) -> None:
    """The same as `delete --topic`."""
    if not flags["topic"]:
        raise click.UsageError("Name a topic with --topic.")
    await _delete(remote, flags)


async def _delete(remote: ClusterClient, flags: dict[str, Any]) -> None:
    tally = Tally()
    names = await _chosen(remote, flags, tally)
    places = await _places(remote, flags["topic"])
    topics = [topic for topic, _ in by_topic(places)]
    rows = []
    for name in names:
        with tally.alone():
            await (delete_offsets(remote, name, places) if places else delete_group(remote, name))
            rows.append({"group": name, "result": "deleted"} | ({"topics": topics} if topics else {}))
            if not flags["as_json"]:
                say(
                    f"Deleted the offsets of group {name} in {', '.join(topics)}."
                    if topics
                    else f"Deleted group {name}."
                )
    if flags["as_json"]:
        say_json(rows)
    tally.exit()
