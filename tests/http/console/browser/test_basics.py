"""The console as a person uses it, in headless Chromium."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.raw import RawClient
from tests.support.registry import record_schema
from tests.support.web import Web

pytestmark = pytest.mark.toolchain

HTML = '<img src="x" onerror="document.title = 1"><b>bold</b>'


def test_finding_a_record_from_the_keyboard(cluster, page):
    cluster.produce("orders", '{"item": "Teapot", "id": 12345678901234567890}', *(f"spool {n}" for n in range(500)))
    page.goto(cluster.http_url)
    page.keyboard.press("2")
    expect(page.get_by_role("link", name="orders")).to_be_visible()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("summary")).to_have_count(50)
    page.keyboard.press("/")
    page.keyboard.type("teapot\n")
    expect(page.locator("summary")).to_have_count(1)
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Link to this record").click()
    page.reload()
    expect(page.locator("pre")).to_contain_text('"id": 12345678901234567890')


def test_producing_and_tailing(cluster, page):
    cluster.create_topic("orders")
    page.goto(f"{cluster.http_url}/#/produce?topic=orders")
    page.get_by_label("Value", exact=True).fill("first")
    page.get_by_role("button", name="Produce").click()
    expect(page.get_by_role("status")).to_have_text("Written to partition 0 at offset 0.")
    page.get_by_role("link", name="Records").click()
    page.get_by_role("button", name="Live tail").click()
    expect(page.get_by_text("1 shown · following")).to_be_visible()
    cluster.produce("orders", b"\x00\xff")
    expect(page.locator("summary")).to_contain_text(["00 ff", "first"])


def test_following_a_lagging_group(cluster, page):
    web = Web(cluster.http_url)
    cluster.produce("orders", *"abcde")
    web.do("set-offsets", group="billing", offsets={"orders": 2})
    page.goto(f"{cluster.http_url}/#/groups")
    page.get_by_role("link", name="billing").click()
    expect(page.get_by_role("img", name="Lag: 3")).to_be_visible()
    web.do("set-offsets", group="billing", offsets={"orders": 4})
    expect(page.get_by_role("img", name="Lag: 1")).to_be_visible()
    page.get_by_role("link", name="orders-0").click()
    expect(page.locator("summary code").last).to_have_text("e")
    expect(page.locator("summary")).to_have_count(1)


def test_adding_and_removing_a_fault(cluster, page):
    page.goto(f"{cluster.http_url}/#/faults")
    page.get_by_label("API").fill("Produce")
    page.get_by_role("button", name="Add fault").click()
    expect(page.locator("tbody")).to_contain_text("NOT_LEADER_OR_FOLLOWER")
    (fault,) = Web(cluster.http_url).do("list-faults")
    assert "Produce" in fault["rule"]
    page.get_by_role("button", name="Remove fault").click()
    expect(page.get_by_text("No faults")).to_be_visible()


def test_html_in_records_and_names_stays_text(cluster, page):
    cluster.produce("orders", HTML, key=HTML, headers={HTML: HTML})
    Web(cluster.http_url).do("set-offsets", group=HTML, offsets={"orders": 0})
    page.goto(f"{cluster.http_url}/#/records?topic=orders")
    page.locator("summary").click()
    expect(page.locator("pre")).to_have_text([HTML] * 3)
    expect(page.locator("h3 code")).to_have_text(HTML)
    expect(page.locator("main img, main b")).to_have_count(0)
    page.goto(f"{cluster.http_url}/#/group?{urlencode({'group': HTML})}")
    expect(page.get_by_role("img", name="Lag: 1")).to_be_visible()
    expect(page.locator("h1")).to_have_text(HTML)
    expect(page.locator("main img, main b")).to_have_count(0)


def test_from_a_decoded_record_to_the_difference_between_its_schemas(cluster, page):
    cluster.produce("orders", {"id": 7, "item": "cup"}, schema=record_schema(id="int", item="string"))
    newer = record_schema(id="long", item="string", note=("string", HTML))
    [written] = cluster.produce("orders", {"id": 4711, "item": "teapot"}, schema=newer)
    cluster.produce("orders", written.value[:9])
    page.goto(f"{cluster.http_url}/#/records?topic=orders")
    page.locator("summary", has_text="not decoded").click()
    expect(page.locator("pre")).to_contain_text("00 00 00 00 02")
    expect(page.get_by_text("Not decoded with schema 2: The field 'item' is cut short")).to_be_visible()

    page.get_by_label("Filter").fill("4711")
    page.keyboard.press("Enter")
    expect(page.locator("summary")).to_have_count(1)
    page.locator("summary").click()
    expect(page.locator("pre")).to_contain_text('"id": 4711')
    page.get_by_role("link", name="schema 2").click()
    expect(page.locator("h1")).to_have_text("orders-value")
    page.get_by_role("link", name="Changes from version 1").click()
    expect(page.locator("del")).to_contain_text(['"type": "int"'])
    expect(page.locator("ins")).to_contain_text(['"type": "long"', "<b>bold</b>"])
    expect(page.locator("li")).to_contain_text("The field 'id'")
    expect(page.locator("main img, main b")).to_have_count(0)
    page.keyboard.press("8")
    expect(page.locator("tbody td")).to_have_text(["orders-value", "AVRO", "BACKWARD", "2", "2"])


def test_the_timeline_is_drawn_and_saved_as_a_page_of_its_own(cluster, page, tmp_path):
    cluster.create_topic("t")
    with RawClient(cluster.bootstrap_servers, client_id="<b>x</b>") as client:
        client.request(produce_request("t", batch(b"a")), BY_NAME)
    page.goto(f"{cluster.http_url}/#/journal")
    page.get_by_role("link", name="Timeline").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    download.value.save_as(tmp_path / "timeline.html")
    for url in (page.url, (tmp_path / "timeline.html").as_uri()):
        page.goto(url)
        page.locator(".lane", has_text="<b>x</b>").locator(".mark.write").click()
        expect(page.locator(".details .chosen")).to_contain_text("Produce")
        expect(page.locator(".lanes b")).to_have_count(0)
