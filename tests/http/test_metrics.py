from prometheus_client.parser import text_string_to_metric_families

from odradek.http.metrics import MAX_SERIES, OTHER
from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.waiting import wait_until
from tests.support.web import Web


class Scrape:
    def __init__(self, web):
        answer = web.get("/metrics")
        assert answer.status == 200, answer.body
        families = text_string_to_metric_families(answer.body.decode())
        self.samples = [sample for family in families for sample in family.samples]

    def series(self, name, **labels):
        return [s for s in self.samples if s.name == f"odradek_{name}" and s.labels.items() >= labels.items()]

    def sum(self, name, **labels):
        return sum(sample.value for sample in self.series(name, **labels))


def test_requests_errors_durations_and_bytes_are_counted_by_api(cluster, raw):
    cluster.create_topic("orders")
    records = batch(b"x" * 1000)
    raw.request(produce_request("orders", records), BY_NAME)  # before the port is open, nothing is counted
    web = Web(cluster.http_url)
    web.do("add-fault", api="Produce", delay_s=0.03, times=1)
    for index in (0, 0, 5):
        raw.request(produce_request("orders", records, index), BY_NAME)
    scrape, ours = Scrape(web), {"api": "Produce", "origin": "client", "broker": "1"}
    assert scrape.sum("requests_total", **ours) == scrape.sum("request_duration_seconds_count", **ours) == 3
    errors = scrape.series("request_errors_total", **ours)
    assert [(error.labels["error"], error.value) for error in errors] == [("UNKNOWN_TOPIC_OR_PARTITION", 1)]
    assert scrape.sum("request_duration_seconds_bucket", le="0.025", **ours) <= 2
    assert scrape.sum("request_duration_seconds_sum", **ours) >= 0.03
    assert 3 * len(records) < scrape.sum("request_bytes_total", **ours) < 3 * (len(records) + 100)
    assert 0 < scrape.sum("response_bytes_total", **ours) < 1000
    assert scrape.sum("log_size_bytes", topic="orders") == 3 * len(records)

    cluster.broker(1).restart()
    assert Scrape(web).sum("requests_total", **ours) == 3


def test_lag_is_summed_over_partitions_and_a_group_name_stays_a_label(start_cluster):
    web, group = Web(start_cluster(brokers=2).http_url), 'bil"ling\n\\ \N{SNOWMAN}'
    web.do("create-topic", name="orders", partitions=2)
    web.do("produce", topic="orders", records=[{"partition": index % 2} for index in range(10)])
    web.do("set-offsets", group=group, offsets={"orders": {"0": 1, "1": 2}})
    lags = Scrape(web).series("group_lag_records")
    assert [(lag.labels, lag.value) for lag in lags] == [({"group": group, "topic": "orders"}, 7)]
    web.do("delete-topic", name="orders")
    assert not Scrape(web).series("group_lag_records")


def test_a_dead_broker_shows_as_under_replicated_and_offline_partitions(start_cluster):
    cluster = start_cluster(brokers=2)
    web = Web(cluster.http_url)
    cluster.create_topic("copied", partitions=3, replication_factor=2, config={"min.insync.replicas": 2})
    cluster.create_topic("single", partitions=2, replication_factor=1)
    names = ("broker_up", "controller", "under_replicated_partitions", "under_min_isr_partitions", "offline_partitions")
    assert list(map(Scrape(web).sum, names)) == [2, 1, 0, 0, 0]
    wait_until(lambda: Scrape(web).sum("requests_total", api="Fetch", origin="broker"))
    assert not Scrape(web).series("requests_total", origin="client")
    cluster.broker(2).kill()
    wait_until(lambda: list(map(Scrape(web).sum, names)) == [1, 1, 3, 3, 1])
    cluster.broker(1).kill()
    assert Scrape(web).sum("broker_up") == 0


def test_series_beyond_the_limit_are_added_up(web):
    topics, groups = [f"t{number}" for number in range(30)], MAX_SERIES // 30 + 2
    for topic in topics:
        web.do("produce", topic=topic, records=[{}, {}])
    for number in range(groups):
        web.do("set-offsets", group=f"g{number}", offsets=dict.fromkeys(topics, 1))
    web.do("set-offsets", group="worst", offsets={"t0": 0})
    scrape = Scrape(web)
    assert len(scrape.series("group_lag_records")) == MAX_SERIES + 1
    assert scrape.sum("group_lag_records") == len(topics) * groups + 2
    assert scrape.sum("group_lag_records", group="worst") == 2
    assert scrape.sum("group_lag_records", topic=OTHER) == len(topics) * groups + 1 - MAX_SERIES
