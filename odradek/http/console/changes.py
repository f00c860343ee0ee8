"""Changes to topics and groups. They are sent as Kafka's tools send them, so the brokers make every check."""

from typing import Annotated, Any, Literal

import msgspec

from odradek.client import groups, offset_reset, offsets, records, topics
from odradek.client.configs import ConfigResource, ResourceType, change_config
from odradek.client.topic_partition import TopicPartition
from odradek.commands.fields import Index, Name
from odradek.commands.records import Header, NewRecord, Produce, Written
from odradek.commands.schemas import Encoding
from odradek.http.console.client import client_of
from odradek.http.console.paging import Control, Json, Natural, Query, Text
from odradek.http.console.survey import Survey, Unavailable
from odradek.http.site import Site
from odradek.testkit.control.registry import perform

PartitionCount = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]


class CreateTopic(Query, kw_only=True):
    topic: Name
    partitions: PartitionCount | None = None
    replicas: Annotated[int, msgspec.Meta(ge=1, le=2**15 - 1)] | None = None
    settings: dict[Name, Text] = {}


class OnTopic(Control, kw_only=True):
    topic: Name


class GrowTopic(OnTopic, kw_only=True):
    partitions: PartitionCount


class EmptyTopic(OnTopic, kw_only=True):
    partition: Index | None = None


class ChangeSetting(OnTopic, kw_only=True):
    name: Name
    value: Text | None
    """None puts it back to the broker's."""


class Datum(Query, kw_only=True):
    """A key or a value: bytes, or else `json` for the latest schema of the topic's subject. With neither it is null."""

    base64: bytes | None = None
    json: str | None = None
    id_in_header: bool = False


class WriteRecord(Query, kw_only=True):
    topic: Name
    partition: Index | None = None
    key: Datum
    value: Datum
    headers: list[Header] = []


class PlanReset(Query, kw_only=True):
    group: Name
    topic: Name | None = None
    partition: Index | None = None
    time: Natural | Literal["earliest", "latest"] | None = None
    offset: Natural | None = None
    shift: Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)] | None = None


class OnGroup(Control, kw_only=True):
    group: Text


class ResetOffsets(OnGroup, kw_only=True):
    offsets: list[tuple[Name, Index, Natural]]
    """Exactly those that the preview showed."""


async def create_topic(change: CreateTopic, site: Site) -> None:
    counts = change.partitions or -1, change.replicas or -1
    await topics.create_topic(await client_of(site), change.topic, *counts, [], change.settings)


async def grow_topic(change: GrowTopic, site: Site) -> None:
    await topics.grow_topic(await client_of(site), _users_topic(change, site), change.partitions, [])


async def empty_topic(change: EmptyTopic, site: Site) -> None:
    indexes = [] if change.partition is None else [change.partition]
    await records.empty_topic(await client_of(site), _users_topic(change, site), indexes)


async def delete_topic(change: OnTopic, site: Site) -> None:
    await topics.delete_topic(await client_of(site), _users_topic(change, site))


async def change_setting(change: ChangeSetting, site: Site) -> None:
    resource = ConfigResource(ResourceType.TOPIC, change.topic)
    await change_config(await client_of(site), resource, {change.name: change.value})


async def write_record(change: WriteRecord, site: Site) -> Written:
    _users_topic(change, site)  # the command would create one that is missing
    key, value = change.key, change.value
    record = NewRecord(
        key=_data("key", key),
        value=_data("value", value),
        key_base64=key.base64,
        value_base64=value.base64,
        headers=change.headers,
        partition=change.partition,
    )
    key_schema, value_schema = (
        None if it.json is None else Encoding(id_in_header=it.id_in_header) for it in (key, value)
    )
    command = Produce(topic=change.topic, records=[record], key_schema=key_schema, value_schema=value_schema)
    written: list[Written] = await perform(command, site.harness)
    return written[0]


async def plan_reset(query: PlanReset, site: Site) -> list[Json]:
    client, partitions = await client_of(site), []
    if query.topic is not None:
        await client.require([query.topic])
        partitions = client.partitions_of(query.topic, [] if query.partition is None else [query.partition])
    elif query.partition is not None:
        raise Unavailable("A partition needs its topic.")
    time = (
        {"earliest": offsets.EARLIEST, "latest": offsets.LATEST}[query.time]
        if isinstance(query.time, str)
        else query.time
    )
    target = offset_reset.Target(time=time, offset=query.offset, shift=query.shift)
    plan = await offset_reset.plan_reset(client, query.group, partitions, target)
    return [{**at._asdict(), "old": plan.old.get(at), "new": new} for at, new in sorted(plan.new.items())]


async def reset_offsets(change: ResetOffsets, site: Site) -> None:
    client = await client_of(site)
    if (found := await groups.describe_group(client, change.group)) and found.members:
        raise Unavailable("The group has members: stop its consumers first.")
    new = {TopicPartition(topic, index): offset for topic, index, offset in change.offsets}
    plan = offset_reset.ResetPlan({}, new, creates_group=not found, is_share=bool(found and found.type == "share"))
    await offset_reset.carry_out(client, change.group, plan)


async def delete_group(change: OnGroup, site: Site) -> None:
    await groups.delete_group(await client_of(site), change.group)


def _users_topic(change: OnTopic | WriteRecord, site: Site) -> str:
    if Survey(site.host).topic(change.topic).is_internal:
        raise Unavailable(f"{change.topic} is internal: it holds its coordinator's state.")
    return change.topic


def _data(what: str, datum: Datum) -> Any:
    try:
        return None if datum.json is None else msgspec.json.decode(datum.json)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Unavailable(f"The {what} is not JSON: {error}.") from None
