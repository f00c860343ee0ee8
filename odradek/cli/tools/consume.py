"""`odradek consume`: prints a topic's records, as Kafka's ConsoleConsumer does."""

import io
import os
import re
import select
import stat
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click
import trio

from odradek.cli.tools.completion import GROUP_NAMES, TOPIC_NAMES
from odradek.cli.tools.flags import (
    INT32_MAX,
    INT64_MAX,
    is_true,
    names_a_registry,
    names_from,
    pairs_option,
    read_pattern,
    read_time,
    schema_registry_option,
)
from odradek.cli.tools.record_json import as_document, with_json_values
from odradek.cli.tools.record_text import Fields, console_layout, formatter_layout, template_layout
from odradek.cli.tools.running import connected
from odradek.cli.tools.spelling import Tool, prints_like_kafka
from odradek.cli.tools.terminal import Progress, json_lines, note, progress, write
from odradek.client.cluster_client import ClusterClient
from odradek.client.consumer import Consumer, Reading
from odradek.client.errors import Failure
from odradek.client.fetcher import Chunk
from odradek.client.groups import describe_group
from odradek.client.idle_timeout import until_idle
from odradek.client.offsets import EARLIEST, LATEST
from odradek.client.share_consumer import ShareConsumer
from odradek.client.share_session import Outcome

if TYPE_CHECKING:
    from odradek.cli.tools.record_decoding import Decoder

Render = Callable[[Chunk], bytes]

_NAMED_OFFSETS = {"earliest": EARLIEST, "beginning": EARLIEST, "start": EARLIEST, "latest": LATEST, "end": LATEST}
_ISOLATION_LEVELS = ["read_uncommitted", "read_committed"]
_CLIENT_PROPERTIES = {
    *("group.id", "client.id", "isolation.level", "auto.offset.reset"),
    *("enable.auto.commit", "exclude.internal.topics"),
}
_DEFAULT_SHARE_GROUP = "console-share-consumer"
_TIME_TO_FINISH_A_WRITE_S = 0.5
_PIPE_CHECK_INTERVAL_S = 0.25


@click.command(cls=Tool, own_flags="--from-time --exit-at-end --json --json-values --format --schema-registry")
@click.argument("names", metavar="[TOPIC]...", nargs=-1, **TOPIC_NAMES)
@click.option("--topic", "-t", multiple=True, metavar="TOPIC", help="The same as the argument.", **TOPIC_NAMES)
@click.option("--include", "--whitelist", metavar="REGEX", help="All topics that match, and those made later.")
@click.option("--partition", "-p", multiple=True, type=click.IntRange(0, INT32_MAX), metavar="N", help="Only this one.")
@click.option("--group", "-g", metavar="GROUP", help="Join it, go on from its offsets, and commit.", **GROUP_NAMES)
@click.option("--share", is_flag=True, help="The group is a share group. Default: console-share-consumer.")
@click.option("--release", is_flag=True, help="With --share: give each printed record back, for another delivery.")
@click.option("--reject", is_flag=True, help="With --share: mark each printed record as one that cannot be processed.")
@click.option("--from-beginning", is_flag=True, help="Start at the oldest record. Default: only new ones.")
@click.option("--offset", "-o", metavar="N|-N|earliest|latest", help="Start here, or N before each partition's end.")
@click.option("--from-time", metavar="TIME", callback=read_time, help="Start at 2026-01-31T12:00:00Z, or 15m ago.")
@click.option("--exit-at-end", "-e", is_flag=True, help="Stop at the present end. Starts at the beginning by default.")
@click.option("--max-messages", "-n", type=click.IntRange(-1, INT64_MAX), metavar="N", help="Stop after N records.")
@click.option("--timeout-ms", type=click.IntRange(0, INT32_MAX), metavar="MS", help="Stop when none came for so long.")
@click.option("--isolation-level", type=click.Choice(_ISOLATION_LEVELS), help="Default: read_committed, as in kcat.")
@click.option("--json", "as_json", is_flag=True, help="Print each record whole, as a line that `produce --json` reads.")
@click.option("--json-values", is_flag=True, help="As --json, with keys and values that are JSON left as JSON, for jq.")
@click.option("--format", "-f", metavar="TEXT", help=r"Such as '%t %p %o %d %k %h %v\n'.")
@schema_registry_option
@click.option("--formatter", metavar="CLASS", help="One of Kafka's formatters for the internal topics.")
@click.option("--key-deserializer", metavar="CLASS", help="Such as Kafka's LongDeserializer.")
@click.option("--value-deserializer", metavar="CLASS", help="The same for values.")
@pairs_option("--property", "--formatter-property", help="As for Kafka's console consumer, such as print.key=true.")
@pairs_option("--consumer-property", "--command-property", help="group.id, client.id, auto.offset.reset, and so on.")
@connected()
async def consume(cluster: ClusterClient, **flags: Any) -> None:
    """Print records, and wait for more.

    The records of the internal topics are decoded. On a terminal, control characters are shown as escapes.
    """
    flags["as_json"] |= flags["json_values"]
    properties = cluster.properties | flags["consumer_property"]
    _check_sharing(flags)
    reading, render = _reading(flags, properties), _renderer(flags, cluster.timeout_s)
    for name in sorted(flags["consumer_property"].keys() - _CLIENT_PROPERTIES | flags["property"].keys()):
        note(f"The property {name} has no effect here.")
    cluster.client_id = properties.get("client.id", cluster.client_id)
    await cluster.open()
    if flags["max_messages"] == 0:
        return
    limit = None if flags["max_messages"] in (None, -1) else flags["max_messages"]
    idle_s = None if flags["timeout_ms"] is None else flags["timeout_ms"] / 1000
    consumer: Consumer | ShareConsumer
    if flags["share"]:
        consumer = await _share_consumer(cluster, reading, limit, flags)
        idle, idle_s = consumer.until_idle, 0 if reading.stop_at_end else idle_s
    else:
        consumer = Consumer(cluster, reading)
        idle = partial(until_idle, consumer, cluster, reading)
    # Records that scroll by on the terminal would tear a bar apart, and are progress enough.
    with progress("Consuming", is_wanted=not sys.stdout.isatty()) as bar:
        printer = _Printer(consumer, render, limit, bar)
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_stop_on_closed_pipe)
                if idle_s is not None:
                    nursery.start_soon(printer.stop_after, partial(idle, idle_s))
                with printer.scope:
                    await consumer.run(printer.deliver)
                nursery.cancel_scope.cancel()
        except BaseException:
            if consumer.commit_failure:
                note(str(consumer.commit_failure))
            raise
        finally:
            if prints_like_kafka():
                note(f"Processed a total of {printer.printed} messages")
    if consumer.commit_failure:
        raise consumer.commit_failure


