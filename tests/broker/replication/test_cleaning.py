"""Retention, compaction and expiry as the broker's own timers drive them."""

import pytest

from odradek.wire.messages.describe_log_dirs import DescribeLogDirsRequest
from odradek.wire.messages.describe_producers import DescribeProducersRequest, TopicRequest
from tests.support.partitions import TopicDriver, batch
from tests.support.raw import RawClient
from tests.support.raw_transactions import RawTransactions
from tests.support.waiting import wait_until

OFTEN = {
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 10,
    "log.cleaner.backoff.ms": 10,
    "replica.fetch.wait.max.ms": 50,
}
ONE_BATCH_A_SEGMENT = {"internal.segment.bytes": 100}
COMPACTED = {
    **ONE_BATCH_A_SEGMENT,
    "cleanup.policy": "compact",
    "min.cleanable.dirty.ratio": 0,
    "delete.retention.ms": 0,
}


def put(topic, *pairs):
    for key, value in pairs:
        assert topic.produce(batch(value, key=key)).error_code == 0


def pairs(topic, on=None):
    return [(record.key, record.value) for record in topic.records(on)]


def test_retention_follows_a_changed_setting_and_removes_the_files(start_cluster):
    topic = TopicDriver(start_cluster(config=OFTEN), config={**ONE_BATCH_A_SEGMENT, "retention.ms": -1})
    topic.produce(batch(b"old", timestamps=[1000]))
    topic.write(b"young")
    topic.configure({"retention.ms": 3_600_000})
    wait_until(lambda: topic.bounds() == (1, 2))
    wait_until(lambda: len(list((topic.cluster.broker(1).log_dir / "t-0").glob("*.log*"))) == 1)
    assert topic.values() == [b"young"]


def test_retention_waits_for_the_initial_delay_and_compaction_does_not(start_cluster):
    cluster = start_cluster(config={**OFTEN, "log.initial.task.delay.ms": 600_000})
    topic = TopicDriver(cluster, config={**COMPACTED, "cleanup.policy": "compact,delete", "retention.ms": 1})
    put(topic, (b"a", b"1"), (b"a", b"2"), (b"b", b"1"))
    wait_until(lambda: pairs(topic) == [(b"a", b"2"), (b"b", b"1")])
    assert topic.bounds() == (0, 3)


def test_compaction_removes_old_values_and_then_tombstones(start_cluster):
    topic = TopicDriver(start_cluster(config=OFTEN), config=COMPACTED)
    put(topic, (b"a", b"1"), (b"b", b"1"), (b"a", None), (b"b", b"2"), (b"c", b"1"))
    wait_until(lambda: pairs(topic) == [(b"b", b"2"), (b"c", b"1")])


@pytest.mark.toolchain
def test_the_internal_topics_stay_small_and_keep_the_last_word(start_cluster):
    small = {"offsets.topic.segment.bytes": 1000, "transaction.state.log.segment.bytes": 1000}
    cluster = start_cluster(config={**OFTEN, **small, "log.cleaner.delete.retention.ms": 0})
    cluster.create_topic("t")
    producer = RawTransactions(cluster.bootstrap_servers)
    producer.init()
    for offset in range(60):  # about 12 KB of offsets and markers, and 25 KB of transaction states
        assert producer.commit_offset("g", "t", offset) == 0
        assert producer.end(commit=offset % 2 == 0) == 0
        producer.wait_for("CompleteCommit", "CompleteAbort")

    def largest_log():
        with RawClient(cluster.bootstrap_servers) as client:
            [folder] = client.request(DescribeLogDirsRequest(topics=None)).results
        return max(partition.partition_size for topic in folder.topics for partition in topic.partitions)

    wait_until(lambda: largest_log() < 5000)
    cluster.broker(1).restart()
    wait_until(lambda: producer.stable_offset("g", "t") == 58)
    assert producer.describe().producer_epoch == producer.epoch


def test_a_tombstone_outlasts_a_replica_that_is_away(start_cluster):
    cluster = start_cluster(brokers=3, config=OFTEN)
    topic = TopicDriver(cluster, replicas=3, config=COMPACTED)
    put(topic, (b"gone", b"value"))
    away = cluster.broker(topic.followers[0])
    away.stop()
    put(topic, (b"gone", None))
    for turn in (b"1", b"2", b"3"):  # each proves one more round of compaction
        put(topic, (b"x", turn), (b"y", turn))
        wait_until(lambda: [value for key, value in pairs(topic) if key == b"x"] == [turn])  # noqa: B023
    assert pairs(topic)[0] == (b"gone", None)
    away.start()
    for broker in (1, 2, 3):
        wait_until(lambda: [key for key, _ in pairs(topic, broker)][:1] not in ([b"gone"], []))  # noqa: B023


@pytest.mark.toolchain
def test_an_abort_marker_outlasts_a_replica_that_holds_only_the_aborted_record(start_cluster):
    cluster = start_cluster(brokers=3, config={**OFTEN, "transaction.state.log.num.partitions": 1})
    topic = TopicDriver(cluster, replicas=3, config=COMPACTED)
    producer = RawTransactions(cluster.broker(topic.state.leader).address)
    producer.init()
    producer.write("t", b"aborted", key=b"a")
    away = cluster.broker(topic.followers[0])
    away.stop()
    producer.end(commit=False)
    producer.wait_for("CompleteAbort")
    producer.write("t", b"committed", key=b"c")  # so that the abort is not its producer's last batch, which stays
    producer.end(commit=True)
    for turn in (b"1", b"2", b"3", b"4"):
        put(topic, (b"x", turn), (b"y", turn))
        wait_until(lambda: [value for key, value in pairs(topic) if key == b"x"] == [turn])  # noqa: B023
    away.start()
    # Without the marker, that replica would take the commit to cover both records, and keep both.
    wait_until(lambda: [key for key, _ in pairs(topic, away.id)][:1] == [b"c"])


def test_a_silent_producer_is_forgotten(start_cluster):
    cluster = start_cluster(config={"producer.id.expiration.check.interval.ms": 10})
    topic = TopicDriver(cluster)
    topic.produce(batch(b"long ago", timestamps=[1000], producer_id=1, producer_epoch=0, base_sequence=0))
    topic.produce(batch(b"just now", producer_id=2, producer_epoch=0, base_sequence=0))
    request = DescribeProducersRequest(topics=[TopicRequest(name="t", partition_indexes=[0])])
    wait_until(
        lambda: [each.producer_id for each in topic.ask(request).topics[0].partitions[0].active_producers] == [2]
    )


def test_the_high_watermark_is_written_down(start_cluster):
    cluster = start_cluster(config={"replica.high.watermark.checkpoint.interval.ms": 10})
    TopicDriver(cluster).write(b"a", b"b")
    checkpoint = cluster.broker(1).log_dir / "replication-offset-checkpoint"
    wait_until(lambda: checkpoint.exists() and "t 0 2" in checkpoint.read_text())
