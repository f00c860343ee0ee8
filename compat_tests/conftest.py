"""Fixtures that give each test a broker, whichever kind the command line chose."""

from functools import partial
from pathlib import Path

import pytest

pytest.register_assert_rewrite("compat_tests.observer", "compat_tests.tool_comparison", "compat_tests.workload")

from compat_tests.clients.catalog import Launcher  # noqa: E402
from compat_tests.observer import Observer  # noqa: E402
from compat_tests.reference import ReferenceKafka  # noqa: E402
from compat_tests.servers import OdradekServer, RunningServer  # noqa: E402

# Lets a group notice a killed member in seconds. A broker given by --bootstrap-server needs them too.
SETTINGS = {
    "group.min.session.timeout.ms": 1000,
    "group.consumer.min.session.timeout.ms": 1000,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.streams.min.session.timeout.ms": 1000,
    "group.streams.min.heartbeat.interval.ms": 100,
    "group.share.min.record.lock.duration.ms": 1000,
    "group.share.min.heartbeat.interval.ms": 100,
}


def pytest_collection_modifyitems(config, items):
    """A first run downloads and compiles, and the reference Kafka takes seconds to restart."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            if item.get_closest_marker("soak"):
                item.add_marker(pytest.mark.timeout(1800))
            elif item.get_closest_marker("toolchain") or config.getoption("reference_kafka"):
                item.add_marker(pytest.mark.timeout(600))


@pytest.fixture(scope="session")
def shared_server(pytestconfig, tmp_path_factory):
    """One cluster serves all tests, which keep apart by using names of their own."""
    if address := pytestconfig.getoption("bootstrap_server"):
        yield RunningServer(address)
        return
    kind = partial(ReferenceKafka, quick_start=True) if pytestconfig.getoption("reference_kafka") else OdradekServer
    with kind(pytestconfig.getoption("brokers"), SETTINGS, folder=tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def server(shared_server):
    if isinstance(shared_server, RunningServer):
        yield shared_server
        return
    shared_server.start()  # an earlier test may have failed while it was down
    if isinstance(shared_server, OdradekServer):
        yield from _watching_the_log(shared_server)
    else:
        yield shared_server


@pytest.fixture
def own_server(server):
    """The server, for a test that kills it or reads its files."""
    if isinstance(server, RunningServer):
        pytest.skip("needs a broker that the tests started themselves")
    return server


@pytest.fixture
def three_brokers(request, tmp_path):
    """A server with at least three brokers, whatever --brokers says if it is Odradek."""
    option = request.config.getoption
    if option("brokers") < 3 and not option("bootstrap_server") and not option("reference_kafka"):
        with OdradekServer(3, SETTINGS, folder=tmp_path) as server:
            yield from _watching_the_log(server)
    elif len(request.getfixturevalue("observer").broker_ids) >= 3:
        yield request.getfixturevalue("server")
    else:
        pytest.skip("needs three brokers")


@pytest.fixture
def observer(server):
    return Observer(server.bootstrap_servers)


@pytest.fixture
def launcher(server, tmp_path):
    with Launcher(server.bootstrap_servers, tmp_path) as launcher:
        yield launcher


def _watching_the_log(server):
    """Clients retry so well that they can hide a crash in a handler, so a traceback in the log fails the test."""
    size_before = server.log.stat().st_size
    yield server
    logged = server.log.read_bytes()[size_before:].decode(errors="replace")
    print(logged[-20_000:])  # pytest shows it beside a failure
    if "Traceback" in logged:
        pytest.fail("the broker logged a traceback", pytrace=False)
