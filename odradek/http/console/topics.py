"""Queries on topics: their partitions, offsets and settings."""

from odradek.broker.hosting.host import Host
from odradek.broker.replication.partition import Partition
from odradek.broker.settings.topic import describe
from odradek.coordinator.controller.image import Topic
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.http.console.paging import Json, Listing, TimeSlice, page_of
from odradek.http.site import Site
from odradek.testkit.control.locating import topic_named


class OfTopic(Listing, kw_only=True):
    topic: str


def leader_here(host: Host, topic: Topic, index: int) -> Partition | None:
    """A partition's leader, or None if it has none in this process. The console does not wait for one."""
    hosted = host.brokers.get(topic.partitions[index].leader) if index < len(topic.partitions) else None
    partition = hosted.node.replicas.get(topic.name, index) if hosted and hosted.node else None
    return partition if partition and partition.is_leader else None


async def topics(query: Listing, site: Site) -> Json:
    known, time_slice = site.host.best_informed().metadata.image.topics, TimeSlice()
    names, paging = page_of(sorted(query.matching(known), key=lambda name: (name in INTERNAL_TOPICS, name)), query.page)
    rows = []
    for topic in [known[name] for name in names]:
        offsets = size = 0
        for index in range(len(topic.partitions)):
            if partition := leader_here(site.host, topic, index):
                offsets += partition.log.high_watermark - partition.log.start_offset
                size += partition.log.size_bytes
            await time_slice.yield_if_used()
        rows.append(
            {
                "name": topic.name,
                "is_internal": topic.name in INTERNAL_TOPICS,
                "partitions": len(topic.partitions),
                "replicas": len(topic.partitions[0].replicas),
                "under_replicated": sum(len(state.isr) < len(state.replicas) for state in topic.partitions),
                "offline": sum(state.leader < 0 for state in topic.partitions),
                "offsets": offsets,
                "bytes": size,
            }
        )
    return paging | {"rows": rows}


async def partitions(query: OfTopic, site: Site) -> Json:
    topic = topic_named(site.host, query.topic)
    indexes, paging = page_of(range(len(topic.partitions)), query.page)
    rows = []
    for index in indexes:
        state = topic.partitions[index]
        row: Json = {"index": index, "leader": state.leader, "epoch": state.leader_epoch}
        row |= {"replicas": state.replicas, "isr": state.isr}
        if partition := leader_here(site.host, topic, index):
            log = partition.log
            row |= {"start": log.start_offset, "stable": log.last_stable_offset, "watermark": log.high_watermark}
            row |= {"end": log.end_offset, "bytes": log.size_bytes}
        rows.append(row)
    return paging | {"rows": rows}


async def settings(query: OfTopic, site: Site) -> list[Json]:
    node, topic = site.host.best_informed(), topic_named(site.host, query.topic)
    described = describe(node.settings, node.metadata.image.topic_overrides(topic.name))
    return [{"name": one.name, "value": one.value, "source": one.source.name.lower()} for one in described]
