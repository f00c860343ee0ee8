"""Carries out the faults that a plan can name. Each is something that a healthy Kafka or a supervisor can do."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from odradek.broker.apis.helpers.share_requests import ShareRequest
from odradek.broker.coordination.partitioning import partition_of
from odradek.broker.hosting.errors import HostError
from odradek.broker.requests.context import CloseConnection, RequestContext
from odradek.broker.requests.exchange import Exchange
from odradek.commands.cluster import MoveLeader
from odradek.commands.faults import AddFault
from odradek.commands.plans import AFTER, FETCHES, KILL_LATER, LASTING
from odradek.coordinator.outcome import Now, Outcome
from odradek.coordinator.transactions.ending import abort_and_fence
from odradek.coordinator.transactions.shard import TransactionShard
from odradek.coordinator.transactions.states import State
from odradek.testkit.control.leaders import move_leader
from odradek.testkit.control.locating import coordinating_node
from odradek.testkit.control.registry import CommandFailed
from odradek.testkit.faults.actions import RuleChain, Work
from odradek.testkit.faults.planned.recovery import REJOIN_S, Recovery
from odradek.testkit.faults.planned.tracer import TO_LEADERS, Call, Client, Tracer
from odradek.testkit.faults.rule import Rule
from odradek.testkit.faults.selection import Selection
from odradek.testkit.faults.share_errors import acknowledged_in
from odradek.testkit.harness import Harness
from odradek.testkit.journal.shares import acknowledge_errors
from odradek.testkit.services.instance import Instance, dropped_if_killed
from odradek.wire.declaration import Response
from odradek.wire.error_codes import error_codes
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_fetch import ShareFetchRequest

# With a client's back-off on top, each of these is over within 2 s.
LATE_S = 1.5
_OUTAGE_S = 1.0
_DOWN_S = 0.3
_ZOMBIE_LIVES_S = 0.4

_SHORT_TRANSACTION_TIMEOUT_MS = 10_000
_HEAD_START_S = 0.03  # of fetched records, over the news of a rebalance
_LOOK_AGAIN_S = 0.02

# What is done to one request, as the arguments of a rule.
ON_THE_NETWORK: dict[str, dict[str, Any]] = {
    "lose-request": {"disconnect": "before"},
    "lose-reply": {"disconnect": "after"},
    "late-request": {"delay_s": LATE_S},
    "late-reply": {"delay_s": LATE_S, "after": True},
}

# What a fault meets if the cluster has changed under it, as by the fault before.
_OVERTAKEN = (CommandFailed, HostError, Refusal)


class Effects:
    def __init__(self, harness: Harness, tracer: Tracer, recovery: Recovery) -> None:
        self._harness = harness
        self._host = harness.host
        self._tracer = tracer
        self._recovery = recovery
        self._lasting: list[Rule] = []
        self._awaited_heartbeats: dict[Client, trio.Event] = {}
        self._striking = 0  # the number in the plan of the latest fault
        self.running_commands = 0
        self.is_restarting = False

    async def strike(self, number: int, fault: str, call: Call, work: Work, request: Any) -> Any:
        """Serve a request with this fault, which is the plan's `number`th."""
        self._striking = number
        with self._recovery.healing():
            if fault == "transaction-timeout" and call.transactional_id not in self._tracer.open_transactions:
                await work(request)  # it opens the transaction (KIP-890), so only its retry can meet the timeout
                with suppress(*_OVERTAKEN):
                    await self._time_out_transaction(call)
                raise CloseConnection("its transaction has timed out", level=logging.DEBUG)
            if fault in _BEFORE_THE_WORK:
                with suppress(*_OVERTAKEN):
                    await _BEFORE_THE_WORK[fault](self, call)
                if call.event.api in FETCHES:  # its reply is there already, and has not met the outage
                    return await self.through_outages(call.exchange, work, request, is_served=True)
                return await work(request)
            if fault.startswith("kill-"):
                return await self._kill(fault, _instance(call), partial(work, request))
            try:
                return await self._fail(fault, call, work)
            finally:
                if not fault.startswith("late-"):
                    self._recovery.expect_retry(call.client.who, _retried(call))

    async def _kill(self, fault: str, instance: Instance, work: Callable[[], Awaitable[Any]]) -> Any:
        if len(instance.service.running()) > 1:
            instance.stays_down_s = LATE_S  # or chance would decide whether the others take over its partitions
        if later := KILL_LATER.fullmatch(fault):
            self._meanwhile(partial(_kill_after, instance, int(later[1]) / 1000))
            return await work()
        if fault == "kill-after":
            await work()
        await instance.kill()
        raise CloseConnection("its process was killed", level=logging.DEBUG)

    async def _fail(self, fault: str, call: Call, work: Work) -> Any:
        context = call.exchange.context
        if fault == "restart-broker":
            self._meanwhile(partial(self._restart_broker, context.broker.id))
            with dropped_if_killed(context.session):
                await trio.sleep(LATE_S)  # which the broker's end cuts short
            raise CloseConnection("the broker restarts", level=logging.DEBUG)
        rule = self._rule(self._striking, self._spec(fault, call))
        if fault.endswith(LASTING):
            self._begin_outage(call, [rule])
        return await self._apply([rule], call.exchange, work, is_served=call.event.api in FETCHES)

    async def through_outages(self, exchange: Exchange, work: Work, request: Any, *, is_served: bool = False) -> Any:
        """Serve a request under the faults that last."""
        return await (self._apply(self._lasting, exchange, work, is_served) if self._lasting else work(request))

    async def before_heartbeat(self, client: Client) -> None:
        if (awaited := self._awaited_heartbeats.pop(client, None)) is not None:
            awaited.set()
            await trio.sleep(_HEAD_START_S)

    async def time_out_abandoned_transactions(self) -> None:
        """Cut short the wait for a dead instance's transaction, if its timeout is short anyway. Never returns.

        A service whose ids change at each start is sound if it bounds that wait, as Kafka Streams does.
        """
        dead_since: dict[Client, float] = {}
        while True:
            await trio.sleep(10 * _LOOK_AGAIN_S)
            for name, client in self._tracer.abandoned_transactions().items():
                if trio.current_time() - dead_since.setdefault(client, trio.current_time()) >= _OUTAGE_S:
                    with suppress(*_OVERTAKEN):
                        current = await coordinating_node(self._host, "transaction", name).transactions.describe(name)
                        is_still_so = self._tracer.open_transactions.get(name) is client
                        if is_still_so and current.timeout_ms <= _SHORT_TRANSACTION_TIMEOUT_MS:
                            await self._time_out(name)

    # Errors

    def _spec(self, fault: str, call: Call) -> AddFault:
        api = call.request.api.name
        if fault in ON_THE_NETWORK:
            return AddFault(api=api, **ON_THE_NETWORK[fault])
        topic = call.event.spans[0].topic if api in TO_LEADERS and call.event.spans else None
        return AddFault(api=api, topic=topic, error=error_of(fault), after=fault.endswith(AFTER))

    def _rule(self, number: int, spec: AddFault) -> Rule:
        return Rule(number, spec, Selection(spec, self._host.brokers))

    async def _apply(self, rules: list[Rule], exchange: Exchange, work: Work, is_served: bool) -> Any:
        def note(rule: Rule) -> None:
            self._harness.journal.note_fault(exchange, rule.id, rule.action)

        response = await RuleChain(exchange, note).run(rules, work, is_served=is_served)
        request = exchange.request
        if isinstance(request, ShareRequest) and not is_served and _refuses_acknowledgements(request, response):
            await _end_locks(request, exchange.context)  # few clients send them again, and a lock lasts 30 s
        return response

    def _begin_outage(self, call: Call, rules: list[Rule]) -> None:
        async def end() -> None:
            await trio.sleep(_OUTAGE_S)
            self._lasting = [rule for rule in self._lasting if rule not in rules]
            self._recovery.expect_retry(call.client.who, _retried(call))

        self._lasting = [*self._lasting, *rules]
        self._meanwhile(end)

    def _fail_for_a_while(self, call: Call, *specs: AddFault) -> None:
        self._begin_outage(call, [self._rule(self._striking, spec) for spec in specs])

    async def _lose_leader(self, call: Call) -> None:
        span = call.event.spans[0]
        fail = partial(AddFault, topic=span.topic, partition=span.partition)
        self._fail_for_a_while(
            call,
            fail(api=list(TO_LEADERS), error="NOT_LEADER_OR_FOLLOWER"),
            fail(api="Metadata", error="LEADER_NOT_AVAILABLE"),
        )

    async def _lose_coordinator(self, call: Call) -> None:
        assert call.coordinator is not None
        role = "group" if call.coordinator[1] == call.group else "transactional_id"
        key: dict[str, Any] = {role: call.coordinator[1]}
        self._fail_for_a_while(
            call,
            AddFault(api=call.event.api, error="NOT_COORDINATOR", **key),
            AddFault(api="FindCoordinator", error="COORDINATOR_NOT_AVAILABLE", **key),
        )

    async def _hide_topic(self, call: Call) -> None:
        unknown = partial(AddFault, api="Metadata", error="UNKNOWN_TOPIC_OR_PARTITION")
        self._fail_for_a_while(call, *(unknown(topic=topic) for topic in call.new_topics))

    # Brokers

    async def _move_leader(self, call: Call) -> None:
        await self._move(call, call.event.spans[0].topic, call.event.spans[0].partition)

    async def _move_coordinator(self, call: Call) -> None:
        assert call.coordinator is not None
        topic, key = call.coordinator
        partitions = self._host.best_informed().metadata.image.topics[topic].partitions
        await self._move(call, topic, partition_of(key, len(partitions)))

    async def _move(self, call: Call, topic: str, index: int) -> None:
        await move_leader(MoveLeader(topic=topic, index=index), self._harness)
        self._recovery.expect_retry(call.client.who, _retried(call))

    async def _restart_broker(self, broker_id: int) -> None:
        """Stop and start a broker, between two of the test's commands."""
        while self.running_commands or self.is_restarting:
            await trio.sleep(_LOOK_AGAIN_S)
        self.is_restarting = True
        try:
            await self._harness.stop_broker(broker_id)
            await trio.sleep(_DOWN_S)
            await self._harness.start_broker(broker_id)
        finally:
            self.is_restarting = False

    # Groups and transactions

    async def _members_to_disturb(self, call: Call) -> list[Client]:
        """Fetched records first wait for a classic member's heartbeat, so that the news comes right behind them."""
        members = self._tracer.members_behind(call.client)
        if call.event.api == "Fetch" and any(call.client.groups.values()):
            heartbeat = self._awaited_heartbeats[call.client] = trio.Event()
            with trio.move_on_after(LATE_S), dropped_if_killed(call.exchange.context.session):
                await heartbeat.wait()
        self._recovery.expect_rejoin([member.who for member in members])
        return members

    async def _rebalance(self, call: Call) -> None:
        members = await self._members_to_disturb(call)
        for group in {group for member in members for group, is_classic in member.groups.items() if is_classic}:
            with suppress(*_OVERTAKEN):
                await coordinating_node(self._host, "group", group).groups.force_rebalance(group, "a planned fault")

    async def _evict(self, call: Call) -> None:
        for member in await self._members_to_disturb(call):
            await member.memberships.end([])

    async def _expire_locks(self, call: Call) -> None:
        assert isinstance(call.request, ShareRequest)
        await _end_locks(call.request, call.exchange.context)
        self._recovery.expect_retry(call.client.who, "ShareFetch")

    async def _time_out_transaction(self, call: Call) -> None:
        assert call.transactional_id is not None
        await self._time_out(call.transactional_id)
        self._recovery.expect_retry(call.client.who, "Produce")

    async def _time_out(self, name: str) -> None:
        def transition(shard: TransactionShard, now: Now) -> Outcome[None]:
            current = shard.transactions.get(name)
            return abort_and_fence(current, now) if current and current.state is State.ONGOING else Outcome(None)

        coordinator = coordinating_node(self._host, "transaction", name).transactions
        await coordinator.runtime.write(name, transition)
        self._tracer.open_transactions.pop(name, None)
        with trio.move_on_after(_OUTAGE_S):
            await coordinator.until_markers_are_written()

    # Instances

    async def _add_instance(self, call: Call) -> None:
        """Start one more instance, and keep the request waiting until that joins. It leaves once it has worked.

        A group takes it in only when the others have sent a heartbeat. From then on it stays for less than 2 s.
        """
        service = _instance(call).service
        added = await service.add_instance()
        is_at_work = partial(self._recovery.is_at_work, added)

        async def leave() -> None:
            with trio.move_on_after(REJOIN_S):
                await _until(lambda: is_at_work() or self._tracer.has_synced(added), REJOIN_S)
                await _until(is_at_work, LATE_S)  # it may have got no partition
            await trio.sleep(_ZOMBIE_LIVES_S)
            if len(service.instances) > service.wanted:  # else the test has scaled meanwhile
                await service.scale(service.wanted)
                self._recovery.expect_rejoin([service.name])

        self._meanwhile(leave)
        with dropped_if_killed(call.exchange.context.session):
            await _until(lambda: self._tracer.has_joined(added), LATE_S)

    async def _make_zombie(self, call: Call) -> None:
        """Freeze an instance until its successor is at work, and let it carry on for a moment."""
        zombie = _instance(call)
        try:
            successor = await zombie.service.replace(zombie)
            await _until(lambda: self._recovery.is_at_work(successor), LATE_S - _HEAD_START_S)
            await trio.sleep(_HEAD_START_S)
        finally:
            self._meanwhile(partial(_revive, zombie))

    def _meanwhile(self, action: Callable[[], Awaitable[None]]) -> None:
        """Do a part of a fault in a task that outlives the request and its broker."""

        async def run() -> None:
            with self._recovery.healing(), suppress(*_OVERTAKEN):
                await action()

        self._host.tasks.start_soon(run)


