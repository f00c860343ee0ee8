"""Commands that read the journal."""

import trio

from odradek.commands.journal import (
    ClearJournal,
    DrawTimeline,
    JournalEntry,
    Lanes,
    LimitJournal,
    ReadJournal,
    ReadLanes,
    ReadTimeline,
    WaitForRequest,
)
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.waiting import NotYet, until
from odradek.testkit.faults.registry_requests import http_failure
from odradek.testkit.faults.selection import Selection, error_named
from odradek.testkit.harness import Harness
from odradek.testkit.journal.entries import PENDING, Entry
from odradek.testkit.journal.lanes import lanes_of
from odradek.testkit.journal.picture import page
from odradek.testkit.journal.registry_entries import RegistryEntry
from odradek.testkit.journal.timeline import timeline, what_clients_sent

_ENTRIES_PER_STEP = 200  # then clients get a turn


def _require_journal(harness: Harness) -> None:
    if not harness.journal.is_on:
        raise CommandFailed("the journal is off: give it limits above 0")


class _Query:
    def __init__(self, command: ReadJournal | WaitForRequest, harness: Harness) -> None:
        self._selection = Selection(command, harness.host.brokers)
        self._error = None
        if command.error is not None:
            self._error = str(command.error) if http_failure(command.error) else error_named(command.error).name
        _require_journal(harness)

    def takes(self, entry: Entry | RegistryEntry) -> bool:
        return entry.is_in(self._selection) and (not self._error or self._error in entry.errors)

    def __str__(self) -> str:
        return str(self._selection) + (f" with the error {self._error}" if self._error else "")


@performs(ReadJournal)
async def read_journal(command: ReadJournal, harness: Harness) -> list[JournalEntry]:
    query = _Query(command, harness)
    found: list[JournalEntry] = []
    for seen, entry in enumerate(reversed(list(harness.journal.after(command.since))), 1):
        if len(found) == command.limit:
            break
        if query.takes(entry):
            found.append(entry.shown())
        if seen % _ENTRIES_PER_STEP == 0:
            await trio.lowlevel.checkpoint()
    return found[::-1]


@performs(WaitForRequest)
async def wait_for_request(command: WaitForRequest, harness: Harness) -> JournalEntry:
    query, journal = _Query(command, harness), harness.journal
    since, count = command.since, 0
    undecided: list[Entry | RegistryEntry] = []

    async def look() -> JournalEntry:
        """Each entry is judged once, when it is over."""
        nonlocal since, count, undecided
        entries, undecided = [*undecided, *journal.after(since)], []
        for seen, entry in enumerate(entries, 1):
            if seen % _ENTRIES_PER_STEP == 0:
                await trio.lowlevel.checkpoint()
            since = max(since, entry.id)
            if entry.outcome == PENDING and (not command.pending or command.error is not None):
                undecided.append(entry)
            elif query.takes(entry) and (count := count + 1) == command.count:
                return entry.shown()
        waiting = sum(map(query.takes, undecided))
        raise NotYet(f"there were {count}" + (f", and {waiting} not answered yet" if waiting else ""))

    try:
        return await until(harness, f"{command.count} of {query}", command.timeout_s, look)
    except CommandFailed as error:
        raise type(error)(f"{error}. {what_clients_sent(journal)}") from None


@performs(ReadTimeline)
async def read_timeline(command: ReadTimeline, harness: Harness) -> list[str]:
    return timeline(harness.journal, harness.injector.rules.values(), command.lines, command.around)


@performs(ReadLanes)
async def read_lanes(command: ReadLanes, harness: Harness) -> Lanes:
    _require_journal(harness)
    return await lanes_of(harness.journal)


@performs(DrawTimeline)
async def draw_timeline(command: DrawTimeline, harness: Harness) -> str:
    return page(await read_lanes(ReadLanes(), harness), command.title)


@performs(ClearJournal)
async def clear_journal(command: ClearJournal, harness: Harness) -> None:
    harness.journal.clear()


@performs(LimitJournal)
async def limit_journal(command: LimitJournal, harness: Harness) -> None:
    harness.journal.limit(command.max_entries, command.max_bytes)
    harness.hooks.observe(harness.journal, harness.journal.is_on)
