"""Reading the findings about clients."""

import trio

from odradek.commands.findings import ClearFindings, Finding, ReadFindings, WatchClients
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.findings.checker import ClientChecker
from odradek.testkit.harness import Harness

_LONGEST_CATCH_UP_S = 1.0


@performs(WatchClients)
async def watch_clients(command: WatchClients, harness: Harness) -> None:
    if not command.on:
        harness.checker.observer = None
    elif harness.checker.observer is None:
        harness.checker.begin(harness.host.env.clock)


@performs(ReadFindings)
async def read_findings(command: ReadFindings, harness: Harness) -> list[Finding]:
    return [
        finding
        for finding in (await _caught_up(harness)).findings()
        if finding.is_at_least(command.severity) and command.client_id in (None, finding.client_id)
    ]


@performs(ClearFindings)
async def clear_findings(command: ClearFindings, harness: Harness) -> None:
    (await _caught_up(harness)).clear()


async def _caught_up(harness: Harness) -> ClientChecker:
    """A client may have gone just now, and its broker not yet have read to the end of its connection."""
    observer = harness.checker.observer
    if observer is None:
        raise CommandFailed("clients are not being watched")
    with_duties = set(observer.with_duties())
    ending = [
        session.watch
        for node in harness.host.nodes()
        for session in node.server.sessions.values()
        if session.watch and session.watch.conversation in with_duties
        if session.connection and session.connection.peer_has_closed()
    ]
    with trio.move_on_after(_LONGEST_CATCH_UP_S):
        for watch in ending:
            await watch.ended.wait()
    return observer
