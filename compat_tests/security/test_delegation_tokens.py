"""Delegation tokens, request by request."""

import time
from contextlib import ExitStack
from functools import cache

import pytest
from msgspec.structs import replace

from compat_tests.security.secured import PASSWORD
from odradek.broker.security.access import Operation, ResourceType
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.list_config_resources import ListConfigResourcesRequest
from tests.support.logins import acl, greeted, logged_in, set_acls
from tests.support.tokens import creation, description, expiry, log_in_with, renewal, tokens_seen_by
from tests.support.waiting import wait_until

HOUR_MS = 3_600_000
WHO = ("error_code", "principal_type", "principal_name")


@pytest.fixture
def user(secured, admin):
    """Gives a user's connection. No token outlasts the test."""
    set_acls(admin)
    with ExitStack() as stack:

        @cache
        def connection(name):
            return stack.enter_context(logged_in(secured.address("SASL"), name, PASSWORD))

        yield connection
        for token in tokens_seen_by(connection("alice")).values():
            connection(token.principal_name).request(expiry(token))
        wait_until(lambda: not tokens_seen_by(connection("alice")))


def issue(client, request):
    """Kafka's broker learns of a token a moment after its controller has answered."""
    token = client.request(request)
    assert token.error_code == 0
    wait_until(lambda: token.token_id in tokens_seen_by(client))
    return token


def test_creating_tokens(user, admin, transcript):
    set_acls(admin, acl("bob", Operation.CREATE_TOKENS, "User:member", ResourceType.USER))
    for lifetime_ms in (-1, 0, HOUR_MS, 48 * HOUR_MS, 2**63 - 1):
        token = issue(user("bob"), creation(lifetime_ms=lifetime_ms))
        lasts = [moment - token.issue_timestamp_ms for moment in (token.expiry_timestamp_ms, token.max_timestamp_ms)]
        transcript.note(f"lifetime {lifetime_ms}", (*lasts, len(token.token_id), len(token.hmac)))
    for version in (1, 2, 3):
        transcript.ask(f"v{version}", user("bob"), creation(), version, only=WHO)
    transcript.ask("for herself by name", user("nobody"), creation("nobody"), only=WHO)
    transcript.ask("for null", user("bob"), creation(None, owner_type=None), only=WHO)
    transcript.ask("for another, allowed", user("bob"), creation("member"), only=WHO)
    transcript.ask("for another, not allowed", user("bob"), creation("alice"))
    transcript.ask("a renewer that is no user", user("bob"), creation(renewers=["staff"], renewer_type="Group"))
    wait_until(lambda: len(tokens_seen_by(user("alice"))) == 11)
    transcript.check()


def test_who_may_ask_about_tokens(secured, user, admin, transcript):
    token = issue(user("alice"), creation())
    with greeted(secured.address("SASL"), "SCRAM-SHA-256") as holder:
        assert log_in_with(holder, token).error_code == 0
        for label, client in (("without a login", admin), ("logged in by token", holder)):
            for request in (creation(), renewal(token), expiry(token), description()):
                transcript.ask(f"{label}, {request.api.name}", client, request)
    transcript.check()


def test_describing_tokens(user, admin, transcript):
    own = issue(user("bob"), creation(renewers=["viewer", "viewer"]))
    delegated = issue(user("alice"), creation("member"))
    labels = {own.token_id: "bob's", delegated.token_id: "member's"}

    def note(label, name, owners=None):
        transcript.note(label, sorted(labels[token_id] for token_id in tokens_seen_by(user(name), owners)))

    for name in ("alice", "bob", "viewer", "member", "nobody"):
        note(f"{name} sees", name)
    for owners in ([], ["bob"], ["viewer"], ["alice"], ["bob", "member"], ["eve"]):
        note(f"of {owners}", "alice", owners)
    set_acls(admin, acl("nobody", Operation.DESCRIBE, own.token_id, ResourceType.DELEGATION_TOKEN))
    note("with the right to one token", "nobody")
    set_acls(admin, acl("nobody", Operation.DESCRIBE_TOKENS, "User:member", ResourceType.USER))
    note("with the right to one user's", "nobody")
    for version in (1, 2, 3):
        transcript.ask(f"v{version}", user("alice"), description(), version, only=WHO)
    seen = tokens_seen_by(user("viewer"))[own.token_id]
    assert (seen.hmac, seen.issue_timestamp) == (own.hmac, own.issue_timestamp_ms)
    assert (seen.expiry_timestamp, seen.max_timestamp) == (own.expiry_timestamp_ms, own.max_timestamp_ms)
    transcript.check()


