"""Delegation tokens, client metrics and features in the browser."""

import pytest

from tests.http.console.browser.pages import search, sees, shot
from tests.support.logins import logged_in
from tests.support.tokens import creation, password_of
from tests.testkit.control.test_client_metrics import as_double, metrics_data, nested, push

pytestmark = pytest.mark.toolchain


def test_a_client_leads_to_what_it_pushed_last(cluster, page, visit):
    visit(cluster, "brokers")
    sees(page, "metadata.version=33")
    page.get_by_role("link", name="The metrics that clients push").click()
    sees(page, "There is no subscription")
    cluster.subscribe_to_client_metrics("a.")
    gauges = [(name, nested(5, nested(1, as_double(value)))) for name, value in [(b"a.<b>", 1234.5), (b"a.r", 0.0002)]]
    push(cluster, metrics_data(*gauges, (b"a.histogram", nested(9))))
    sees(page, "metrics=a.")
    page.get_by_role("link", name=cluster.client_metrics()[0].client_instance_id).click()
    for text in ("a.<b>", "1,234.5", "0.0002", "group_id=billing", "unknown"):
        sees(page, text)
    search(page, "nothing")
    sees(page, "No metric matches.")


def test_a_token_is_shown_without_its_hmac(start_cluster, page):
    cluster = start_cluster(security="SASL_PLAINTEXT", users={"bob": "b"}, config={"delegation.token.secret.key": "k"})
    with logged_in(cluster.bootstrap_servers, "bob", "b") as bob:
        token = bob.request(creation(renewers=["scheduler"], lifetime_ms=60_000))
    cluster.clock.advance(120)
    page.goto(f"{cluster.serve_http(token='sixteen-letters-long')}/#/tokens")
    page.get_by_label("Token", exact=True).fill("sixteen-letters-long")
    with page.expect_response(lambda response: response.url.endswith("/tokens") and response.ok) as answer:
        page.keyboard.press("Enter")
    for text in (token.token_id, "User:scheduler", "expired"):
        sees(page, text)
    shot(page, "tokens")
    assert password_of(token) not in answer.value.text()
