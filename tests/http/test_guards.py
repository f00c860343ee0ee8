import pytest

import odradek
from odradek.commands.base import path_of
from odradek.testkit.control.registry import known_commands
from tests.support.web import Web

TOKEN = "a-token-of-some-length"
AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1234"}, 200),
        ({"Host": "[::1]:1234"}, 200),
        ({"Host": ""}, 200),
        ({"Host": "localhost:1234", "Origin": "http://localhost:1234", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Content-Type": "Application/JSON; charset=utf-8"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "localhost:80@other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1234", "Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "text/plain; application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Content-Type": ""}, 415),
    ],
)
def test_only_programs_and_our_own_pages_get_in(shared_web, headers, status):
    assert shared_web.post("describe-cluster", headers=headers).status == status


def test_another_origin_is_granted_nothing_and_can_embed_nothing(shared_web):
    asked = {"Origin": "http://other.example", "Access-Control-Request-Method": "POST"}
    answer = shared_web.send("OPTIONS", "/v1/reset", headers=asked)
    assert answer.status == 403
    assert not [name for name in answer.headers if name.lower().startswith("access-control")]
    for path in ("/metrics", "/health"):
        assert shared_web.get(path, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}).status == 403
    assert shared_web.get("/health", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).status == 200


def test_with_a_token_all_but_health_needs_it(cluster):
    url = cluster.serve_http(token=TOKEN)
    for stranger in (Web(url), Web(url, TOKEN[:-1]), Web(url, TOKEN + "é")):
        assert stranger.get("/health").status == 200
        answers = [stranger.post("describe-cluster"), *map(stranger.get, ("/metrics", "/openapi.json", "/nothing"))]
        assert [answer.status for answer in answers] == [401] * 4
    web = Web(url, TOKEN)
    assert web.post("describe-cluster", headers={"Host": "kafka:8080"}).status == 200
    assert web.post("describe-cluster", headers={"Origin": "http://other.example"}).status == 403


@pytest.mark.parametrize(
    "options",
    [
        {"security": "SASL_PLAINTEXT"},
        {"security": "SSL"},
        {"config": {"authorizer.class.name": AUTHORIZER, "allow.everyone.if.no.acl.found": True}},
    ],
    ids=["SASL", "client certificates", "ACLs"],
)
def test_brokers_that_ask_who_their_clients_are_get_no_open_port(start_cluster, options):
    cluster = start_cluster(**options)
    with pytest.raises(odradek.ClusterError, match="HTTP needs a token"):
        cluster.serve_http()
    web = Web(cluster.serve_http(token=TOKEN), TOKEN)
    web.do("produce", topic="orders", records=[{"value": "one teapot"}])
    assert len(web.do("read-records", topic="orders")) == 1


def test_an_open_port_shuts_when_a_broker_with_an_authorizer_is_added(cluster, web):
    assert web.post("list-topics").status == 200
    cluster.add_broker({"authorizer.class.name": AUTHORIZER, "allow.everyone.if.no.acl.found": True})
    assert web.post("list-topics").status == 403


@pytest.mark.parametrize("token", ["", "short", "two words in a long token"])
def test_a_weak_or_unsendable_token_is_refused(cluster, token):
    with pytest.raises(odradek.ClusterError, match="the HTTP token"):
        cluster.serve_http(token=token)


def test_lasting_data_is_out_of_reach_of_test_controls(start_cluster, tmp_path):
    web = Web(start_cluster(data_dir=tmp_path).http_url)
    web.do("produce", topic="orders", records=[{"value": "one teapot"}])
    controls = [path_of(shape).removeprefix("/v1/") for shape in known_commands().values() if shape.test_control]
    assert {"advance-clock", "reset", "restore-snapshot", "add-fault", "kill-broker", "delete-topic"} <= set(controls)
    for command in controls:
        answer = web.post(command)
        assert answer.status == 403 and "--allow-test-controls" in answer.json["error"]
    assert len(web.do("read-records", topic="orders")) == 1


def test_test_controls_can_be_allowed_on_lasting_data(start_cluster, tmp_path):
    web = Web(start_cluster(data_dir=tmp_path).serve_http(allow_test_controls=True))
    web.do("kill-broker", broker=1)
    assert web.get("/health").status == 503
