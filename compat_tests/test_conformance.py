"""A conformance check is valid only if Kafka passes it, and then Odradek must too."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from compat_tests.reference import NEWEST, OLDEST, ReferenceKafka
from compat_tests.telemetry.exporter import EXPORTER_SETTINGS, exporter_classes
from odradek.broker.security.client_settings import Access, client_settings
from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.security.jaas import write_options
from odradek.conformance.verdicts import Outcome
from tests.conformance.running import SHORT_TIMERS, TOKEN_SETTINGS, grade, grade_odradek, report, running_odradek

KAFKA_SETTINGS = SHORT_TIMERS | {
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "log.initial.task.delay.ms": 500,
    "log.index.size.max.bytes": 4096,
    "log.segment.delete.delay.ms": 500,
    "group.coordinator.append.linger.ms": 0,
}
# A container often has only 64 MB there.
IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 2**30 else None
JOBS = 24

_USER, _PASSWORD = "grader", "correct-horse"


def secured_settings(brokers):
    """SASL on a second listener, and an authorizer. The brokers talk to each other on the first, as ANONYMOUS."""
    listeners = "PLAINTEXT://127.0.0.1:{port},SASL_PLAINTEXT://127.0.0.1:{second_port}"
    users = {"PLAIN": {f"user_{_USER}": _PASSWORD}, "SCRAM-SHA-256": {}, "SCRAM-SHA-512": {}}
    return {
        "listeners": listeners + ",CONTROLLER://127.0.0.1:{controller_port}" * (brokers == 1),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": f"User:ANONYMOUS;User:{_USER}",
        "sasl.enabled.mechanisms": ",".join(users),
        **{
            f"listener.name.sasl_plaintext.{name.lower()}.sasl.jaas.config": write_options(name, options)
            for name, options in users.items()
        },
    }


@contextmanager
def running_kafka(release, brokers, is_secured, extra=None):
    """Kafka syncs files for each partition that it makes or deletes, and a run has thousands. So it gets no disk."""
    settings = KAFKA_SETTINGS | (secured_settings(brokers) | TOKEN_SETTINGS if is_secured else {}) | (extra or {})
    plug_ins = [exporter_classes()] if release == NEWEST else []
    settings |= EXPORTER_SETTINGS if plug_ins else {}
    with (
        TemporaryDirectory(dir=IN_MEMORY) as folder,
        ReferenceKafka(
            brokers, settings, release=release, folder=Path(folder), quick_start=True, plug_ins=plug_ins
        ) as kafka,
    ):
        if is_secured:
            address = f"127.0.0.1:{kafka.second_ports[1]}"
            access = Access("SASL_PLAINTEXT", None, mechanism="PLAIN", user=_USER, password=_PASSWORD)
            yield address, ClientSecurity(client_settings("java", address, access))
        else:
            yield kafka.bootstrap_servers, None


def grade_kafka(release, brokers, is_secured, **options):
    """An open broker is graded without naming its release, so that it meets the checks of the other one too."""
    with running_kafka(release, brokers, is_secured) as (address, security):
        named = release.rpartition(".")[0] if is_secured else None
        return grade(address, security=security, release=named, broker_wide=True, jobs=JOBS, **options)


def assert_passes(run, release=NEWEST):
    print(report(run))
    assert run.is_success
    assert run.left_behind == []
    unrun = {each.deciding.reason for each in run.results if each.outcome is Outcome.COULD_NOT_RUN}
    if release == OLDEST:  # its consumer protocol is a preview, and off
        unrun.discard("the target's setting does not suit it: group.coordinator.rebalance.protocols=classic")
    assert unrun <= {"it takes 2 brokers", "it can last minutes, which takes --long"}


@pytest.mark.toolchain
def test_kafka_passes_at_the_oldest_and_newest_versions():
    assert_passes(grade_kafka(NEWEST, 1, is_secured=True, quick=True))


@pytest.mark.toolchain
@pytest.mark.soak
@pytest.mark.parametrize(("brokers", "is_secured"), [(1, False), (3, True)])
@pytest.mark.parametrize("release", [NEWEST, OLDEST])
def test_kafka_passes_at_every_version(release, brokers, is_secured):
    assert_passes(grade_kafka(release, brokers, is_secured, long=brokers == 1), release)


@pytest.mark.toolchain
@pytest.mark.soak
@pytest.mark.parametrize(("brokers", "is_secured"), [(1, False), (3, True)])
def test_odradek_passes_at_every_version(brokers, is_secured):
    with running_odradek(brokers, is_secured) as (address, security):
        assert_passes(grade_odradek(address, security=security, jobs=JOBS, long=brokers == 1))
