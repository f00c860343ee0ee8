"""The fixtures `kafka_cluster` and `kafka_cluster_factory`, the timeline in a report, and the explorer's options.

Every pytest run in an environment with Odradek imports this, so the rest is imported only when a test asks for it.
"""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

if TYPE_CHECKING:
    from odradek.cluster.cluster import Cluster
    from odradek.explore.pytest_replay import Replay

_made_by_factory: list[tuple[Cluster, int]] = []  # each with the number of the test during which it was made
_tests_begun = 0
_last_test_with_own_cluster = 0

_EXPLORER = "odradek-explorer"
_replaying: list[Replay] = []  # that of the running test, if it has one


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("odradek", "Kafka")
    group.addoption(
        "--kafka-bootstrap-server",
        metavar="ADDRESS",
        help="Run the tests, one at a time, on this Kafka. Those that need Odradek's controls are skipped.",
    )
    group.addoption(
        "--kafka-command-config",
        metavar="FILE",
        help="A client's properties file, if that Kafka needs TLS or SASL. Default: ODRADEK_COMMAND_CONFIG.",
    )
    group.addoption("--kafka-strict", action="store_true", help="Make clients wait and retry wherever Kafka does.")
    group.addoption(
        "--kafka-explore",
        action="store_true",
        help="Run each test that uses kafka_cluster again and again with faults, to find those under which it fails.",
    )
    group.addoption(
        "--kafka-explore-seconds",
        type=float,
        default=60,
        metavar="N",
        help="How long to search for each test. Default: 60.",
    )
    group.addoption("--kafka-replay", metavar="PLAN", help="Run with the faults of a plan that the explorer printed.")
    group.addoption(
        "--kafka-timelines", metavar="FOLDER", help="Save the timeline of each failed test here, as a picture in HTML."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "kafka_cluster(brokers=1, config=None, topics=None, seed=None, ...): the arguments of odradek.Cluster for the "
        "kafka_cluster fixture",
    )
    config.addinivalue_line("markers", "kafka_replay(plan): run with the faults of a plan that --kafka-explore printed")
    config.pluginmanager.register(_SilentMistakes())
    options = config.option
    if not 0 < options.kafka_explore_seconds < 1e6:
        raise pytest.UsageError("--kafka-explore-seconds must be above 0 and below 1000000")
    if options.kafka_bootstrap_server is not None:
        _configure_for_any_kafka(config)
    elif options.kafka_command_config is not None:
        raise pytest.UsageError("--kafka-command-config needs --kafka-bootstrap-server")
    if options.kafka_replay is not None:
        from odradek.commands.plans import BadPlan, parse_plan

        if options.kafka_explore:
            raise pytest.UsageError("--kafka-explore and --kafka-replay exclude each other")
        try:
            parse_plan(options.kafka_replay)
        except BadPlan as error:
            raise pytest.UsageError(f"--kafka-replay: {error}") from None
    if options.kafka_explore:
        from odradek.explore.pytest_runs import Explorer

        if config.getoption("usepdb", False) or config.getoption("trace", False):
            raise pytest.UsageError("--kafka-explore runs without a debugger. Use one with --kafka-replay")
        config.pluginmanager.register(Explorer(options.kafka_explore_seconds), _EXPLORER)


def _configure_for_any_kafka(config: pytest.Config) -> None:
    from odradek.client.addresses import parse_addresses

    options = config.option
    if options.kafka_explore or options.kafka_replay is not None:
        raise pytest.UsageError("--kafka-explore and --kafka-replay need Odradek's own brokers")
    try:
        parse_addresses(options.kafka_bootstrap_server)
    except ValueError as error:
        raise pytest.UsageError(f"--kafka-bootstrap-server: {error}") from None
    if name := options.kafka_command_config or os.environ.get("ODRADEK_COMMAND_CONFIG"):
        options.kafka_command_config = str(config.invocation_params.dir / name)
    if hasattr(options, "numprocesses"):  # pytest-xdist, whose workers would meet in topics of the same name
        options.numprocesses, options.dist, options.tx = 0, "no", []


def pytest_report_header(config: pytest.Config) -> str | None:
    address = config.option.kafka_bootstrap_server
    return f"odradek: the tests use the Kafka at {address}, one at a time" if address else None


def _new_cluster(config: pytest.Config, /, *arguments: Any, **options: Any) -> Cluster:
    if (address := config.option.kafka_bootstrap_server) is None:
        from odradek.cluster.cluster import Cluster

        return Cluster(*arguments, **{"strict": config.option.kafka_strict, **options})
    from odradek.cluster.external import ExternalCluster

    def skip(need: str) -> NoReturn:
        __tracebackhide__ = True
        pytest.skip(f"needs {need}: not possible on the Kafka at {address}")

    return ExternalCluster(address, config.option.kafka_command_config, skip, *arguments, **options)


