"""Sorts the journal into a lane for each client, and finds the rebalances and transactions among its requests."""

from collections import defaultdict

import trio

from odradek.commands.journal import Lane, Lanes, Mark
from odradek.testkit.journal.describing import acquired_ranges, describe, safe_name, sender
from odradek.testkit.journal.entries import Entry, Note
from odradek.testkit.journal.journal import Journal
from odradek.testkit.journal.registry_entries import RegistryEntry

_KINDS = {
    "Produce": "write",
    **dict.fromkeys(("Fetch", "ShareFetch"), "read"),
    **dict.fromkeys(("OffsetCommit", "TxnOffsetCommit", "ShareAcknowledge"), "commit"),
}
_IN_A_TRANSACTION = ("AddOffsetsToTxn", "AddPartitionsToTxn", "Produce", "TxnOffsetCommit")
_FENCED = {"INVALID_PRODUCER_EPOCH", "PRODUCER_FENCED"}
_ENTRIES_PER_STEP = 100  # then clients get a turn
_NO_END = "the journal does not show its end"


async def lanes_of(journal: Journal) -> Lanes:
    sorter = _Sorter()
    for seen, entry in enumerate(list(journal.entries), 1):
        if seen % _ENTRIES_PER_STEP == 0:
            await trio.lowlevel.checkpoint()
        if isinstance(entry, Note):
            sorter.add_note(entry)
        else:
            sorter.add_request(entry)
    for timestamp, source, line in journal.outputs:
        lane = safe_name(source)
        sorter.marks[lane].append(Mark(kind="output", start=timestamp, end=timestamp, text=f"{lane} | {line}"))
    sorter.end_all()
    lanes = [Lane(name=name, marks=sorted(marks, key=lambda mark: mark.start)) for name, marks in sorter.marks.items()]
    return Lanes(lanes=lanes, routine=sorter.routine, left_out=journal.evicted)


class _Sorter:
    def __init__(self) -> None:
        self.marks: defaultdict[str, list[Mark]] = defaultdict(list)
        self.routine = 0
        # The start and the last request of each that has not ended.
        self._rebalances: dict[tuple[str, str, int], tuple[int, int]] = {}  # by lane, group and connection
        self._transactions: dict[tuple[str, str], tuple[int, int]] = {}  # by lane and transactional id

    def add_note(self, note: Note) -> None:
        kind = "fault" if note.source == "fault" else "event"
        if isinstance(note, RegistryEntry):
            kind = "fault" if note.faults else "error" if note.errors else "request"
        lane, at = safe_name(note.source), note.timestamp
        self.marks[lane].append(Mark(kind=kind, start=at, end=at, text=f"{lane}: {note.text}"))

    def add_request(self, entry: Entry) -> None:
        if (text := describe(entry)) is None:
            self.routine += 1
            return
        lane, api, end = sender(entry), entry.api.name, entry.timestamp + int((entry.duration_s or 0) * 1000)
        kind = _KINDS.get(api, "request")
        if entry.faults:
            kind = "fault"
        elif set(entry.errors) - {"MEMBER_ID_REQUIRED", "REBALANCE_IN_PROGRESS"} or entry.outcome == "disconnected":
            kind = "error"
        elif api == "ShareFetch" and not acquired_ranges(entry):  # it is here for its acknowledgements
            kind = "commit"
        elif api.endswith("GroupHeartbeat"):  # which is not routine when it brings an assignment (KIP-848)
            kind = "rebalance"
        # Only a fault is drawn with its length. A long poll is drawn where it got its records.
        start = end if kind in ("read", "rebalance") else entry.timestamp
        self.marks[lane].append(Mark(kind=kind, start=start, end=end if kind == "fault" else start, text=text))
        if items := entry.items():
            if group := items[0]["group"]:
                self._follow_rebalance((lane, group, entry.connection), entry, end)
            if transactional_id := items[0]["transactional_id"]:
                self._follow_transaction((lane, transactional_id), entry, end)

    def _follow_rebalance(self, key: tuple[str, str, int], entry: Entry, end: int) -> None:
        """For a member of a classic group, one lasts from the news of it until SyncGroup brings the assignment."""
        api = entry.api.name
        if api in ("JoinGroup", "SyncGroup") or "REBALANCE_IN_PROGRESS" in entry.errors:
            self._rebalances[key] = self._rebalances.get(key, (entry.timestamp,))[0], end
            if api == "SyncGroup" and _has_succeeded(entry):
                self._end_rebalance(key, "it got its assignment")

    def _follow_transaction(self, key: tuple[str, str], entry: Entry, end: int) -> None:
        api, is_open = entry.api.name, key in self._transactions
        if is_open or (api in _IN_A_TRANSACTION and not entry.errors):
            self._transactions[key] = self._transactions.get(key, (entry.timestamp,))[0], end
        if api == "InitProducerId" and _has_succeeded(entry):
            for other in [other for other in self._transactions if other[1] == key[1]]:
                self._transactions[other] = self._transactions[other][0], end
                self._end_transaction(other, "unfinished", "a new producer has taken over the id")
        elif is_open and _FENCED.intersection(entry.errors):
            self._end_transaction(key, "unfinished", "its producer is fenced")
        elif is_open and api == "EndTxn" and _has_succeeded(entry) and (request := entry.request()):
            outcome = "committed" if request.committed else "aborted"
            self._end_transaction(key, outcome, outcome)

    def end_all(self) -> None:
        for rebalance in list(self._rebalances):
            self._end_rebalance(rebalance, _NO_END)
        for transaction in list(self._transactions):
            self._end_transaction(transaction, "unfinished", _NO_END)

    def _end_rebalance(self, key: tuple[str, str, int], how: str) -> None:
        (lane, group, _), (start, end) = key, self._rebalances.pop(key)
        text = f"{lane} in a rebalance of {safe_name(group)}: {how}"
        self.marks[lane].append(Mark(kind="rebalance", start=start, end=end, text=text))

    def _end_transaction(self, key: tuple[str, str], kind: str, how: str) -> None:
        (lane, transactional_id), (start, end) = key, self._transactions.pop(key)
        text = f"{lane} in a transaction of {safe_name(transactional_id)}: {how}"
        self.marks[lane].append(Mark(kind=kind, start=start, end=end, text=text))


def _has_succeeded(entry: Entry) -> bool:
    return entry.outcome == "answered" and not entry.errors
