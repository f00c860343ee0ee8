"""`odradek topics reassign`: moves partitions, as Kafka's ReassignPartitionsCommand does."""

import re
import sys
from typing import Any

import click
import trio

from odradek.cli.tools.flags import INT64_MAX, json_option
from odradek.cli.tools.like_kafka import reassign as like_kafka
from odradek.cli.tools.reassignment_file import Plan, plan_document, read_plan, read_topics_to_move
from odradek.cli.tools.running import FAILED, Failures, connected
from odradek.cli.tools.spelling import prints_like_kafka
from odradek.cli.tools.terminal import counted, json_lines, note, progress, say, say_json, show
from odradek.client import reassignments
from odradek.client.addresses import parse_addresses
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.log_dirs import Replica, Stored, find_replicas, move_replicas
from odradek.client.throttles import remove_throttles, throttle
from odradek.client.topic_partition import TopicPartition

IMPLIED_BY = dict.fromkeys(("--reassignment-json-file", "--topics-to-move-json-file", "--generate"), "reassign")

Folders = dict[Replica, str]

_ACTIONS = ("execute", "verify", "cancel", "list", "generate")
_LOOK_EVERY_S = 0.2
_LOOKS_FOR_METADATA = 10


@click.command()
@click.option(
    "--reassignment-json-file", "plan", metavar="FILE", help="The brokers for each partition, or - for a pipe."
)
@click.option("--execute", is_flag=True, help="Start the moves, and print the plan that would undo them.")
@click.option(
    "--throttle", type=click.IntRange(-1, INT64_MAX), metavar="BYTES", help="The most that a broker copies in a second."
)
@click.option(
    "--preserve-throttles", is_flag=True, help="Keep the throttle, which --verify, --wait and --cancel remove."
)
@click.option("--wait", is_flag=True, help="With --execute or --verify: return when the moves have ended.")
@click.option("--verify", is_flag=True, help="Compare the file with the cluster. The status is 1 unless all is done.")
@click.option("--cancel", is_flag=True, help="Stop the file's moves.")
@click.option("--list", is_flag=True, help="Show all moves under way.")
@click.option("--generate", is_flag=True, help="Print a plan that spreads some topics over --broker-list.")
@click.option("--topics-to-move-json-file", "to_move", metavar="FILE", help="The topics for --generate.")
@click.option("--broker-list", metavar="1,2,3", help="Broker ids for --generate. Otherwise as --bootstrap-server.")
@click.option("--additional", is_flag=True, help="Start them although other moves are under way.")
@json_option
@connected(broker_list=False)
async def reassign(cluster: ClusterClient, **flags: Any) -> None:
    """Move partitions between brokers, as kafka-reassign-partitions.sh does."""
    actions = [action for action in _ACTIONS if flags[action]]
    if len(actions) != 1:
        raise click.UsageError(f"Give just one of {', '.join('--' + action for action in _ACTIONS)}.")
    if flags["throttle"] == -1:  # Kafka's way to say none
        flags["throttle"] = None
    if flags["throttle"] is not None and not flags["execute"]:
        raise click.UsageError("--throttle goes with --execute. To change it, add --additional.")
    if flags["generate"]:
        await _generate(cluster, flags["to_move"], flags["broker_list"], flags["as_json"])
        return
    if flags["broker_list"] is not None:
        try:
            cluster.bootstrap = parse_addresses(flags["broker_list"])
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--broker-list") from None
    if flags["list"]:
        await _list(cluster, flags["as_json"])
        return
    if flags["plan"] is None:
        raise click.UsageError(f"--{actions[0]} needs --reassignment-json-file.")
    plan, folders = read_plan(flags["plan"])
    await cluster.open()
    await (_execute if flags["execute"] else _verify if flags["verify"] else _cancel)(cluster, plan, folders, flags)


async def _current(cluster: ClusterClient, partitions: list[TopicPartition]) -> Plan:
    await cluster.require(tp.topic for tp in partitions)
    for tp in partitions:
        cluster.partitions_of(tp.topic, [tp.partition])
    return {at: cluster.topics[at.topic].partitions[at.partition].replica_nodes for at in partitions}


def _as_line(plan: Plan) -> str:
    return json_lines([plan_document(plan)]).decode().strip()


async def _execute(cluster: ClusterClient, plan: Plan, folders: Folders, flags: dict[str, Any]) -> None:
    before, failures = await _current(cluster, list(plan)), Failures()
    moves = await reassignments.moves_under_way(cluster)
    if moves and not flags["additional"]:
        if prints_like_kafka():
            like_kafka.print_busy()
        raise Failure("other moves are under way: --list shows them, and --additional starts these anyway")
    for tp in moves.keys() & before.keys():
        before[tp] = [broker for broker in moves[tp].replicas if broker not in moves[tp].adding_replicas]
    if flags["throttle"] is not None:  # first, or the moves would begin at full speed
        await throttle(cluster, before, plan, moves, flags["throttle"])
    if prints_like_kafka():
        await like_kafka.print_rollback(cluster, before, flags["throttle"])
    whole_plan = dict(plan)
    for tp, failure in (await reassignments.reassign(cluster, plan)).items():
        failures.fail(failure)
        del plan[tp], before[tp]
    folders = {replica: folder for replica, folder in folders.items() if replica.tp in plan}
    with failures.alone():
        await move_replicas(cluster, folders)
    if flags["as_json"]:
        say_json({"started": plan_document(plan), "undo": plan_document(before)})
    elif plan and prints_like_kafka():
        like_kafka.print_started(plan, {} if failures.latest else folders)
    elif plan:
        say(f"Started to move {counted(len(plan), 'partition')}. This plan would undo it:", _as_line(before))
    if flags["wait"]:
        if any(row["state"] != "done" for row in (await _states(cluster, plan, folders, wait=True))[0]):
            failures.fail(Failure("some moves were cancelled or replaced: --verify shows which"))
        if flags["throttle"] is not None and await reassignments.moves_under_way(cluster):
            note("The throttle stays for the other moves. --verify removes it once they have ended.")
        elif flags["throttle"] is not None:
            await _unthrottle(cluster, whole_plan, flags)
    elif flags["throttle"] is not None and not prints_like_kafka():
        note("The throttle stays until --verify finds that the moves have ended.")
    failures.exit()


