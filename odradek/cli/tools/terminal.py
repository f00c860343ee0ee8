"""What the tools show: tables, JSON, notes and progress. Names and records come from outside, and stay text."""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click
import msgspec

from odradek.cli.logs import printable

if TYPE_CHECKING:
    import rich.progress

Row = Mapping[str, Any]

# Legal in a JSON string, but a terminal may obey them.
_UNSAFE_IN_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MOST_ROWS_FOR_RICH = 300  # it takes about a millisecond for each
_PROGRESS_AFTER_S, _PROGRESS_EVERY_S = 0.5, 0.1


def write(data: bytes) -> None:
    """Write to the output unbuffered. A thread that waits on a full pipe would hold the buffer's lock when we exit."""
    stream: Any = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
    rest = memoryview(data)
    while rest:
        if (count := stream.write(rest)) is None:  # another program has made the pipe non-blocking
            time.sleep(0.01)
        rest = rest[count or 0 :]


def say(*lines: str) -> None:
    write("".join(printable(line) + "\n" for line in lines).encode(errors="backslashreplace"))


def note(text: str) -> None:
    clear_line = "\r\x1b[K" if sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb" else ""
    click.echo(clear_line + printable(text), err=True)


def json_lines(documents: Iterable[object]) -> bytes:
    data = msgspec.json.Encoder().encode_lines(documents)
    if data.isascii() and b"\x7f" not in data:
        return data
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()


def say_json(document: object) -> None:
    data = json_lines([document])
    write(msgspec.json.format(data) + b"\n" if sys.stdout.isatty() else data)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def show(rows: Sequence[Row], as_json: bool, when_empty: str) -> None:
    if as_json:
        say_json(rows)
    elif rows:
        table(rows)
    else:
        note(when_empty)


def table(rows: Sequence[Row]) -> None:
    """Print rows as a table.

    A row's keys are the headings. A pipe gets plain columns, with "-" for an empty cell so that awk can count.
    """
    headings = [name.upper().replace("_", "-") for name in rows[0]]
    cells = [[_cell(value) for value in row.values()] for row in rows]
    if sys.stdout.isatty() and len(rows) <= _MOST_ROWS_FOR_RICH:
        _rich_table(headings, cells, [any(type(row[name]) is int for row in rows) for name in rows[0]])
        return
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    say(*("  ".join(map(str.ljust, line, widths)).rstrip() for line in (headings, *cells)))


def _cell(value: object) -> str:
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return "-" if value is None or value == "" else printable(str(value))


def _rich_table(headings: list[str], cells: list[list[str]], are_numbers: list[bool]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="bold")
    for heading, is_number in zip(headings, are_numbers, strict=True):
        drawn.add_column(heading, justify="right" if is_number else "left", overflow="fold", no_wrap=is_number)
    for line in cells:
        drawn.add_row(*(Text(cell, "dim" if cell == "-" else "") for cell in line))  # a str would be read as markup
    Console().print(drawn)


class Progress:
    """A bar on a terminal's standard error, for work that turns out to be long."""

    def __init__(self, label: str, is_wanted: bool) -> None:
        self._label = label
        self._next_draw = time.monotonic() + _PROGRESS_AFTER_S if is_wanted and sys.stderr.isatty() else float("inf")
        self._bar: rich.progress.Progress | None = None

    def update(self, done: int, total: int | None) -> None:
        if not total or time.monotonic() < self._next_draw:
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress as Bar

            self._bar = Bar(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
            self._bar.add_task(self._label)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, refresh=True)
        self._next_draw = time.monotonic() + _PROGRESS_EVERY_S

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


@contextmanager
def progress(label: str, is_wanted: bool = True) -> Iterator[Progress]:
    bar = Progress(label, is_wanted)
    try:
        yield bar
    finally:
        bar.close()
