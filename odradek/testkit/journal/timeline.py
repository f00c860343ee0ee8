"""A part of the journal as a few lines for a person whose test has failed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from heapq import merge
from itertools import pairwise
from math import inf
from operator import attrgetter

from odradek.testkit.faults.rule import Rule
from odradek.testkit.journal.describing import describe, safe_name, sender
from odradek.testkit.journal.entries import Entry, Note
from odradek.testkit.journal.journal import Journal, Output
from odradek.testkit.journal.shares import SHARE_APIS

# These wait for what other requests do, so they are shown when they are answered.
_WAITING = ("Fetch", "ShareFetch", "JoinGroup", "SyncGroup")
_FAULTS_SHOWN = 10


@dataclass
class _Line:
    place: int
    timestamp: int
    text: str
    keeps_order: bool = False
    repeats: int = 1


def timeline(journal: Journal, rules: Iterable[Rule], most: int, around: int | None = None) -> list[str]:
    """The last `most` lines, or those with the entry `around` in their middle, and half as many of services' output."""
    entries = sorted(journal.entries, key=_place)
    end = len(entries) if around is None else _end_of_lines_after(entries, around, most // 2)
    lines, routine, start = _lines_before(entries, end, most)
    since = _timestamp(entries[start - 1]) if start else -inf
    until = _timestamp(entries[end]) if end < len(entries) else inf
    outputs = [output for output in journal.outputs if since <= output.timestamp <= until]
    middle = next((_timestamp(entry) for entry in entries if entry.id == around), inf)
    written = _output_lines(outputs, middle, most // 2)
    shown = [f"({journal.evicted + start} earlier entries are left out)"] if journal.evicted + start else []
    zero = min((first[0].timestamp for first in (journal.entries, journal.outputs) if first), default=0)
    for line in merge(lines, written, key=attrgetter("timestamp")):
        since_s = (line.timestamp - zero) / 1000
        shown.append(f"{since_s:7.3f}s  {line.text}" + (f"  ({line.repeats} times)" if line.repeats > 1 else ""))
    if end < len(entries):
        shown.append(f"({len(entries) - end} later entries are left out)")
    if len(written) < len(outputs):
        shown.append(f"({len(outputs) - len(written)} lines of output are left out)")
    if not journal.is_on:
        shown = ["The journal is off."]
    elif not journal.evicted and not any(journal.after(0)):
        shown.append("No client sent a request.")
    return shown + _routine_lines(routine) + [_fault_line(rule) for rule in list(rules)[-_FAULTS_SHOWN:]]


def _place(entry: Entry | Note) -> tuple[int, float]:
    if isinstance(entry, Entry) and entry.api.name in _WAITING and entry.ended is not None:
        return entry.ended_after, entry.ended
    return entry.id, -inf


def _timestamp(entry: Entry | Note) -> int:
    if isinstance(entry, Entry) and entry.api.name in _WAITING:
        return entry.timestamp + int((entry.duration_s or 0) * 1000)
    return entry.timestamp


def _text(entry: Entry | Note) -> str | None:
    if isinstance(entry, Note):
        return f"{safe_name(entry.source)}: {_safe_text(entry.text)}"
    return describe(entry)


def _end_of_lines_after(entries: list[Entry | Note], entry_id: int, most: int) -> int:
    """Where the `most` lines after an entry end. For an entry that has been dropped, they are the first."""
    at = next((at + 1 for at, entry in enumerate(entries) if entry.id == entry_id), None)
    if at is None:
        at = 0 if entries and entry_id < entries[0].id else len(entries)
    lines: list[_Line] = []
    for end in range(at, len(entries)):
        if (text := _text(entries[end])) is not None and not _repeated(lines, text):
            if len(lines) == most:
                return end
            lines.append(_Line(end, 0, text, _keeps_order(entries[end])))
    return len(entries)


def _lines_before(
    entries: list[Entry | Note], end: int, most: int
) -> tuple[list[_Line], Counter[tuple[str, str]], int]:
    """The last `most` lines up to `end`, the counts of the routine requests among them, and where they start."""
    lines: list[_Line] = []  # newest first
    routine: Counter[tuple[str, str]] = Counter()
    start = end
    while start:
        entry = entries[start - 1]
        if (text := _text(entry)) is None:
            assert isinstance(entry, Entry)
            routine[sender(entry), entry.api.name] += 1
        elif same := _repeated(lines, text):
            same.place, same.timestamp, same.repeats = start, _timestamp(entry), same.repeats + 1
        elif len(lines) < most:
            lines.append(_Line(start, _timestamp(entry), text, _keeps_order(entry)))
        else:
            break
        start -= 1
    lines.sort(key=attrgetter("place"))
    for earlier, later in pairwise(lines):
        later.timestamp = max(later.timestamp, earlier.timestamp)  # the time of an answer is rounded down
    return lines, routine, start


def _keeps_order(entry: Entry | Note) -> bool:
    """Whether no line may be folded past this one: it is a note, or records were written, read or acknowledged."""
    return isinstance(entry, Note) or (
        entry.api.name in ("Produce", "Fetch", *SHARE_APIS) and not (entry.errors or entry.faults)
    )


def _repeated(lines: list[_Line], text: str) -> _Line | None:
    """The line that a text is folded into. That may be the last but one, as a retry loop often has two steps."""
    near = lines[-1:] if any(line.keeps_order for line in lines[-2:]) else lines[-2:]
    return next((line for line in near if line.text == text), None)


def _output_lines(outputs: list[Output], middle: float, most: int) -> list[_Line]:
    """The `most` lines of output around a time."""
    outputs = sorted(outputs, key=attrgetter("timestamp"))
    before = sum(output.timestamp <= middle for output in outputs)
    start = max(0, min(before - most // 2, len(outputs) - most))
    return [
        _Line(0, timestamp, f"{safe_name(source)} | {_safe_text(line)}")
        for timestamp, source, line in outputs[start : start + most]
    ]


def _routine_lines(routine: Counter[tuple[str, str]]) -> list[str]:
    by_sender: dict[str, list[str]] = {}
    for (name, api), count in sorted(routine.items()):
        by_sender.setdefault(name, []).append(f"{count} {api}")
    return [f"Routine requests of {name}: {', '.join(counts)}" for name, counts in by_sender.items()][:_FAULTS_SHOWN]


def _fault_line(rule: Rule) -> str:
    fired = "never fired" if not rule.hits else "fired once" if rule.hits == 1 else f"fired {rule.hits} times"
    return f"Fault {rule.id} {fired}: {rule}"


def _safe_text(text: str) -> str:
    """Escape what a terminal would act on."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text.expandtabs())


def what_clients_sent(journal: Journal) -> str:
    """Say in one sentence what clients sent, for a wait that has failed."""
    if not journal.is_on:
        return "The journal is off"
    counts = Counter(entry.api.name if isinstance(entry, Entry) else entry.api for entry in journal.after(0))
    sent = ", ".join(f"{count} {api}" for api, count in sorted(counts.items()))
    return f"Clients sent {sent}" if sent else "No client sent a request"