_BEFORE_THE_WORK: dict[str, Callable[[Effects, Call], Awaitable[None]]] = {
    "add-instance": Effects._add_instance,
    "evict": Effects._evict,
    "expire-locks": Effects._expire_locks,
    "move-coordinator": Effects._move_coordinator,
    "move-leader": Effects._move_leader,
    "no-coordinator": Effects._lose_coordinator,
    "no-leader": Effects._lose_leader,
    "rebalance": Effects._rebalance,
    "transaction-timeout": Effects._time_out_transaction,
    "unknown-topic": Effects._hide_topic,
    "zombie": Effects._make_zombie,
}

NAMED_FAULTS = (*ON_THE_NETWORK, *_BEFORE_THE_WORK, "kill-before", "kill-after", "restart-broker")


def error_of(fault: str) -> str:
    return fault.removesuffix(AFTER).removesuffix(LASTING)


def is_a_fault(name: str) -> bool:
    return name in NAMED_FAULTS or bool(KILL_LATER.fullmatch(name)) or error_of(name) in ErrorCode.__members__


def _instance(call: Call) -> Instance:
    assert call.client.instance is not None
    return call.client.instance


def _retried(call: Call) -> str:
    """The API that shows a client to be at work again. Records whose acknowledgement failed are fetched anew."""
    return "ShareFetch" if call.event.api == "ShareAcknowledge" else call.event.api


def _refuses_acknowledgements(request: ShareRequest, response: Response) -> bool:
    errors = acknowledge_errors(response) if isinstance(request, ShareFetchRequest) else any(error_codes(response))
    return bool(errors and acknowledged_in(request))


async def _end_locks(request: ShareRequest, context: RequestContext) -> None:
    """Release all that a member holds on this broker. That is no finding, as the member was not late."""
    shares = context.services.share_partitions
    for leader in shares.all():
        if leader.key.group_id == request.group_id:
            leader.release(request.member_id or "")
    await shares.settle()


async def _kill_after(instance: Instance, delay_s: float) -> None:
    await trio.sleep(delay_s)
    await instance.kill()


async def _revive(zombie: Instance) -> None:
    await zombie.resume()
    await _kill_after(zombie, _ZOMBIE_LIVES_S)


async def _until(is_so: Callable[[], bool], timeout_s: float) -> None:
    with trio.move_on_after(timeout_s):
        while not is_so():
            await trio.sleep(_LOOK_AGAIN_S)
