"""Pages that follow one another, either way, list each record once, whatever happens to the topic between them."""

import time
from collections import Counter
from random import Random

import pytest

import odradek
from odradek.wire.messages.delete_records import DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic
from tests.http.console.test_queries import query
from tests.support.raw import RawClient
from tests.support.web import Web

HOUR_MS = 3_600_000


@pytest.fixture(scope="module")
def cluster():
    with odradek.Cluster(brokers=3) as cluster:
        yield cluster


class Topic:
    """A topic to which things happen. Broker 1 stays up, and a partition with one replica goes down with its broker."""

    def __init__(self, cluster, name, random):
        self.cluster, self.name, self.random, self.web = cluster, name, random, Web(cluster.http_url)
        self.partitions, self.replicas = random.randint(2, 5), random.choice([1, 1, 3])
        config = {"cleanup.policy": "compact,delete", "retention.ms": 10 * HOUR_MS, "segment.ms": HOUR_MS}
        config["compression.type"] = random.choice(["producer", "gzip"])
        cluster.create_topic(name, partitions=self.partitions, replication_factor=self.replicas, config=config)
        self.written, self.down = {}, None
        self.once_removed = set()
        """Each replica cleans its own log, so these can come back with a leader that was down at the time."""
        self.now = int(time.time() * 1000)

    def leader(self, index):
        leader = self.cluster.partition(self.name, index).leader
        return None if leader == self.down else leader

    def write(self):
        random, index = self.random, self.random.randrange(self.partitions)
        if self.replicas == 1 and self.leader(index) is None:
            return
        records = [
            {
                "key": f"k{random.randrange(40)}",
                "value": random.choice("ab") * random.choice([1, 30, 1500]),
                "partition": index,
                "timestamp": self.now + random.randrange(-5000, 5000),  # out of order
            }
            for _ in range(random.choice([1, 2, 9, 25]))
        ]
        for record, at in zip(records, self.web.do("produce", topic=self.name, records=records), strict=True):
            self.written[index, at["offset"]] = record["value"]

    def compact(self):
        self.cluster.run_cleaner()

    def expire(self):
        self.cluster.clock.advance(3 * 3600)

    def delete_some(self):
        """Unlike retention, this leaves the log's start inside a batch."""
        index = self.random.randrange(self.partitions)
        offsets = [offset for at, offset in self.written if at == index]
        if offsets and self.down is None and (leader := self.leader(index)):
            partition = DeleteRecordsPartition(partition_index=index, offset=self.random.choice(offsets) // 3)
            topics = [DeleteRecordsTopic(name=self.name, partitions=[partition])]
            with RawClient(self.cluster.broker(leader).address) as client:
                client.request(DeleteRecordsRequest(topics=topics, timeout_ms=30_000))

    def lose_or_regain_a_leader(self):
        if self.down is None:
            self.down = self.random.choice([2, 3])
            self.cluster.broker(self.down).stop()
        else:
            self.cluster.broker(self.down).start()
            self.down = None

    def disturb(self):
        events = {self.write: 8, self.compact: 2, self.expire: 1, self.delete_some: 1, self.lose_or_regain_a_leader: 2}
        event = self.random.choices(list(events), list(events.values()))[0]
        before = self.present() if self.replicas > 1 and self.down and event in (self.compact, self.expire) else None
        event()
        if before:
            self.once_removed |= before - self.present()

    def present(self):
        return {(one.partition, one.offset) for one in self.cluster.records(self.name)}


def check_paging(cluster, seed):
    random = Random(seed)
    topic = Topic(cluster, f"t{seed}", random)
    for _ in range(12):
        topic.write()
    topic.disturb()
    origin = random.choice([{}, {"from_newest": True}, {"offset": random.randrange(30)}, {"timestamp": topic.now}])
    wanted = random.choice(["", "", "a"])
    cuts, listed, met = {True: None, False: None}, [], Counter()

    def turn(backwards):
        fields = {"backwards": backwards, "cut": cuts[backwards], "limit": random.randint(1, 9), "filter": wanted}
        page = query(topic.web, "records", topic=topic.name, **origin, **fields)
        other = cuts[not backwards] or {}
        cuts[not backwards] = {at: begin if other.get(at) is None else other[at] for at, begin in page["begin"].items()}
        cuts[backwards] = page["end"]
        listed.extend(((row["partition"], row["offset"]), row["value"]["text"]) for row in page["rows"])
        met["missing"] += bool(page["missing"])
        return page["left"] or page["missing"]

    for _ in range(14):
        turn(random.random() < 0.5)
        topic.disturb()
    if topic.down:
        topic.lose_or_regain_a_leader()
    for backwards in (True, False):
        while turn(backwards):
            pass

    existing = {(one.partition, one.offset) for one in cluster.records(topic.name) if wanted.encode() in one.value}
    assert [place for place, times in Counter(place for place, _ in listed).items() if times > 1] == []
    assert existing - topic.once_removed - dict(listed).keys() == set()
    assert all(topic.written[place] == value and wanted in value for place, value in listed)
    met["removed"] += len(topic.written) - len(cluster.records(topic.name))
    cluster.delete_topic(topic.name)
    return met


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 104), marks=pytest.mark.soak)], ids=["few", "many"])
@pytest.mark.timeout(900)
def test_each_record_that_exists_is_listed_once(cluster, seeds):
    met = sum((check_paging(cluster, seed) for seed in seeds), Counter())
    assert met["missing"] and met["removed"], "no page lost a leader, or no record was removed"
