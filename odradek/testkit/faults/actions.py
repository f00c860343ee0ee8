"""Carries out what the rules that match a request say.

Rules nest, the oldest outermost. Each that fires does its part and hands on what is left of the request, so two rules
on two topics of one Produce both act, and a second rule on the same topic waits until the first is used up.
"""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import trio
from msgspec.structs import replace

from odradek.broker.apis.helpers.share_requests import ShareRequest
from odradek.broker.requests.context import CloseConnection
from odradek.broker.requests.dispatch import finished
from odradek.broker.requests.exchange import Exchange
from odradek.testkit.faults.error_responses import Failure, can_report, fails_whole, with_failure
from odradek.testkit.faults.items import DESCRIBING_TOPICS, Item, each_partition, items_meant, names_of, without
from odradek.testkit.faults.layout import request_layout, response_layout
from odradek.testkit.faults.rule import Rule
from odradek.testkit.faults.share_errors import ShareFailure, able_to_fail, acknowledged_in, without_acknowledgements
from odradek.testkit.services.instance import dropped_if_killed
from odradek.wire.declaration import Request
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import FetchRequest, FetchResponse
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.produce import ProduceRequest
from odradek.wire.messages.share_fetch import ShareFetchRequest, ShareFetchResponse

Work = Callable[[Any], Awaitable[Any]]
"""From a request to its response."""

_LAST_BYTE_OF_CRC = 20


