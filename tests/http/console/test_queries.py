import json
from functools import partial
from random import Random

import pytest
from confluent_kafka import Consumer, Producer

from odradek.http.console import routes
from odradek.http.console.paging import key_of, page_of
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.inspect_groups import InspectGroupsRequest
from odradek.wire.messages.inspect_partitions import InspectPartitionsRequest
from odradek.wire.messages.inspect_records import InspectRecordsRequest
from odradek.wire.messages.inspect_transactions import InspectTransactionsRequest
from tests.support.raw import RawClient
from tests.support.waiting import wait_until
from tests.support.web import Web


def send(web, name, /, **fields):
    return web.send("POST", f"/console/api/{name}", json.dumps(fields), {"Content-Type": "application/json"})


def query(web, name, /, **fields):
    answer = send(web, name, **fields)
    assert answer.status == 200, answer.body
    return answer.json


@pytest.fixture
def web(cluster):
    return Web(cluster.http_url)


def walk(web, **fields):
    rows, fields = [], {"topic": "t", "from_newest": fields.get("backwards", False)} | fields
    while True:
        page = query(web, "records", **fields)
        rows += page["rows"]
        fields["cut"] = page["end"]
        if not page["left"]:
            return rows


def values(rows):
    return [row["value"]["text"] for row in rows]


@pytest.mark.parametrize("batch", [1, 7, 120])
def test_pages_merge_partitions_by_time_with_no_gap_or_repeat(cluster, web, batch):
    cluster.create_topic("t", partitions=3, config={"retention.ms": "-1"})
    start = 1_700_000_000_000
    records = [{"value": f"Item {n}", "partition": n * n % 7 % 3, "timestamp": start + n} for n in range(120)]
    for at in range(0, len(records), batch):
        web.do("produce", topic="t", records=records[at : at + batch])
    everything = [record["value"] for record in records]

    assert values(walk(web, limit=11)) == everything
    assert values(walk(web, limit=11, backwards=True)) == everything[::-1]
    assert values(walk(web, timestamp=start + 100)) == everything[100:]
    assert values(walk(web, filter="item 7", limit=3)) == [one for one in everything if "Item 7" in one]
    assert walk(web, partition=1, offset=5)[0]["offset"] == 5


def test_a_tail_gets_only_what_is_new(cluster, web):
    cluster.produce("t", "old")
    newest = query(web, "records", topic="t", backwards=True, from_newest=True)["begin"]
    cluster.produce("t", "new", "newer")
    assert values(walk(web, cut=newest)) == ["new", "newer"]


def test_gaps_left_by_compaction_are_crossed_both_ways(cluster, web):
    cluster.create_topic("t", config={"cleanup.policy": "compact"})
    for key in ["a", *"b" * 20, "c"]:
        cluster.produce("t", key, key=key)
    web.do("run-cleaner")
    assert [row["offset"] for row in walk(web, limit=1)] == [0, 20, 21]
    assert [row["offset"] for row in walk(web, limit=1, backwards=True)] == [21, 20, 0]


def test_binary_and_long_values(cluster, web):
    cluster.produce("t", b"\x00\x01", b"\xff", "€" * 1000)
    control, invalid, long = (row["value"] for row in walk(web))
    assert (control["base64"], invalid["base64"]) == ("AAE=", "/w==")
    assert long == {"size": 3000, "is_cut": True, "text": "€" * 682, "is_json": False}
    assert values([query(web, "record", topic="t", partition=0, offset=2)]) == ["€" * 1000]


