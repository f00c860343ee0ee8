"""Quotas. Each check sets them only for a client id or a user of its own, and removes them."""

from functools import partial

from odradek.conformance.check import check
from odradek.conformance.connection import Connection
from odradek.conformance.created_resources import Undo
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.partitions import fetch_request, new_partition
from odradek.conformance.drivers.topics import creatable, ready, topic_name
from odradek.conformance.matching import at_least, between
from odradek.conformance.probe import Probe
from odradek.wire.declaration import Request, ResponseT
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_client_quotas import (
    AlterClientQuotasRequest,
    EntityData,
    EntryData,
    OpData,
    ResponseEntryData,
)
from odradek.wire.messages.create_partitions import CreatePartitionsRequest, CreatePartitionsTopic
from odradek.wire.messages.create_topics import CreateTopicsRequest
from odradek.wire.messages.delete_topics import DeleteTopicsRequest, DeleteTopicState
from odradek.wire.messages.describe_client_quotas import ComponentData, DescribeClientQuotasRequest
from odradek.wire.messages.metadata import MetadataRequest

_BOTH = ("AlterClientQuotas", "DescribeClientQuotas")
_NEEDS_BOTH = ", ".join(_BOTH)
_RATE = 1000


def _change(client_id: str, key: str, value: float | None, validate_only: bool = False) -> AlterClientQuotasRequest:
    entity = [EntityData(entity_type="client-id", entity_name=client_id)]
    change = OpData(key=key, value=value or 0.0, remove=value is None)
    return AlterClientQuotasRequest(entries=[EntryData(entity=entity, ops=[change])], validate_only=validate_only)


async def _set(t: Probe, client_id: str, key: str, value: float, validate_only: bool = False) -> ResponseEntryData:
    t.created.undo.append(Undo(_change(client_id, key, None)))
    return t.only((await t.ask(_change(client_id, key, value, validate_only))).entries)


async def _quotas(t: Probe, client_id: str, broker: int | None = None) -> dict[str, float]:
    wanted = ComponentData(entity_type="client-id", match_type=0, match=client_id)
    entries = t.expect(await t.ask(DescribeClientQuotasRequest(components=[wanted], strict=True), broker)).entries
    return {each.key: each.value for entry in entries or () for each in entry.values}


async def _limited_connection(t: Probe, broker: int, key: str, value: float) -> Connection:
    connection = await t.new_connection(broker)
    connection.client_id = client_id = t.name("client")
    # Kafka describes a change a moment before it enforces it, but takes changes in turn. Hence one more to wait for.
    for each in (client_id, t.name("client")):
        t.given(await _set(t, each, key, value), "set a quota")
        await t.becomes("the quotas", partial(_quotas, t, each, broker), {key: value})
    return connection


def _window_s(t: Probe) -> int:
    return t.setting("quota.window.num", 11) * t.setting("quota.window.size.seconds", 1)


@check(*_BOTH, broker_wide=True)
async def life_of_a_quota(t: Probe) -> None:
    "Setting or removing one quota of an entity leaves its others alone, and validate_only changes nothing."
    name = t.name("client")
    t.expect(await _set(t, name, "consumer_byte_rate", 7.0, validate_only=True))
    t.expect(await _set(t, name, "producer_byte_rate", 5.0))
    t.expect(await _set(t, name, "request_percentage", 2.5))
    await t.becomes("the quotas", partial(_quotas, t, name), {"producer_byte_rate": 5.0, "request_percentage": 2.5})
    t.expect(t.only((await t.ask(_change(name, "producer_byte_rate", None))).entries))
    await t.becomes("the quotas", partial(_quotas, t, name), {"request_percentage": 2.5})


@check("AlterClientQuotas", broker_wide=True)
async def invalid_quotas(t: Probe) -> None:
    "An unknown key, a value of 0 and a fraction of a byte each get INVALID_REQUEST."
    for key, value in (("no_such_rate", 1.0), ("producer_byte_rate", 0.0), ("consumer_byte_rate", 1.5)):
        t.expect(await _set(t, t.name("client"), key, value), ErrorCode.INVALID_REQUEST)


