"""Each client's admin API changes the cluster, and reports it as it is."""

import pytest

from compat_tests.clients.catalog import FRANZ_GO, JAVA, KAFKA_GO, KAFKAJS, OLD_JAVA, SARAMA, case, printed
from compat_tests.observer import unique
from tests.support.waiting import wait_until


@pytest.mark.parametrize("client", [case(client) for client in (JAVA, OLD_JAVA, FRANZ_GO, SARAMA, KAFKA_GO, KAFKAJS)])
def test_topics_configs_and_groups_are_changed_and_described(observer, launcher, client):
    topic, old_topic, new_topic = observer.create_topic("kept"), observer.create_topic("old"), unique("new")
    group, old_group = unique("kept"), unique("old")
    observer.commit(group, topic, {0: 30, 5: 12})
    observer.commit(old_group, topic, {0: 1})

    launcher.run(client, "administer", topic=topic, new_topic=new_topic, old_topic=old_topic, old_group=old_group)

    observer.wait_for_partitions(new_topic, 3)
    observer.wait_for_partitions(topic, 8)
    wait_until(lambda: old_topic not in observer.topics())
    assert observer.topic_setting(new_topic, "cleanup.policy") == "compact"

    [found] = printed(launcher.run(client, "describe", topic=topic, group=group))

    assert {topic, new_topic, old_topic} & set(found.pop("topics")) == {topic, new_topic}
    assert {group, old_group} & set(found.pop("groups")) == {group}
    assert found == {"brokers": len(observer.broker_ids), "partitions": 8, "retention_ms": "7200000", "committed": 42}