def test_transactions_are_marked_and_listed(cluster, web):
    cluster.create_topic("t")
    producer = Producer({"bootstrap.servers": cluster.bootstrap_servers, "transactional.id": "pay"})
    producer.init_transactions(30)
    for end in (producer.commit_transaction, producer.abort_transaction, producer.flush):
        producer.begin_transaction()
        producer.produce("t", b"x")
        producer.flush(30)
        end(30)
    assert [row["transaction"] for row in walk(web)] == ["committed", "aborted", "uncommitted"]
    (row,) = query(web, "transactions")["rows"]
    assert (row["transactional_id"], row["topics"]) == ("pay", [{"topic": "t", "partitions": [0]}])

    later = Producer({"bootstrap.servers": cluster.bootstrap_servers, "transactional.id": "later"})
    later.init_transactions(30)
    later.begin_transaction()
    later.produce("t", b"x")
    later.commit_transaction(30)
    wait_until(lambda: [row["transaction"] for row in walk(web)][2:] == ["uncommitted", "committed"])


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_group_has_its_lag_owners_and_rebalances(cluster, web, protocol):
    cluster.produce("t", "a", "b", "c")
    web.do("set-offsets", group="g", offsets={"t": 1})
    settings = {"group.id": "g", "client.id": "me", "group.protocol": protocol, "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": cluster.bootstrap_servers} | settings)
    consumer.subscribe(["t"])
    wait_until(partial(consumer.poll, 0.1))
    group = query(web, "group", group="g")
    consumer.close()
    web.do("wait-for-group", group="g", members=0)

    assert group["positions"]["rows"] == [
        {"topic": "t", "partition": 0, "committed": 1, "end": 3, "lag": 2, "deleted_unread": 0, "owners": ["me"]}
    ]
    assert group["rebalances"][0]["generation"] == group["generation"]
    left, *earlier = query(web, "group", group="g")["rebalances"]
    assert earlier == group["rebalances"]
    assert "left" in left["reason"]
    assert [client["id"] for client in left["clients"]] == ["me"]
    assert left["timestamp"] >= earlier[0]["timestamp"] > 0
    assert [(row["id"], row["lag"]) for row in query(web, "groups")["rows"]] == [("g", 2)]
    decoded = query(web, "records", topic="__consumer_offsets")["rows"][0]["decoded"]
    assert json.loads(decoded["text"])["kind"] == "OffsetCommit"


def test_lists_are_paged_and_bad_queries_are_named(cluster, web):
    cluster.create_topic("t", partitions=60)
    assert [row["index"] for row in query(web, "partitions", topic="t", page=9)["rows"]] == list(range(50, 60))
    assert query(web, "topics", filter="nothing")["total"] == 0
    assert "no topic 'u'" in send(web, "records", topic="u").json["error"]
    assert "no partition 60" in send(web, "records", topic="t", partition=60).json["error"]
    assert send(web, "records", topic="t", offset=-1).json["field"] == "offset"
    assert send(web, "group", group="none").status == 422


@pytest.mark.parametrize(("first", "turn"), [(0, "next"), (99, "previous")])
def test_turning_the_pages_of_a_list_that_changes_gives_each_lasting_item_once(first, turn):
    random, page, seen = Random(1), first, []
    lasting = [key_of(n) for n in range(0, 900, 3)]
    while page is not None:
        passing = [key_of(n) for n in range(900) if n % 3 and random.random() < 0.3]
        shown, place = page_of(lasting + passing, page)
        seen, page = seen + shown, place[turn]
    assert len(seen) == len(set(seen))
    assert set(lasting) <= set(seen)


def test_a_mistyped_topic_is_found_among_many(cluster, web):
    for name in ["orders", *(f"old-{n}" for n in range(60))]:
        cluster.create_topic(name)
    for typed in ("ordres", "rders", "ordersx"):
        assert query(web, "placement", topic=typed)["similar"] == ["orders"]


def test_no_record_is_written_into_a_coordinators_log(cluster, web):
    cluster.produce("t", "a")
    cluster.set_offsets("g", {"t": 0})
    answer = send(web, "write-record", topic="__consumer_offsets", key={"base64": "AAE="}, value={})
    assert "internal" in answer.json["error"]


def test_the_files_are_public_and_every_query_needs_the_token(start_cluster):
    web = Web(start_cluster().serve_http(token="0123456789abcdef"))
    assert "default-src 'none'" in web.get("/").headers["Content-Security-Policy"]
    assert web.get("/console/views/records.js").headers["Content-Type"].startswith("text/javascript")
    assert {send(web, name).status for name in routes._QUERIES | routes._CHANGES} == {401}


def test_a_folder_that_lasts_takes_only_changes_that_lose_nothing(start_cluster, tmp_path):
    web = Web(start_cluster(data_dir=tmp_path).http_url)
    allowed = {name for name in routes._CHANGES if send(web, name).status != 403}
    assert allowed == {"create-topic", "write-record"}


def test_the_consoles_requests_to_brokers_are_refused_to_a_client_without_cluster_action(start_cluster):
    authorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
    cluster = start_cluster(config={"authorizer.class.name": authorizer})
    requests = [
        InspectPartitionsRequest(),
        InspectRecordsRequest(),
        InspectGroupsRequest(),
        InspectTransactionsRequest(),
    ]
    with RawClient(cluster.bootstrap_servers) as client:
        assert {client.request(request, 0).error_code for request in requests} == {
            ErrorCode.CLUSTER_AUTHORIZATION_FAILED
        }