def _check_sharing(flags: dict[str, Any]) -> None:
    if flags["release"] + flags["reject"] > flags["share"]:
        raise click.UsageError("--release and --reject exclude each other, and need --share.")
    starts = flags["from_beginning"] or flags["offset"] is not None or flags["from_time"] is not None
    if flags["share"] and (starts or flags["isolation_level"]):
        raise click.UsageError(
            "Where a share group starts and what it sees are its own settings: share.auto.offset.reset and "
            "share.isolation.level, for `odradek configs alter --group`. `groups reset-offsets --share` moves it."
        )
    if flags["share"] and (flags["include"] or flags["partition"]):
        raise click.UsageError("A share group reads whole topics, by name.")


async def _share_consumer(
    cluster: ClusterClient, reading: Reading, limit: int | None, flags: dict[str, Any]
) -> ShareConsumer:
    name = reading.group or _DEFAULT_SHARE_GROUP
    if (group := await describe_group(cluster, name)) is None:
        note(f"Share group {name} is new. Unless its share.auto.offset.reset says otherwise, it gets only new records.")
    elif group.type != "share":
        raise Failure(f"group {name!r} is not a share group")
    outcome = Outcome.RELEASE if flags["release"] else Outcome.REJECT if flags["reject"] else Outcome.ACCEPT
    return ShareConsumer(cluster, name, reading.topics, outcome, limit)


def _reading(flags: dict[str, Any], properties: dict[str, str]) -> Reading:
    topics = names_from(flags["names"], flags["topic"], "topic", required=not flags["include"])
    group = properties.get("group.id") if flags["group"] is None else flags["group"]
    offset: str | None = flags["offset"]
    when: int | None = flags["from_time"]
    isolation = str(flags["isolation_level"] or properties.get("isolation.level", "read_committed")).lower()
    if isolation not in _ISOLATION_LEVELS:
        raise click.UsageError(f"isolation.level is {' or '.join(_ISOLATION_LEVELS)}.")
    if group == "":
        raise click.UsageError("The group's name is empty.")
    if group and flags["partition"]:
        raise click.UsageError("--group and --partition exclude each other: a group shares out the partitions.")
    if flags["from_beginning"] + (offset is not None) + (when is not None) > 1:
        raise click.UsageError("Give just one of --from-beginning, --offset and --from-time.")
    if offset is not None and offset.lower() in _NAMED_OFFSETS:
        when = _NAMED_OFFSETS[offset.lower()]
        offset = None
    elif offset is not None and not re.fullmatch(r"-?[0-9]{1,18}", offset):
        raise click.BadParameter(f"expected a number, earliest or latest, got {offset!r}", param_hint="--offset")
    from_start = flags["from_beginning"] or flags["exit_at_end"] or properties.get("auto.offset.reset") == "earliest"
    return Reading(
        topics=topics,
        pattern=read_pattern(flags["include"]) if flags["include"] else None,
        matches_internal=not is_true(dict(properties), "exclude.internal.topics", default=True),
        partitions=flags["partition"],
        group=group,
        start_time=when if when is not None else EARLIEST if from_start else LATEST,
        start_offset=None if offset is None else int(offset),
        stop_at_end=flags["exit_at_end"],
        committed_only=isolation == "read_committed",
        commits=is_true(dict(properties), "enable.auto.commit", default=True),
    )