async def _unthrottle(cluster: ClusterClient, plan: Plan, flags: dict[str, Any]) -> None:
    if not flags["preserve_throttles"]:
        topics = sorted({tp.topic for tp in plan})
        await remove_throttles(cluster, await cluster.existing(topics))
        if prints_like_kafka():
            like_kafka.print_cleared(cluster.brokers, topics)


async def _moving(cluster: ClusterClient, plan: Plan, folders: Folders) -> set[TopicPartition]:
    between_folders = {one.tp for one, stored in (await find_replicas(cluster, folders)).items() if stored.next_folder}
    return (plan.keys() & await reassignments.moves_under_way(cluster)) | between_folders


async def _states(
    cluster: ClusterClient, plan: Plan, folders: Folders, wait: bool
) -> tuple[list[dict[str, Any]], dict[Replica, Stored]]:
    with progress("Moving") as bar:
        while (moving := await _moving(cluster, plan, folders)) and wait:
            bar.update(len(plan) - len(moving), len(plan))
            await trio.sleep(_LOOK_EVERY_S)
    # The controller knows that a move has ended a moment before the brokers do.
    for _ in range(_LOOKS_FOR_METADATA):
        now = await _current(cluster, list(plan))
        if all(at in moving or now[at] == plan[at] for at in plan):
            break
        await trio.sleep(_LOOK_EVERY_S / 2)
    stored = await find_replicas(cluster, folders)
    differing = {at for at in plan if now[at] != plan[at]}
    differing |= {one.tp for one, folder in folders.items() if one not in stored or stored[one].folder != folder}
    states = {at: "moving" if at in moving else "differs" if at in differing else "done" for at in plan}
    return [at._asdict() | {"state": states[at], "replicas": now[at], "wanted": plan[at]} for at in plan], stored


async def _verify(cluster: ClusterClient, plan: Plan, folders: Folders, flags: dict[str, Any]) -> None:
    rows, stored = await _states(cluster, plan, folders, flags["wait"])
    if prints_like_kafka():
        like_kafka.print_states(rows, folders, stored)
    else:
        show(rows, flags["as_json"], "")
    # A broker's rate holds for all of its moves, so it stays until the last of them has ended.
    if all(row["state"] != "moving" for row in rows) and not await reassignments.moves_under_way(cluster):
        await _unthrottle(cluster, plan, flags)
    if any(row["state"] != "done" for row in rows):
        sys.exit(FAILED)


async def _cancel(cluster: ClusterClient, plan: Plan, folders: Folders, flags: dict[str, Any]) -> None:
    moving, failures = sorted(plan.keys() & await reassignments.moves_under_way(cluster)), Failures()
    refused = await reassignments.reassign(cluster, dict.fromkeys(moving)) if moving else {}
    for failure in refused.values():
        failures.fail(failure)
    back = {one: stored.folder for one, stored in (await find_replicas(cluster, folders)).items() if stored.next_folder}
    await move_replicas(cluster, back)
    cancelled = sorted(({*moving} - refused.keys()) | {one.tp for one in back})
    if prints_like_kafka():
        like_kafka.print_cancelled(cancelled, bool(back))
    else:
        rows = [at._asdict() | {"state": "cancelled"} for at in cancelled]
        show(rows, flags["as_json"], "None of these partitions is moving.")
    if not refused:
        await _unthrottle(cluster, plan, flags)
    failures.exit()


async def _list(cluster: ClusterClient, as_json: bool) -> None:
    await cluster.open()
    moves = await reassignments.moves_under_way(cluster)
    if prints_like_kafka():
        like_kafka.print_moves(moves)
        return
    rows = [
        at._asdict() | {"replicas": move.replicas, "adding": move.adding_replicas, "removing": move.removing_replicas}
        for at, move in sorted(moves.items())
    ]
    show(rows, as_json, "No partition is moving.")


async def _generate(cluster: ClusterClient, to_move: str | None, broker_list: str | None, as_json: bool) -> None:
    if to_move is None or not re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9})*", "".join((broker_list or "").split())):
        raise click.UsageError("--generate needs --topics-to-move-json-file, and broker ids as in --broker-list 1,2,3.")
    brokers, names = list(dict.fromkeys(map(int, (broker_list or "").split(",")))), read_topics_to_move(to_move)
    await cluster.open()
    await cluster.require(names)
    if absent := [broker for broker in brokers if broker not in cluster.brokers]:
        raise Failure(f"broker {absent[0]} is not running: those that are have the ids {sorted(cluster.brokers)}")
    plan = {}
    now = await _current(cluster, [tp for name in names for tp in cluster.partitions_of(name)])
    for position, (tp, replicas) in enumerate(now.items()):
        if len(replicas) > len(brokers):
            raise Failure(f"{tp} has {len(replicas)} replicas, and --broker-list only {len(brokers)}")
        plan[tp] = [brokers[(position + step) % len(brokers)] for step in range(len(replicas))]
    if prints_like_kafka():
        await like_kafka.print_proposal(cluster, now, plan)
        return
    if not as_json:
        note("Save this plan, and give it to --reassignment-json-file with --execute:")
    say(_as_line(plan))
