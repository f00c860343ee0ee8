import json
import re
import socket
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

import odradek
from odradek.commands.base import path_of
from odradek.http.commands import is_wait
from odradek.http.connections import MAX_CONNECTIONS
from odradek.http.exchange import MAX_BODY_BYTES
from odradek.testkit.control.registry import known_commands
from tests.entry_points.programs import output_of
from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.waiting import wait_until
from tests.support.web import Web

HEAD = "POST /v1/{} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{}\r\n\r\n"


def post_on(line, command, **fields):
    body = json.dumps(fields)
    line.sendall((HEAD.format(command, f"Content-Length: {len(body)}") + body).encode())


def test_a_fault_added_over_http_meets_a_client_and_shows_in_the_journal(web, raw):
    web.do("create-topic", name="orders")
    fault = web.do("add-fault", api="Produce", error="NOT_ENOUGH_REPLICAS", times=1)
    for expected in (19, 0):
        response = raw.request(produce_request("orders", batch(b"one teapot")), BY_NAME)
        assert response.responses[0].partition_responses[0].error_code == expected
    assert web.do("describe-fault", id=fault["id"])["hits"] == 1
    assert [record["value"] for record in web.do("read-records", topic="orders")] == ["one teapot"]
    assert [entry["errors"] for entry in web.do("read-journal", api="Produce")] == [["NOT_ENOUGH_REPLICAS"], []]


def test_health_follows_the_brokers_and_the_port_outlives_them(start_cluster):
    web = Web(start_cluster(brokers=2).http_url)
    seen = []
    for command, broker in (("kill-broker", 2), ("kill-broker", 1), ("start-broker", 1), ("start-broker", 2)):
        web.do(command, broker=broker)
        answer = web.get("/health")
        seen.append((answer.status, answer.json["status"]))
    assert seen == [(200, "degraded"), (503, "down"), (200, "degraded"), (200, "ok")]


@pytest.mark.parametrize(
    ("command", "body", "field"),
    [
        ("create-topic", {}, "name"),
        ("create-topic", {"name": 3}, "name"),
        ("create-topic", {"name": "t", "partitions": 2**70}, "partitions"),
        ("create-topic", {"name": "t", "partitons": 3}, "partitons"),
        ("apply-seed", {"seed": {"topics": {"t": {"partitions": 2**70}}}}, "seed.topics[...].partitions"),
        ("create-topic", {"name": "t", "config": {"retention.ms": []}}, "config[...]"),
        ("produce", {"topic": "t", "records": [{}, {"partition": -1}]}, "records[1].partition"),
        ("produce", {"topic": "t", "records": [{"valeu": 1}]}, "records[0].valeu"),
        ("add-fault", {"disconnect": "sometimes"}, "disconnect"),
        ("add-fault", {"api": "Prodcue", "delay_s": 1}, "api"),
        ("add-fault", {"api": "Produce", "error": "NO_SUCH_ERROR"}, "error"),
    ],
)
def test_bad_input_names_the_field(shared_web, command, body, field):
    answer = shared_web.post(command, body)
    assert 400 <= answer.status < 500
    assert answer.json["field"] == field


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b"null", b'{"topic": "\xff"}', b'{"topic": "\\ud800"}', b'{"records": [{"value": ' + b"[" * 100_000],
    ids=lambda body: repr(body[:20]),
)
def test_a_body_that_is_no_json_object_is_refused(shared_web, body):
    answer = shared_web.post("produce", body)
    assert (answer.status, answer.json["code"]) == (400, "bad_request")


@pytest.mark.parametrize("body", [b"", b"\xef\xbb\xbf{}\r\n", b" \n"])
def test_an_empty_body_and_a_byte_order_mark_are_read(shared_web, body):
    assert shared_web.post("describe-cluster", body).json["controller"] == 1


def test_mistakes_get_their_status_and_a_hint(shared_web):
    typo = shared_web.post("CreateTopic")
    assert typo.status == 404 and "/v1/create-topic" in typo.json["error"]
    wrong_method = shared_web.get("/v1/describe-cluster")
    assert (wrong_method.status, wrong_method.headers["Allow"]) == (405, "POST")
    assert shared_web.post("list-faults?topic=orders").status == 400
    refused = shared_web.post("kill-broker", {"broker": 7})
    assert refused.status == 422 and "no broker 7" in refused.json["error"]
    late = shared_web.post("wait-for-group", {"group": "billing", "timeout_s": 0})
    assert (late.status, late.json["code"]) == (504, "timed_out")


def test_a_large_body_is_refused_before_it_is_sent(shared_web):
    with shared_web.connect() as line:
        line.sendall(HEAD.format("produce", f"Content-Length: {MAX_BODY_BYTES + 1}").encode())
        assert line.recv(12) == b"HTTP/1.1 413"


def test_a_large_body_of_unknown_length_is_refused_at_the_limit(shared_web):
    with shared_web.connect() as line:
        line.sendall(HEAD.format("produce", "Transfer-Encoding: chunked").encode())
        line.sendall(b"%x\r\n" % (2 * MAX_BODY_BYTES) + b" " * (MAX_BODY_BYTES + 1))
        assert line.recv(12) == b"HTTP/1.1 413"


