"""The flags by which the verbs of `odradek groups` choose groups and partitions."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import click

from odradek.cli.tools.completion import GROUP_NAMES, TOPIC_NAMES
from odradek.cli.tools.flags import json_option, names_from
from odradek.cli.tools.running import Failures
from odradek.cli.tools.spelling import prints_like_kafka
from odradek.client.cluster_client import ClusterClient
from odradek.client.groups import list_groups, require_all_coordinators
from odradek.client.topic_partition import TopicPartition
from odradek.wire.messages.list_groups import ListedGroup

share_option = click.option("--share", is_flag=True, help="Only share groups, as for kafka-share-groups.sh.")


def group_options(command: Callable[..., None]) -> Callable[..., None]:
    share_option(command)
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


topic_option = click.option(
    "--topic", "-t", multiple=True, metavar="TOPIC[:0,1]", callback=_read_topics, help="Its offsets.", **TOPIC_NAMES
)


def type_of(group: ListedGroup) -> str:
    return group.group_type.lower() or "classic"


async def all_groups(cluster: ClusterClient, flags: dict[str, Any], failures: Failures) -> list[ListedGroup]:
    """Kafka has a tool for each kind of group, and with Kafka's flags "all" means those that its tool would see."""
    listed = await list_groups(cluster)
    with failures.alone():
        await require_all_coordinators(cluster)
    if flags["share"]:
        return [one for one in listed if type_of(one) == "share"]
    if prints_like_kafka() and not re.search("(?i)share|streams", " ".join(flags.get("kinds", ()))):
        return [
            one for one in listed if type_of(one) in ("classic", "consumer") and one.protocol_type in ("", "consumer")
        ]
    return listed


async def chosen_groups(cluster: ClusterClient, flags: dict[str, Any], failures: Failures) -> list[str]:
    names = names_from(flags["names"], flags["group"], "group", required=not flags["all_groups"])
    if names and flags["all_groups"]:
        raise click.UsageError("Name groups or give --all-groups, not both.")
    await cluster.open()
    return names or [group.group_id for group in await all_groups(cluster, flags, failures)]


async def chosen_partitions(cluster: ClusterClient, topics: list[tuple[str, list[int]]]) -> list[TopicPartition]:
    await cluster.require(name for name, _ in topics)
    return sorted({tp for name, indexes in topics for tp in cluster.partitions_of(name, indexes)})