def _renderer(flags: dict[str, Any], timeout_s: float) -> Render:
    properties = flags["property"]
    formatter = formatter_layout(flags["formatter"]) if flags["formatter"] else None
    if flags["as_json"] + (flags["format"] is not None) + (formatter is not None) > 1:
        raise click.UsageError("Give just one of --json, --format and --formatter.")
    for part in ("key", "value"):
        if flags[f"{part}_deserializer"] and not flags["as_json"]:
            properties[f"{part}.deserializer"] = flags[f"{part}_deserializer"]
    decoder = _decoder(flags, timeout_s) if names_a_registry(flags) else None
    if flags["as_json"]:
        document = decoder.as_document if decoder else as_document
        if flags["json_values"]:
            return lambda chunk: json_lines([with_json_values(document(chunk.tp, one)) for one in chunk.records])
        return lambda chunk: json_lines([document(chunk.tp, record) for record in chunk.records])
    fields = Fields(properties, sys.stdout.isatty())
    if flags["format"] is not None:
        layout = template_layout(flags["format"], fields)
    else:
        layout = formatter or console_layout(properties, fields)
    if decoder:
        return lambda chunk: b"".join([layout(chunk, decoder.as_text(chunk.tp, record)) for record in chunk.records])
    return lambda chunk: b"".join([layout(chunk, record) for record in chunk.records])


def _decoder(flags: dict[str, Any], timeout_s: float) -> "Decoder":
    from odradek.cli.tools.record_decoding import Decoder
    from odradek.cli.tools.registry_access import registry_from

    properties = flags["property"]
    shows_key = flags["as_json"] or "%k" in (flags["format"] or "") or is_true(dict(properties), "print.key")
    # A number also starts with a zero byte, so a part that has its own deserializer is left to that.
    parts = [part for part in ["key"] * shows_key + ["value"] if f"{part}.deserializer" not in properties]
    return Decoder(registry_from(flags, timeout_s), parts)


class _Printer:
    def __init__(self, consumer: Consumer | ShareConsumer, render: Render, limit: int | None, bar: Progress) -> None:
        self.scope = trio.CancelScope()
        self.printed = 0
        self._consumer, self._render, self._bar = consumer, render, bar
        self._left = INT64_MAX if limit is None else limit
        self._waiting = trio.CancelScope()
        self._printing = trio.Lock()

    async def stop_after(self, idle: Callable[[], Awaitable[None]]) -> None:
        """Stop when no record has come for a while. Each delivery restarts the wait, once it has been printed."""
        while not self.scope.cancel_called:
            with trio.CancelScope() as self._waiting:
                async with self._printing:
                    pass
                await idle()
                self.scope.cancel()

    async def deliver(self, chunk: Chunk) -> None:
        async with self._printing:
            self._waiting.cancel()
            await self._print(chunk)

    async def _print(self, chunk: Chunk) -> None:
        """Threads do the work, so that heartbeats and Ctrl-C go on while a registry is slow or a pager waits."""
        records = chunk.records[: self._left]
        next_offset = chunk.next_offset if len(records) == len(chunk.records) else records[-1].offset + 1
        data = await trio.to_thread.run_sync(self._render, chunk._replace(records=records), abandon_on_cancel=True)
        written = threading.Event()

        def print_them() -> None:
            write(data)
            written.set()

        try:
            await trio.to_thread.run_sync(print_them, abandon_on_cancel=True)
        except trio.Cancelled:
            written.wait(_TIME_TO_FINISH_A_WRITE_S)
            raise
        finally:
            if written.is_set():
                self._consumer.delivered(chunk.tp, next_offset)
                self.printed += len(records)
        self._bar.update(self._consumer.offsets_done, self._consumer.offsets_due)
        self._left -= len(records)
        if not self._left:
            self.scope.cancel()


async def _stop_on_closed_pipe() -> None:
    """Or `consume | head` would last until the next record comes. Windows has no way to ask."""
    if sys.platform != "win32":
        with suppress(io.UnsupportedOperation):
            if stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
                poller = select.poll()
                poller.register(sys.stdout, select.POLLERR)
                while not poller.poll(0):
                    await trio.sleep(_PIPE_CHECK_INTERVAL_S)
                raise BrokenPipeError
