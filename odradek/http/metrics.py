"""`GET /metrics`, in Prometheus's text format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from operator import itemgetter
from typing import TypeVar

import trio
from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from starlette.requests import Request
from starlette.responses import Response

from odradek.broker.hosting.host import Host
from odradek.broker.hosting.node import Node
from odradek.broker.requests.metrics import DURATION_BOUNDS_S, RequestMetrics
from odradek.http.lag import lag_by_group_and_topic
from odradek.http.site import Site
from odradek.wire.errors import ErrorCode

PATH = "/metrics"
MAX_SERIES = 1000
"""For each metric whose labels are names that clients choose."""
OTHER = "(other)"  # no topic can be named so

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Labels = TypeVar("Labels", bound=tuple[str, ...])

_BROKER_GAUGES: dict[str, tuple[str, Callable[[Node], int]]] = {
    "connections": ("Open connections, those of other brokers included.", lambda node: len(node.server.sessions)),
    "controller": ("1 on the controller.", lambda node: node.metadata.image.controller_id == node.id),
    "replicas": ("Replicas held.", lambda node: len(node.replicas.all())),
    "leaders": ("Partitions led.", lambda node: sum(each.is_leader for each in node.replicas.all())),
    "under_replicated_partitions": (
        "Partitions led that have a replica out of sync.",
        lambda node: sum(
            each.is_leader and len(each.state.isr) < len(each.state.replicas) for each in node.replicas.all()
        ),
    ),
    "under_min_isr_partitions": (
        "Partitions led that refuse writes with acks=all.",
        lambda node: sum(each.is_leader and each.is_under_min_isr for each in node.replicas.all()),
    ),
    "offline_partitions": (
        "Partitions with no leader. Only the controller counts them.",
        lambda node: _offline_partitions(node) if node.metadata.image.controller_id == node.id else 0,
    ),
}


class _Scrape:
    """What prometheus_client asks of a registry."""

    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = list(families)

    def collect(self) -> Iterable[Metric]:
        return self._families


async def mount(site: Site) -> None:
    host = site.host
    site.harness.hooks.observe(site.harness.request_metrics)
    process = ProcessCollector(registry=None)

    async def metrics(_: Request) -> Response:
        lag = _bounded(
            "odradek_group_lag_records",
            "Offsets between a group's commits and the high watermarks.",
            ("group", "topic"),
            await lag_by_group_and_topic(host),
        )
        scrape = _Scrape(
            [*_requests(site.harness.request_metrics), *_brokers(host), _log_sizes(host), lag, *process.collect()]
        )
        # The numbers are copies by now, and on a thread their formatting takes turns with the clients.
        text = await trio.to_thread.run_sync(generate_latest, scrape)
        return Response(text, headers={"Content-Type": _CONTENT_TYPE})

    site.add("GET", PATH, metrics)


def _requests(traffic: RequestMetrics) -> Iterator[Metric]:
    names = ["broker", "api", "origin"]
    requests = CounterMetricFamily("odradek_requests", "Requests served.", labels=names)
    errors = CounterMetricFamily("odradek_request_errors", "Error codes in responses.", labels=[*names, "error"])
    bytes_in = CounterMetricFamily("odradek_request_bytes", "Bytes of requests.", labels=names)
    bytes_out = CounterMetricFamily("odradek_response_bytes", "Bytes of responses.", labels=names)
    durations = HistogramMetricFamily(
        "odradek_request_duration_seconds", "From a request's arrival until its response is ready.", labels=names
    )
    bounds = [*(str(float(bound)) for bound in DURATION_BOUNDS_S), "+Inf"]
    for source, tally in traffic.tallies().items():
        labels = [str(source.broker), source.api, "broker" if source.is_from_broker else "client"]
        requests.add_metric(labels, tally.requests)
        bytes_in.add_metric(labels, tally.bytes_in)
        bytes_out.add_metric(labels, tally.bytes_out)
        durations.add_metric(labels, list(zip(bounds, accumulate(tally.durations), strict=True)), tally.total_s)
        for code, count in tally.errors.items():
            errors.add_metric([*labels, ErrorCode(code).name], count)
    yield from (requests, errors, durations, bytes_in, bytes_out)


def _brokers(host: Host) -> Iterator[Metric]:
    up = GaugeMetricFamily("odradek_broker_up", "1 while a broker serves clients.", labels=["broker"])
    for broker_id, hosted in host.brokers.items():
        up.add_metric([str(broker_id)], hosted.node is not None)
    yield up
    for name, (meaning, read) in _BROKER_GAUGES.items():
        gauge = GaugeMetricFamily(f"odradek_{name}", meaning, labels=["broker"])
        for node in host.nodes():
            gauge.add_metric([str(node.id)], read(node))
        yield gauge


def _offline_partitions(node: Node) -> int:
    return sum(state.leader < 0 for topic in node.metadata.image.topics.values() for state in topic.partitions)


def _log_sizes(host: Host) -> Metric:
    sizes: Counter[tuple[str, str]] = Counter()
    for node in host.nodes():
        for partition in node.replicas.all():
            sizes[str(node.id), partition.topic] += partition.log.size_bytes
    return _bounded("odradek_log_size_bytes", "Bytes of a topic's replicas on a broker.", ("broker", "topic"), sizes)


def _bounded(name: str, meaning: str, label_names: Labels, values: Mapping[Labels, int]) -> Metric:
    """The largest values keep their labels, and the rest are added up, so that sums stay right."""
    gauge = GaugeMetricFamily(name, meaning, labels=label_names)
    ranked = sorted(values.items(), key=itemgetter(1), reverse=True)
    for labels, value in sorted(ranked[:MAX_SERIES]):
        gauge.add_metric(labels, value)
    if rest := ranked[MAX_SERIES:]:
        gauge.add_metric([OTHER] * len(label_names), sum(value for _, value in rest))
    return gauge
