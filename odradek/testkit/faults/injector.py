"""Where a test listens in and interferes: between dispatch and the handlers, for all brokers of one process.

It outlives a broker's restart. What brokers say to one another passes untouched. While nothing is switched on, a
request costs one look at `is_on`.
"""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import trio

from odradek.broker.network.peer_names import is_a_broker
from odradek.broker.requests.context import CloseConnection, RequestContext
from odradek.broker.requests.routes import Route, handle
from odradek.broker.requests.session import Session
from odradek.commands.faults import AddFault
from odradek.testkit.faults.actions import Passage, Work
from odradek.testkit.faults.releases import VersionCap
from odradek.testkit.faults.rule import Rule
from odradek.testkit.faults.selection import BadField, Selection
from odradek.testkit.journal.journal import Entry, Journal
from odradek.wire.declaration import Request, Response
from odradek.wire.messages.api_versions import ApiVersionsResponse
from odradek.wire.messages.fetch import FetchResponse

MAX_ACTIVE_RULES = 200
_ENDED_RULES_KEPT = 1000


class FaultInjector:
    def __init__(self) -> None:
        self.is_on = False
        self.journal = Journal()
        self.rules: dict[int, Rule] = {}
        """With those that have ended, whose hits can still be asked for."""
        self._cap: VersionCap | None = None
        self._active: list[Rule] = []
        self._silences: list[Rule] = []
        self._last_rule_id = 0
        self._throttled_until: dict[Session, float] = {}
        self._notified: trio.Event | None = None
        self._resumed: trio.Event | None = None

    # Switching

    def add_rule(self, spec: AddFault, broker_ids: Collection[int], *, silences: bool = False) -> Rule:
        """Raises BadField."""
        rule = Rule(self._last_rule_id + 1, spec, Selection(spec, broker_ids), silences=silences)
        if sum(other.is_active for other in self.rules.values()) >= MAX_ACTIVE_RULES:
            raise BadField("id", f"{MAX_ACTIVE_RULES} faults are active already, which is the most")
        self._last_rule_id = rule.id
        self.rules[rule.id] = rule
        ended = [other for other in self.rules.values() if not other.is_active and not other.held]
        for old in ended[:-_ENDED_RULES_KEPT]:
            del self.rules[old.id]
        self._review()
        return rule

    def remove_rules(self, rules: Collection[Rule]) -> None:
        for rule in rules:
            rule.remove()
        self._review()

    def cap_versions(self, cap: VersionCap | None) -> None:
        self._cap = cap
        self._review()

    def limit_journal(self, max_entries: int, max_bytes: int) -> None:
        self.journal.limit(max_entries, max_bytes)
        self._review()

    def reset(self) -> None:
        self._cap = None
        self._throttled_until.clear()
        self.journal.clear()
        self.remove_rules(self.rules.values())

    @contextmanager
    def paused(self) -> Iterator[None]:
        """New requests and commands wait meanwhile, so that none meets a cluster that is half put together."""
        resumed = self._resumed = trio.Event()
        self._review()
        try:
            yield
        finally:
            self._resumed = None
            resumed.set()
            self._review()

    async def until_resumed(self) -> None:
        while self._resumed is not None:
            await self._resumed.wait()

    def is_silenced(self, client_id: str | None) -> bool:
        return any(rule.selection.client_id == client_id for rule in self._silences)

    def _review(self) -> None:
        active = [rule for rule in self.rules.values() if rule.is_active]
        self._active = [rule for rule in active if not rule.silences]
        self._silences = [rule for rule in active if rule.silences]
        is_paused = self._resumed is not None
        self.is_on = is_paused or bool(active or self._cap or self.journal.is_on or self._throttled_until)

    # Waiting

    def notify(self) -> None:
        if self._notified is not None:
            self._notified.set()
            self._notified = None

    def next_notification(self) -> trio.Event:
        """Set when next a request comes or goes, or a command is done."""
        if self._notified is None:
            self._notified = trio.Event()
        return self._notified

    # Serving

    async def serve(self, route: Route, request: Request[Any], context: RequestContext) -> Response | None:
        if route.between_brokers or is_a_broker(context.client_id):
            return await handle(route, request, context)
        await self.until_resumed()
        entry = self.journal.begin(request, context)
        self.notify()
        try:
            response = await self._interfere(route, request, context, entry)
        except BaseException:
            self.journal.end(entry, "disconnected", None, context)
            raise
        else:
            self.journal.end(entry, "no reply" if response is None else "answered", response, context)
            return response
        finally:
            self.notify()

    async def _interfere(
        self, route: Route, request: Request[Any], context: RequestContext, entry: Entry | None
    ) -> Response | None:
        if self._throttled_until:
            await self._serve_out_throttle(context.session)
        if self._silences:
            await self._keep_silent(context, entry)
        if self._cap and (refusal := self._cap.refusal(route.api, context)):
            return refusal
        newest_rule = self._last_rule_id
        response: Response | None
        if self._active:
            response = await self._through(
                self._active, partial(handle, route, context=context), request, context, entry
            )
        else:
            response = await handle(route, request, context)
        if self._last_rule_id > newest_rule and _has_records(response):
            # A long poll that began before a rule must not slip records past it.
            late = [rule for rule in self._active if rule.id > newest_rule]
            response = await self._through(late, partial(_done_already, response), request, context, entry)
        if self._silences:
            await self._keep_silent(context, entry)
        if self._cap and isinstance(response, ApiVersionsResponse):
            return self._cap.applied_to(response)
        return response

    async def _through(
        self, rules: list[Rule], work: Work, request: Request[Any], context: RequestContext, entry: Entry | None
    ) -> Response | None:
        passage = Passage(context, partial(self._note_hit, entry))
        response: Response | None = await passage.through(rules, work, request)
        if passage.throttle_s:
            self._throttled_until[context.session] = trio.current_time() + passage.throttle_s
            self.is_on = True
        return response

    def _note_hit(self, entry: Entry | None, rule: Rule) -> None:
        if entry is not None:
            entry.faults.append((rule.id, rule.action))
        if not rule.is_active:
            self._review()
        self.notify()

    async def _serve_out_throttle(self, session: Session) -> None:
        now = trio.current_time()
        self._throttled_until = {other: until for other, until in self._throttled_until.items() if until > now}
        if session in self._throttled_until:
            await trio.sleep_until(self._throttled_until[session])
        elif not self._throttled_until:
            self._review()

    async def _keep_silent(self, context: RequestContext, entry: Entry | None) -> None:
        """Like a network that is down for a while: what was sent arrives late, unless its sender has given up."""
        while rule := next((rule for rule in self._silences if rule.selection.client_id == context.client_id), None):
            rule.fires()
            self._note_hit(entry, rule)
            await rule.hold()
            if context.session.connection is not None and context.session.connection.peer_has_closed():
                raise CloseConnection("it gave up while it was silenced", level=logging.DEBUG)


def _has_records(response: Response | None) -> bool:
    return isinstance(response, FetchResponse) and any(
        data.records for topic in response.responses for data in topic.partitions
    )


async def _done_already(response: Response | None, _: Request[Any]) -> Response | None:
    return response
