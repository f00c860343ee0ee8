"""Queries on the cluster as a whole: what the console may do, traffic and brokers."""

from collections import Counter

import trio

from odradek.broker.settings.listeners import address_text
from odradek.coordinator.controller.features import FEATURES, feature_level
from odradek.http.console.paging import Json, Query, TimeSlice
from odradek.http.console.survey import Survey
from odradek.http.console.topics import count_troubles
from odradek.http.site import Site


async def about(query: Query, site: Site) -> Json:
    """What every view needs to know. It asks no broker, so it also shows whether this process answers."""
    survey = Survey(site.host)
    return {
        "test_controls": site.allows_test_controls,
        "is_current": survey.is_current,
        "brokers_here": list(site.host.brokers),
        "is_whole_cluster": survey.image.brokers.keys() <= site.host.brokers.keys(),
    }


async def traffic(query: Query, site: Site) -> Json:
    """Running totals of clients' requests. The page turns them into rates, so nothing samples while nobody looks."""
    tallies = [
        (source.api, tally)
        for source, tally in site.harness.request_metrics.tallies().items()
        if not source.is_from_broker
    ]
    return {
        "cluster_id": site.host.cluster_id,
        "seconds": trio.current_time(),
        "produced": sum(tally.bytes_in for api, tally in tallies if api == "Produce"),
        "fetched": sum(tally.bytes_out for api, tally in tallies if api == "Fetch"),
        "requests": sum(tally.requests for _, tally in tallies),
        "errors": sum(tally.errors.total() for _, tally in tallies),
    }


async def brokers(query: Query, site: Site) -> Json:
    host, survey, time_slice = site.host, Survey(site.host), TimeSlice()
    await survey.probe()
    image, topics = survey.image, list(survey.image.topics.values())
    leaders: Counter[int | None] = Counter()
    replicas: Counter[int] = Counter()
    for topic in topics:
        for state in topic.partitions:
            leaders[survey.leader_of(state)] += 1
            replicas.update(state.replicas)
            await time_slice.yield_if_used()
    rows = []
    for broker_id in sorted({*image.brokers, *host.brokers}):
        info, state_name = image.brokers.get(broker_id), survey.state_of(broker_id)
        endpoints = info.endpoints if info else ()
        rows.append(
            {
                "id": broker_id,
                "state": state_name,
                "is_controller": broker_id == image.controller_id and state_name == "running",
                "can_be_controlled": broker_id in host.brokers and site.allows_test_controls,
                "rack": info and info.rack,
                "listeners": [f"{one.listener}://{address_text(one.host, one.port)}" for one in endpoints],
                "leaders": None if state_name == "unknown" else leaders[broker_id],
                "replicas": replicas[broker_id],
            }
        )
    return {
        "cluster_id": host.cluster_id,
        "bootstrap_servers": host.bootstrap_servers,
        "brokers": rows,
        "features": {name: feature_level(image, name) for name in FEATURES},
        "topics": len(topics),
        "partitions": leaders.total(),
        "troubles": await count_troubles(survey, topics),
    }
