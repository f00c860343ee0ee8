"""Queries on topics: their partitions, offsets and settings."""

from typing import Literal

from odradek.broker.settings.topic import describe
from odradek.coordinator.controller.image import PartitionState, Topic
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.http.console.paging import Json, Listing, Query, TimeSlice, key_of, page_of, page_of_sorted
from odradek.http.console.survey import Survey, Unavailable, partitions_of
from odradek.http.site import Site

Trouble = Literal["offline", "under_replicated"]


class OfTopic(Query, kw_only=True):
    topic: str


class OfPartitions(Listing, kw_only=True):
    """Those of one topic or of all, and perhaps `only` those in one kind of trouble."""

    topic: str | None = None
    only: Trouble | None = None


def troubles_of(survey: Survey, state: PartitionState) -> dict[Trouble, bool]:
    return {
        "offline": survey.leader_of(state) is None,
        "under_replicated": len(survey.in_sync(state)) < len(state.replicas),
    }


async def count_troubles(survey: Survey, topics: list[Topic]) -> dict[Trouble, int | None]:
    """How many partitions are in each kind of trouble. Unknown if that depends on brokers that nobody can ask."""
    if any(survey.state_of(broker_id) == "unknown" for broker_id in survey.image.brokers):
        return {"offline": None, "under_replicated": None}
    counts: dict[Trouble, int] = {"offline": 0, "under_replicated": 0}
    time_slice = TimeSlice()
    for topic in topics:
        for state in topic.partitions:
            for trouble, has_it in troubles_of(survey, state).items():
                counts[trouble] += has_it
            await time_slice.yield_if_used()
    return {**counts}


async def topics(query: Listing, site: Site) -> Json:
    survey = Survey(site.host)
    known = survey.image.topics
    names, paging = page_of(query.matching(known), query.page, lambda name: f"{name in INTERNAL_TOPICS:d}{name}")
    shown = [known[name] for name in names]
    await survey.probe()
    logs = await survey.logs(partitions_of(shown))
    rows = []
    for topic in shown:
        own = [logs.get((topic.name, index)) for index in range(len(topic.partitions))]
        read = [log for log in own if log and not isinstance(log, Unavailable)]
        is_whole = len(read) == len(own)
        row = {
            "name": topic.name,
            "is_internal": topic.is_internal,
            "partitions": len(own),
            "replicas": len(topic.partitions[0].replicas),
            "offsets": sum(log.high_watermark - log.start_offset for log in read) if is_whole else None,
            "bytes": sum(log.size_bytes for log in read) if is_whole else None,
        }
        rows.append(row | {"troubles": await count_troubles(survey, [topic])})
    return paging | {"rows": rows}


async def partitions(query: OfPartitions, site: Site) -> Json:
    survey, time_slice = Survey(site.host), TimeSlice()
    known = survey.image.topics
    chosen = [known[name] for name in sorted(known)] if query.topic is None else [survey.topic(query.topic)]
    await survey.probe()
    listed = []
    for topic, index in partitions_of(chosen):
        if query.only is None or troubles_of(survey, topic.partitions[index])[query.only]:
            listed.append((topic, index))
        await time_slice.yield_if_used()
    shown, paging = page_of_sorted(listed, query.page, lambda at: key_of(at[0].name, at[1]))
    logs = await survey.logs(shown)
    rows = []
    for topic, index in shown:
        state, log = topic.partitions[index], logs[topic.name, index]
        row: Json = {"topic": topic.name, "index": index, "leader": survey.leader_of(state)}
        row |= {"epoch": state.leader_epoch, "replicas": state.replicas, "isr": survey.in_sync(state)}
        if isinstance(log, Unavailable):
            row["cause"] = str(log)
        else:
            row |= {"start": log.start_offset, "stable": log.last_stable_offset, "watermark": log.high_watermark}
            row |= {"end": log.end_offset, "bytes": log.size_bytes}
        rows.append(row)
    return paging | {"rows": rows}


async def settings(query: OfTopic, site: Site) -> list[Json]:
    topic, node = Survey(site.host).topic(query.topic), site.host.best_informed()
    described = describe(node.settings, node.metadata.image.topic_overrides(topic.name))
    return [{"name": one.name, "value": one.value, "source": one.source.name.lower()} for one in described]
