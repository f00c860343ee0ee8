"""Share groups and streams groups."""

import pytest
from playwright.sync_api import expect

from tests.http.console.browser.pages import button, confirm, sees, shot
from tests.support.share_consumers import ACCEPT, RELEASE, Queue, acks
from tests.support.streams import Coordinator, counting, set_group_settings

pytestmark = pytest.mark.toolchain


def rows_under(page, heading):
    return page.locator(f"h2:text-is('{heading}') ~ .card").first.locator("td")


def test_a_share_group_has_its_lag_and_its_records_in_flight_and_is_reset(cluster, page, visit):
    cluster.produce("jobs", *"x" * 10)
    with Queue(cluster, "jobs", {"share.record.lock.duration.ms": 60_000}).consumer() as consumer:
        assert consumer.take() == [(0, 9, 1)]
        assert not consumer.acknowledge(acks(0, 1, ACCEPT), acks(2, 2, RELEASE), acks(3, 5, ACCEPT))
        visit(cluster, "groups")
        expect(page.locator("td")).to_have_text(["g", "Empty", "share", "jobs", "0", "5"])
        page.get_by_role("link", name="g", exact=True).click()
        expect(rows_under(page, "Partitions, furthest behind first").last).to_have_text("5")
        expect(rows_under(page, "Records in flight")).to_contain_text(["available", "acknowledged", "acquired"])
        shot(page, "share")
    button(page, "Reset offsets").click()
    button(page, "Preview").click()
    expect(page.locator("td[data-title=After]")).to_have_text("0")
    confirm(page, "Apply", "Move the offsets")
    expect(page.get_by_role("img", name="Lag: 10")).to_be_visible()


def test_a_streams_group_has_its_tasks_and_says_which_topic_it_lacks(cluster, page, visit):
    set_group_settings(cluster.bootstrap_servers, "g")
    with Coordinator(cluster.bootstrap_servers, "g", "app") as coordinator:
        thread = coordinator.thread("a", counting())
        thread.join()
        visit(cluster, "group", group="g")
        sees(page, "NotReady")
        expect(rows_under(page, "Topology")).to_contain_text(["orders missing"])
        cluster.create_topic("orders", partitions=2)
        coordinator.settle(thread)
        expect(rows_under(page, "Members")).to_contain_text(["app", "0_0 0_1"])
        expect(rows_under(page, "Topology")).to_contain_text(["orders 2 partitions", "changelog 2 partitions"])
        shot(page, "streams")
