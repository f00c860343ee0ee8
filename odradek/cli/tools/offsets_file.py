"""The CSV of `reset-offsets --from-file` and `--export`: topic, partition and offset, and before them maybe a group."""

import csv
import re
from collections.abc import Iterator, Mapping

from odradek.broker.settings.text import LINE_END, require_decodable
from odradek.cli.tools.flags import INT32_MAX, INT64_MAX
from odradek.cli.tools.user_files import read_text
from odradek.client.errors import Failure
from odradek.client.offsets import Offsets
from odradek.client.topic_partition import TopicPartition

_COLUMNS = ("group", "topic", "partition", "offset")
_EXPECTED = "expected TOPIC,PARTITION,OFFSET or GROUP,TOPIC,PARTITION,OFFSET"
_NEEDS_QUOTES = re.compile(r"[\0-,]|.{25}")  # as Jackson decides it, which Kafka's tool writes with


def offsets_csv(offsets: Mapping[str, Offsets], with_groups: bool) -> str:
    def cell(text: str) -> str:
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    return "".join(
        f"{cell(group) + ',' if with_groups else ''}{cell(tp.topic)},{tp.partition},{offset}\n"
        for group, own in offsets.items()
        for tp, offset in own.items()
    )


def read_offsets(name: str) -> dict[str | None, Offsets]:
    """Each group's offsets. They are all under None if the file names no groups."""
    offsets: dict[str | None, Offsets] = {}
    columns: list[str] = []
    for number, cells in _rows(name):
        try:
            if not columns:
                headings = [cell.lower().removeprefix("new").lstrip("-_ ") for cell in cells]
                if set(_COLUMNS[1:]) <= set(headings) <= set(_COLUMNS) and len(set(headings)) == len(headings):
                    columns = headings
                    continue
                columns = list(_COLUMNS[len(cells) < len(_COLUMNS) :])
            if len(cells) != len(columns):
                raise ValueError(f"it has {len(cells)} of {len(columns)} cells: {_EXPECTED}, the same in each line")
            row = dict(zip(columns, map(require_decodable, cells), strict=True))
            if not row["topic"] or row.get("group") == "":
                raise ValueError("a name is empty")
            tp = TopicPartition(row["topic"], _number(row, "partition", INT32_MAX))
            own, offset = offsets.setdefault(row.get("group"), {}), _number(row, "offset", INT64_MAX)
            if own.setdefault(tp, offset) != offset:
                raise ValueError(f"an earlier line gives {tp} another offset")
        except UnicodeError as error:
            raise Failure(f"{name} must be saved as UTF-8: {error}") from None
        except ValueError as error:
            raise Failure(f"{name} line {number}: {error}") from None
    if not offsets:
        raise Failure(f"{name} has no offsets: {_EXPECTED}")
    return offsets


def _rows(name: str) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows that are not empty. A spreadsheet may have put semicolons or tabs for the commas."""
    lines = LINE_END.split(read_text(name))
    if lines[0].lower().startswith("sep="):  # a hint for Excel
        lines[0] = ""
    first = next((line for line in lines if line.strip(",; \t")), "")
    reader = csv.reader((line + "\n" for line in lines), delimiter=max(",;\t", key=first.count), skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise Failure(f"{name} line {reader.line_num}: {error}") from None


def _number(row: Mapping[str, str], column: str, most: int) -> int:
    """Digits alone: 1.000 is a thousand to some, and 1.2E+9 has lost its end."""
    if not re.fullmatch(r"[0-9]{1,19}", row[column]) or int(row[column]) > most:
        raise ValueError(f"the {column} is {row[column][:40]!r}: write a whole number in digits alone")
    return int(row[column])
