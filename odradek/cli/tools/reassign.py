"""`odradek topics reassign`: moves partitions, as Kafka's ReassignPartitionsCommand does."""

import re
import sys
from typing import Any

import click
import trio

from odradek.cli.tools.flags import json_option
from odradek.cli.tools.reassignment_file import plan_document, read_plan, read_topics_to_move
from odradek.cli.tools.running import FAILED, Failures, connected
from odradek.cli.tools.terminal import counted, json_lines, note, progress, say, say_json, show
from odradek.client import reassignments
from odradek.client.addresses import parse_addresses
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.topic_partition import TopicPartition

IMPLIED_BY = dict.fromkeys(("--reassignment-json-file", "--topics-to-move-json-file", "--generate"), "reassign")

Plan = dict[TopicPartition, list[int]]

_ACTIONS = ("execute", "verify", "cancel", "list", "generate")
_LOOK_EVERY_S = 0.2
_LOOKS_FOR_METADATA = 10


@click.command()
@click.option(
    "--reassignment-json-file", "plan", metavar="FILE", help="The brokers for each partition, or - for a pipe."
)
@click.option("--execute", is_flag=True, help="Start the moves, and print the plan that would undo them.")
@click.option("--wait", is_flag=True, help="With --execute or --verify: return when the moves have ended.")
@click.option("--verify", is_flag=True, help="Compare the file with the cluster. The status is 1 unless all is done.")
@click.option("--cancel", is_flag=True, help="Stop the file's moves.")
@click.option("--list", is_flag=True, help="Show all moves under way.")
@click.option("--generate", is_flag=True, help="Print a plan that spreads some topics over --broker-list.")
@click.option("--topics-to-move-json-file", "to_move", metavar="FILE", help="The topics for --generate.")
@click.option("--broker-list", metavar="1,2,3", help="Broker ids for --generate. Otherwise as --bootstrap-server.")
@click.option("--additional", is_flag=True, hidden=True)  # Kafka's tool needs it while other moves are under way
@json_option
@connected(broker_list=False)
async def reassign(cluster: ClusterClient, **flags: Any) -> None:
    """Move partitions between brokers, as kafka-reassign-partitions.sh does."""
    actions = [action for action in _ACTIONS if flags[action]]
    if len(actions) != 1:
        raise click.UsageError(f"Give just one of {', '.join('--' + action for action in _ACTIONS)}.")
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
    plan = read_plan(flags["plan"])
    await cluster.open()
    if flags["execute"]:
        await _execute(cluster, plan, flags["wait"], flags["as_json"])
    elif flags["verify"]:
        await _verify(cluster, plan, flags["wait"], flags["as_json"])
    else:
        await _cancel(cluster, plan, flags["as_json"])


async def _current(cluster: ClusterClient, partitions: list[TopicPartition]) -> Plan:
    await cluster.require(tp.topic for tp in partitions)
    for tp in partitions:
        cluster.partitions_of(tp.topic, [tp.partition])
    return {at: cluster.topics[at.topic].partitions[at.partition].replica_nodes for at in partitions}


def _as_line(plan: Plan) -> str:
    return json_lines([plan_document(plan)]).decode().strip()


async def _execute(cluster: ClusterClient, plan: Plan, wait: bool, as_json: bool) -> None:
    before, failures = await _current(cluster, list(plan)), Failures()
    for tp, move in (await reassignments.moves_under_way(cluster)).items():
        if tp in before:
            before[tp] = [broker for broker in move.replicas if broker not in move.adding_replicas]
    for tp, failure in (await reassignments.reassign(cluster, plan)).items():
        failures.fail(failure)
        del plan[tp], before[tp]
    if as_json:
        say_json({"started": plan_document(plan), "undo": plan_document(before)})
    elif plan:
        say(f"Started to move {counted(len(plan), 'partition')}. This plan would undo it:", _as_line(before))
    if wait and any(row["state"] != "done" for row in await _states(cluster, plan, wait)):
        failures.fail(Failure("some moves were cancelled or replaced: --verify shows which"))
    failures.exit()


async def _states(cluster: ClusterClient, plan: Plan, wait: bool) -> list[dict[str, Any]]:
    with progress("Moving") as bar:
        while (moving := plan.keys() & await reassignments.moves_under_way(cluster)) and wait:
            bar.update(len(plan) - len(moving), len(plan))
            await trio.sleep(_LOOK_EVERY_S)
    # The controller knows that a move has ended a moment before the brokers do.
    for _ in range(_LOOKS_FOR_METADATA):
        now = await _current(cluster, list(plan))
        if all(at in moving or now[at] == plan[at] for at in plan):
            break
        await trio.sleep(_LOOK_EVERY_S / 2)
    states = {at: "moving" if at in moving else "done" if now[at] == plan[at] else "differs" for at in plan}
    return [at._asdict() | {"state": states[at], "replicas": now[at], "wanted": plan[at]} for at in plan]


async def _verify(cluster: ClusterClient, plan: Plan, wait: bool, as_json: bool) -> None:
    rows = await _states(cluster, plan, wait)
    show(rows, as_json, "")
    if any(row["state"] != "done" for row in rows):
        sys.exit(FAILED)


async def _cancel(cluster: ClusterClient, plan: Plan, as_json: bool) -> None:
    moving, failures = sorted(plan.keys() & await reassignments.moves_under_way(cluster)), Failures()
    refused = await reassignments.reassign(cluster, dict.fromkeys(moving)) if moving else {}
    for failure in refused.values():
        failures.fail(failure)
    rows = [at._asdict() | {"state": "cancelled"} for at in moving if at not in refused]
    show(rows, as_json, "None of these partitions is moving.")
    failures.exit()


async def _list(cluster: ClusterClient, as_json: bool) -> None:
    await cluster.open()
    rows = [
        at._asdict() | {"replicas": move.replicas, "adding": move.adding_replicas, "removing": move.removing_replicas}
        for at, move in sorted((await reassignments.moves_under_way(cluster)).items())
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
    if not as_json:
        note("Save this plan, and give it to --reassignment-json-file with --execute:")
    say(_as_line(plan))
