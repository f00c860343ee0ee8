"""Kafka passes under any legal configuration: no check rests on a setting that it did not read or set."""

import pytest

from compat_tests.reference import NEWEST
from compat_tests.test_conformance import JOBS, running_kafka
from odradek.conformance.verdicts import Outcome
from tests.conformance.running import grade, report

HOUR_MS = 3_600_000

UNUSUAL = {
    "slow-timers": {
        "log.cleaner.backoff.ms": HOUR_MS,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": HOUR_MS,
        "group.initial.rebalance.delay.ms": 1500,
        "group.min.session.timeout.ms": 90_000,
        "group.share.min.record.lock.duration.ms": 30_000,
        "quota.window.num": 3,
        "quota.window.size.seconds": 4,
    },
    "topic-defaults": {
        "num.partitions": 10,
        "log.cleanup.policy": "compact",
        "compression.type": "zstd",
        "log.message.timestamp.type": "LogAppendTime",
        "log.message.timestamp.before.max.ms": 1000,
        "log.message.timestamp.after.max.ms": 1000,
        "message.max.bytes": 20_000,
        "min.insync.replicas": 2,
        "log.retention.ms": 1000,
        "log.retention.check.interval.ms": 1000,
        "log.cleaner.min.compaction.lag.ms": HOUR_MS,
    },
    "tight-limits": {
        "group.max.session.timeout.ms": 40_000,
        "transaction.max.timeout.ms": 40_000,
        "offset.metadata.max.bytes": 100,
        "fetch.max.bytes": 1024,
        "max.request.partition.size.limit": 2,
        "socket.request.max.bytes": 500_000,
        "group.max.size": 2,
        "group.share.max.size": 2,
    },
    "features-off": {
        "auto.create.topics.enable": "false",
        "delete.topic.enable": "false",
        "log.cleaner.enable": "false",
        "max.incremental.fetch.session.cache.slots": 0,
        "transaction.partition.verification.enable": "false",
        "group.consumer.migration.policy": "disabled",
        "group.consumer.assignors": "uniform",
    },
    "classic-groups-in-a-rack": {
        "group.coordinator.rebalance.protocols": "classic",
        "broker.rack": "east",
        "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
        "offsets.topic.num.partitions": 1,
        "offsets.retention.minutes": 1,
        "unclean.leader.election.enable": "true",
        "group.share.max.delivery.count.limit": 25,
        "group.share.delivery.count.limit": 10,
        "num.network.threads": 1,
    },
}


@pytest.mark.toolchain
@pytest.mark.soak
@pytest.mark.parametrize("name", UNUSUAL)
def test_kafka_passes_under_an_unusual_configuration(name):
    with running_kafka(NEWEST, 1, is_secured=False, extra=UNUSUAL[name]) as (address, _):
        run = grade(address, release="4.4", broker_wide=True, quick=True, jobs=JOBS)
    print(report(run))
    assert run.is_success
    assert run.counts[Outcome.PASS] > 450
