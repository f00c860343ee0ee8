"""`odradek status`: whether a cluster is well, on one screen."""

import sys

import click

from odradek.cli.tools.flags import json_option
from odradek.cli.tools.running import FAILED, connected
from odradek.cli.tools.spelling import Tool
from odradek.cli.tools.terminal import counted, say, say_json, table
from odradek.client.cluster_client import ClusterClient
from odradek.client.status import ClusterStatus, read_status


@click.command(cls=Tool)
@json_option
@connected()
async def status(cluster: ClusterClient, as_json: bool) -> None:
    """Show a cluster's brokers, partitions and groups.

    The exit status is 1 if a broker is down or cannot be reached, or a partition lacks its leader or a replica.
    """
    await cluster.open()
    found = await read_status(cluster)
    brokers = [broker._asdict() for broker in found.brokers]
    if as_json:
        say_json({"healthy": found.is_healthy} | found._asdict() | {"brokers": brokers})
    else:
        say(*_summary(found))
        if brokers:
            table(brokers)
    if not found.is_healthy:
        sys.exit(FAILED)


def _summary(found: ClusterStatus) -> list[str]:
    def known(value: object) -> str:
        return "unknown" if value is None else str(value)

    troubles = {
        "offline": found.offline,
        "under-replicated": found.under_replicated,
        "under min.insync.replicas": found.under_min_isr,
        "moving": found.moving,
    }
    groups = (
        None if found.groups is None else ", ".join(f"{n:,} {state}" for state, n in found.groups.items()) or "none"
    )
    features = found.features and ", ".join(f"{name} {level}" for name, level in found.features.items())
    return [
        f"Cluster {known(found.cluster_id)}: {'healthy' if found.is_healthy else 'not healthy'}",
        f"Controller: {known(found.controller)}",
        f"Topics: {found.topics:,}, with {counted(found.partitions, 'partition')}",
        "Partitions " + ", ".join(f"{name}: {known(count)}" for name, count in troubles.items()),
        f"Groups: {known(groups)}",
        *[f"Features: {features}"] * bool(features),
    ]
