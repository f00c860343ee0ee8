"""The fixtures `kafka_cluster` and `kafka_cluster_factory`, and the timeline in a failing test's report.

Every pytest run in an environment with Odradek imports this, so the rest is imported only when a test asks for it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from odradek.cluster.cluster import Cluster

_made_by_factory: list[tuple[Cluster, int]] = []  # each with the number of the test during which it was made
_tests_begun = 0


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "kafka_cluster(brokers=1, config=None, topics=None, seed=None, ...): the arguments of odradek.Cluster for the "
        "kafka_cluster fixture",
    )


@pytest.fixture
def kafka_cluster(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    """A fresh Kafka cluster for this test. `@pytest.mark.kafka_cluster(...)` takes the arguments of `Cluster`."""
    from odradek.cluster.cluster import Cluster

    with Cluster(**_options(request.node)) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def kafka_cluster_factory() -> Iterator[Callable[..., Cluster]]:
    """Starts a cluster from the arguments of `Cluster`. It runs until its `with` block or the session ends."""
    from odradek.cluster.cluster import Cluster

    def start(*arguments: Any, **options: Any) -> Cluster:
        cluster = running.enter_context(Cluster(*arguments, **options))
        _made_by_factory.append((cluster, _tests_begun))
        return cluster

    with ExitStack() as running:
        running.callback(_made_by_factory.clear)
        yield start


def _options(item: pytest.Item) -> dict[str, Any]:
    """Merge the markers of the module, the class and the test, setting by setting. The closest wins."""
    options: dict[str, Any] = {}
    for node in item.listchain():
        for marker in reversed([marker for marker in node.own_markers if marker.name == "kafka_cluster"]):
            if marker.args:
                pytest.fail("kafka_cluster takes keywords only, as in kafka_cluster(brokers=3)", pytrace=False)
            config = {**options.get("config", {}), **(marker.kwargs.get("config") or {})}
            options.update(marker.kwargs, config=config)
    if isinstance(options.get("seed"), str | Path):  # beside the test, wherever pytest is run from
        options["seed"] = Path(item.reportinfo()[0]).parent / options["seed"]
    return options


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup() -> None:
    global _tests_begun
    _tests_begun += 1


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not report.failed or report.when == "teardown":
        return
    clusters = _clusters_of(item)
    if clusters:
        from odradek.cluster.errors import ClusterError

        for cluster in clusters:
            try:
                text = cluster.timeline()
            except ClusterError:  # the test has stopped it
                continue
            where = f" of {cluster.bootstrap_servers}" if len(clusters) > 1 else ""
            report.sections.append((f"Kafka timeline{where}", text))


def _clusters_of(item: pytest.Item) -> list[Cluster]:
    """Return the clusters that the test has from any fixture, and those that it made with the factory."""
    module = sys.modules.get("odradek.cluster.cluster")
    if module is None:
        return []
    given = [value for value in (getattr(item, "funcargs", None) or {}).values() if isinstance(value, module.Cluster)]
    return list(dict.fromkeys([*given, *(cluster for cluster, test in _made_by_factory if test == _tests_begun)]))
