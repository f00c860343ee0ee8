from contextlib import ExitStack, closing

import pytest
from confluent_kafka import ShareConsumer

from tests.testkit.shares.queues import QUICK, SEED


@pytest.fixture
def cluster(start_cluster):
    return start_cluster(config=QUICK, seed=SEED)


@pytest.fixture
def hire(cluster):
    """Makes confluent-kafka's share consumers of "jobs" in the group "g"."""
    with ExitStack() as stack:

        def start(name="worker", mode="explicit"):
            settings = {"client.id": name, "share.acknowledgement.mode": mode, "fetch.wait.max.ms": 50, "log_level": 0}
            worker = ShareConsumer({"bootstrap.servers": cluster.bootstrap_servers, "group.id": "g", **settings})
            worker.subscribe(["jobs"])
            return stack.enter_context(closing(worker))

        yield start
