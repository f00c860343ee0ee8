"""The record browser skips and repeats nothing, and shows all of a record."""

import json
import uuid
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from tests.http.console.browser.pages import button, listed, search, sees, to_the_end, turn
from tests.support.raw_transactions import RawTransactions

pytestmark = pytest.mark.toolchain


def offsets(first, last):
    return [(0, offset) for offset in range(first, last)]


def test_pages_go_both_ways_from_an_offset_and_back_keeps_the_place(cluster, page, visit):
    cluster.produce("t", *map(str, range(700)))
    visit(cluster, "records", topic="t", **{"from": "offset", "at": 400})
    assert listed(page) == offsets(400, 450)
    assert turn(page, "Older") == offsets(350, 400)
    assert to_the_end(page, "Newer") == offsets(400, 700)
    assert turn(page, "Older") == offsets(600, 650)
    page.reload()
    assert listed(page) == offsets(600, 650)

    page.locator("summary").nth(40).click()
    link = page.get_by_role("link", name="Link to this record")
    link.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    link.click()
    sees(page, "offset 640 ·")
    page.go_back()
    expect(page.locator("details[open] pre")).to_have_text("640")
    assert (listed(page), page.evaluate("scrollY")) == (offsets(600, 650), scrolled)


def test_a_partition_that_was_read_to_its_end_is_read_again(cluster, page, visit):
    cluster.create_topic("t", partitions=2)
    for partition, count in ((0, 5), (1, 70)):
        cluster.produce("t", *"x" * count, partition=partition)
    visit(cluster, "records", topic="t", **{"from": "oldest"})
    rows = listed(page)
    for partition in (0, 1):
        cluster.produce("t", *"x" * 10, partition=partition)
    rows += to_the_end(page, "Newer")
    assert len(rows) == len(set(rows)) == 95