class RuleChain:
    """Applies the rules to one request. Only a rule that fires, and needs the response, waits for a delayed one."""

    def __init__(self, exchange: Exchange, on_hit: Callable[[Rule], None]) -> None:
        self._exchange = exchange
        self._context = exchange.context
        self._image = exchange.context.broker.metadata.image
        self._on_hit = on_hit
        self.throttle_s = 0.0

    async def run(self, rules: Sequence[Rule], work: Work, *, is_served: bool = False) -> Any:
        """With `is_served`, `work` only hands over a fetch's reply, and its acknowledgements can no longer fail."""
        context, request = self._context, self._exchange.request
        if is_served and isinstance(request, ShareFetchRequest):
            request = without_acknowledgements(request, acknowledged_in(request))
        assert request is not None
        rules = [
            rule for rule in rules if rule.selection.takes_request(request.api, context.broker.id, context.client_id)
        ]
        return await (self._pass(rules, work, items_meant(request, context), request) if rules else work(request))

    async def _pass(self, rules: Sequence[Rule], work: Work, items: list[Item], request: Request[Any]) -> Any:
        for index, rule in enumerate(rules):
            selected = self._selected(rule, request, items)
            if not selected:
                continue
            left = [item for item in items if not rule.selection.takes_item(item)] if rule.failure else items
            rest = partial(self._pass, rules[index + 1 :], work, left)
            if rule.spec.corrupt:
                return await self._corrupt(rule, await rest(request))
            if rule.fires():
                self._on_hit(rule)
                response = await self._act(rule, rest, request, selected)
                return self._throttle(rule, await finished(response)) if rule.spec.throttle_s else response
        return await work(request)

    def _selected(self, rule: Rule, request: Request[Any], items: list[Item]) -> list[Item]:
        if rule.spec.corrupt and not isinstance(request, FetchRequest | ShareFetchRequest):
            return []
        if "partition" in rule.selection.names and isinstance(request, DESCRIBING_TOPICS):
            items = list(each_partition(items, self._image))
        selected = [item for item in items if rule.selection.takes_item(item)]
        if rule.failure is None:
            return selected
        if isinstance(request, ShareRequest):
            return able_to_fail(request, selected, rule.failure)
        layout = response_layout(request.api, self._context.version)
        return [item for item in selected if can_report(layout, item, rule.failure)]

    async def _act(self, rule: Rule, rest: Work, request: Request[Any], selected: list[Item]) -> Any:
        spec = rule.spec
        if spec.after or spec.disconnect == "after":
            rule.working += 1
            try:
                response: Any = await finished(await rest(request))
            finally:
                rule.working -= 1
            await self._pause(rule)
        else:
            await self._pause(rule)
            if spec.disconnect:
                response = None
            elif rule.failure:
                response = await finished(await self._work_on_the_others(rule, rule.failure, rest, request, selected))
            else:
                response = await rest(request)
        if spec.disconnect or (rule.failure and isinstance(request, ProduceRequest) and request.acks == 0):
            # A failed write with acks=0 has no reply to carry its error, so Kafka closes the connection.
            raise CloseConnection(f"fault {rule.id} fired: {rule}", level=logging.INFO)
        if rule.failure and isinstance(request, ShareRequest):
            return await ShareFailure(request, self._context, selected, rule.failure).put_into(response)
        if rule.failure:
            layout = response_layout(request.api, self._context.version)
            return with_failure(response, layout, selected, rule.failure, self._image)
        return response

    async def _work_on_the_others(
        self, rule: Rule, failure: Failure, rest: Work, request: Request[Any], selected: list[Item]
    ) -> Any:
        """The response to those items of a request that are not to fail."""
        api, version = request.api, self._context.version
        if isinstance(request, ShareRequest):
            return await ShareFailure(request, self._context, selected, failure).work_on_the_rest(rest)
        if fails_whole(response_layout(api, version), selected, failure):
            return api.response()
        if isinstance(request, FetchRequest):  # its session must see all of it, and an error ends a long poll
            return await rest(replace(request, max_wait_ms=0))
        others = without(request, request_layout(api, version), self._image, rule.selection.takes_item, {})
        if isinstance(request, DESCRIBING_TOPICS):  # the reply needs its brokers and partitions in any case
            if isinstance(request, MetadataRequest) and others is None:
                return await rest(replace(request, allow_auto_topic_creation=False))
            return await rest(request)
        self._report_refusal(rule, request, failure.code)
        return api.response() if others is None else await rest(others)

    def _report_refusal(self, rule: Rule, request: Request[Any], code: ErrorCode) -> None:
        """Tell the broker which items its handler will not see, if it has asked to hear of that."""
        route = self._exchange.route
        if route is not None and route.on_refusal is not None:
            layout = request_layout(request.api, self._context.version)
            if refused := without(request, layout, self._image, lambda item: not rule.selection.takes_item(item), {}):
                route.on_refusal(refused, self._context, code)

    async def _corrupt(self, rule: Rule, response: FetchResponse | ShareFetchResponse) -> Any:
        """Spoil the checksum of fetched batches, but not in the log. Only a reply that has one counts as a match."""
        below = response_layout(response.api, self._context.version).below
        assert below is not None
        above = {"group": getattr(self._exchange.request, "group_id", None)}
        carrying = [
            data
            for topic in response.responses
            for data in topic.partitions
            if data.records
            and rule.selection.takes_item(
                names_of(topic, below[1], self._image, above | {"partition": data.partition_index})
            )
        ]
        if not carrying or not rule.fires():
            return response
        self._on_hit(rule)
        for data in carrying:
            data.records = spoiled = bytearray(bytes(data.records or b""))
            spoiled[_LAST_BYTE_OF_CRC] ^= 1
        await self._pause(rule)
        return self._throttle(rule, response)

    def _throttle(self, rule: Rule, response: Any) -> Any:
        """Name the throttle time in the reply, which goes at once. The connection then waits that long (KIP-219)."""
        if not rule.spec.throttle_s:
            return response
        self.throttle_s = max(self.throttle_s, rule.spec.throttle_s)
        if not hasattr(response, "throttle_time_ms"):
            return response
        return replace(response, throttle_time_ms=max(1, round(self.throttle_s * 1000)))

    async def _pause(self, rule: Rule) -> None:
        with dropped_if_killed(self._context.session):
            if rule.spec.hold:
                await rule.hold()
            if rule.spec.delay_s:
                await trio.sleep(rule.spec.delay_s)
