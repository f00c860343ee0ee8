"""What clients asked, and what they were told."""

from collections.abc import Iterable

from odradek.cluster.controls.base import Controls, Duration, api_names, seconds
from odradek.cluster.operation import Steps, operation
from odradek.commands.fields import DEFAULT_TIMEOUT_S
from odradek.commands.journal import (
    DEFAULT_MAX_BYTES,
    DEFAULT_MAX_ENTRIES,
    ClearJournal,
    DrawTimeline,
    JournalEntry,
    LimitJournal,
    ReadJournal,
    ReadTimeline,
    WaitForRequest,
)


class JournalControls(Controls):
    @operation
    def journal(
        self,
        api: str | Iterable[str] | None = None,
        *,
        broker: int | None = None,
        topic: str | None = None,
        partition: int | None = None,
        group: str | None = None,
        client_id: str | None = None,
        transactional_id: str | None = None,
        error: str | int | None = None,
        since: int = 0,
        limit: int | None = None,
    ) -> Steps[list[JournalEntry]]:
        """The selected requests, oldest first: those after the entry `since`, and of them the last `limit`."""
        command = ReadJournal(
            api=api_names(api),
            broker=broker,
            topic=topic,
            partition=partition,
            group=group,
            client_id=client_id,
            transactional_id=transactional_id,
            error=error,
            since=since,
            limit=limit,
        )
        return (yield from self._ask(command))

    @operation
    def wait_for_request(
        self,
        api: str | Iterable[str] | None = None,
        *,
        broker: int | None = None,
        topic: str | None = None,
        partition: int | None = None,
        group: str | None = None,
        client_id: str | None = None,
        transactional_id: str | None = None,
        error: str | int | None = None,
        since: int = 0,
        count: int = 1,
        pending: bool = False,
        timeout: Duration = DEFAULT_TIMEOUT_S,
    ) -> Steps[JournalEntry]:
        """Wait until `count` selected requests are over, past ones included, and return the last of them.

        With `pending`, a request counts as soon as it has arrived.
        """
        command = WaitForRequest(
            api=api_names(api),
            broker=broker,
            topic=topic,
            partition=partition,
            group=group,
            client_id=client_id,
            transactional_id=transactional_id,
            error=error,
            since=since,
            count=count,
            pending=pending,
            timeout_s=seconds(timeout),
        )
        return (yield from self._ask(command))

    @operation
    def timeline(self, lines: int = 40, *, around: int | None = None) -> Steps[str]:
        """The end of the journal, or the part `around` an entry id, as text, and how often each fault fired."""
        return "\n".join((yield from self._ask(ReadTimeline(lines=lines, around=around))))

    @operation
    def timeline_html(self, title: str = "Kafka timeline") -> Steps[str]:
        """The whole journal as a picture with a lane for each client: the text of an HTML file that needs no other."""
        return (yield from self._ask(DrawTimeline(title=title)))

    @operation
    def clear_journal(self) -> Steps[None]:
        yield from self._ask(ClearJournal())

    @operation
    def limit_journal(self, max_entries: int = DEFAULT_MAX_ENTRIES, max_bytes: int = DEFAULT_MAX_BYTES) -> Steps[None]:
        """Limit the journal's size, beyond which the oldest entries go. `limit_journal(0)` turns it off."""
        yield from self._ask(LimitJournal(max_entries=max_entries, max_bytes=max_bytes))
