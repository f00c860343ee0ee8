"""One request of the journal as one line for a person."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from odradek.broker.requests.served import TELEMETRY_APIS
from odradek.broker.sharing.sessions import CLOSING_EPOCH
from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.coordinator.groups.embedded import read_assignment
from odradek.testkit.journal.bodies import values_of
from odradek.testkit.journal.entries import PENDING, Entry
from odradek.testkit.journal.shares import SHARE_APIS, ShareRange, acknowledged, acquired, type_name
from odradek.wire.messages.streams_group_heartbeat import StatusCode
from odradek.wire.uuids import uuid_text

# What a healthy client sends all the time. Unless it met an error or a fault, or got something, it is only counted.
_ROUTINE = ("ApiVersions", *HEARTBEAT_APIS, "Fetch", "FindCoordinator", "Heartbeat", "Metadata", *TELEMETRY_APIS)
_NAMES_SHOWN = 4
_LONGEST_NAME = 60


class OffsetRange(NamedTuple):
    topic: str
    partition: int
    first: int
    last: int

    def __str__(self) -> str:
        offsets = str(self.first) if self.first == self.last else f"{self.first}-{self.last}"
        return f"{safe_name(self.topic)}[{self.partition}] at {offsets}"


def describe(entry: Entry) -> str | None:
    """The line for a request, or None if it is routine."""
    api = entry.api.name
    if api in SHARE_APIS:
        return _describe_share(entry)
    records = _record_count(entry)
    assignment, statuses = _assignment(entry), _statuses(entry)
    if api in _ROUTINE and not (entry.errors or entry.faults or assignment or statuses) and records == 0:
        return None
    what = [f"{sender(entry)} -> broker {entry.broker}:", api, *_subjects(entry)]
    if records != 0:
        what[-1] += "," * (api == "Fetch" or bool(_written_ranges(entry)))
        what.append(f"{'uncounted' if records is None else records} record" + "s" * (records != 1))
    if api.endswith(("OffsetCommit", "OffsetFetch")):
        offsets = values_of(entry.response() if api == "OffsetFetch" else entry.request(), "committed_offset")
        if shown := ["none" if offset == -1 else str(offset) for offset in offsets]:
            what.append(f"at {_few(shown)}")
    if api == "EndTxn" and (request := entry.request()):
        what.append("commit" if request.committed else "abort")
    return f"{' '.join(what)}: {_outcome(entry)}{statuses}{assignment and f', assigned {assignment}'}{_faults(entry)}"


def _describe_share(entry: Entry) -> str | None:
    """The line for a ShareFetch or a ShareAcknowledge. A fetch that neither acknowledges nor acquires is routine."""

    def offsets(each: ShareRange) -> OffsetRange:
        return OffsetRange(_topic_name(entry, "", each.topic_id), each.partition, each.first, each.last)

    request = entry.request()
    said = [f"{type_name(each.detail)} {offsets(each)}" for each in (acknowledged(request) if request else ())]
    got = [f"{offsets(each)} (delivery {each.detail})" for each in acquired_ranges(entry)]
    closes = request is not None and request.share_session_epoch == CLOSING_EPOCH
    if entry.api.name == "ShareFetch" and request and not (said or got or closes or entry.errors or entry.faults):
        return None
    subjects = _subjects(entry)
    what = [f"{sender(entry)} -> broker {entry.broker}:", entry.api.name, *(subjects[:1] if said or got else subjects)]
    done = [_few(said, separator=", ")] * bool(said) + ["closes its session"] * closes
    acquisitions = f", acquired {_few(got, separator=', ')}" if got else ""
    return f"{', '.join([' '.join(what), *done])}: {_outcome(entry)}{acquisitions}{_faults(entry)}"


def acquired_ranges(entry: Entry) -> list[ShareRange]:
    response = entry.response() if entry.api.name == "ShareFetch" else None
    return acquired(response) if response else []


def _outcome(entry: Entry) -> str:
    return _few(entry.errors) or {"answered": "ok", PENDING: "not answered yet"}.get(entry.outcome, entry.outcome)


def _faults(entry: Entry) -> str:
    return "".join(f"  [fault {id_}: {action}]" for id_, action in entry.faults)


def sender(entry: Entry) -> str:
    return safe_name(entry.service or entry.client_id)


def fetched_ranges(entry: Entry) -> list[OffsetRange]:
    """The offsets of the records that a Fetch got. A client skips those of a batch that lie before its position."""
    response = entry.response() if entry.api.name == "Fetch" else None
    if response is None:
        return []
    positions = _fetch_offsets(entry)
    ranges = []
    for topic in response.responses:
        name = _topic_name(entry, topic.topic, topic.topic_id)
        for data in topic.partitions:
            batches, index = data.records, data.partition_index
            first = max(batches.first_offset, positions.get((name, index), 0))
            if batches.count and first <= batches.last_offset:
                ranges.append(OffsetRange(name, index, first, batches.last_offset))
    return ranges


def _written_ranges(entry: Entry) -> list[OffsetRange]:
    """The offsets that the reply to a Produce gave to its records."""
    if entry.api.name != "Produce" or (request := entry.request()) is None or (response := entry.response()) is None:
        return []
    counts = {
        (_topic_name(entry, topic.name, topic.topic_id), data.index): data.records.count
        for topic in request.topic_data
        for data in topic.partition_data
    }
    ranges = []
    for topic in response.responses:
        name = _topic_name(entry, topic.name, topic.topic_id)
        for result in topic.partition_responses:
            if not result.error_code and result.base_offset >= 0 and (count := counts.get((name, result.index))):
                ranges.append(OffsetRange(name, result.index, result.base_offset, result.base_offset + count - 1))
    return ranges


def _fetch_offsets(entry: Entry) -> dict[tuple[str, int], int]:
    request = entry.request()
    return {
        (_topic_name(entry, topic.topic, topic.topic_id), asked.partition): asked.fetch_offset
        for topic in (request.topics if request else ())
        for asked in topic.partitions
    }


def _record_count(entry: Entry) -> int | None:
    api = entry.api.name
    message = entry.request() if api == "Produce" else entry.response() if api == "Fetch" else None
    counts = [batches.count for batches in values_of(message, "records")]
    return None if None in counts else sum(counts)


def _assignment(entry: Entry) -> str:
    """The partitions that a response gives to a consumer, or no text if it is no such response."""
    api = entry.api.name
    if api == "StreamsGroupHeartbeat":
        return _tasks(entry)
    response = entry.response() if api in ("SyncGroup", *HEARTBEAT_APIS) and not entry.errors else None
    if response is None or response.assignment is None:
        return ""
    topics: list[tuple[str, list[int]]]
    if api in HEARTBEAT_APIS:
        topics = [
            (_topic_name(entry, "", one.topic_id), one.partitions) for one in response.assignment.topic_partitions
        ]
    elif response.protocol_type in (None, "consumer") and (assignment := read_assignment(response.assignment)):
        topics = [(one.topic, one.partitions) for one in assignment.assigned_partitions]
    else:
        return ""
    return _few(f"{safe_name(name)}[{_runs(indexes)}]" for name, indexes in topics if indexes) or "nothing"


def _tasks(entry: Entry) -> str:
    """The tasks that a response gives to a member of a streams group, by subtopology."""
    if entry.errors or (response := entry.response()) is None or response.active_tasks is None:
        return ""
    active, standby = (
        _few(f"{safe_name(each.subtopology_id)}_[{_runs(each.partitions)}]" for each in tasks or ())
        for tasks in (response.active_tasks, response.standby_tasks)
    )
    roles = [f"{role} {tasks}" for role, tasks in (("active", active), ("standby", standby)) if tasks]
    return " and ".join(roles) or "nothing"


def _statuses(entry: Entry) -> str:
    """What a response says is wrong with a streams group. That an assignment is put off for a moment is routine."""
    response = entry.response() if entry.api.name == "StreamsGroupHeartbeat" else None
    codes = {each.status_code for each in (response and response.status) or ()} - {StatusCode.ASSIGNMENT_DELAYED}
    return "".join(f", {known.name}" for known in StatusCode if known in codes)


def _runs(indexes: list[int]) -> str:
    """Write 0, 1, 2, 5 as 0-2,5."""
    runs: list[list[int]] = []
    for index in sorted(set(indexes)):
        if runs and runs[-1][1] == index - 1:
            runs[-1][1] = index
        else:
            runs.append([index, index])
    return _few((str(first) if first == last else f"{first}-{last}" for first, last in runs), 4 * _NAMES_SHOWN)


def _subjects(entry: Entry) -> list[str]:
    owners: dict[str, None] = {}
    partitions: dict[str, None] = {}
    positions = _fetch_offsets(entry) if entry.api.name == "Fetch" else {}
    written = {(one.topic, one.partition): str(one) for one in _written_ranges(entry)}
    for item in entry.items():
        owners |= {f"{role}={safe_name(item[role])}": None for role in ("group", "transactional_id") if item[role]}
        topic, index = item["topic"], item["partition"]
        if (topic, index) in written:
            partitions[written[topic, index]] = None
        elif topic:
            position = f" from {positions[topic, index]}" if (topic, index) in positions else ""
            partitions[safe_name(topic) + ("" if index is None else f"[{index}]") + position] = None
    if (ranges := fetched_ranges(entry)) and not entry.errors:
        partitions = dict.fromkeys(map(str, ranges))
    return [_few(names) for names in (owners, partitions) if names]


def _topic_name(entry: Entry, name: str, topic_id: Any) -> str:
    return name or entry.topic_names.get(topic_id) or uuid_text(topic_id)


def _few(names: Iterable[str], most: int = _NAMES_SHOWN, separator: str = ",") -> str:
    names = list(names)
    return separator.join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def safe_name(text: str) -> str:
    """Make a name safe to print. Clients choose these, so they must not reach a terminal as they are."""
    text = text[:_LONGEST_NAME]
    return text if text and text.isprintable() and " " not in text else repr(text)
