"""Each kind of planned fault does to real clients what its name says."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from confluent_kafka import Consumer, KafkaException, Producer

from odradek import ClusterError, ClusterTimeout
from odradek.commands.plans import Span
from odradek.explore.tracing import follow, read_trace
from tests.support.waiting import wait_until
from tests.testkit.services.programs import WORKER, python

slow = pytest.mark.toolchain
QUICK = {"retry.backoff.ms": 10, "reconnect.backoff.ms": 10, "reconnect.backoff.max.ms": 100, "log_level": 0}


def client(shape, cluster, **settings):
    settings = {name.replace("_", "."): value for name, value in settings.items()}
    return shape({"bootstrap.servers": cluster.bootstrap_servers, "client.id": "shop", **QUICK, **settings})


def send(producer, *values):
    for value in values:
        producer.produce("orders", value)
        assert producer.flush(30) == 0


def values(cluster):
    return "".join(record.value.decode() for record in cluster.records("orders"))


def errors_of(cluster, api):
    return {error for entry in cluster.journal(api) for error in entry.errors}


def test_a_trace_has_the_steps_with_their_offsets(cluster):
    follow(cluster, "")
    cluster.produce("orders", "a", "b", "c")
    cluster.set_offsets("g", {"orders": {0: 1}})
    consumer = client(Consumer, cluster, group_id="g", enable_auto_commit=False, fetch_wait_max_ms=10)
    consumer.subscribe(["orders"])
    consumer.commit(consumer.poll(30), asynchronous=False)
    cluster.wait_for_request("Fetch", count=3)
    consumer.close()
    fetch, commit = [event for event in read_trace(cluster).events if event.spans]
    assert (fetch.who, fetch.api, fetch.subjects, fetch.spans) == (
        "shop",
        "Fetch",
        ["orders"],
        [Span("orders", 0, 1, 2)],
    )
    assert (commit.subjects, commit.spans) == (["g"], [Span("orders", 0, 2, 2)])
    assert {"evict", "rebalance", "NOT_COORDINATOR"} <= set(commit.faults)
    assert not {"kill-before", "zombie", "move-coordinator", "NOT_ENOUGH_REPLICAS"} & set(commit.faults)


@pytest.mark.parametrize(
    ("fault", "stored", "error"),
    [
        ("lose-reply", "abb", None),
        ("lose-request", "ab", None),
        ("REQUEST_TIMED_OUT-after", "abb", "REQUEST_TIMED_OUT"),
        ("NOT_ENOUGH_REPLICAS", "ab", "NOT_ENOUGH_REPLICAS"),
        pytest.param("no-leader", "ab", "NOT_LEADER_OR_FOLLOWER", marks=slow),
    ],
)
def test_a_fault_strikes_at_its_occurrence(cluster, fault, stored, error):
    cluster.create_topic("orders")
    follow(cluster, f"{fault}@shop:Produce:orders:2")
    send(client(Producer, cluster), "a", "b")
    assert (values(cluster), errors_of(cluster, "Produce")) == (stored, {error} - {None})
    assert len(read_trace(cluster).strikes) == 1


def test_an_error_that_the_request_cannot_get_does_not_fire(cluster):
    cluster.create_topic("orders")
    follow(cluster, "NOT_ENOUGH_REPLICAS@shop:Produce:orders:1")
    send(client(Producer, cluster, acks=1), "a")
    assert read_trace(cluster).strikes == []


def test_a_misspelt_fault_is_refused(cluster):
    with pytest.raises(ClusterError, match=r"no fault 'kil-before'\. Did you mean kill-before"):
        follow(cluster, "kil-before@a:Produce:b:1")


def test_the_commands_of_the_test_wait_out_a_restart(cluster):
    cluster.create_topic("orders")
    follow(cluster, "restart-broker@shop:Produce:orders:1")
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send, client(Producer, cluster), "a")
        wait_until(lambda: read_trace(cluster).strikes)
        cluster.produce("orders", "b")
        sending.result()
    assert sorted(values(cluster)) == ["a", "b"]
    assert cluster.partition("orders").leader_epoch > 0 and read_trace(cluster).own_faults == []


@slow
def test_the_pause_that_a_fault_makes_is_not_taken_for_quiet(cluster):
    cluster.create_topic("orders")
    follow(cluster, "late-request@shop:Produce:orders:2")
    with ThreadPoolExecutor() as pool:
        pool.submit(send, client(Producer, cluster), "a", "b")
        wait_until(lambda: values(cluster))
        assert [record.value for record in cluster.wait_for_quiet("orders", 0.5)] == [b"a", b"b"]


@slow
@pytest.mark.parametrize(
    ("plan", "api", "error"),
    [
        ("no-coordinator@shop:OffsetFetch:g:1", "FindCoordinator", "COORDINATOR_NOT_AVAILABLE"),
        ("move-coordinator@shop:OffsetFetch:g:1", "OffsetFetch", "NOT_COORDINATOR"),
        ("unknown-topic@shop:Metadata:orders:1", "Metadata", "UNKNOWN_TOPIC_OR_PARTITION"),
    ],
)
def test_a_consumer_meets_an_outage_and_gets_over_it(start_cluster, plan, api, error):
    cluster = start_cluster(brokers=2, config={"group.min.session.timeout.ms": 100})
    follow(cluster, plan)
    cluster.produce("orders", "a")
    # A LeaveGroup may go to the former coordinator. The next join then waits for the old member's session to end.
    settings = {"auto_offset_reset": "earliest", "heartbeat_interval_ms": 100, "session_timeout_ms": 3000}
    with closing(client(Consumer, cluster, group_id="g", fetch_wait_max_ms=10, **settings)) as consumer:
        consumer.subscribe(["orders"])
        while (record := consumer.poll(30)).error():
            if record.error().name() == "NOT_COORDINATOR":  # librdkafka does not ask for its offsets again
                consumer.unsubscribe()
                consumer.subscribe(["orders"])
    assert error in errors_of(cluster, api) and len(read_trace(cluster).strikes) == 1


@slow
def test_a_leader_moves_where_there_are_replicas(start_cluster):
    cluster = start_cluster(brokers=2, topics={"orders": {"replication_factor": 2}})
    before = cluster.partition("orders").leader
    follow(cluster, "move-leader@shop:Produce:orders:1")
    send(client(Producer, cluster), "a")
    assert values(cluster) == "a" and cluster.partition("orders").leader != before


def test_a_transaction_times_out(cluster):
    cluster.create_topic("orders")
    follow(cluster, "transaction-timeout@shop:EndTxn::1")
    producer = client(Producer, cluster, transactional_id="t")
    producer.init_transactions(30)
    producer.begin_transaction()
    send(producer, "a")
    with pytest.raises(KafkaException, match="fenced"):
        producer.commit_transaction(30)
    assert values(cluster) == ""


@slow
@pytest.mark.parametrize(
    ("plan", "read"),
    [
        ("kill-before@worker:OffsetCommit:g:2", "abb"),
        ("kill-after@worker:OffsetCommit:g:2", "ab"),
        ("evict@worker:OffsetCommit:g:2", "abb"),  # it dies of the refusal
    ],
)
def test_the_stop_of_a_service_waits_until_it_has_caught_up(cluster, plan, read):
    follow(cluster, plan)
    cluster.produce("orders", "a", "b")
    with cluster.service(python(WORKER), name="worker") as service:
        service.wait_for_output("read b")
    assert "".join(line[-1] for line in service.output() if line.startswith("read")) == read
    assert cluster.offsets("g") == {"orders": {0: 2}}


@slow
def test_the_stop_waits_also_after_a_timeout_that_the_test_expects(cluster):
    follow(cluster, "kill-before@worker:OffsetCommit:g:1")
    cluster.produce("orders", "a")
    with cluster.service(python(WORKER), name="worker") as service:
        wait_until(lambda: read_trace(cluster).strikes)
        with pytest.raises(ClusterTimeout):
            cluster.wait_for_records("orders", 2, timeout=0)
    assert service.output().count("read a") == 2


@slow
@pytest.mark.parametrize("wanted", [2, 3])
def test_an_added_instance_joins_and_leaves_as_many_as_the_test_wants(cluster, wanted):
    follow(cluster, "add-instance@worker:OffsetCommit:g:1")
    cluster.produce("orders", "a")
    with cluster.service(python(WORKER, "heartbeat.interval.ms=100"), name="worker", instances=2) as service:
        wait_until(lambda: len(service.instances()) == 3)
        if wanted == 3:
            service.scale(3)
        cluster.wait_for_zero_lag("g", "orders")
        assert len(service.instances()) == wanted
    assert "worker#3" in {entry.service for entry in cluster.journal("JoinGroup")}


@slow
def test_instances_join_together_and_one_takes_over_before_a_killed_one_is_back(cluster):
    follow(cluster, "kill-before@worker:OffsetCommit:g:1")
    cluster.produce("orders", "a")
    with cluster.service(python(WORKER, "heartbeat.interval.ms=100"), name="worker", instances=2):
        cluster.wait_for_zero_lag("g", "orders")
    events = read_trace(cluster).events
    killed, successor = [event for event in events if event.api == "OffsetCommit"][:2]
    synced = [event for event in events[: events.index(killed)] if event.api == "SyncGroup" and not event.errors]
    assert sorted(event.instance for event in synced) == [1, 2]
    assert (successor.instance, successor.start) == (3 - killed.instance, 1)


@slow
def test_a_wait_gets_back_the_time_that_a_killed_service_needs_to_start(cluster, tmp_path):
    follow(cluster, "kill-before@worker:OffsetCommit:g:1")
    cluster.produce("orders", "a")
    slowly = "import os, time; time.sleep(2 if os.listdir() else 5); open('started', 'w')"
    with cluster.service(python(f"{slowly}\n{WORKER}"), name="worker", cwd=tmp_path) as service:
        wait_until(lambda: read_trace(cluster).strikes)
        assert cluster.wait_for_commit("g", "orders", 1, timeout=2) == 1
    assert service.output().count("read a") == 2


@slow
def test_a_zombie_carries_on_beside_its_successor(cluster):
    follow(cluster, "zombie@worker:OffsetCommit:g:1")
    cluster.produce("orders", "a")
    with cluster.service(python(WORKER, "heartbeat.interval.ms=100"), name="worker", instances=2) as service:
        cluster.wait_for_zero_lag("g", "orders")
    assert service.output().count("read a") == 2
    assert "UNKNOWN_MEMBER_ID" in errors_of(cluster, "OffsetCommit")


@slow
@pytest.mark.parametrize(("fault", "news"), [("rebalance", "REBALANCE_IN_PROGRESS"), ("evict", "UNKNOWN_MEMBER_ID")])
def test_the_news_of_a_rebalance_comes_right_behind_the_records(cluster, fault, news):
    follow(cluster, f"{fault}@shop:Fetch:orders:1")
    cluster.produce("orders", "a")
    consumer, revoked = (
        client(Consumer, cluster, group_id="g", auto_offset_reset="earliest", heartbeat_interval_ms=200),
        [],
    )
    consumer.subscribe(["orders"], on_revoke=lambda *_: revoked.append(True))
    wait_until(lambda: [consumer.poll(0.05), revoked][1])
    consumer.close()
    apis = [event.errors or event.api for event in read_trace(cluster).events if event.errors or event.spans]
    assert apis[apis.index("Fetch") + 1] == [news]
    assert read_trace(cluster).internal_errors == []


@slow
def test_the_registry_can_fail_a_write_that_took_effect(cluster):
    follow(cluster, "HTTP-50002-after@shop:RegisterSchema:orders-value:1")
    url = f"{cluster.schema_registry_url}/subjects/orders-value/versions"
    headers = {"Content-Type": "application/json", "User-Agent": "shop/1.0"}
    with pytest.raises(HTTPError, match="500") as refusal:
        urlopen(Request(url, rb'{"schema": "\"string\""}', headers))
    refusal.value.close()
    with urlopen(url) as versions:
        assert versions.read() == b"[1]"
