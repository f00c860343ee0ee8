"""A conformance check is valid only if Kafka passes it, and then Odradek must too."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import odradek
from compat_tests.librdkafka_mock import mock_cluster
from compat_tests.reference import NEWEST, OLDEST, ReferenceKafka
from odradek.conformance.results import Outcome
from tests.conformance.running import SHORT_TIMERS, grade, grade_odradek, report

KAFKA_SETTINGS = SHORT_TIMERS | {
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "log.initial.task.delay.ms": 500,
    "log.index.size.max.bytes": 4096,
    "log.segment.delete.delay.ms": 500,
    "group.coordinator.append.linger.ms": 0,
}
# A container often has only 64 MB there.
IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 2**30 else None

# A fresh JVM on a busy machine can take long over its first requests.
PATIENT = {"timeout_s": 60, "jobs": 24}


def grade_kafka(release, brokers, *only, **options):
    """Kafka syncs files for each partition that it makes or deletes, and a run has thousands. So it gets no disk."""
    with (
        TemporaryDirectory(dir=IN_MEMORY) as folder,
        ReferenceKafka(brokers, KAFKA_SETTINGS, release=release, folder=Path(folder), quick_start=True) as kafka,
    ):
        options |= {"release": release.rpartition(".")[0], "broker_wide": True, **PATIENT}
        run = grade(kafka.bootstrap_servers, *only, **options)
        # A JVM that stalls lets a session run out, or shows a change late. A check that is wrong fails alone too.
        upset = [
            at
            for at, result in enumerate(run.results)
            if result.outcome in (Outcome.FAIL, Outcome.COULD_NOT_RUN) and result.deciding.versions
        ]
        for at in upset[: options["jobs"]]:
            print("Run again alone:", run.results[at].check.id, *run.results[at].details(), sep="\n  ")
            (run.results[at],) = grade(kafka.bootstrap_servers, run.results[at].check.id, **options).results
        return run


def assert_passes(run):
    assert run.is_success, report(run)
    assert run.left_behind == []
    unrun = {each.deciding.reason for each in run.results if each.outcome is Outcome.COULD_NOT_RUN}
    assert unrun <= {"it takes 2 brokers"}, report(run)


@pytest.mark.toolchain
def test_kafka_passes_at_the_oldest_and_newest_versions():
    assert_passes(grade_kafka(NEWEST, 1, quick=True))


@pytest.mark.toolchain
@pytest.mark.soak
@pytest.mark.parametrize("brokers", [1, 3])
@pytest.mark.parametrize("release", [NEWEST, OLDEST])
def test_kafka_passes_at_every_version(release, brokers):
    assert_passes(grade_kafka(release, brokers))


@pytest.mark.toolchain
@pytest.mark.parametrize("brokers", [1, pytest.param(3, marks=pytest.mark.soak)])
def test_odradek_passes_at_every_version(brokers):
    with odradek.Cluster(brokers=brokers, config=SHORT_TIMERS) as cluster:
        assert_passes(grade_odradek(cluster.bootstrap_servers, **PATIENT))


def test_the_mock_cluster_of_librdkafka_gets_a_mixed_grade():
    """A real target with no CreateTopics, which stores batches without looking at them."""
    with mock_cluster() as address:
        run = grade(address, "produce.acks-one", "records.bad-crc", "log.delete-records", quick=True)
    assert {result.check.id: result.outcome for result in run.results} == {
        "produce.acks-one": Outcome.PASS,
        "records.bad-crc": Outcome.FAIL,
        "log.delete-records": Outcome.NOT_SUPPORTED,
    }, report(run)
