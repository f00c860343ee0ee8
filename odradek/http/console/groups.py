"""Queries on groups: members, lag, and the causes of rebalances."""

from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

from odradek.broker.coordination.partitioning import partition_of
from odradek.commands.lag import partition_lag, total_lag
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.http.console import group_types
from odradek.http.console.group_types import SharePositions
from odradek.http.console.paging import PAGE_SIZE, Json, Listing, Page, Query, TimeSlice, key_of, page_of
from odradek.http.console.survey import Inspected, Survey, Unavailable, by_cause, partitions_of
from odradek.http.site import Site
from odradek.wire.messages.inspect_groups import InspectedGroup, InspectGroupsRequest


class OfGroup(Query, kw_only=True):
    group: str
    page: Page | None = None
    """Of its partitions by name. With none it has those furthest behind: lag changes too fast to page by."""
    members_page: Page = 0


class Positions(NamedTuple):
    rows: list[Json]
    cause: str | None
    """Why the group's offsets are unknown, if they are."""

    def summary(self) -> Json:
        # As far as lag goes, a share group has committed up to its end less its lag.
        reached = (
            (None if None in (row["lag"], row["end"]) else row["end"] - row["lag"], row["end"]) for row in self.rows
        )
        return {
            "topics": list(dict.fromkeys(row["topic"] for row in self.rows)),
            "lag": total_lag(reached) if self.rows and not self.cause else None,
            "deleted_unread": sum(row["deleted_unread"] or 0 for row in self.rows),
            "offsets_cause": self.cause,
        }


async def groups(query: Listing, site: Site) -> Json:
    survey = Survey(site.host)
    listed, missing = await survey.ask_coordinators(OFFSETS_TOPIC, InspectGroupsRequest(group_ids=None))
    names, paging = page_of(query.matching({name for one in listed for name in one.group_ids}), query.page)
    found, lost_meanwhile = await _inspect(survey, names)
    rows = [
        {
            "id": one.id,
            "protocol": one.kind,
            "state": one.state,
            "members": one.member_count,
            **positions.summary(),
        }
        for one, positions in zip(found, await _positions(survey, found), strict=True)
    ]
    return paging | {"rows": rows, "missing": by_cause(missing | lost_meanwhile), "cluster_id": site.host.cluster_id}


async def group(query: OfGroup, site: Site) -> Json:
    survey = Survey(site.host)
    one = await _one_group(survey, query.group)
    (positions,) = await _positions(survey, [one])
    owners: dict[tuple[str, int], list[str]] = {}
    for member in one.members:
        for topic in member.assignment:
            for index in topic.partitions:
                owners.setdefault((topic.name, index), []).append(member.client_id)
    if query.page is None:
        shown, paging = nlargest(PAGE_SIZE, positions.rows, key=_urgency), {"total": len(positions.rows)}
    else:
        shown, paging = page_of(positions.rows, query.page, lambda row: key_of(row["topic"], row["partition"]))
    members, members_paging = page_of(one.members, query.members_page, lambda member: member.id)
    return {
        "cluster_id": site.host.cluster_id,
        "state": one.state,
        "protocol": one.kind,
        "generation": one.epoch,
        **positions.summary(),
        "members": members_paging | {"rows": members},
        "positions": paging
        | {"rows": [row | {"owners": owners.get((row["topic"], row["partition"]), [])} for row in shown]},
        "rebalances": one.rebalances[::-1],
        "deliveries": await group_types.deliveries(survey, one, shown) if one.kind == "share" else None,
        "topology": await group_types.topology(survey, one.id) if one.kind == "streams" else None,
    }


def _urgency(row: Json) -> tuple[bool, int]:
    """A partition that cannot be read may be the furthest behind of all."""
    return row["end"] is None, row["lag"] or 0


async def _one_group(survey: Survey, name: str) -> InspectedGroup:
    found, missing = await _inspect(survey, [name], with_members=True)
    for shard, cause in missing.items():
        raise Unavailable(f"The group's coordinator is not available: for {OFFSETS_TOPIC}-{shard}, {cause}.")
    if not found:
        raise Unavailable(f"There is no group {name!r}.")
    return found[0]


async def _inspect(
    survey: Survey, names: Sequence[str], with_members: bool = False
) -> tuple[list[InspectedGroup], dict[int, Unavailable]]:
    topic = survey.image.topics.get(OFFSETS_TOPIC)
    shards = {partition_of(name, len(topic.partitions)) for name in names} if topic else None
    request = InspectGroupsRequest(group_ids=list(names), with_members=with_members)
    responses, missing = await survey.ask_coordinators(OFFSETS_TOPIC, request, shards)
    found = {one.id: one for response in responses for one in response.groups}
    return [found[name] for name in names if name in found], missing


def _offsets(
    survey: Survey, group: InspectedGroup, shared: SharePositions | Unavailable
) -> dict[tuple[str, int], Json]:
    """The group's offset in each partition that it subscribes to or has one for."""
    image = survey.image
    subscribed = partitions_of(image.topics[name] for name in group.subscribed_topics if name in image.topics)
    none: Json = {"committed": None} | ({"offset_cause": str(shared)} if isinstance(shared, Unavailable) else {})
    found = {(topic.name, index): none for topic, index in subscribed}
    for topic in group.committed:
        for index, offset in zip(topic.partitions, topic.offsets, strict=True):
            found[topic.name, index] = {"committed": offset if offset >= 0 else None}
    if not isinstance(shared, Unavailable):
        found |= shared
    return {at: found[at] for at in sorted(found) if image.partition(*at)}


async def _positions(survey: Survey, groups: list[InspectedGroup]) -> list[Positions]:
    """For each group, where it is in each of its partitions. A share group brings its own lag."""
    shared = await group_types.share_positions(survey, [group.id for group in groups if group.kind == "share"])
    offsets = [_offsets(survey, group, shared.get(group.id, {})) for group in groups]
    logs = await survey.logs((survey.image.topics[name], index) for name, index in set().union(*offsets))
    positions, time_slice = [], TimeSlice()
    for group, own in zip(groups, offsets, strict=True):
        rows = []
        for (name, index), offset in own.items():
            rows.append({"topic": name, "partition": index} | _behind(offset, logs[name, index]))
            await time_slice.yield_if_used()
        positions.append(
            Positions(rows, str(cause) if isinstance(cause := shared.get(group.id), Unavailable) else None)
        )
    return positions


def _behind(offset: Json, log: Inspected) -> Json:
    """What a group lags by beyond all that the log holds was deleted unread."""
    if isinstance(log, Unavailable):
        return offset | {"end": None, "lag": None, "deleted_unread": None, "cause": str(log)}
    lag = offset.get("lag", partition_lag(offset["committed"], log.high_watermark))
    deleted = None if lag is None else max(lag - (log.high_watermark - log.start_offset), 0)
    return offset | {"end": log.high_watermark, "lag": lag, "deleted_unread": deleted}