@pytest.mark.parametrize("count", [240, pytest.param(3000, marks=pytest.mark.soak)])
def test_a_leader_that_is_stopped_for_one_page_loses_no_record(pair, page, visit, count):
    pair.create_topic("t", partitions=2)
    for partition in (0, 1) * 3:
        pair.produce("t", *"x" * (count // 6), partition=partition)
    visit(pair, "records", topic="t", **{"from": "oldest"})
    rows, leader = listed(page), pair.broker(pair.partition("t", 0).leader)
    leader.stop()
    rows += turn(page, "Newer")
    sees(page, "Records of partition 0 are missing: there is no leader")
    leader.start()
    sees(page, "were missing when this list was loaded")
    rows += to_the_end(page, "Newer")
    assert len(rows) == len(set(rows)) == count


def test_a_page_that_the_network_lost_can_be_tried_again(cluster, page, visit):
    cluster.produce("t", *"x" * 60)
    visit(cluster, "records", topic="t")
    listed(page)
    page.route("**/api/records", lambda route: route.abort())
    button(page, "Older").click()
    sees(page, "The broker does not answer.")
    page.unroute("**/api/records")
    assert turn(page, "Try again") == offsets(0, 10)[::-1]
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_row_that_is_opened_during_a_refresh_of_the_tail_stays_open(cluster, page, visit):
    cluster.create_topic("t")
    producer = RawTransactions(cluster.bootstrap_servers)
    producer.init()
    producer.write("t", b"first")
    visit(cluster, "records", topic="t", tail=1)
    sees(page, "1 shown · following")
    held = []
    with page.expect_request("**/api/records"):
        page.route("**/api/records", lambda route: held.append(route), times=1)
    cluster.produce("t", "second")
    producer.end(commit=True)
    page.locator("summary").click()
    for route in held:
        route.continue_()
    sees(page, "Paused while a row is open")
    expect(page.locator("summary .badge").last).to_have_text("committed")
    expect(page.locator("details[open] pre")).to_have_text("first")
    page.locator("summary").click()
    expect(page.locator("summary code")).to_have_text(["second", "first"])


def test_the_tail_lists_each_record_once_across_a_restart_a_burst_and_a_new_topic(pair, page, visit):
    pair.create_topic("t", partitions=2)
    pair.produce("t", "a", "b", partition=0)
    visit(pair, "records", topic="t", tail=1)
    sees(page, "2 shown · following")
    leader = pair.broker(pair.partition("t", 0).leader)
    leader.stop()
    sees(page, "Records of partition 0 are missing")
    leader.start()
    pair.produce("t", "c", partition=0)
    expect(page.locator("summary code")).to_have_text(["c", "b", "a"])

    pair.produce("t", *"x" * 517, partition=0)
    sees(page, "500 shown · earlier ones are under Older")
    expect(page.locator("summary").first).to_have_attribute("data-key", "0:519")
    assert listed(page) + turn(page, "Older") == offsets(0, 520)[::-1]

    button(page, "Live tail").click()
    sees(page, "50 shown · following")
    pair.delete_topic("t")
    pair.produce("t", "new", timestamp=1)
    expect(page.locator("summary code")).to_have_text(["new"])
    sees(page, "The topic was deleted and made anew")


def test_long_and_binary_headers_are_shown_whole(cluster, page, visit):
    trace = "\n".join(f"\tat shop.Billing.charge(Billing.java:{line})" for line in range(120))
    cluster.produce("t", "v", headers={"id": bytes(range(100)), "trace": trace})
    visit(cluster, "records", topic="t")
    page.locator("summary").click()
    expect(page.locator("pre").last).to_contain_text("Billing.java:119)")
    assert page.locator("pre").last.inner_text() == trace
    expect(page.locator("pre.dump")).to_contain_text("000060  60 61 62 63")


def test_a_time_is_local_and_always_counts(cluster, page, visit):
    midnight = datetime(2026, 12, 30, tzinfo=timezone(timedelta(hours=-5)))
    cluster.create_topic("t", config={"retention.ms": -1, "message.timestamp.after.max.ms": 2**62})
    for hours in (-1, 0, 8, 9):
        cluster.produce("t", "x", timestamp=int((midnight + timedelta(hours=hours)).timestamp() * 1000))
    visit(cluster, "records", topic="t")
    for at, first in [("2026-12-30", 1), ("2026-12-30 9:00", 3), ("2026-12-30T04:00Z", 0), ("2", 2)]:
        page.get_by_label("Start from").select_option("Newest")
        page.get_by_label("At", exact=True).fill(at)
        assert turn(page, "Search") == offsets(first, 4)
    visit(cluster, "records", topic="t", at="2026-12-30 9:00")
    sees(page, "1 shown · from 2026-12-30 09:00:00")
    for at, message in [("2026-02-30", "Give a time as"), ("1960-01-01", "in 1970 or later")]:
        visit(cluster, "records", topic="t", at=at)
        sees(page, message)


def test_a_filter_finds_what_was_copied_from_the_list_and_goes_with_the_tail(cluster, page, visit):
    cluster.produce("t", '{"id":1,"item":"cup"}', b"\x00\xff", "two\n  lines", None, '{"id":2}')
    visit(cluster, "records", topic="t", **{"from": "oldest"})
    listed(page)
    for offset, copied in enumerate(page.locator("summary > :nth-child(5)").all_inner_texts()):
        search(page, copied + " ")
        assert listed(page) == [(0, offset)]
    search(page, "teapot")
    sees(page, "No record matches.")

    page.get_by_label("Filter").fill("cup")
    button(page, "Live tail").click()
    sees(page, "1 shown · following")
    search(page, "id")
    sees(page, "2 shown · following")
    search(page, "id >= 2", "JSON field")
    cluster.produce("t", '{"id":0}', '{"id":3}')
    expect(page.locator("summary code")).to_have_text(['{"id": 3}', '{"id": 2}'])
    search(page, "id >=", "JSON field")
    sees(page, "such as customer.id = 7")


def test_what_a_search_found_is_downloaded_whole(cluster, page, visit):
    orders = [{"n": n, "text": "x" * 3000 * (n == 70)} for n in range(200)]
    cluster.produce("t", *orders, key=b"\xff")
    visit(cluster, "records", topic="t", field="n >= 70")
    with page.expect_download() as download:
        button(page, "Download").click()
    lines = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert [json.loads(line["value"]) for line in lines] == orders[70:]
    assert (lines[0]["offset"], lines[0]["key_base64"]) == (70, "/w==")
    sees(page, "Saved 130 records.")


def test_rows_tell_apart_what_looks_alike(cluster, page, visit):
    key = str(uuid.UUID(int=2**128 - 1))
    cluster.produce("t", "null", None, json.dumps({"items": list(range(30_000))}), key=key)
    producer = RawTransactions(cluster.bootstrap_servers)
    producer.init()
    producer.write("t", b"open")
    cluster.produce("t", "behind it")
    visit(cluster, "records", topic="t", **{"from": "oldest"})
    rows = page.locator("summary")
    expect(rows.nth(0).locator(".badge")).to_have_count(0)
    expect(rows.nth(1).locator(".badge")).to_have_text("tombstone")
    expect(rows.nth(3)).to_contain_text("last stable offset")
    expect(rows.nth(4)).to_contain_text("unstable")
    assert rows.first.locator("> :nth-child(4)").evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    rows.nth(2).click()
    expect(page.locator("pre").last).to_contain_text("29999")
    sees(page, "Value · JSON · 194.2 KiB")
    producer.end(commit=False)
    expect(rows.nth(3).locator("> :last-child")).to_have_text("aborted")
    expect(rows.nth(4)).not_to_contain_text("unstable")
