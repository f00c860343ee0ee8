"""Counts the steps that clients take, and lets each fault of a plan strike at its own."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import trio
from msgspec.structs import replace

from odradek.broker.apis.helpers.share_requests import ShareRequest
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.broker.requests.context import CloseConnection
from odradek.broker.requests.dispatch import finished
from odradek.broker.requests.exchange import Exchange
from odradek.commands.base import Command
from odradek.commands.faults import AddFault
from odradek.commands.plans import KILL_AT_WORK, KILL_LATER, STOP, BadPlan, Event, Plan, Span, Strike, Trace
from odradek.testkit.control.registry import WaitTimedOut
from odradek.testkit.faults.actions import Work
from odradek.testkit.faults.planned.effects import NAMED_FAULTS, Effects, is_a_fault
from odradek.testkit.faults.planned.first_joins import FirstJoins
from odradek.testkit.faults.planned.recovery import Recovery
from odradek.testkit.faults.planned.schema_registry import REGISTRY_ERRORS, registry_faults, registry_rule
from odradek.testkit.faults.planned.spans import shared
from odradek.testkit.faults.planned.tracer import Call, Client, Tracer
from odradek.testkit.harness import Harness
from odradek.testkit.journal.shares import ShareRange, acknowledged, acquired
from odradek.testkit.services.instance import dropped_if_killed
from odradek.testkit.services.service import Service
from odradek.wire.declaration import Request
from odradek.wire.messages.fetch import FetchRequest
from odradek.wire.messages.join_group import JoinGroupRequest
from odradek.wire.messages.share_fetch import ShareFetchRequest

if TYPE_CHECKING:
    from odradek.registry.api.call import Call as RegistryCall

R = TypeVar("R")

_MOST_EVENTS = 20_000
_LOOK_AGAIN_S = 0.02
_SHORT_POLL_MS = 50

_TROUBLE = (
    *("AddFault", "FollowPlan", "SilenceClient", "ForceRebalance", "FenceProducer"),
    *("KillBroker", "StopBroker", "LoseUnsyncedData", "StallFollower", "CutOff", "MoveLeader", "MoveCoordinator"),
)
_WAITS_FOR_RESULTS = ("WaitForRecords", "WaitForZeroLag", "WaitForCommit")


class PlanFollower:
    def __init__(self, harness: Harness, plan: Plan, *, is_patient: bool) -> None:
        """Raises BadPlan for a fault that does not exist."""
        for planned in plan:
            if not (is_a_fault(planned.fault) or planned.fault in REGISTRY_ERRORS):
                close = get_close_matches(planned.fault, NAMED_FAULTS, n=1)
                raise BadPlan(f"there is no fault {planned.fault!r}" + (f". Did you mean {close[0]}?" if close else ""))
        self._harness = harness
        self._plan = plan
        self._is_patient = is_patient
        self._matches = [0] * len(plan)
        self._events: list[Event] = []
        self._strikes: list[Strike] = []
        before = harness.injector.follower
        self._own_faults: dict[str, None] = before._own_faults if before else {}
        self._is_cut_short = False
        self._timed_out_wait: str | None = None
        self._internal_errors: dict[str, None] = {}
        self._first_joins = FirstJoins()
        self._tracer = Tracer(harness.host)
        self._recovery = Recovery(harness.services)
        self._effects = Effects(harness, self._tracer, self._recovery)
        self._watching = trio.CancelScope()

    def begin(self) -> None:
        async def watch() -> None:
            with self._watching:
                await self._effects.time_out_abandoned_transactions()

        self._harness.services.before_stop = self._before_stop
        self._harness.registry_hooks.append(self._at_the_registry)
        if self._plan:
            self._harness.host.tasks.start_soon(watch)

    def end(self) -> None:
        """Make way for another plan. The faults that are in force heal by themselves."""
        self._watching.cancel()
        self._harness.registry_hooks.remove(self._at_the_registry)

    def trace(self) -> Trace:
        services = self._harness.services
        return Trace(
            events=self._events,
            strikes=self._strikes,
            duration_s=self._tracer.elapsed_s,
            is_cut_short=self._is_cut_short,
            own_faults=[*self._own_faults, *["KillService"] * bool(services.kills_by_test)],
            timed_out_wait=self._timed_out_wait,
            internal_errors=list(self._internal_errors),
            left_open=list(self._tracer.abandoned_transactions()),
            exits=[one for service in services.all.values() for one in service.exits],
        )

    def reach(self, event: Event) -> list[tuple[int, str]]:
        """Add an event of any kind to the trace, and return the faults that strike at it, each with its number."""
        self._recovery.note_step(event.api)
        due = []
        for index, planned in enumerate(self._plan):
            if planned.step.takes(event):
                self._matches[index] += 1
                offered = KILL_AT_WORK if KILL_LATER.fullmatch(planned.fault) else planned.fault
                if self._matches[index] == planned.nth and offered in event.faults:
                    now_ms = self._harness.host.env.clock.now_ms()
                    entry = self._harness.journal.note(now_ms, str(planned), source="fault")
                    self._strikes.append(Strike(fault=index, event=len(self._events), entry=entry))
                    self._recovery.has_struck = True
                    due.append((index + 1, planned.fault))
        if due or len(self._events) < _MOST_EVENTS:
            self._events.append(event)
        else:
            self._is_cut_short = True
        return due

    async def serve(self, exchange: Exchange, proceed: Work, request: Request[Any]) -> Any:
        """Serve a client's request, with the faults that are planned for it."""
        try:
            return await self._serve(exchange, proceed, request)
        except (CloseConnection, ConnectionFailed):
            raise
        except Exception as error:
            self._internal_errors[f"{request.api.name}: {error!r}"] = None
            raise

    async def _serve(self, exchange: Exchange, proceed: Work, request: Request[Any]) -> Any:
        client, api = self._tracer.client_of(exchange), request.api.name
        self._recovery.note_request(client.who, client.instance, api)
        if api == "Heartbeat":
            await self._effects.before_heartbeat(client)
        work: Work = partial(self._effects.through_outages, exchange, proceed)
        if isinstance(request, ShareRequest):
            return await self._serve_share(exchange, client, work, request)
        spans: list[Span] = []
        if isinstance(request, FetchRequest):  # whether it is a step shows only in its reply
            if self._recovery.is_rejoining(client.who):  # or what it reads again would wait behind this long poll
                request = replace(request, max_wait_ms=min(request.max_wait_ms, _SHORT_POLL_MS))
            response = await finished(await work(request))
            if not (spans := self._tracer.fetched(exchange, request, response, client)):
                return response
            work = partial(_given, response)
        if (call := self._tracer.call_of(exchange, request, client, spans)) is None:
            return await work(request)
        if self._is_patient and client.instance and isinstance(request, JoinGroupRequest) and request.member_id:
            with dropped_if_killed(exchange.context.session):
                await self._first_joins.wait_for_the_others(client.instance)
        return await self._take_step(call, work, request)

    async def _serve_share(self, exchange: Exchange, client: Client, work: Work, request: ShareRequest) -> Any:
        """Serve a request that is up to two steps: its acknowledgements, and then the records that it acquires."""

        async def step(api: str, ranges: list[ShareRange], work: Work, request: ShareRequest) -> Any:
            spans = shared(ranges, exchange.context.broker.metadata.image)
            call = self._tracer.call_of(exchange, request, client, spans, api) if spans else None
            return await (self._take_step(call, work, request) if call else work(request))

        async def fetch(request: ShareRequest) -> Any:
            response: Any = await finished(await work(request))
            return await step("ShareFetch", acquired(response), partial(_given, response), request)

        rest = fetch if isinstance(request, ShareFetchRequest) else work
        return await step("ShareAcknowledge", acknowledged(request), rest, request)

    async def _take_step(self, call: Call, work: Work, request: Request[Any]) -> Any:
        work = partial(self._work, call, work)
        for number, fault in self.reach(call.event):
            work = partial(self._effects.strike, number, fault, call, work)
        response = await finished(await work(request))
        self._tracer.note_reply(call, response)
        self._recovery.note_step(call.event.api)
        return response

    async def around_command(self, command: Command[R], perform: Callable[[], Awaitable[R]]) -> R:
        """Carry out one of the test's own commands, which no fault may disturb."""
        name = type(command).__name__
        if name in _TROUBLE:
            self._own_faults[name] = None
        while self._effects.is_restarting:
            await trio.sleep(_LOOK_AGAIN_S)
        if name.startswith("WaitFor"):  # it looks again after a restart
            return await self._wait(name, perform)
        if not command.over_http:  # it concerns a service, which may itself be waiting for the restart
            return await perform()
        self._effects.running_commands += 1
        try:
            return await perform()
        finally:
            self._effects.running_commands -= 1

    async def _wait(self, name: str, perform: Callable[[], Awaitable[R]]) -> R:
        try:
            if name == "WaitForQuiet" and self._is_patient:
                return await self._wait_for_quiet(perform)
            result = await self._wait_out_restarts(perform)
            if not (name in _WAITS_FOR_RESULTS and self._is_patient):
                return result
            await self._recovery.until_settled()
            return await perform()
        except WaitTimedOut:
            self._timed_out_wait = name
            raise

    async def _wait_out_restarts(self, perform: Callable[[], Awaitable[R]]) -> R:
        """Give a wait back the time that a killed service needs to start. On a slow machine that can be all of it."""
        began = trio.current_time()
        try:
            return await perform()
        except WaitTimedOut:
            if restart_s := self._recovery.restart_s(began):
                with trio.move_on_after(restart_s):
                    return await perform()
            raise

    async def _wait_for_quiet(self, perform: Callable[[], Awaitable[R]]) -> R:
        """Count the quiet from when the clients have got over the last fault. A pause that one makes is no end."""
        while True:
            if strikes := len(self._strikes):
                await self._recovery.until_settled()
            result = await perform()
            if len(self._strikes) == strikes:
                return result

    async def _work(self, call: Call, work: Work, request: Request[Any]) -> Any:
        response = await finished(await work(request))
        self._tracer.note_work(call, response)
        return response

    async def _at_the_registry(self, call: RegistryCall) -> AddFault | None:
        """Its clients are known by the name in their User-Agent."""
        event = self._tracer.event_of(call.client.partition("/")[0], call.api)
        event.subjects = [call.subject] if call.subject else []
        event.faults = registry_faults(is_write=call.is_write)
        self._recovery.note_request(event.who, None, event.api)
        for _, fault in self.reach(event):
            self._recovery.expect_retry(event.who, event.api)
            return registry_rule(call.api, fault)
        return None

    async def _before_stop(self, service: Service) -> None:
        """Let the service catch up. A kill here shows what it does again if it has not committed its last work."""
        if self._is_patient:
            await self._recovery.until_settled()
        event = self._tracer.event_of(service.name, STOP, next(iter(service.running()), None))
        event.faults = ["kill-before"] if service.program.restart and service.running() else []
        if self.reach(event):
            for instance in service.running():
                await instance.kill()
            await self._recovery.until_settled()


async def _given(response: object, _: Request[Any]) -> Any:
    return response
