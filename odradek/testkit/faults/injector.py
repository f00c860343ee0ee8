"""Injects faults into clients' requests, for all brokers of one process.

A request that no rule matches is handled as if there were none, and so is all that brokers send to one another.
"""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import trio

from odradek.broker.requests.context import CloseConnection, Delayed
from odradek.broker.requests.exchange import Exchange
from odradek.broker.requests.hooks import Hooks, Interceptor, Proceed
from odradek.broker.requests.session import Session
from odradek.commands.faults import AddFault
from odradek.testkit.faults.actions import RuleChain
from odradek.testkit.faults.releases import VersionCap
from odradek.testkit.faults.rule import Rule
from odradek.testkit.faults.selection import BadField, Selection
from odradek.testkit.journal.journal import Journal
from odradek.testkit.notifier import Notifier
from odradek.testkit.services.instance import drop_if_killed, dropped_if_killed
from odradek.wire.declaration import Request, Response
from odradek.wire.messages.api_versions import ApiVersionsResponse
from odradek.wire.messages.fetch import FetchResponse
from odradek.wire.messages.share_fetch import ShareFetchResponse

if TYPE_CHECKING:
    from odradek.commands.base import Command
    from odradek.testkit.faults.planned.follower import PlanFollower

R = TypeVar("R")

MAX_ACTIVE_RULES = 200
_ENDED_RULES_KEPT = 1000