def test_a_client_that_sends_all_before_it_reads_still_gets_the_refusal(shared_web):
    assert shared_web.post("produce", b" " * (MAX_BODY_BYTES + 1)).status == 413
    assert shared_web.post("no-such-command", b" " * (MAX_BODY_BYTES // 2)).status == 404


def test_a_wait_holds_up_no_other_command(web):
    web.do("create-topic", name="orders")
    with web.connect() as line:
        post_on(line, "wait-for-records", topic="orders")
        web.do("produce", topic="orders", records=[{"value": "one teapot"}])
        assert line.recv(12) == b"HTTP/1.1 200"


def test_waits_end_with_their_senders_and_free_their_places(web):
    web.do("create-topic", name="orders")
    for _ in range(MAX_CONNECTIONS + 1):
        with web.connect() as line:
            post_on(line, "wait-for-records", topic="orders", timeout_s=1e6)

    def is_served():
        try:
            return web.get("/health").status == 200
        except OSError:
            return False

    wait_until(is_served)


def test_a_client_that_closes_as_its_reply_ends_is_not_kept_as_idle(shared_web):
    for bytes_first in (0, 1) * 50:
        with shared_web.connect() as line:
            line.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            line.recv(bytes_first)
            line.shutdown(socket.SHUT_WR)
            while line.recv(1000):  # times out unless the server closes too
                pass
    assert shared_web.get("/health").status == 200


def test_one_connection_carries_many_requests(shared_web):
    with closing(HTTPConnection(*shared_web.address, timeout=60)) as connection:
        for path, status in (("/v1/list-topics", 200), ("/v1/nothing", 404)) * 20:
            connection.request("POST", path, "{}", {"Content-Type": "application/json"})
            response = connection.getresponse()
            assert (response.status, response.will_close) == (status, False) and response.read()


@pytest.mark.parametrize(
    "data",
    [
        b"\x00\x00\x00\x0a\x00\x12\x00\x00\x00\x00\x00\x01\xff\xff",
        b"GET /health HTTP/1.1\r\nHost: \xff\r\n\r\n",
        b"GET /\xff%ff HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\xff" * 40,
        HEAD.format("reset", "Content-Length: 10").encode() + b"{",
    ],
)
def test_a_broken_request_costs_one_connection(shared_web, data):
    with shared_web.connect() as line:
        line.sendall(data)
        line.shutdown(socket.SHUT_WR)
        assert b"HTTP/1.1 200" not in line.makefile("rb").read()
    assert shared_web.get("/health").status == 200


def test_a_cluster_stops_and_frees_its_port_although_a_client_does_not_read():
    with odradek.Cluster() as cluster:
        web = Web(cluster.http_url)
        for _ in range(10):
            web.do("produce", topic="large", records=[{"value": "x" * 900_000}])
        line = web.connect()
        post_on(line, "read-records", topic="large")
        assert line.recv(12) == b"HTTP/1.1 200"
    with line, socket.create_server(web.address):
        pass


def test_the_port_opens_once_and_a_taken_one_is_explained(start_cluster):
    first, second = start_cluster(), start_cluster()
    assert first.http_url == first.http_url
    with pytest.raises(odradek.ClusterError, match="served already"):
        first.serve_http()
    with pytest.raises(odradek.ClusterError, match="the port is in use"):
        second.serve_http(Web(first.http_url).address[1])
    assert Web(second.http_url).do("describe-cluster")["cluster_id"] == second.cluster_id


def test_openapi_describes_every_command_and_its_references_resolve(shared_web):
    answer = shared_web.get("/openapi.json")
    paths, schemas = answer.json["paths"], answer.json["components"]["schemas"]
    assert set(paths) >= {"/health", "/metrics", *map(path_of, known_commands().values())}
    assert set(re.findall(r'"#/components/schemas/(.*?)"', answer.body.decode())) <= set(schemas)
    assert schemas["CreateTopic"]["required"] == ["name"]
    assert paths["/v1/reset"]["post"]["x-test-control"]
    assert "StartCluster" not in schemas and "ServeHttp" not in schemas


def test_only_harmless_commands_are_cancelled_when_their_sender_leaves():
    waits = [shape for shape in known_commands().values() if is_wait(shape)]
    assert waits and not any(shape.test_control for shape in waits)


def test_no_http_library_is_loaded_until_the_port_opens():
    script = "import sys, odradek.cli.serving, odradek.cli.cluster_child; print(*sys.modules)"
    assert not {"hypercorn", "starlette", "prometheus_client"} & set(output_of(sys.executable, "-c", script).split())


def test_the_manual_names_no_route_that_is_missing():
    page = (Path(__file__).parents[2] / "docs/http.md").read_text(encoding="utf-8")
    table = page.partition("## Commands")[2].partition("\n## ")[0]
    rows = "\n".join(line for line in table.splitlines() if line.startswith("|"))
    named = {f"/v1/{name}" for name in re.findall(r"`([a-z-]+)`", rows)}
    assert named and named <= set(map(path_of, known_commands().values()))
