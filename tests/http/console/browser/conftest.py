"""One tab of a browser and two clusters serve all these tests. Each test gets an empty cluster."""

import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import odradek

expect.set_options(timeout=30_000)

SMALL = {
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "share.coordinator.state.topic.num.partitions": 3,
}


# Views refresh each second, and most of a test's time would go into waiting for that.
REFRESH_SOONER = """{
  const setTimer = setTimeout;
  setTimeout = (work, delay) => setTimer(work, delay === 1000 ? 200 : delay);
}"""


@pytest.fixture(scope="package")
def tab():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "install Chromium"
    with sync_playwright() as playwright:
        # Without a graphics card Chromium emulates one, which doubles its CPU time.
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-software-rasterizer"]
        )
        tab = browser.new_page(timezone_id="America/New_York")
        tab.add_init_script(REFRESH_SOONER)
        yield tab


@pytest.fixture
def page(tab):
    """Loading the console costs more than most tests do, so it stays loaded, at a link that names no view."""
    errors = []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: "Content Security Policy" in message.text and errors.append(message.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 800})
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    tab.evaluate("location.hash = '#/between-tests'")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not errors


@pytest.fixture
def visit(page):
    def visit(cluster, view, **parameters):
        page.goto(f"{getattr(cluster, 'http_url', cluster)}/#/{view}?{urlencode(parameters)}")

    return visit


@pytest.fixture(scope="package")
def one_broker():
    with odradek.Cluster(config=SMALL | {"transaction.partition.verification.enable": False}) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def two_brokers():
    """Nothing is replicated, so what a broker holds goes down with it."""
    unreplicated = ["offsets.topic.replication.factor", "transaction.state.log.replication.factor"]
    unreplicated += ["transaction.state.log.min.isr", "default.replication.factor"]
    with odradek.Cluster(brokers=2, config=SMALL | dict.fromkeys(unreplicated, 1)) as cluster:
        yield cluster


def lent(cluster):
    yield cluster
    for broker in cluster.brokers:
        broker.start()
    cluster.reset()


@pytest.fixture
def cluster(one_broker):
    yield from lent(one_broker)


@pytest.fixture
def pair(two_brokers):
    yield from lent(two_brokers)
