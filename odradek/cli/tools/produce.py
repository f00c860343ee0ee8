"""`odradek produce`: writes lines as records, as Kafka's ConsoleProducer does."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

import click
import trio

from odradek.cli.tools.completion import TOPIC_NAMES
from odradek.cli.tools.flags import (
    INT32_MAX,
    as_typed,
    names_a_registry,
    names_from,
    pairs_option,
    schema_registry_option,
)
from odradek.cli.tools.input_lines import MAX_LINE_BYTES, Lines
from odradek.cli.tools.line_parser import line_parser
from odradek.cli.tools.record_json import Incoming
from odradek.cli.tools.record_router import Router
from odradek.cli.tools.running import connected
from odradek.cli.tools.spelling import Tool, is_kafkas_command_line
from odradek.cli.tools.terminal import counted, note, progress
from odradek.cli.tools.user_files import read_bytes
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, RetriableError
from odradek.client.producer import Producer
from odradek.wire.records.compression import Compression
from odradek.wire.records.partitioner import PARTITIONERS
from odradek.wire.records.record import Header

if TYPE_CHECKING:
    from odradek.cli.tools.record_encoding import Encoder

_CODECS = [codec.name.lower() for codec in Compression]
_ACKS = {"all": -1, "-1": -1, "1": 1, "0": 1}  # without an answer nothing could be retried or reported
_TIME_TO_FINISH_S = 2
_SCHEMA_FLAGS = [f"{part}_{name}" for part in ("value", "key") for name in ("schema", "subject", "version", "message")]


def _read_headers(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[Header]:
    pairs = [text.partition("=" if "=" in text else ":") for text in texts]
    return [(name, as_typed(value) if separator else None) for name, separator, value in pairs]


def _read_encoding(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is no known encoding of text") from None
    return name


def _schema_options(command: Callable[..., None]) -> Callable[..., None]:
    click.option("--id-in-header", is_flag=True, help="Put the schema's GUID in a header, and no id in front.")(command)
    for part in ("key", "value"):
        click.option(f"--{part}-message", metavar="NAME", help="Of a Protobuf schema. Default: its first.")(command)
        versions = click.IntRange(1, INT32_MAX)
        click.option(f"--{part}-version", type=versions, metavar="N", help="Of the subject. Default: latest.")(command)
        click.option(f"--{part}-subject", metavar="SUBJECT", help=f"Default: TOPIC-{part}.")(command)
        click.option(f"--{part}-schema", metavar="FILE", type=click.Path(), help="Register this, and use it.")(command)
    return schema_registry_option(command)


@click.command(
    cls=Tool,
    own_flags="--file --whole-file --json --key --key-separator --header --null-marker --partition --partitioner "
    "--compression --acks --encoding --raw --schema-registry",
)
@click.argument("name", metavar="[TOPIC]", required=False, **TOPIC_NAMES)
@click.option("--topic", "-t", metavar="TOPIC", help="The same as the argument.", **TOPIC_NAMES)
@click.option("--file", "-f", default="-", metavar="FILE", type=click.Path(), help="Read this, not standard input.")
@click.option(
    "--whole-file",
    multiple=True,
    metavar="FILE",
    type=click.Path(),
    help="Send this file, or - for a pipe, as one record.",
)
@click.option(
    "--json", "as_json", is_flag=True, help="Each line is a record, as `consume --json` or `kcat -J` prints it."
)
@click.option("--key", "-k", metavar="KEY", help="For each record that has none of its own.")
@click.option("--key-separator", "-K", metavar="TEXT", help="Each line is a key, this, and a value.")
@click.option("--header", "-H", multiple=True, metavar="NAME=VALUE", callback=_read_headers, help="For each record.")
@click.option("--null-marker", metavar="TEXT", help="A key or value that is just this is null.")
@click.option("--partition", "-p", type=click.IntRange(0, INT32_MAX), metavar="N", help="Default: by the key.")
@click.option(
    "--partitioner", type=click.Choice(list(PARTITIONERS)), default="java", help="Whose way to follow. Default: java."
)
@click.option("--compression", "--compression-codec", "-z", type=click.Choice(_CODECS), help="Default: none.")
@click.option(
    "--acks", "--request-required-acks", type=click.Choice(list(_ACKS)), metavar="all|1", help="Default: all."
)
@click.option("--encoding", metavar="NAME", callback=_read_encoding, help="Of the input. Default: UTF-8 or UTF-16.")
@click.option("--raw", is_flag=True, help="Still split at line feeds, but change no byte and keep empty lines.")
@_schema_options
@pairs_option("--property", "--reader-property", help="As for Kafka's console producer, such as parse.key=true.")
@pairs_option("--producer-property", "--command-property", help="acks, compression.type or client.id.")
@click.option("--sync", is_flag=True, hidden=True)  # Kafka's tool needs it to wait for answers
@connected()
async def produce(cluster: ClusterClient, **flags: Any) -> None:
    """Write each line of the input as a record.

    A record is acknowledged by all in-sync replicas, and a retry makes no duplicate. With --json and no TOPIC, each
    line names its own.
    """
    given = [[] if flags[name] is None else [flags[name]] for name in ("name", "topic")]
    topics = names_from(given[0], given[1], "topic", required=not flags["as_json"])
    if len(topics) > 1:
        raise click.UsageError("Name one topic. A file to read goes after --file.")
    parse, encoder = line_parser(flags), _encoder(flags, cluster.timeout_s)
    producer = _producer(cluster, flags)
    router = Router(cluster, producer, encoder, next(iter(topics), None), flags)
    if flags["whole_file"]:
        await _send_files(cluster, router, producer, flags["whole_file"])
    else:
        await _send_lines(cluster, router, producer, parse, flags)
    if sys.stderr.isatty() or not producer.written:  # an empty input is often what a failed command has left
        note(f"Wrote {counted(producer.written, 'record')}.")


@contextmanager
def _telling_how_far(producer: Producer) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise type(failure)(f"{failure}. Acknowledged so far: {counted(producer.written, 'record')}.") from None


async def _send_files(cluster: ClusterClient, router: Router, producer: Producer, names: Sequence[str]) -> None:
    """The first file is read first, so that a wrong name creates no topic."""
    for number, name in enumerate(names):
        with _telling_how_far(producer):
            value = await trio.to_thread.run_sync(read_bytes, name, MAX_LINE_BYTES, abandon_on_cancel=True)
            if not number:
                await cluster.open()
                await router.open()
            try:
                await router.add(Incoming(None, value, []), time.time_ns() // 1_000_000)
            except ValueError as error:
                raise Failure(f"{name}: {error}") from None
            await _flush(producer)


async def _send_lines(
    cluster: ClusterClient,
    router: Router,
    producer: Producer,
    parse: Callable[[bytes], Incoming],
    flags: dict[str, Any],
) -> None:
    name = flags["file"]
    with ExitStack() as stack:
        try:
            stream = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb", 0))
        except OSError as error:
            raise Failure(f"cannot read {name}: {error.strerror}") from None
        lines = Lines(stream, "input" if name == "-" else name, flags["encoding"], flags["raw"], flags["as_json"])
        lines.keeps_blank_lines = is_kafkas_command_line() and not stream.isatty()
        await cluster.open()
        await router.open()
        if stream.isatty():
            note("Type one record on each line, and end with Ctrl-D or Ctrl-C.")
        with _telling_how_far(producer):
            await _send_all(lines, _size_of(stream), parse, router, producer)
    if lines.has_split_binary:
        note(f"The binary input was split into {counted(producer.written, 'record')}. --whole-file sends it as one.")


def _encoder(flags: dict[str, Any], timeout_s: float) -> "Encoder | None":
    if not names_a_registry(flags):
        if flags["id_in_header"] or any(flags[name] is not None for name in _SCHEMA_FLAGS):
            raise click.UsageError("A schema needs --schema-registry URL.")
        return None
    from odradek.cli.tools.record_encoding import Encoder
    from odradek.cli.tools.registry_access import registry_from

    return Encoder(registry_from(flags, timeout_s), flags)


def _producer(cluster: ClusterClient, flags: dict[str, Any]) -> Producer:
    properties = flags["producer_property"]
    known = cluster.properties | properties
    codec = (flags["compression"] or known.get("compression.type", "none")).lower()
    acks = flags["acks"] or known.get("acks", "all")
    if codec not in _CODECS or acks not in _ACKS:
        raise click.UsageError(f"compression.type is one of {', '.join(_CODECS)}, and acks one of {', '.join(_ACKS)}.")
    cluster.client_id = known.get("client.id", cluster.client_id)
    for name in sorted(properties.keys() - {"compression.type", "acks", "client.id"} | flags["property"].keys()):
        note(f"The property {name} has no effect here.")
    return Producer(cluster, Random(), Compression[codec.upper()], _ACKS[acks])


def _size_of(stream: Any) -> int | None:
    with suppress(OSError):
        status = os.fstat(stream.fileno())
        return status.st_size if stat.S_ISREG(status.st_mode) else None
    return None


async def _send_all(
    lines: Lines, size: int | None, parse: Callable[[bytes], Incoming], router: Router, producer: Producer
) -> None:
    """At a bad line, all before it are written and none after it."""
    reads = iter(lines)
    with progress("Producing") as bar:
        while (read := await trio.to_thread.run_sync(next, reads, None, abandon_on_cancel=True)) is not None:
            now_ms = time.time_ns() // 1_000_000
            for number, line in read:
                try:
                    await router.add(parse(line), now_ms)
                except RetriableError:
                    raise
                except (ValueError, Failure) as error:  # the latter when a line names a topic that is refused
                    await producer.flush()
                    raise Failure(f"{lines.name} line {number}: {error}") from None
            await _flush(producer)
            bar.update(lines.bytes_read, size)


async def _flush(producer: Producer) -> None:
    """People end their typing with Ctrl-C, and expect the last line to arrive."""
    try:
        await producer.flush()
    except trio.Cancelled:
        with trio.move_on_after(_TIME_TO_FINISH_S) as scope:
            scope.shield = True
            await producer.flush()
        if scope.cancelled_caught:
            note(f"Interrupted. Acknowledged so far: {counted(producer.written, 'record')}.")
        raise
