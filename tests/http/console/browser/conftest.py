"""One browser and two clusters serve all these tests. Each test gets a page of its own, and an empty cluster."""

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


@pytest.fixture(scope="package")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="package")
def context(browser):
    return browser.new_context(timezone_id="America/New_York", viewport={"width": 1280, "height": 800})


@pytest.fixture
def page(context):
    page = context.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    yield page
    page.close()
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
