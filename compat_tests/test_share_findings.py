"""Real share consumers cause no finding by themselves, and the two about locks when their service does."""

import pytest

import odradek
from compat_tests.clients.catalog import CONFLUENT_SHARE, FRANZ_GO, JAVA_SHARE, Launcher
from compat_tests.reference import run_tool
from tests.testkit.shares.queues import QUICK, SEED

pytestmark = pytest.mark.toolchain


def test_a_java_consumer_that_closes_has_left_its_group():
    with odradek.Cluster(config=QUICK, seed=SEED) as cluster:
        run_tool(
            "console-share-consumer",
            *(
                "--bootstrap-server",
                cluster.bootstrap_servers,
                "--topic",
                "jobs",
                "--group",
                "g",
                "--max-messages",
                "3",
            ),
        )
        assert (cluster.lag("g"), cluster.group("g").members, cluster.findings("warning")) == (0, [], [])


@pytest.mark.parametrize(
    "client",
    [CONFLUENT_SHARE, *(pytest.param(each, marks=pytest.mark.soak) for each in (JAVA_SHARE, FRANZ_GO))],
    ids=lambda each: each.name,
)
def test_only_what_the_worker_does_wrong_is_found(tmp_path, client):
    with (
        odradek.Cluster(topics=["jobs"], config=QUICK) as cluster,
        Launcher(cluster.bootstrap_servers, tmp_path) as launcher,
    ):

        def order(*keys):
            for key in keys:
                cluster.produce("jobs", "1", key=key)
            cluster.wait_for_zero_lag("g", timeout=60)

        cluster.set_offsets("g", {"jobs": "earliest"}, share=True)
        launcher.start(client, "work", topic="jobs", group="g", pause_ms=0)
        order("accept", "reject", "release-once")
        for api, action in [
            ("ShareFetch", {"error": "NOT_LEADER_OR_FOLLOWER", "times": 1}),
            ("ShareFetch", {"error": "SHARE_SESSION_NOT_FOUND", "times": 1}),
            ("ShareFetch", {"throttle": 0.1, "times": 2}),
            ("ShareAcknowledge", {"disconnect": "before", "times": 1}),
            ("ShareGroupHeartbeat", {"error": "NOT_COORDINATOR", "times": 1}),
        ]:
            with cluster.fault(api, **action) as fault:
                order("accept")
                fault.wait(action["times"])
        cluster.broker(1).restart()
        order("accept")
        assert cluster.findings("warning") == [], cluster.timeline(100)

        order("release")
        with cluster.fault("ShareAcknowledge", hold=True) as fault:
            cluster.produce("jobs", "1", key="accept")
            fault.wait()
            cluster.clock.advance(31)
        assert [each.kind for each in cluster.findings("warning")] == ["delivery-limit-reached", "expired-lock"]
