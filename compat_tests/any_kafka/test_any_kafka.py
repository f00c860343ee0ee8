"""`pytest --kafka-bootstrap-server`: a user's tests run on any Kafka, and leave what was there alone."""

import sys
from pathlib import Path

import pytest

from compat_tests.reference import ReferenceKafka
from odradek import Cluster
from tests.entry_points.programs import run
from tests.support.command_line import CommandLine

pytestmark = [pytest.mark.toolchain, pytest.mark.timeout(300)]

ORDINARY = Path(__file__).with_name("ordinary.py")


def check_that_all_pass(*options):
    done = run(sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-W", "error", ORDINARY, *options, timeout=140)
    assert done.returncode == 0 and " 10 passed in " in done.stdout, done.stdout + done.stderr


@pytest.mark.soak
def test_the_tests_pass_on_clusters_of_their_own():
    check_that_all_pass()


@pytest.mark.parametrize(
    ("start", "runs"),
    [
        pytest.param(lambda: Cluster(2, {"group.initial.rebalance.delay.ms": 0}, strict=True), 1, id="odradek"),
        pytest.param(lambda: ReferenceKafka(1, {}), 2, id="kafka", marks=pytest.mark.soak),
    ],
)
def test_they_pass_on_a_shared_cluster_and_leave_it_as_it_was(start, runs):
    def contents():
        asked = (
            "topics list --exclude-internal",
            "groups describe theirs",
            "consume theirs --exit-at-end",
        )
        return [odradek(words, "--json").text for words in asked]

    with start() as kafka:
        odradek = CommandLine(kafka.bootstrap_servers)
        odradek("produce theirs", feed=b"one\ntwo\n")
        odradek("consume theirs --group theirs --from-beginning --max-messages 1")
        before = contents()
        assert all("theirs" in text for text in before)
        for _ in range(runs):
            check_that_all_pass("--kafka-bootstrap-server", kafka.bootstrap_servers)
            assert contents() == before
