"""Queries on consumer groups: members, lag, and the reasons for rebalances."""

from odradek.broker.hosting.host import Host
from odradek.commands.lag import partition_lag, total_lag
from odradek.coordinator.groups.table import GroupTable
from odradek.http.console.paging import Json, Listing, Natural, Query, TimeSlice, page_of
from odradek.http.lag import Ends, high_watermarks, loaded_shards
from odradek.http.site import Site
from odradek.testkit.control.groups import describe_in
from odradek.testkit.control.locating import UnknownKey


class OfGroup(Query, kw_only=True):
    group: str
    page: Natural = 0
    members_page: Natural = 0


async def _shards(host: Host) -> list[GroupTable]:
    return [shard for node in host.nodes() for shard in await loaded_shards(node)]


async def _positions(ends: Ends, shard: GroupTable, group_id: str, time_slice: TimeSlice) -> list[Json]:
    """Where the group is in each partition that it subscribes to or has committed."""
    image, group = shard.image(), shard.groups.get(group_id)
    committed = shard.offsets.committed(group_id)
    subscribed = set((group and group.subscribed_topics()) or ())
    rows = []
    for name in sorted(subscribed.union(committed)):
        if (topic := image.topics.get(name)) is None:
            continue
        commits = committed.get(name, {})
        for index in range(len(topic.partitions)) if name in subscribed else sorted(commits):
            commit = commits.get(index)
            offset = commit.value.offset if commit and not commit.outlived(name, image) else None
            end = ends[name].get(index)
            lag = partition_lag(offset, end)
            rows.append({"topic": name, "partition": index, "committed": offset, "end": end, "lag": lag})
            await time_slice.yield_if_used()
    return rows


def _total(positions: list[Json]) -> int | None:
    return total_lag((row["committed"], row["end"]) for row in positions)


async def groups(query: Listing, site: Site) -> Json:
    shard_of = {name: shard for shard in await _shards(site.host) for name in shard.groups}
    names, paging = page_of(sorted(query.matching(shard_of)), query.page)
    ends = await high_watermarks(site.host)
    rows, time_slice = [], TimeSlice()
    for name in names:
        if (one := shard_of[name].groups.get(name)) is None:  # deleted while we yielded
            continue
        positions = await _positions(ends, shard_of[name], name, time_slice)
        rows.append(
            {
                "id": name,
                "protocol": one.kind,
                "state": one.state.value,
                "members": len(one.members),
                "topics": list(dict.fromkeys(row["topic"] for row in positions)),
                "lag": _total(positions),
            }
        )
    return paging | {"rows": rows}


async def group(query: OfGroup, site: Site) -> Json:
    shard = next((shard for shard in await _shards(site.host) if query.group in shard.groups), None)
    if shard is None:
        raise UnknownKey(f"there is no group {query.group!r}")
    described, rebalances = describe_in(query.group, shard), shard.groups[query.group].rebalances
    owners = {
        (topic, index): member.client_id
        for member in described.members
        for topic, indexes in member.assignment.items()
        for index in indexes
    }
    positions = await _positions(await high_watermarks(site.host), shard, query.group, TimeSlice())
    shown, paging = page_of(sorted(positions, key=lambda row: -(row["lag"] or 0)), query.page)
    members, members_paging = page_of(described.members, query.members_page)
    return {
        "state": described.state,
        "protocol": described.protocol,
        "generation": described.generation,
        "lag": _total(positions),
        "members": members_paging | {"rows": members},
        "positions": paging
        | {"rows": [row | {"owner": owners.get((row["topic"], row["partition"]))} for row in shown]},
        "rebalances": [one._asdict() for one in reversed(rebalances)],
    }
