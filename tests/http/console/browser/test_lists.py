"""Lists of names skip and repeat nothing when they change between two pages."""

import pytest
from playwright.sync_api import expect

from tests.http.console.browser.pages import sees

pytestmark = pytest.mark.toolchain


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def test_the_next_page_begins_after_the_last_name_that_was_shown(cluster, page, visit):
    names = [f"t{n:02}" for n in range(53)]
    for name in names:
        cluster.create_topic(name)
    visit(cluster, "topics", filter="t")
    page.get_by_role("link", name="t00").select_text()  # which holds the list as it is
    cluster.delete_topic("t01")
    sees(page, "Paused while text is selected")
    follow(page, "Next")
    expect(page.locator("td:first-child a").first).to_have_text("t50")
    follow(page, "Previous")
    expect(page.locator("td:first-child a")).to_have_text(names[:1] + names[2:50])


def test_a_group_with_many_partitions_lists_the_furthest_behind_and_all_by_name(cluster, page, visit):
    cluster.create_topic("t", partitions=52)
    cluster.set_offsets("wide", {"t": dict.fromkeys(range(52), 0)})
    cluster.produce("t", "x", partition=51)
    visit(cluster, "group", group="wide")
    rows = page.locator("td:first-child a")
    expect(rows.first).to_have_text("t-51")
    follow(page, "All, by name")
    expect(rows).to_have_text([f"t-{index}" for index in range(50)])
    cluster.produce("t", "x", "y", partition=50)
    follow(page, "Next")
    expect(rows).to_have_text(["t-50", "t-51"])
