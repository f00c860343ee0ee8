"""What `--kafka-bootstrap-server` refuses, skips and leaves alone. compat_tests/any_kafka has what it runs."""

import os
import sys
from contextlib import closing

import pytest
from confluent_kafka import Consumer

from odradek import Cluster, ClusterError
from odradek.cluster.external import ExternalCluster
from tests.entry_points.programs import run
from tests.entry_points.test_container import ROOT
from tests.entry_points.test_pytest_plugin import PYTEST

THEIRS = {"topics": {"theirs": {"records": ["a", "b"]}}, "offsets": {"their-group": {"theirs": 1}}}


class Skipped(BaseException):
    pass


def skip(need):
    raise Skipped(need)


@pytest.fixture
def shared():
    with Cluster(config={"num.partitions": 2}, seed=THEIRS) as cluster:
        yield cluster
        assert len(cluster.records("theirs")) == 2
        assert cluster.offsets("their-group") == {"theirs": {0: 1, 1: 1}}


def use(shared, **options):
    return ExternalCluster(shared.bootstrap_servers, None, skip, **options)


def test_what_exists_already_is_refused_before_anything_is_made(shared):
    for seed in ({"topics": {"new": 1, "theirs": 1}}, {"topics": {"new": 1}, "offsets": {"their-group": {"new": 0}}}):
        with pytest.raises(ClusterError, match="exists already and may be somebody else's"):
            use(shared, seed=seed).start()
    with use(shared, topics=["mine"]) as cluster:
        for change in (
            lambda: cluster.produce("theirs", "c"),
            lambda: cluster.create_topic("theirs"),
            lambda: cluster.delete_topic("theirs"),
            lambda: cluster.set_offsets("their-group", {"mine": 0}),
        ):
            with pytest.raises(ClusterError, match="exists already"):
                change()
        assert list(cluster.topics()) == ["mine"]
        with pytest.warns(UserWarning, match="'their-group' reads topics that this test did not make"):
            cluster.stop()
    assert list(shared.topics()) == ["theirs"]


def test_what_others_make_during_a_test_stays(shared):
    cluster = use(shared, topics=["mine", "replaced"])
    cluster.start()
    cluster.set_offsets("my-group", {"theirs": 0})
    shared.delete_topic("replaced")
    for topic in ("replaced", "meanwhile"):
        shared.produce(topic, "a")
    shared.set_offsets("new-group", {"meanwhile": 1, "mine": 0})
    assert len(cluster.records("meanwhile")) == 1
    with pytest.warns(UserWarning) as warned:
        cluster.stop()
    assert [str(each.message).split("'")[1] for each in warned] == ["replaced", "theirs", "meanwhile"]
    assert list(shared.topics()) == ["meanwhile", "replaced", "theirs"]
    assert (shared.offsets("my-group"), list(shared.offsets("new-group"))) == ({}, ["meanwhile"])


def test_a_group_that_the_fixture_did_not_make_keeps_its_members_and_is_not_deleted(shared):
    cluster = use(shared, topics=["mine"])
    cluster.start()
    cluster.produce("mine", "a")
    settings = {"group.id": "audit", "auto.offset.reset": "earliest", "group.protocol": "consumer"}
    with closing(Consumer(shared.client_config() | settings)) as somebody_else:
        somebody_else.subscribe(["mine", "not-yet-made"])
        while (record := somebody_else.poll(1)) is None or record.error():
            pass
        (member,) = cluster.wait_for_group("audit").members
        cluster.stop()
        assert [each.id for each in shared.group("audit").members] == [member.id]
    # It holds nothing now, so a test may use its name, but only for the test's own topics.
    with use(shared, seed={"topics": {"mine": 1}, "offsets": {"audit": {"mine": 0}}}) as cluster:
        with pytest.raises(ClusterError, match="exists already"):
            cluster.set_offsets("audit", {"theirs": 0})
        with pytest.warns(UserWarning, match="'theirs' was there before"):
            cluster.stop()
    assert (shared.group("audit").state, shared.offsets("audit")) == ("Empty", {})