class FaultInjector(Interceptor):
    def __init__(self, hooks: Hooks, journal: Journal, notifier: Notifier) -> None:
        """The journal and the notifier are told of each fault that fires."""
        self._hooks = hooks
        self._journal = journal
        self._notifier = notifier
        self.rules: dict[int, Rule] = {}
        """With those that have ended, whose hits can still be asked for."""
        self.follower: PlanFollower | None = None
        self._cap: VersionCap | None = None
        self._active: list[Rule] = []
        self._silences: list[Rule] = []
        self._last_rule_id = 0
        self._throttled_until: dict[Session, float] = {}
        self._resumed: trio.Event | None = None

    # Switching

    def install(self) -> None:
        """Intercept requests from here on. A broker that no test controls is spared the cost."""
        self._hooks.interceptor = self

    def add_rule(self, spec: AddFault, broker_ids: Collection[int], *, silences: bool = False) -> Rule:
        """Add a fault. Raises BadField."""
        rule = Rule(self._last_rule_id + 1, spec, Selection(spec, broker_ids), silences=silences)
        if sum(other.is_active for other in self.rules.values()) >= MAX_ACTIVE_RULES:
            raise BadField("id", f"{MAX_ACTIVE_RULES} faults are active already, which is the most")
        self.install()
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

    def follow(self, follower: PlanFollower) -> None:
        """Let a plan see every request. It takes the place of the last one, and outlives a reset."""
        if self.follower is not None:
            self.follower.end()
        self.follower = follower
        follower.begin()

    async def around_command(self, command: Command[R], perform: Callable[[], Awaitable[R]]) -> R:
        return await (perform() if self.follower is None else self.follower.around_command(command, perform))

    def cap_versions(self, cap: VersionCap | None) -> None:
        self.install()
        self._cap = cap

    def reset(self) -> None:
        self._cap = None
        self._throttled_until.clear()
        self.remove_rules(self.rules.values())

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Make new requests and commands wait, so that none meets a cluster that is half put together."""
        self.install()
        resumed = self._resumed = trio.Event()
        try:
            yield
        finally:
            self._resumed = None
            resumed.set()

    async def until_resumed(self) -> None:
        while self._resumed is not None:
            await self._resumed.wait()

    def is_silenced(self, client_id: str | None) -> bool:
        return any(rule.selection.client_id == client_id for rule in self._silences)

    def _review(self) -> None:
        active = [rule for rule in self.rules.values() if rule.is_active]
        self._active = [rule for rule in active if not rule.silences]
        self._silences = [rule for rule in active if rule.silences]

    # Serving

    def blocks(self, session: Session) -> bool:
        return self.is_silenced(session.client_id)

    async def intercept(self, exchange: Exchange, proceed: Proceed) -> Response | Delayed | None:
        request, context = exchange.request, exchange.context
        assert request is not None
        if exchange.is_from_broker:
            return await proceed(request)
        if self._resumed is not None:
            await self.until_resumed()
        if self._throttled_until:
            await self._wait_out_throttle(context.session)
        if self._silences:
            await self._hold_while_silenced(exchange)
        if context.session.origin is not None:
            drop_if_killed(context.session)
        if self._cap and (refusal := self._cap.refusal(request.api, context)):
            return refusal
        if self.follower is not None:
            proceed = partial(self.follower.serve, exchange, proceed)
        newest_rule = self._last_rule_id
        response = await (self._apply(self._active, proceed, exchange) if self._active else proceed(request))
        if self._last_rule_id > newest_rule and _has_records(response):
            # A long poll that began before a rule must not slip records past it.
            late = [rule for rule in self._active if rule.id > newest_rule]
            response = await self._apply(late, partial(_done_already, response), exchange, is_served=True)
        if isinstance(response, Delayed):
            is_silenced = partial(self.is_silenced, context.client_id)
            return _Silenceable(response, is_silenced, partial(self._hold_while_silenced, exchange))
        if self._silences:
            await self._hold_while_silenced(exchange)
        if self._cap and isinstance(response, ApiVersionsResponse):
            return self._cap.applied_to(response)
        return response

    async def _apply(
        self, rules: list[Rule], proceed: Proceed, exchange: Exchange, *, is_served: bool = False
    ) -> Response | Delayed | None:
        chain = RuleChain(exchange, partial(self._note_hit, exchange))
        response: Response | Delayed | None = await chain.run(rules, proceed, is_served=is_served)
        if chain.throttle_s:
            self._throttled_until[exchange.context.session] = trio.current_time() + chain.throttle_s
        return response

    def _note_hit(self, exchange: Exchange, rule: Rule) -> None:
        self._journal.note_fault(exchange, rule.id, rule.action)
        if not rule.is_active:
            self._review()
        self._notifier.notify()

    async def _wait_out_throttle(self, session: Session) -> None:
        now = trio.current_time()
        self._throttled_until = {other: until for other, until in self._throttled_until.items() if until > now}
        if session in self._throttled_until:
            await trio.sleep_until(self._throttled_until[session])

    async def _hold_while_silenced(self, exchange: Exchange) -> None:
        """Wait as on a network that is down: what was sent arrives late, unless its sender has given up."""
        context = exchange.context
        while rule := next((rule for rule in self._silences if rule.selection.client_id == context.client_id), None):
            rule.fires()
            self._note_hit(exchange, rule)
            with dropped_if_killed(context.session):
                await rule.hold()
            if context.session.connection is not None and context.session.connection.peer_has_closed():
                raise CloseConnection("it gave up while it was silenced", level=logging.DEBUG)


class _Silenceable(Delayed):
    """A delayed response that is also held back if its client is silenced while it waits."""

    def __init__(self, inner: Delayed, is_silenced: Callable[[], bool], hold: Callable[[], Awaitable[None]]) -> None:
        self.response = inner.response
        self._inner, self._is_silenced, self._hold = inner, is_silenced, hold

    def is_ready(self) -> bool:
        return self._inner.is_ready() and not self._is_silenced()

    async def finish(self) -> None:
        await self._inner.finish()
        await self._hold()


def _has_records(response: object) -> bool:
    return isinstance(response, FetchResponse | ShareFetchResponse) and any(
        data.records for topic in response.responses for data in topic.partitions
    )


async def _done_already(response: Response | Delayed | None, _: Request[Any]) -> Response | Delayed | None:
    return response
