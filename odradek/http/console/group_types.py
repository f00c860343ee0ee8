"""What only some types of group have: a share group's start offsets and deliveries, and a streams group's topology."""

from collections import defaultdict

import trio

from odradek.broker.coordination.partitioning import partition_of
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.http.console.paging import Json
from odradek.http.console.survey import Survey, Unavailable
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_share_group_offsets import (
    DescribeShareGroupOffsetsRequest,
    DescribeShareGroupOffsetsRequestGroup,
    DescribeShareGroupOffsetsResponseGroup,
    DescribeShareGroupOffsetsResponsePartition,
)
from odradek.wire.messages.inspect_groups import InspectedGroup
from odradek.wire.messages.inspect_partitions import AskedPartition
from odradek.wire.messages.streams_group_describe import StreamsGroupDescribeRequest

_FIRST_WITH_LAG = 1
_SHARE_STATE_S = 2  # a group's coordinator would wait much longer for a share coordinator that is down

SharePositions = dict[tuple[str, int], Json]


async def share_positions(survey: Survey, group_ids: list[str]) -> dict[str, SharePositions | Unavailable]:
    """The start offset and the lag of these share groups, in each partition that they have state for."""
    found: dict[str, SharePositions | Unavailable] = {}
    by_coordinator = defaultdict(list)
    for name in group_ids:
        by_coordinator[_coordinator(survey, name)].append(name)
        found[name] = Unavailable("the share coordinator does not answer")

    async def ask(coordinator: int, names: list[str]) -> None:
        asked = [DescribeShareGroupOffsetsRequestGroup(group_id=name, topics=None) for name in names]
        try:
            response = await survey.ask(coordinator, DescribeShareGroupOffsetsRequest(groups=asked), _FIRST_WITH_LAG)
            found.update({group.group_id: _positions(group) for group in response.groups})
        except Unavailable as cause:
            found.update(dict.fromkeys(names, cause))

    with trio.move_on_after(_SHARE_STATE_S):
        async with trio.open_nursery() as nursery:
            for coordinator, names in by_coordinator.items():
                nursery.start_soon(ask, coordinator, names)
    return found


def _positions(group: DescribeShareGroupOffsetsResponseGroup) -> SharePositions | Unavailable:
    if group.error_code:
        return Unavailable(f"its coordinator answers {ErrorCode(group.error_code).name}")
    return {(topic.topic_name, at.partition_index): _position(at) for topic in group.topics for at in topic.partitions}


def _position(at: DescribeShareGroupOffsetsResponsePartition) -> Json:
    if at.error_code:
        return {"committed": None, "lag": None, "offset_cause": ErrorCode(at.error_code).name}
    has_started = at.start_offset >= 0
    return {
        "committed": at.start_offset if has_started else None,
        "lag": at.lag if has_started and at.lag >= 0 else None,
    }


async def deliveries(survey: Survey, group: InspectedGroup, rows: list[Json]) -> Json:
    """A share group's records in flight in these partitions. Only their leaders know who holds which."""
    topics, clients = survey.image.topics, {member.id: member.client_id for member in group.members}
    rows = [row for row in rows if row["topic"] in topics]
    asked = [AskedPartition(topic_id=topics[row["topic"]].id, index=row["partition"]) for row in rows]
    answers = await survey.inspect(asked, share_group=group.id)
    read = [(row, log) for row, log in zip(rows, answers, strict=True) if not isinstance(log, Unavailable)]
    return {
        "rows": [
            {"topic": row["topic"], "partition": row["partition"], "run": run, "client": clients.get(run.member_id)}
            for row, log in read
            for run in log.deliveries or ()
        ],
        "left_out": sum(log.deliveries_left_out for _, log in read),
        "unknown_partitions": len(rows) - sum(log.deliveries is not None for _, log in read),
    }


async def topology(survey: Survey, group_id: str) -> list[Json]:
    """A streams group's subtopologies. Each topic has its number of partitions, or None if it does not exist."""
    (group,) = (
        await survey.ask(_coordinator(survey, group_id), StreamsGroupDescribeRequest(group_ids=[group_id]))
    ).groups
    if group.error_code:
        raise Unavailable(f"The group's coordinator answers {ErrorCode(group.error_code).name}.")

    def counted(names: list[str]) -> list[tuple[str, int | None]]:
        known = survey.image.topics
        return [(name, len(known[name].partitions) if name in known else None) for name in names]

    return [
        {
            "id": one.subtopology_id,
            "sources": counted(one.source_topics + [topic.name for topic in one.repartition_source_topics]),
            "sinks": counted(one.repartition_sink_topics),
            "changelogs": counted([topic.name for topic in one.state_changelog_topics]),
        }
        for one in (group.topology and group.topology.subtopologies) or ()
    ]


def _coordinator(survey: Survey, group_id: str) -> int:
    shards = survey.topic(OFFSETS_TOPIC).partitions
    return shards[partition_of(group_id, len(shards))].leader