@check("DescribeClientQuotas")
async def invalid_filters(t: Probe) -> None:
    "A filter on an unknown entity type gets UNSUPPORTED_VERSION, and an exact match on no name INVALID_REQUEST."
    for kind, how, error in (("colour", 2, ErrorCode.UNSUPPORTED_VERSION), ("user", 0, ErrorCode.INVALID_REQUEST)):
        wanted = ComponentData(entity_type=kind, match_type=how, match=None)
        t.expect(await t.ask(DescribeClientQuotasRequest(components=[wanted])), error)


@check("Produce 6+", needs=_NEEDS_BOTH, broker_wide=True)
async def produce_rate(t: Probe) -> None:
    "A write above the quota is stored and answered at once, with the time that it takes to earn the excess."
    partition = await new_partition(t)
    connection = await _limited_connection(t, partition.broker, "producer_byte_rate", _RATE)
    seconds_worth = _window_s(t) + 30
    response = await connection.ask(partition.produce_request(batch(bytes(_RATE * seconds_worth))))
    t.expect(t.only(t.only(response.responses).partition_responses), base_offset=0)
    t.expect(response, throttle_time_ms=between(29_000, (seconds_worth + 1) * 1000))
    await connection.send(MetadataRequest(topics=[]))
    await connection.expect_silence()


@check("Fetch 8+", needs=f"Produce 3+, {_NEEDS_BOTH}", broker_wide=True)
async def fetch_rate(t: Probe) -> None:
    "A fetch above the quota is answered with a throttle time, and the connection is not served meanwhile."
    seconds_worth = _window_s(t) + 30
    partition = await (await new_partition(t)).fill(batch(bytes(_RATE * seconds_worth)))
    connection = await _limited_connection(t, partition.broker, "consumer_byte_rate", _RATE)
    t.expect(
        await connection.ask(fetch_request(partition.at(0))),
        throttle_time_ms=between(29_000, (seconds_worth + 1) * 1000),
    )
    await connection.send(MetadataRequest(topics=[]))
    await connection.expect_silence()


@check("Metadata 6+", needs=_NEEDS_BOTH, broker_wide=True)
async def request_time(t: Probe) -> None:
    "A client above its share of request time is told to wait, but for no longer than one window."
    connection = await _limited_connection(t, t.target.controller, "request_percentage", 0.00001)
    longest_ms = t.setting("quota.window.size.seconds", 1) * 1000
    await t.eventually(partial(connection.ask, MetadataRequest(topics=[])), throttle_time_ms=between(1, longest_ms))


@check("CreateTopics 6+", "CreatePartitions 3+", "DeleteTopics 5+", needs=_NEEDS_BOTH, broker_wide=True)
async def mutation_rate(t: Probe) -> None:
    "A client may overdraw its quota of partition changes once, and then gets THROTTLING_QUOTA_EXCEEDED (KIP-599)."
    first = await _limited_connection(t, t.target.controller, "controller_mutation_rate", 0.001)
    name = topic_name(t)
    t.expect(t.only((await first.ask(CreateTopicsRequest(topics=[creatable(name)]))).topics))
    await ready(t, name)

    async def refused(request: Request[ResponseT]) -> ResponseT:
        connection = await t.new_connection()  # since the one before is not served while it is throttled
        connection.client_id = first.client_id
        return t.expect(await connection.ask(request), throttle_time_ms=at_least(1))

    code = ErrorCode.THROTTLING_QUOTA_EXCEEDED
    t.expect(t.only((await refused(CreateTopicsRequest(topics=[creatable(topic_name(t))]))).topics), code)
    more = CreatePartitionsTopic(name=name, count=2, assignments=None)
    t.expect(t.only((await refused(CreatePartitionsRequest(topics=[more], timeout_ms=30_000))).results), code)
    deletion = DeleteTopicsRequest(topics=[DeleteTopicState(name=name)], topic_names=[name], timeout_ms=30_000)
    t.expect(t.only((await refused(deletion)).responses), code)