@pytest.mark.toolchain
def test_the_end_of_a_test_waits_for_the_session_of_a_service_that_left_no_group(shared):
    with use(shared, topics=["orders", "receipts"]) as cluster:
        cluster.produce("orders", "teapot")
        cluster.service([sys.executable, ROOT / "compat_tests/any_kafka/worker.py"]).wait_for_output("billed teapot")
    group = shared.group("billing")
    assert (group.members, shared.offsets("billing")) == ([], {})


def test_a_share_group_of_somebody_else_is_refused_and_our_own_is_deleted(shared):
    shared.set_offsets("workers", {"theirs": 1}, share=True)
    with pytest.raises(ClusterError, match="exists already"):
        use(shared, seed={"topics": {"mine": 1}, "share_offsets": {"workers": {"mine": 0}}}).start()
    with use(shared, seed={"topics": {"mine": 1}, "share_offsets": {"ours": {"mine": 0}}}) as cluster:
        assert cluster.group("ours").protocol == "share"
    with pytest.raises(ClusterError, match="no group"):
        shared.group("ours")


def test_a_seed_that_fails_leaves_nothing(shared):
    with pytest.raises(ClusterError, match="there is no topic 'absent'"):
        use(shared, seed={"topics": {"new": 1}, "offsets": {"g": {"absent": 0}}}).start()
    assert list(shared.topics()) == ["theirs"]


def test_what_needs_our_own_brokers_is_named(shared):
    for options, need in [
        ({"brokers": 3}, "3 brokers, and there are 1"),
        ({"config": {"num.partitions": 3}}, "another value of the broker setting num.partitions"),
        ({"security": "SSL"}, "the argument security"),
    ]:
        with pytest.raises(Skipped, match=need):
            use(shared, **options).start()
    with use(shared, config={"num.partitions": 2, "auto.create.topics.enable": True}, strict=True) as cluster:
        for control, need in [
            (lambda: cluster.fault(api="Produce", error="NOT_ENOUGH_REPLICAS"), "to add fault"),
            (lambda: cluster.clock.advance(1), "to advance clock"),
            (cluster.broker(1).kill, "to kill broker"),
            (lambda: cluster.broker(1).log_dir, "the brokers' files"),
            (lambda: cluster.data_dir, "the brokers' files"),
            (lambda: cluster.schema_registry_url, "the schema registry"),
        ]:
            with pytest.raises(Skipped, match=need):
                control()


def test_it_logs_in_and_so_can_a_service():
    with Cluster(security="SASL_PLAINTEXT") as secured:
        file = str(secured.data_dir / "security" / "admin.properties")
        with ExternalCluster(secured.bootstrap_servers, file, skip) as cluster:
            cluster.produce("orders", "one teapot")
            command = [sys.executable, "-c", "import os; print(os.environ['ODRADEK_COMMAND_CONFIG'])"]
            assert cluster.service(command, restart=False).wait_for_output("admin") == file
        assert secured.topics() == {}


SUITE = """
import os, pytest

@pytest.mark.parametrize("turn", range(2))
def test_runs_in_the_main_process(kafka_cluster, turn, request):
    assert not hasattr(request.config, "workerinput")
    assert os.environ["KAFKA_BOOTSTRAP_SERVERS"] == request.config.option.kafka_bootstrap_server
    assert kafka_cluster.produce("orders", "one teapot")[0].offset == 0

def test_needs_a_control(kafka_cluster):
    kafka_cluster.produce("orders", "one teapot")
    with pytest.raises(Exception):
        kafka_cluster.snapshot()

def test_fails(kafka_cluster):
    assert kafka_cluster.topics()

def test_of_the_factory(kafka_cluster_factory):
    assert list(kafka_cluster_factory(topics=["kept"]).topics()) == ["kept"]
"""


@pytest.mark.toolchain
def test_pytest_runs_one_test_at_a_time_and_gives_the_reason_for_a_skip(shared, tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    options = ["-p", "xdist.plugin", "-n", 2, "-rs", "--kafka-bootstrap-server", shared.bootstrap_servers]
    options += ["--kafka-timelines", "pictures"]
    done = run(*PYTEST, *options, cwd=tmp_path, env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert "1 failed, 3 passed, 1 skipped" in done.stdout and "needs to take snapshot" in done.stdout, (
        done.stdout + done.stderr
    )
    assert list(shared.topics()) == ["theirs"]
