"""Queries on the cluster as a whole: traffic, brokers and open transactions."""

from collections import Counter

import trio

from odradek.broker.settings.listeners import address_text
from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import Transaction, by_topic
from odradek.http.console.paging import Json, Listing, Query, TimeSlice, page_of
from odradek.http.site import Site
from odradek.wire.errors import Refusal

_LOAD_TIMEOUT_S = 2


async def traffic(query: Query, site: Site) -> Json:
    """Running totals of clients' requests. The page turns them into rates, so nothing samples while nobody looks."""
    tallies = [
        (source.api, tally)
        for source, tally in site.harness.request_metrics.tallies().items()
        if not source.is_from_broker
    ]
    return {
        "seconds": trio.current_time(),
        "produced": sum(tally.bytes_in for api, tally in tallies if api == "Produce"),
        "fetched": sum(tally.bytes_out for api, tally in tallies if api == "Fetch"),
        "requests": sum(tally.requests for _, tally in tallies),
        "errors": sum(tally.errors.total() for _, tally in tallies),
        "test_controls": site.allows_test_controls,
    }


async def brokers(query: Query, site: Site) -> Json:
    host, time_slice = site.host, TimeSlice()
    image = host.best_informed().metadata.image
    leaders: Counter[int] = Counter()
    replicas: Counter[int] = Counter()
    under_replicated = 0
    for topic in list(image.topics.values()):
        for state in topic.partitions:
            leaders[state.leader] += 1
            replicas.update(state.replicas)
            under_replicated += len(state.isr) < len(state.replicas)
            await time_slice.yield_if_used()
    rows = []
    for broker_id, info in sorted(image.brokers.items()):
        is_stopped = broker_id in host.brokers and host.brokers[broker_id].node is None
        rows.append(
            {
                "id": broker_id,
                "state": "stopped" if is_stopped else "fenced" if info.fenced else "running",
                "is_controller": broker_id == image.controller_id and not is_stopped,
                "rack": info.rack,
                "listeners": [f"{one.listener}://{address_text(one.host, one.port)}" for one in info.endpoints],
                "leaders": leaders[broker_id],
                "replicas": replicas[broker_id],
            }
        )
    return {
        "cluster_id": host.cluster_id,
        "bootstrap_servers": host.bootstrap_servers,
        "brokers": rows,
        "topics": len(image.topics),
        "partitions": leaders.total(),
        "under_replicated": under_replicated,
        "offline": sum(count for leader, count in leaders.items() if leader < 0),
    }


async def transactions(query: Listing, site: Site) -> Json:
    found: dict[str, Transaction] = {}
    is_partial = False
    for node in site.host.nodes():
        with trio.move_on_after(_LOAD_TIMEOUT_S) as waiting:
            try:
                known = await node.transactions.describe_all()
                found |= {one.id: one for one in known if one.state is State.ONGOING or one.state.is_ending}
            except Refusal:
                is_partial = True
        is_partial |= waiting.cancelled_caught
    names, paging = page_of(sorted(query.matching(found), key=lambda name: found[name].started_ms), query.page)
    rows = [
        {
            "id": one.id,
            "state": one.state.label,
            "producer_id": one.producer_id,
            "epoch": one.epoch,
            "started": one.started_ms,
            "timeout_ms": one.timeout_ms,
            "partitions": by_topic(one.partitions),
        }
        for one in map(found.__getitem__, names)
    ]
    return paging | {"rows": rows, "is_partial": is_partial}
