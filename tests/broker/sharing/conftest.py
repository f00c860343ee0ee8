import pytest

from tests.support.share_consumers import Queue
from tests.support.share_groups import AT_ONCE


@pytest.fixture
def queue(start_cluster):
    def start(*values, settings=None, brokers=1, config=None, topic_config=None, **options):
        cluster = start_cluster(brokers=brokers, config=AT_ONCE | (config or {}), **options)
        cluster.create_topic("jobs", 1, brokers, topic_config)
        if values:
            cluster.produce("jobs", *values)
        return cluster, Queue(cluster, "jobs", settings)

    return start
