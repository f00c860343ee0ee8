"""What is unknown is shown as unknown, and a page that is out of date says so."""

import os
import re
import signal

import pytest
from confluent_kafka import Consumer
from playwright.sync_api import expect

from odradek.cluster.child_process import shared_child
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupRequestProtocol
from tests.http.console.browser.pages import button, confirm, sees
from tests.support.raw import RawClient
from tests.support.raw_transactions import RawTransactions
from tests.support.registry import record_schema
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain


def test_the_only_broker_is_killed_and_started_again(cluster, page, visit):
    cluster.create_topic("t", partitions=2)
    cluster.brokers[0].kill()
    visit(cluster, "brokers")
    expect(page.locator("tbody .badge")).to_have_text("stopped")
    page.get_by_role("link", name="Without a leader 2").click()
    expect(page.locator("td:first-child")).to_have_text(["t-0", "t-1"])
    expect(page.locator("td:last-child")).to_have_text(["unknown", "unknown"])
    page.keyboard.press("2")
    expect(page.get_by_role("link", name="2 without a leader")).to_be_visible()
    page.keyboard.press("8")
    expect(page.get_by_role("alert")).to_have_text("No broker is running.")
    page.keyboard.press("1")
    button(page, "Start broker 1").click()
    expect(page.locator("tbody .badge")).to_have_text(["running", "controller"])
    confirm(page, "Stop broker 1", "Stop")
    assert not cluster.brokers[0].is_running()


def test_lists_say_that_a_coordinator_is_down(pair, page, visit):
    pair.produce("t", "a")
    pair.set_offsets("billing", {"t": 0})
    coordinator = pair.broker(pair.coordinator(group="billing"))
    RawTransactions(pair.bootstrap_servers.split(",")[0]).init()
    coordinator.stop()
    visit(pair, "groups")
    sees(page, "Some groups may be missing")
    expect(page.get_by_text("No groups.")).to_have_count(0)
    visit(pair, "group", group="billing")
    sees(page, "The group's coordinator is not available")
    visit(pair, "transactions")
    sees(page, "Some transactions may be missing")
    expect(page.get_by_text("No transaction is open.")).to_have_count(0)


def test_the_list_of_subjects_says_that_its_topic_has_no_leader(pair, page, visit):
    pair.create_topic("_schemas", config={"cleanup.policy": "compact"})
    pair.produce("users", {"id": 7}, schema=record_schema(id="int"))
    pair.broker(pair.partition("_schemas", 0).leader).stop()
    visit(pair, "subjects")
    sees(page, "Some subjects and versions may be missing")
    sees(page, "users-value")


def test_a_partition_without_a_leader_has_no_lag_and_its_records_give_that_cause(pair, page, visit):
    pair.create_topic("t", partitions=2)
    coordinator = pair.coordinator(group="billing")
    index = next(index for index in (0, 1) if pair.partition("t", index).leader != coordinator)
    pair.produce("t", "a", "b", partition=index)
    pair.set_offsets("billing", {"t": {index: 1}})
    pair.broker(3 - coordinator).stop()
    visit(pair, "record", topic="t", partition=index, offset=0)
    sees(page, f"Partition {index} cannot be read: there is no leader")
    visit(pair, "group", group="billing")
    expect(page.get_by_role("img", name="Lag: unknown")).to_be_visible()
    page.keyboard.press("3")
    expect(page.locator("td:last-child")).to_have_text("unknown")


def test_records_that_retention_took_count_as_lag_and_as_deleted_unread(cluster, page, visit):
    cluster.create_topic("t", config={"retention.ms": 3_600_000})
    cluster.produce("t", *"x" * 100)
    cluster.set_offsets("billing", {"t": 10})
    cluster.clock.advance(7200)
    wait_until(lambda: cluster.start_offsets("t") == {0: 100})
    visit(cluster, "group", group="billing")
    expect(page.get_by_role("img", name="Lag: 90")).to_be_visible()
    sees(page, "90 offsets were deleted before this group read them")
    visit(cluster, "record", topic="t", partition=0, offset=10)
    sees(page, "It was deleted: the partition starts at offset 100.")


def test_a_view_says_that_it_is_paused_or_that_the_server_is_silent(cluster, page, visit):
    cluster.create_topic("first")
    visit(cluster, "topics")
    page.get_by_role("link", name="first").select_text()
    cluster.create_topic("second")
    sees(page, "Paused while text is selected")
    page.evaluate("getSelection().empty()")
    sees(page, "second")
    os.kill(shared_child().pid, signal.SIGSTOP)
    try:
        sees(page, "The broker has not answered for")
    finally:
        os.kill(shared_child().pid, signal.SIGCONT)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_chart_keeps_its_past_across_a_reload(cluster, page, visit):
    cluster.produce("t", *"x" * 7)
    cluster.set_offsets("charted", {"t": 0})
    visit(cluster, "group", group="charted")
    sees(page, "peak 7")
    cluster.set_offsets("charted", {"t": 7})
    page.reload()
    expect(page.get_by_role("img", name="Lag: 0")).to_be_visible()
    sees(page, "peak 7")


def causes(page):
    return page.locator("table").last.locator("tbody tr")


def test_a_member_of_the_new_protocol_that_leaves_is_named_with_the_time(cluster, page, visit):
    cluster.create_topic("t")
    settings = {"group.id": "g", "client.id": "billing-1", "group.protocol": "consumer"}
    consumer = Consumer({"bootstrap.servers": cluster.bootstrap_servers} | settings)
    consumer.subscribe(["t"])
    cluster.wait_for_group("g")
    consumer.close()
    visit(cluster, "group", group="g")
    expect(causes(page).first).to_have_text(re.compile(r"^\d{4}-\d\d-\d\d \d\d:.*billing-1 at 127\.0\.0\.1.* left$"))


def test_a_classic_member_that_is_killed_and_replaced_gives_both_causes(cluster, page, visit):
    protocols = [JoinGroupRequestProtocol(name="range", metadata=b"")]
    join = JoinGroupRequest(
        group_id="g", session_timeout_ms=6000, rebalance_timeout_ms=1000, protocol_type="other", protocols=protocols
    )
    for name in ("killed", "successor"):
        with RawClient(cluster.bootstrap_servers, client_id=name) as client:
            cluster.coordinator(group="g")
            wait_until(lambda client=client: not client.request(join, 3).error_code)
    visit(cluster, "group", group="g")
    of_the_second = causes(page).filter(has=page.get_by_role("cell", name="2", exact=True))
    expect(of_the_second).to_have_text([re.compile(r"killed at .* in time"), re.compile(r"successor at .* joined")])


def test_the_journal_can_be_read_and_walked(cluster, page, visit):
    cluster.create_topic("t")
    error = "NOT_ENOUGH_REPLICAS_AFTER_APPEND"
    cluster.fault("Produce", error=error)
    producer = RawTransactions(cluster.bootstrap_servers)
    for _ in range(3):
        producer.produce("t", b"x")
    visit(cluster, "journal", error=20)
    rows = page.locator("summary")
    expect(rows).to_have_count(3)
    assert rows.first.locator("> :last-child").evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    for count in (4, 5):
        page.keyboard.press("j")
        page.keyboard.press("j")
        focused = page.locator(":focus").get_attribute("data-key")
        producer.produce("t", b"x")
        expect(rows).to_have_count(count)
        expect(page.locator(":focus")).to_have_attribute("data-key", focused)
    expect(rows.last).to_be_focused()
