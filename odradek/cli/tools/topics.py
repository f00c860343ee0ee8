"""`odradek topics`: creates, lists, describes, alters, empties and deletes topics, as Kafka's TopicCommand does."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from odradek.cli.tools.asking import confirm, yes_option
from odradek.cli.tools.completion import TOPIC_NAMES
from odradek.cli.tools.flags import INT32_MAX, json_option, names_from, pairs_option, read_pattern
from odradek.cli.tools.like_kafka import topics as like_kafka
from odradek.cli.tools.reassign import IMPLIED_BY, reassign
from odradek.cli.tools.running import Failures, connected
from odradek.cli.tools.spelling import ToolWithVerbs, prints_like_kafka
from odradek.cli.tools.terminal import Row, counted, note, say, say_json, show, table
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, failure_of
from odradek.client.offsets import EARLIEST, LATEST, Offsets, offsets_at
from odradek.client.reassignments import Moves, replication_factor, visible_moves
from odradek.client.records import empty_topic
from odradek.client.topic_partition import TopicPartition
from odradek.client.topics import Config, alter_config, create_topic, delete_topic, grow_topic, read_configs
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.metadata import MetadataResponsePartition, MetadataResponseTopic
from odradek.wire.uuids import ZERO_UUID, uuid_text

_NAME = re.compile(r"[A-Za-z0-9._-]+")
# Whether a partition is in this trouble, given its replication factor and its topic's min.insync.replicas.
_TROUBLES: dict[str, Callable[[MetadataResponsePartition, int, int], bool]] = {
    "under_replicated_partitions": lambda one, factor, _: len(one.isr_nodes) < factor,
    "unavailable_partitions": lambda one, _, __: one.leader_id < 0,
    "under_min_isr_partitions": lambda one, _, least: len(one.isr_nodes) < least or one.leader_id < 0,
    "at_min_isr_partitions": lambda one, _, least: len(one.isr_nodes) == least,
}


def _read_replicas(_: click.Context, __: click.Parameter, text: str | None) -> list[list[int]]:
    if text is None:
        return []
    if not re.fullmatch(r"[0-9]{1,9}([:,][0-9]{1,9})*", "".join(text.split())):
        raise click.BadParameter(f"expected broker ids like 1:2,2:3, a comma before each next partition, got {text!r}")
    return [[int(broker) for broker in partition.split(":")] for partition in text.split(",")]


def _topic_names(command: Callable[..., None]) -> Callable[..., None]:
    click.option("--topic", "-t", multiple=True, metavar="TOPIC", help="The same as the argument.", **TOPIC_NAMES)(
        command
    )
    return click.argument("names", metavar="[TOPIC]...", nargs=-1, **TOPIC_NAMES)(json_option(command))


_partitions = click.option(
    "--partitions", "-p", type=click.IntRange(-1, INT32_MAX), metavar="N", help="How many in all."
)
_replicas = click.option(
    "--replica-assignment", metavar="1:2,2:3", callback=_read_replicas, help="Each partition's brokers, leader first."
)
_config = pairs_option("--config", "-c", help="A topic setting.")
_if_exists = click.option("--if-exists", is_flag=True, help="A missing topic is no error.")
_exclude_internal = click.option("--exclude-internal", is_flag=True, help="Leave out Kafka's own topics.")


@click.group(cls=ToolWithVerbs, implied_by=IMPLIED_BY, own_flags="--json --yes --wait --partition")
def topics() -> None:
    """Create, list, describe, alter, empty, delete and reassign topics.

    A verb may also be a flag, as for kafka-topics.sh: `odradek topics --create --topic orders`. But for `create`, a
    TOPIC that is no legal name is a regular expression.
    """


topics.add_command(reassign)


class _Failures(Failures):
    def fail(self, failure: Failure) -> None:
        if prints_like_kafka():
            like_kafka.print_failure(failure)
        super().fail(failure)


async def _matching(
    cluster: ClusterClient, wanted: Sequence[str], failures: Failures | None, internal: bool
) -> list[str]:
    """What is missing goes into `failures`. `internal` says whether a pattern, or no name at all, takes in those."""
    patterns = {text: read_pattern(text) for text in wanted if not _NAME.fullmatch(text)}
    if internal and prints_like_kafka():  # there a dot matches any character, which only a reader can afford
        patterns |= {text: read_pattern(text) for text in wanted if "." in text}
    await cluster.open()
    found = await cluster.existing(wanted if wanted and not patterns else None)
    candidates = sorted(name for name, topic in found.items() if internal or not topic.is_internal)
    names = [] if wanted else candidates
    for text in wanted:
        matches = list(filter(patterns[text].fullmatch, candidates)) if text in patterns else [text] * (text in found)
        if failures and not matches:
            failure = failure_of(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"topic {text!r}")
            failure.message = like_kafka.missing_topic(text)
            failures.fail(failure)
        names += matches
    return list(dict.fromkeys(names))


def _summary(topic: MetadataResponseTopic) -> dict[str, Any]:
    replicas = len(topic.partitions[0].replica_nodes) if topic.partitions else 0
    return {"topic": topic.name, "partitions": len(topic.partitions), "replication_factor": replicas}


class _Changes(_Failures):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._rows: list[Row] | None = [] if as_json else None

    def done(self, name: str, result: str) -> None:
        if self._rows is not None:
            self._rows.append({"topic": name, "result": result})
        elif result in ("created", "emptied") or not prints_like_kafka():
            say(f"Topic {name} exists already." if result == "exists" else f"{result.title()} topic {name}.")

    def exit(self) -> None:
        if self._rows is not None:
            say_json(self._rows)
        super().exit()


@topics.command()
@_topic_names
@_partitions
@click.option(
    "--replication-factor", "-r", type=click.IntRange(-1, 32767), metavar="N", help="Copies of each partition."
)
@_replicas
@_config
@click.option("--if-not-exists", is_flag=True, help="An existing topic is no error.")
@connected()
async def create(cluster: ClusterClient, **flags: Any) -> None:
    """Create topics. What is not given is up to the broker."""
    names, replicas = names_from(flags["names"], flags["topic"], "topic"), flags["replica_assignment"]
    partitions, factor = (-1 if flags[name] is None else flags[name] for name in ("partitions", "replication_factor"))
    if replicas and (partitions, factor) != (-1, -1):
        raise click.UsageError("--replica-assignment already says how many partitions and replicas there are.")
    await cluster.open()
    changes = _Changes(flags["as_json"])
    for name in names:
        if prints_like_kafka():
            like_kafka.warn_of_collisions(name)
        with changes.alone():
            try:
                await create_topic(cluster, name, partitions, factor, replicas, flags["config"])
                changes.done(name, "created")
            except Failure as failure:
                if failure.code != ErrorCode.TOPIC_ALREADY_EXISTS or not flags["if_not_exists"]:
                    raise
                changes.done(name, "exists")
    changes.exit()


@topics.command("list")
@_topic_names
@_exclude_internal
@connected()
async def list_topics(cluster: ClusterClient, **flags: Any) -> None:
    """List topics: a table on a terminal, bare names in a pipe."""
    wanted = names_from(flags["names"], flags["topic"], "topic", required=False)
    names = await _matching(cluster, wanted, None, not flags["exclude_internal"])
    if flags["as_json"] or sys.stdout.isatty():
        show([_summary(cluster.topics[name]) for name in names], flags["as_json"], "There are no topics.")
    else:
        say(*names or [""] * prints_like_kafka())


@topics.command()
@_topic_names
@click.option("--under-replicated-partitions", is_flag=True, help="Only partitions with a replica out of sync.")
@click.option("--unavailable-partitions", is_flag=True, help="Only those with no leader.")
@click.option(
    "--under-min-isr-partitions", is_flag=True, help="Only those with fewer in sync than min.insync.replicas."
)
@click.option("--at-min-isr-partitions", is_flag=True, help="Only those with just that many.")
@click.option("--topics-with-overrides", is_flag=True, help="Only topics with settings of their own.")
@_exclude_internal
@_if_exists
@connected()
async def describe(cluster: ClusterClient, **flags: Any) -> None:
    """Show settings, leaders, replicas, the ISR and offsets."""
    failures = _Failures()
    wanted = names_from(flags["names"], flags["topic"], "topic", required=False)
    names = await _matching(cluster, wanted, None if flags["if_exists"] else failures, not flags["exclude_internal"])
    configs = await read_configs(cluster, names)
    if flags["topics_with_overrides"] or flags["under_min_isr_partitions"] or flags["at_min_isr_partitions"]:
        for name in names:
            if name not in configs:
                failures.fail(Failure(f"topic {name!r} is left out: the broker does not show its settings"))
        names = [name for name in names if name in configs]
    troubles, only_overrides = [flag for flag in _TROUBLES if flags[flag]], flags["topics_with_overrides"]
    moves = (await visible_moves(cluster) or {}) if troubles or prints_like_kafka() else {}
    chosen = await _partitions_in(cluster, names, troubles, moves)
    if prints_like_kafka():
        await like_kafka.print_descriptions(cluster, names, chosen, moves, not troubles, only_overrides)
        failures.exit()
        return
    chosen = {name: own for name, own in chosen.items() if configs.get(name) or not only_overrides}
    led, _ = cluster.by_leader(TopicPartition(name, one.partition_index) for name, own in chosen.items() for one in own)
    partitions = [tp for own in led.values() for tp in own]
    starts, ends = await offsets_at(cluster, partitions, EARLIEST), await offsets_at(cluster, partitions, LATEST)
    described = [_described(cluster.topics[name], own, configs.get(name), starts, ends) for name, own in chosen.items()]
    if flags["as_json"]:
        say_json(described)
    elif described:
        _print_descriptions(described)
    elif not wanted:
        note("There is no such topic or partition.")
    failures.exit()


async def _partitions_in(
    cluster: ClusterClient, names: list[str], troubles: list[str], moves: Moves
) -> dict[str, list[MetadataResponsePartition]]:
    if not troubles:
        return {name: cluster.topics[name].partitions for name in names}
    configs = await read_configs(cluster, names, defaults_too=True)
    chosen: dict[str, list[MetadataResponsePartition]] = {}
    for name in names:
        least = int(configs.get(name, {}).get("min.insync.replicas") or 1)
        for one in cluster.topics[name].partitions:
            factor = replication_factor(one.replica_nodes, moves.get(TopicPartition(name, one.partition_index)))
            if any(_TROUBLES[trouble](one, factor, least) for trouble in troubles):
                chosen.setdefault(name, []).append(one)
    return chosen


def _described(
    topic: MetadataResponseTopic,
    shown: list[MetadataResponsePartition],
    config: Config | None,
    starts: Offsets,
    ends: Offsets,
) -> Row:
    summary = _summary(topic)
    return {
        "topic": topic.name,
        "id": None if topic.topic_id == ZERO_UUID else uuid_text(topic.topic_id),
        "internal": topic.is_internal,
        "partition_count": summary["partitions"],
        "replication_factor": summary["replication_factor"],
        "config": config,
        "partitions": [
            {
                "partition": one.partition_index,
                "leader": one.leader_id if one.leader_id >= 0 else None,
                "epoch": one.leader_epoch,
                "replicas": one.replica_nodes,
                "isr": one.isr_nodes,
                "start_offset": starts.get(TopicPartition(topic.name or "", one.partition_index)),
                "end_offset": ends.get(TopicPartition(topic.name or "", one.partition_index)),
            }
            for one in shown
        ],
    }


def _print_descriptions(described: list[Row]) -> None:
    for topic in described:
        size = f"{counted(topic['partition_count'], 'partition')}, replication factor {topic['replication_factor']}"
        say(*[""] * (topic is not described[0]), f"Topic {topic['topic']}: {size}, id {topic['id'] or 'unknown'}")
        if topic["config"] is None:
            say("  The broker does not show its settings.")
        else:
            say(*(f"  {name}={value}" for name, value in topic["config"].items()))
        if topic["partitions"]:
            table(topic["partitions"])


@topics.command()
@_topic_names
@_partitions
@_replicas
@_config
@click.option("--delete-config", multiple=True, metavar="KEY", help="Put a setting back to the broker's.")
@_if_exists
@connected()
async def alter(cluster: ClusterClient, **flags: Any) -> None:
    """Add partitions, or change settings."""
    wanted, count = names_from(flags["names"], flags["topic"], "topic"), flags["partitions"]
    config: Config = {name.strip(): None for text in flags["delete_config"] for name in text.split(",")}
    config |= flags["config"]
    if count is None and (flags["replica_assignment"] or not config):
        raise click.UsageError("Say what to change, with --partitions, --config or --delete-config.")
    changes = _Changes(flags["as_json"])
    for name in await _matching(cluster, wanted, None if flags["if_exists"] else changes, internal=False):
        with changes.alone():
            if config:  # first, since added partitions cannot be taken back
                await alter_config(cluster, name, config)
            if count is not None:
                # As for Kafka's tool, the assignment lists the existing partitions too.
                await grow_topic(
                    cluster, name, count, flags["replica_assignment"][len(cluster.topics[name].partitions) :]
                )
            changes.done(name, "altered")
    changes.exit()


@topics.command()
@_topic_names
@_if_exists
@yes_option
@connected()
async def delete(cluster: ClusterClient, **flags: Any) -> None:
    """Delete topics with all their records. A pattern never matches an internal topic."""
    changes = _Changes(flags["as_json"])
    for name in await _confirmed(cluster, flags, changes, "Delete"):
        with changes.alone():
            await delete_topic(cluster, name)
            changes.done(name, "deleted")
    changes.exit()


@topics.command()
@_topic_names
@click.option("--partition", "-p", multiple=True, type=click.IntRange(0, INT32_MAX), metavar="N", help="Only this one.")
@_if_exists
@yes_option
@connected()
async def empty(cluster: ClusterClient, **flags: Any) -> None:
    """Delete all records of topics. Their settings stay, and their offsets count on."""
    changes = _Changes(flags["as_json"])
    for name in await _confirmed(cluster, flags, changes, "Delete the records of"):
        with changes.alone():
            await empty_topic(cluster, name, flags["partition"])
            changes.done(name, "emptied")
    changes.exit()


async def _confirmed(cluster: ClusterClient, flags: dict[str, Any], changes: _Changes, verb: str) -> list[str]:
    """The topics to delete or empty. The user is asked first if a pattern has chosen any."""
    wanted = names_from(flags["names"], flags["topic"], "topic")
    names = await _matching(cluster, wanted, None if flags["if_exists"] else changes, internal=False)
    if not flags["yes"] and not set(names) <= set(wanted):
        await confirm(f"{verb} {counted(len(names), 'topic')}?", names)
    return names
