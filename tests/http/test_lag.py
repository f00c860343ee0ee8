"""Every place that shows lag counts it as Kafka's tool does."""

from tests.http.console.test_queries import query
from tests.http.test_metrics import Scrape
from tests.support.command_line import CommandLine
from tests.support.raw_transactions import RawTransactions
from tests.support.web import Web


def lags_shown(cluster):
    """The group's lag and that of each partition, which the command line and the console must agree on."""
    web = Web(cluster.http_url)
    (described,) = CommandLine(cluster.bootstrap_servers)("groups describe g --json").json
    page, (listed,) = query(web, "group", group="g"), query(web, "groups")["rows"]
    assert described["lag"] == page["lag"] == listed["lag"]
    by_partition = {row["partition"]: row["lag"] for row in described["offsets"]}
    assert by_partition == {row["partition"]: row["lag"] for row in page["positions"]["rows"]}
    assert [one.value for one in Scrape(web).series("group_lag_records")] == [page["lag"]] * (page["lag"] is not None)
    return page["lag"], by_partition


def test_a_marker_after_the_last_record_is_lag_but_no_unread_record(cluster):
    cluster.create_topic("t")
    producer = RawTransactions(cluster.bootstrap_servers)
    producer.init()
    for value in (b"a", b"b", b"c"):
        producer.write("t", value)
    producer.end(True)
    cluster.set_offsets("g", {"t": 3})
    cluster.wait_for_zero_lag("g")
    assert (cluster.end_offsets("t"), cluster.lag("g")) == ({0: 4}, 0)
    assert lags_shown(cluster) == (1, {0: 1})
    for command in ("read-lag", "wait-for-zero-lag"):
        assert [(one["lag"], one["unread"]) for one in Web(cluster.http_url).do(command, group="g")] == [(1, 0)]
    (uncommitted,) = Web(cluster.http_url).do("read-lag", group="new", topic="t")
    assert (uncommitted["lag"], uncommitted["unread"]) == (None, 4)


def test_a_commit_ahead_of_the_log_makes_up_for_nothing(cluster):
    cluster.create_topic("t", partitions=2)
    cluster.produce("t", "a", "b", "c")
    cluster.set_offsets("g", {"t": {0: 1, 1: 5}})
    assert lags_shown(cluster) == (2, {0: 2, 1: -5})


def test_lag_is_unknown_while_a_partition_has_no_leader(start_cluster):
    cluster = start_cluster(brokers=2, config={"offsets.topic.replication.factor": 2})
    cluster.create_topic("t", partitions=2, replication_factor=1)
    cluster.set_offsets("g", {"t": 0})
    cluster.broker(cluster.partition("t", 1).leader).stop()
    assert lags_shown(cluster) == (None, {0: 0, 1: None})
