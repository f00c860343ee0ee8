"""Queries on groups: members, lag, and the causes of rebalances."""

from collections.abc import Sequence

from odradek.broker.coordination.partitioning import partition_of
from odradek.commands.lag import partition_lag, total_lag
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.http.console.paging import Json, Listing, Natural, Query, TimeSlice, page_of
from odradek.http.console.survey import Survey, Unavailable, by_cause
from odradek.http.site import Site
from odradek.wire.messages.inspect_groups import InspectedGroup, InspectGroupsRequest


class OfGroup(Query, kw_only=True):
    group: str
    page: Natural = 0
    members_page: Natural = 0


async def groups(query: Listing, site: Site) -> Json:
    survey = Survey(site.host)
    listed, missing = await survey.ask_coordinators(OFFSETS_TOPIC, InspectGroupsRequest(group_ids=None))
    names, paging = page_of(sorted(query.matching({name for one in listed for name in one.group_ids})), query.page)
    found, lost_meanwhile = await _inspect(survey, names)
    rows = [
        {
            "id": one.id,
            "protocol": one.kind,
            "state": one.state,
            "members": one.member_count,
            "topics": list(dict.fromkeys(row["topic"] for row in positions)),
            **_totals(positions),
        }
        for one, positions in zip(found, await _positions(survey, found), strict=True)
    ]
    return paging | {"rows": rows, "missing": by_cause(missing | lost_meanwhile), "cluster_id": site.host.cluster_id}


async def group(query: OfGroup, site: Site) -> Json:
    survey = Survey(site.host)
    one = await inspect_group(survey, query.group)
    (positions,) = await _positions(survey, [one])
    owners: dict[tuple[str, int], list[str]] = {}
    for member in one.members:
        for topic in member.assignment:
            for index in topic.partitions:
                owners.setdefault((topic.name, index), []).append(member.client_id)
    shown, paging = page_of(sorted(positions, key=lambda row: -(row["lag"] or 0)), query.page)
    members, members_paging = page_of(one.members, query.members_page)
    return {
        "cluster_id": site.host.cluster_id,
        "state": one.state,
        "protocol": one.kind,
        "generation": one.epoch,
        "topics": list(dict.fromkeys(row["topic"] for row in positions)),
        **_totals(positions),
        "members": members_paging | {"rows": members},
        "positions": paging
        | {"rows": [row | {"owners": owners.get((row["topic"], row["partition"]), [])} for row in shown]},
        "rebalances": one.rebalances[::-1],
    }


async def inspect_group(survey: Survey, name: str) -> InspectedGroup:
    found, missing = await _inspect(survey, [name], with_members=True)
    for shard, cause in missing.items():
        raise Unavailable(f"The group's coordinator is not available. It leads {OFFSETS_TOPIC}-{shard}, and {cause}.")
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


def _commits(survey: Survey, group: InspectedGroup) -> dict[tuple[str, int], int | None]:
    """The group's offset in each partition that it subscribes to or has committed."""
    image = survey.image
    subscribed = [image.topics[name] for name in group.subscribed_topics if name in image.topics]
    commits: dict[tuple[str, int], int | None] = {
        (topic.name, index): None for topic in subscribed for index in range(len(topic.partitions))
    }
    for topic in group.committed:
        for index, offset in zip(topic.partitions, topic.offsets, strict=True):
            if image.partition(topic.name, index):
                commits[topic.name, index] = offset if offset >= 0 else None
    return dict(sorted(commits.items()))


async def _positions(survey: Survey, groups: list[InspectedGroup]) -> list[list[Json]]:
    """For each group, where it is in each of its partitions."""
    commits, time_slice = [_commits(survey, group) for group in groups], TimeSlice()
    logs = await survey.logs((survey.image.topics[name], index) for name, index in set().union(*commits))
    positions: list[list[Json]] = []
    for own in commits:
        positions.append([])
        for (name, index), committed in own.items():
            row: Json = {"topic": name, "partition": index, "committed": committed}
            if isinstance(log := logs[name, index], Unavailable):
                row |= {"end": None, "lag": None, "deleted_unread": None, "cause": str(log)}
            else:
                row |= {"end": log.high_watermark, "lag": partition_lag(committed, log.high_watermark)}
                row["deleted_unread"] = None if committed is None else max(log.start_offset - committed, 0)
            positions[-1].append(row)
            await time_slice.yield_if_used()
    return positions


def _totals(positions: list[Json]) -> Json:
    return {
        "lag": total_lag((row["committed"], row["end"]) for row in positions) if positions else None,
        "deleted_unread": sum(row["deleted_unread"] or 0 for row in positions),
    }