@pytest.fixture
def kafka_cluster(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    """A fresh Kafka cluster for this test. `@pytest.mark.kafka_cluster(...)` takes the arguments of `Cluster`.

    Its address is in KAFKA_BOOTSTRAP_SERVERS meanwhile.
    """
    global _last_test_with_own_cluster
    _last_test_with_own_cluster = _tests_begun
    item, config = request.node, request.config
    with _new_cluster(config, **_options(item)) as cluster, ExitStack() as meanwhile:
        meanwhile.enter_context(pytest.MonkeyPatch.context()).setenv(
            "KAFKA_BOOTSTRAP_SERVERS", cluster.bootstrap_servers
        )
        explorer = config.pluginmanager.get_plugin(_EXPLORER)
        if explorer and explorer.attempt:
            explorer.attempt.begin(cluster)
            meanwhile.callback(explorer.attempt.end)
        elif (plan := _plan_of(item)) is not None:
            from odradek.explore.pytest_replay import Replay

            _replaying.append(Replay(cluster, plan, config.option.kafka_explore_seconds))
            meanwhile.callback(_replaying.clear)
            meanwhile.callback(_replaying[0].warn_if_unreached)
        yield cluster


def _plan_of(item: pytest.Item) -> str | None:
    plan: str | None = item.config.option.kafka_replay
    if plan is not None or (marker := item.get_closest_marker("kafka_replay")) is None:
        return plan
    if len(marker.args) != 1 or not isinstance(marker.args[0], str) or marker.kwargs:
        pytest.fail("kafka_replay takes one plan, as the text that --kafka-explore printed", pytrace=False)
    return marker.args[0]


@pytest.fixture(scope="session")
def kafka_cluster_factory(pytestconfig: pytest.Config) -> Iterator[Callable[..., Cluster]]:
    """Starts a cluster from the arguments of `Cluster`. It runs until its `with` block or the session ends."""

    def start(*arguments: Any, **options: Any) -> Cluster:
        cluster = running.enter_context(_new_cluster(pytestconfig, *arguments, **options))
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
def pytest_runtest_call() -> Generator[None, Any, None]:
    with _replaying[0].around_call() if _replaying else nullcontext():
        yield


def pytest_enter_pdb() -> None:
    for replay in _replaying:
        replay.watchdog.cancel()


class _SilentMistakes:
    """Warns of what would pass in silence. It is a plugin of its own, as a module can implement a hook only once."""

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """Runs after the test's body, unless that has failed."""
        clusters = _clusters_of(item)
        mistakes = [
            f"{fault!r} never fired. Check its selectors, or assert that its `hits` are 0"
            for cluster in clusters
            for fault in cluster._take_unfired_faults()
        ]
        if clusters and _last_test_with_own_cluster != _tests_begun:
            mistakes += [
                f"The marker {name} has no effect: this test's cluster is not from the fixture kafka_cluster"
                for name in ("kafka_cluster", "kafka_replay")
                if any(_serves_no_test(node, item) for node, _ in item.iter_markers_with_node(name))
            ]
        for mistake in mistakes:
            path, line, _ = item.reportinfo()
            warnings.warn_explicit(pytest.PytestWarning(mistake), None, str(path), (line or 0) + 1)


def _serves_no_test(marked: object, item: pytest.Item) -> bool:
    """Whether no test in a marked module or class has the fixture. The marker of one with both kinds is no mistake."""
    users = (other for other in item.session.items if "kafka_cluster" in getattr(other, "fixturenames", ()))
    return not any(marked in other.listchain() for other in users)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not report.failed or report.when == "teardown":
        return
    clusters = _clusters_of(item)
    if clusters:
        from odradek.cluster.errors import ClusterError

        for number, cluster in enumerate(clusters):
            try:
                text = cluster.timeline()
                if _saves_pictures(item.config):
                    from odradek.explore.pytest_pictures import save_picture

                    text += f"\n{save_picture(item, cluster.timeline_html(item.nodeid), number)}"
            except ClusterError:  # the test has stopped it
                continue
            where = f" of {cluster.bootstrap_servers}" if len(clusters) > 1 else ""
            report.sections.append((f"Kafka timeline{where}", text))


def _saves_pictures(config: pytest.Config) -> bool:
    """Of its runs with faults, the explorer saves the one that it reports."""
    explorer = config.pluginmanager.get_plugin(_EXPLORER)
    return bool(config.option.kafka_timelines) and not (explorer and explorer.attempt and explorer.attempt.watchdog)


def _clusters_of(item: pytest.Item) -> list[Cluster]:
    """Return the clusters that the test has from any fixture, and those that it made with the factory."""
    module = sys.modules.get("odradek.cluster.cluster")
    if module is None:
        return []
    given = [value for value in (getattr(item, "funcargs", None) or {}).values() if isinstance(value, module.Cluster)]
    return list(dict.fromkeys([*given, *(cluster for cluster, test in _made_by_factory if test == _tests_begun)]))
