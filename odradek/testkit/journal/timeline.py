"""The end of the journal as a few lines for a person whose test has failed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from odradek.testkit.faults.rule import Rule
from odradek.testkit.journal.bodies import show, values_of
from odradek.testkit.journal.journal import PENDING, Entry, Journal, Note

# What a healthy client sends all the time. Unless it met an error or a fault, or got records, it is only counted.
_ROUTINE = ("ApiVersions", "ConsumerGroupHeartbeat", "Fetch", "FindCoordinator", "Heartbeat", "Metadata")
_NAMES_SHOWN = 4
_FAULTS_SHOWN = 10
_LONGEST_NAME = 60


@dataclass
class _Line:
    id: int
    timestamp: int
    text: str
    repeats: int = 1


def timeline(journal: Journal, rules: Iterable[Rule], most: int) -> list[str]:
    lines: list[_Line] = []  # newest first
    routine: Counter[tuple[str, str]] = Counter()
    left_out = journal.evicted
    for seen, entry in enumerate(reversed(journal.entries)):
        text = f"test: {entry.text}" if isinstance(entry, Note) else _describe(entry)
        if text is None:
            assert isinstance(entry, Entry)
            routine[entry.client_id, entry.api.name] += 1
        elif same := next((line for line in lines[-2:] if line.text == text), None):  # a retry loop often has two steps
            same.id, same.timestamp, same.repeats = entry.id, entry.timestamp, same.repeats + 1
        elif len(lines) < most:
            lines.append(_Line(entry.id, entry.timestamp, text))
        else:
            left_out += len(journal.entries) - seen
            break
    shown = [f"({left_out} earlier entries are left out)"] if left_out else []
    for line in sorted(lines, key=lambda line: line.id):
        since_s = (line.timestamp - journal.entries[0].timestamp) / 1000
        shown.append(f"{since_s:7.3f}s  {line.text}" + (f"  ({line.repeats} times)" if line.repeats > 1 else ""))
    if not journal.is_on:
        shown = ["The journal is off."]
    elif not journal.evicted and not any(isinstance(entry, Entry) for entry in journal.entries):
        shown.append("No client sent a request.")
    return shown + _routine_lines(routine) + [_fault_line(rule) for rule in list(rules)[-_FAULTS_SHOWN:]]


def _describe(entry: Entry) -> str | None:
    response = entry.shown_response()
    errors = list(entry.errors)
    body = show(entry.request, entry.api.request, entry.version) if entry.api.name != "Fetch" else response
    counts = [summary["count"] for summary in values_of(body, ("records",))]
    records = "uncounted" if None in counts else sum(counts)
    if entry.api.name in _ROUTINE and not (errors or entry.faults or records):
        return None
    what = [f"{_name(entry.client_id)} -> broker {entry.broker}:", entry.api.name, *_subjects(entry)]
    if records:
        what.append(f"{records} record" + "s" * (records != 1))
    if offsets := [str(offset) for offset in values_of(body, ("committed_offset",))]:
        what.append(f"at {_few(offsets)}")
    if entry.api.name == "EndTxn" and body:
        what.append("commit" if body["committed"] else "abort")
    outcome = _few(errors) or {"answered": "ok", PENDING: "not answered yet"}.get(entry.outcome, entry.outcome)
    return f"{' '.join(what)}: {outcome}" + "".join(f"  [fault {id_}: {action}]" for id_, action in entry.faults)


def _subjects(entry: Entry) -> list[str]:
    owners: dict[str, None] = {}
    partitions: dict[str, None] = {}
    for item in entry.items():
        owners.update({f"{role}={_name(item[role])}": None for role in ("group", "transactional_id") if item[role]})
        if item["topic"]:
            partitions[_name(item["topic"]) + ("" if item["partition"] is None else f"[{item['partition']}]")] = None
    return [_few(list(names)) for names in (owners, partitions) if names]


def _routine_lines(routine: Counter[tuple[str, str]]) -> list[str]:
    by_client: dict[str, list[str]] = {}
    for (client_id, api), count in sorted(routine.items()):
        by_client.setdefault(client_id, []).append(f"{count} {api}")
    return [
        f"Routine requests of {_name(client_id)}: {', '.join(counts)}"
        for client_id, counts in list(by_client.items())[:_FAULTS_SHOWN]
    ]


def _fault_line(rule: Rule) -> str:
    fired = "never fired" if not rule.hits else "fired once" if rule.hits == 1 else f"fired {rule.hits} times"
    return f"Fault {rule.id} {fired}: {rule}"


def _few(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ",".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _name(text: str) -> str:
    """Make a name safe to print. Clients choose these, so they must not reach a terminal as they are."""
    text = text[:_LONGEST_NAME]
    return text if text and text.isprintable() and " " not in text else repr(text)


def what_clients_sent(journal: Journal) -> str:
    """Say in one sentence what clients sent, for a wait that has failed."""
    if not journal.is_on:
        return "The journal is off"
    counts = Counter(entry.api.name for entry in journal.after(0))
    sent = ", ".join(f"{count} {api}" for api, count in sorted(counts.items()))
    return f"Clients sent {sent}" if sent else "No client sent a request"