def test_renewing_and_expiring_tokens(user, transcript):
    token = issue(user("alice"), creation("bob", ["viewer"], 48 * HOUR_MS))

    def note(label, name, request):
        response = user(name).request(request)
        moment = response.expiry_timestamp_ms
        hours = f"after {round((moment - token.issue_timestamp_ms) / HOUR_MS)} h" if moment > 0 else moment
        transcript.note(label, (ErrorCode(response.error_code).name, hours))

    def expires_at():
        return tokens_seen_by(user("bob"))[token.token_id].expiry_timestamp

    for verb, shape in (("renew", renewal), ("expire", expiry)):
        for name in ("bob", "viewer", "alice", "nobody"):
            note(f"{verb} by {name}", name, shape(token, HOUR_MS))
        for hours in (30, 100):
            note(f"{verb} for {hours} h", "bob", shape(token, hours * HOUR_MS))
        note(f"{verb} for ever", "bob", shape(token, 2**63 - 1))
        note(f"{verb} an unknown one", "bob", shape(replace(token, hmac=b"")))
    for period_ms in (0, -1):
        note(f"renew for {period_ms}", "bob", renewal(token, period_ms))
    moment = user("bob").request(expiry(token, 0)).expiry_timestamp_ms
    wait_until(lambda: expires_at() == moment and time.time() * 1000 > moment + 1)
    for name in ("bob", "nobody"):
        note(f"renew an expired one by {name}", name, renewal(token))
        note(f"expire an expired one later by {name}", name, expiry(token, HOUR_MS))
    note("remove it", "viewer", expiry(token))
    wait_until(lambda: not tokens_seen_by(user("bob")))
    note("remove it again", "viewer", expiry(token))
    transcript.check()


def test_logging_in_with_tokens(secured, user, transcript):
    tokens = {name: issue(user("alice"), creation(name, lifetime_ms=HOUR_MS)) for name in ("alice", "bob")}

    def note(label, token, **how):
        with greeted(secured.address("SASL"), "SCRAM-SHA-256") as client:
            last = log_in_with(client, token, **how)
            minutes = round(last.session_lifetime_ms / 600_000) * 10
            transcript.note(label, (ErrorCode(last.error_code).name, last.error_message, f"{minutes} min"))
            transcript.ask(f"{label}, then", client, ListConfigResourcesRequest(), only="error_code")

    note("a super user's", tokens["alice"])
    note("another's, which a super user asked for", tokens["bob"])
    note("in capitals", tokens["bob"], extension=",tokenauth=TRUE")
    note("without saying so", tokens["bob"], extension="")
    note("saying otherwise", tokens["bob"], extension=",tokenauth=false")
    note("with another's HMAC", replace(tokens["alice"], hmac=tokens["bob"].hmac))
    with greeted(secured.address("SASL"), "SCRAM-SHA-256") as client:
        log_in_with(client, tokens["alice"])
        user("alice").request(expiry(tokens["alice"]))
        wait_until(lambda: tokens["alice"].token_id not in tokens_seen_by(user("alice")))
        transcript.ask(
            "a login that is older than the removal", client, ListConfigResourcesRequest(), only="error_code"
        )
    note("a removed one", tokens["alice"])
    transcript.check()
