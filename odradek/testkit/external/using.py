"""Begins a test's use of a Kafka that is not ours, performs its commands there, and tidies up after it."""

import logging
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import Any

import trio
from msgspec.structs import replace

from odradek.broker.hosting.grouped_errors import first_raised_as
from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.client.addresses import address_text, parse_addresses
from odradek.client.cluster_client import ClusterClient
from odradek.client.configs import ConfigResource, ResourceType, describe_config
from odradek.client.errors import Failure
from odradek.commands.base import Command
from odradek.commands.cluster import BrokerDescription, ClusterDescription
from odradek.commands.fields import DEFAULT_TIMEOUT_S
from odradek.commands.journal import DrawTimeline, ReadTimeline
from odradek.commands.pipe import UseKafka
from odradek.commands.state import ApplySeed
from odradek.testkit.control.registry import CommandFailed, NeedsControl, WaitTimedOut, perform
from odradek.testkit.external import seeding
from odradek.testkit.external.kafka import PERFORMERS, ExternalKafka
from odradek.testkit.external.ownership import Ownership
from odradek.testkit.external.sessions import SESSION_S, wait_for_sessions_to_end
from odradek.testkit.harness import Harness
from odradek.wire.messages.metadata import MetadataRequest

log = logging.getLogger("odradek.cluster")

_LAST_LOOK_S = 10
_TIDYING_S = 120 + SESSION_S


@asynccontextmanager
async def using_kafka(use: UseKafka, harness: Harness, remarks: list[str]) -> AsyncIterator[ExternalKafka]:
    """Connect and apply the seeds. At the end, `remarks` gets what was left behind. Raises CommandFailed."""
    try:
        addresses = parse_addresses(use.bootstrap_servers)
    except ValueError as error:
        raise CommandFailed(str(error)) from None
    security = ClientSecurity.from_file(Path(use.command_config)) if use.command_config else None
    client = ClusterClient(harness.host.env.network, addresses, security, warn=lambda text: log.warning("%s", text))
    client.client_id = "odradek-fixture"
    with closing(client):
        with _plain_failure():
            await client.open()
            if use.brokers > len(client.brokers):
                raise NeedsControl(f"{use.brokers} brokers, and there are {len(client.brokers)}")
            await _require_settings(client, use.config)
            ownership = await Ownership.from_now(client)
        kafka = ExternalKafka(client, harness, ownership, ",".join(map(address_text, addresses)))
        harness.program_environment["KAFKA_BOOTSTRAP_SERVERS"] = kafka.bootstrap_servers
        if use.command_config:
            harness.program_environment["ODRADEK_COMMAND_CONFIG"] = use.command_config
        try:
            with _plain_failure():
                for seed in use.seeds:
                    await seeding.apply_seed(ApplySeed(seed=seed, on_reset=True), kafka)
            yield kafka
        finally:
            with trio.move_on_after(_TIDYING_S, shield=True) as tidying:
                remarks += await wait_for_sessions_to_end(kafka)  # while their assignments show what they read
                remarks += await ownership.delete_all()
                remarks += await ownership.remarks_on_others()
            if tidying.cancelled_caught:
                remarks.append("The test's topics and groups may be left behind, as the cluster does not answer")


async def _require_settings(client: ClusterClient, wanted: Mapping[str, str]) -> None:
    """A test's settings cannot be applied, but the cluster may have them anyway."""
    if not wanted:
        return
    try:
        described = await describe_config(client, ConfigResource(ResourceType.BROKER, str(min(client.brokers))))
    except Failure as failure:
        raise NeedsControl(f"broker settings, which cannot be read: {failure}") from None
    actual = {one.name: one.value for one in described}
    for name, text in wanted.items():
        parse, found = BROKER_SETTINGS[name].parse if name in BROKER_SETTINGS else str, actual.get(name)
        if found is None or parse(found) != parse(text):
            raise NeedsControl(f"another value of the broker setting {name}")


async def describe(kafka: ExternalKafka) -> ClusterDescription:
    with _plain_failure():
        metadata = await kafka.client.ask_any(MetadataRequest(topics=[]))
    brokers = [
        BrokerDescription(id=broker_id, address=address_text(address), log_dir="", running=True)
        for broker_id, address in sorted(kafka.client.brokers.items())
    ]
    return ClusterDescription(
        cluster_id=metadata.cluster_id or "",
        bootstrap_servers=kafka.bootstrap_servers,
        data_dir="",
        controller=None,
        brokers=brokers,
    )


async def perform_outside(command: Command[Any], kafka: ExternalKafka) -> object:
    """Carry out a command and return its result. Raises CommandFailed."""
    harness = kafka.harness
    if timeout_s := getattr(command, "timeout_s", None):
        # A dead member keeps its partitions for its whole session here, and a test must not fail of that.
        command = replace(command, timeout_s=timeout_s + SESSION_S * _awaits_a_session(harness, timeout_s))
    if isinstance(command, ReadTimeline):
        return [line for line in await perform(command, harness) if line != "No client sent a request."]
    if isinstance(command, DrawTimeline) or not command.over_http:  # the latter are those on services
        return await perform(command, harness)
    if (performer := PERFORMERS.get(type(command))) is None:
        raise NeedsControl("to " + re.sub(r"(?<!^)(?=[A-Z])", " ", type(command).__name__).lower())
    # The client retries by itself, and so a wait's last look can take long.
    with _plain_failure(), trio.move_on_after(getattr(command, "timeout_s", float("inf")) + _LAST_LOOK_S):
        return await performer(command, kafka)
    raise WaitTimedOut(f"waited {timeout_s or 0:g} s, but the cluster is too slow to answer")


def _awaits_a_session(harness: Harness, timeout_s: float) -> bool:
    """Whether an instance has ended, and the wait is not one that the test has cut short."""
    services = harness.services.all.values()
    return timeout_s >= DEFAULT_TIMEOUT_S and any(service.runs > len(service.running()) for service in services)


@contextmanager
def _plain_failure() -> Iterator[None]:
    def plain(error: BaseException) -> Exception:
        return error if isinstance(error, CommandFailed) else CommandFailed(str(error))

    with first_raised_as((Failure, CommandFailed), plain):
        yield
