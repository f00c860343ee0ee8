"""`odradek dump-log`. Its text has the field names of Kafka's DumpLogSegments."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from odradek.cli.tools.like_kafka import dump_log as like_kafka
from odradek.cli.tools.log_files import (
    KINDS,
    Batch,
    Damage,
    Entry,
    base_offset_of,
    batch_fields,
    field_text,
    kind_of,
    labelled,
    read_index,
    read_segment,
    read_snapshot,
)
from odradek.cli.tools.record_json import record_with_decoded
from odradek.cli.tools.running import Failures, ending_cleanly
from odradek.cli.tools.spelling import Tool, prints_like_kafka
from odradek.cli.tools.terminal import json_lines, progress, say, write
from odradek.client.errors import Failure
from odradek.coordinator.coordinators import OFFSETS_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC
from odradek.storage.segment_files import LOG
from odradek.storage.snapshots import SNAPSHOT
from odradek.wire.records.batch import CorruptBatch
from odradek.wire.records.control import read_marker
from odradek.wire.records.record import Record

# The internal topic that each flag decodes records as.
_DECODERS = {
    "offsets_decoder": OFFSETS_TOPIC,
    "transaction_log_decoder": TRANSACTIONS_TOPIC,
    "share_group_state_decoder": SHARE_STATE_TOPIC,
}


@click.command("dump-log", cls=Tool, own_flags="--check --json")
@click.argument("paths", metavar="[FILE|FOLDER]...", nargs=-1, type=click.Path())
@click.option("--files", multiple=True, metavar="A,B", type=click.Path(), help="The same as the arguments.")
@click.option("--print-data-log", is_flag=True, help="Print each record with its key, value and headers.")
@click.option("--deep-iteration", is_flag=True, help="Print each record's offset, time and sizes.")
@click.option("--skip-record-metadata", is_flag=True, help="Leave out those offsets, times and sizes.")
@click.option("--offsets-decoder", is_flag=True, help="Decode as __consumer_offsets, whatever the folder's name.")
@click.option("--transaction-log-decoder", is_flag=True, help="The same for __transaction_state.")
@click.option("--share-group-state-decoder", is_flag=True, help="The same for __share_group_state.")
@click.option("--check", is_flag=True, help="Read everything, print only damage.")
@click.option("--verify-index-only", is_flag=True, hidden=True)
@click.option("--index-sanity-check", is_flag=True, hidden=True)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each batch, record, entry and damage.")
def dump_log(**flags: Any) -> None:
    """Print segments, indexes and producer snapshots, ours or Kafka's.

    A folder stands for all such files under it. Nothing is changed. The exit status is 1 if anything is damaged.
    """
    names = [name for text in (*flags["files"], *flags["paths"]) for name in _split(text)]
    if not names:
        raise click.UsageError("Name a file or a folder, as an argument or with --files.")
    if not prints_like_kafka():
        flags["check"] |= flags["verify_index_only"] or flags["index_sanity_check"]
    failures = Failures()
    with ending_cleanly(), progress("Reading", is_wanted=flags["check"] or not sys.stdout.isatty()) as bar:
        sizes = _files(names, failures)
        done, total = 0, sum(sizes.values())
        for path, size in sizes.items():
            if not flags["as_json"] and not flags["check"]:
                say(f"Dumping {path}")
            with failures.alone():
                if prints_like_kafka():
                    _print_like_kafka(path, flags, failures)
                    continue
                for found in _read(path, flags):
                    bar.update(done + found.position, total)
                    _print(path, found, flags, failures)
            done += size
    failures.exit()


def _split(text: str) -> list[str]:
    """A path with a comma of its own stays whole."""
    return [text] if text and os.path.lexists(text) else [part.strip() for part in text.split(",") if part.strip()]


def _files(names: Sequence[str], failures: Failures) -> dict[Path, int]:
    sizes: dict[Path, int] = {}
    for given in map(Path, names):
        try:
            paths = sorted(filter(_is_log_file, _walk(given, failures))) if given.is_dir() else [given]
            found = {path: path.stat().st_size for path in paths}
        except OSError as error:
            failures.fail(Failure(f"cannot read {given}: {error.strerror}"))
            continue
        if paths and kind_of(paths[0]):
            sizes |= found
        else:
            failures.fail(Failure(f"{given}: expected a file that ends in {', '.join(KINDS)}, or a folder with one"))
    return sizes


def _walk(root: Path, failures: Failures) -> Iterator[Path]:
    """`Path.rglob` would pass over a folder that it cannot read."""

    def fail(error: OSError) -> None:
        failures.fail(Failure(f"cannot read {error.filename}: {error.strerror}"))

    return (Path(folder, name) for folder, _, names in os.walk(root, onerror=fail) for name in names)


def _is_log_file(path: Path) -> bool:
    return path.suffix in KINDS and base_offset_of(path) is not None and path.is_file()


def _wants_data(flags: dict[str, Any]) -> bool:
    return any(flags[name] for name in ("print_data_log", *_DECODERS))


def _read(path: Path, flags: dict[str, Any]) -> Iterator[Batch | Entry | Damage]:
    kind = kind_of(path) or LOG
    try:
        if kind == LOG:
            yield from read_segment(path, deep=flags["check"] or flags["deep_iteration"] or _wants_data(flags))
        else:
            yield from read_snapshot(path) if kind == SNAPSHOT else read_index(path, kind)
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}") from None


def _print(path: Path, found: Batch | Entry | Damage, flags: dict[str, Any], failures: Failures) -> None:
    lines: list[tuple[str, dict[str, Any]]]
    if isinstance(found, Damage):
        failures.fail(Failure(f"{path} is damaged at byte {found.position}: {found.problem}"))
        lines = [("damage", {"position": found.position, "problem": found.problem})] if flags["as_json"] else []
    elif flags["check"]:
        return
    elif isinstance(found, Entry):
        lines = [("entry", found.fields)]
    else:
        topic = _decoded_as(flags) or path.absolute().parent.name.rpartition("-")[0]
        lines = [("batch", batch_fields(found))]
        lines += [("record", _record_fields(found, record, topic, flags)) for record in found.records]
    if flags["as_json"]:
        name = os.fsencode(path).decode(errors="replace")
        write(json_lines([{"file": name, "type": kind, **fields} for kind, fields in lines]))
    else:
        say(*("| " * (kind == "record") + labelled(fields) for kind, fields in lines))


def _print_like_kafka(path: Path, flags: dict[str, Any], failures: Failures) -> None:
    wanted = like_kafka.Wanted(
        records=flags["deep_iteration"] or _wants_data(flags),
        metadata=not flags["skip_record_metadata"],
        data=_wants_data(flags),
        decoded_as=_decoded_as(flags),
        index_entries=not flags["verify_index_only"],
        sanity_check=flags["index_sanity_check"],
    )

    def put(lines: Iterable[str]) -> None:
        write("".join(f"{line}\n" for line in lines).encode(errors="replace"))

    is_index = kind_of(path) != LOG
    put(
        like_kafka.opening_lines(
            path, wanted, not is_index or not any(isinstance(one, Damage) for one in _read(path, flags))
        )
    )
    for found in _read(path, flags):
        if isinstance(found, Damage):
            if found.unreadable_bytes:
                put([f"Found {found.unreadable_bytes} invalid bytes at the end of {path.name}"])
            _print(path, found, flags, failures)
        elif isinstance(found, Entry):
            put(like_kafka.entry_lines(path, found, wanted))
        else:
            put(like_kafka.batch_lines(found, wanted))


def _decoded_as(flags: dict[str, Any]) -> str | None:
    return next((topic for flag, topic in _DECODERS.items() if flags[flag]), None)


def _record_fields(batch: Batch, record: Record, topic: str, flags: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if not flags["skip_record_metadata"]:
        fields = {"offset": record.offset, batch.time_field: record.timestamp}
        fields["key_size"], fields["value_size"] = (-1 if it is None else len(it) for it in (record.key, record.value))
    if batch.header.is_control:
        with suppress(CorruptBatch):  # KRaft's metadata log has control records of its own
            marker = read_marker(batch.data)
            fields["end_txn_marker"] = "COMMIT" if marker.commit else "ABORT"
            fields["coordinator_epoch"] = marker.coordinator_epoch
    elif _wants_data(flags):
        whole = record_with_decoded(topic, record)
        if flags["as_json"]:
            return fields | {name: part for name, part in whole.items() if name not in ("offset", "timestamp")}
        if record.headers:
            fields["headers"] = ",".join(f"{name}:{field_text(value)}" for name, value in record.headers)
        if "decoded" in whole:
            return fields | {"payload": json_lines([whole["decoded"]]).decode().strip()}
        fields |= ({} if record.key is None else {"key": record.key}) | {"payload": record.value}
    return fields
