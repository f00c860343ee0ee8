"""Working out where a group's offsets are to move. Kafka's tools do this in GroupOffsetsResetter."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.groups import describe_group
from odradek.client.offsets import EARLIEST, LATEST, Offsets, commit_offsets, committed_offsets, offsets_at
from odradek.client.share_offsets import alter_share_offsets, share_positions
from odradek.client.topic_partition import TopicPartition
from odradek.wire.errors import ErrorCode


@dataclass(frozen=True, kw_only=True)
class Target:
    """Where to move, by at most one field. With none, offsets stay, and a partition that has none goes to its end."""

    time: int | None = None  # EARLIEST, LATEST or ms
    offset: int | None = None
    shift: int | None = None
    offsets: Mapping[TopicPartition, int] | None = None


class GroupIsActive(Failure):
    def __init__(self, text: str, state: str) -> None:
        super().__init__(text, ErrorCode.NON_EMPTY_GROUP)
        self.state = state


class ResetPlan(NamedTuple):
    old: Offsets
    new: Offsets
    creates_group: bool
    is_share: bool = False


async def plan_reset(
    cluster: ClusterClient, group: str, partitions: Sequence[TopicPartition], target: Target, is_share: bool = False
) -> ResetPlan:
    """Plan a reset of a stopped group, which `carry_out` then carries out.

    With no `partitions`, it is of those that the target names, or else of all that the group has an offset for.
    `is_share` says that a group which does not exist is to be a share group.
    """
    found = await describe_group(cluster, group)
    if found and (count := len(found.members)):
        raise GroupIsActive(
            f"group {group!r} has {count:,} member{'s' * (count != 1)}: stop its consumers first", found.state
        )
    if is_share and found and found.type != "share":
        raise Failure(f"group {group!r} is not a share group")
    if is_share := found.type == "share" if found else is_share:
        positions = await share_positions(cluster, group) if found else {}
        old = {tp: at.start_offset for tp, at in positions.items() if at.start_offset is not None}
        partitions = partitions or list(target.offsets or ()) or await still_there(cluster, positions)
    else:
        old = await committed_offsets(cluster, group)
    return ResetPlan(old, await new_offsets(cluster, group, old, partitions, target), found is None, is_share)


async def carry_out(cluster: ClusterClient, group: str, plan: ResetPlan) -> None:
    await (alter_share_offsets if plan.is_share else commit_offsets)(cluster, group, plan.new)


async def new_offsets(
    cluster: ClusterClient, group: str, old: Offsets, partitions: Sequence[TopicPartition], target: Target
) -> Offsets:
    """The offsets that a target stands for. One outside its log becomes the log's nearest end."""
    partitions = partitions or list(target.offsets or ()) or await still_there(cluster, old)
    if not partitions:
        raise Failure(f"group {group!r} has no offsets: name a topic")
    await cluster.require(tp.topic for tp in partitions)
    for tp in partitions:
        cluster.partitions_of(tp.topic, [tp.partition])
    starts, ends = await offsets_at(cluster, partitions, EARLIEST), await offsets_at(cluster, partitions, LATEST)
    if target.time is not None:
        known = {EARLIEST: starts, LATEST: ends}
        wanted = known.get(target.time) or await offsets_at(cluster, partitions, target.time)
    elif target.offset is not None:
        wanted = dict.fromkeys(partitions, target.offset)
    elif target.shift is not None:
        if missing := [tp for tp in partitions if tp not in old]:
            raise Failure(f"group {group!r} has no offset to shift in {missing[0]}")
        wanted = {tp: old[tp] + target.shift for tp in partitions}
    else:
        wanted = ends | old | dict(target.offsets or {})
    return {tp: max(starts[tp], min(wanted[tp], ends[tp])) for tp in partitions}


async def still_there(cluster: ClusterClient, partitions: Iterable[TopicPartition]) -> list[TopicPartition]:
    """Those of the partitions that exist, in order. A group's offsets can outlast their topic."""
    listed = sorted(set(partitions))
    found = await cluster.existing(tp.topic for tp in listed)
    return [at for at in listed if at.topic in found and at.partition < len(found[at.topic].partitions)]
