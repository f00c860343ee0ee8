"""Creating, changing and deleting topics. Each change returns once the brokers show it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import trio

from odradek.client.cluster_client import ClusterClient
from odradek.client.configs import ConfigResource, ResourceType, change_config
from odradek.client.errors import Unreachable, check
from odradek.client.topic_partition import TopicPartition
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_partitions import (
    CreatePartitionsAssignment,
    CreatePartitionsRequest,
    CreatePartitionsResponse,
    CreatePartitionsTopic,
)
from odradek.wire.messages.create_topics import (
    CreatableReplicaAssignment,
    CreatableTopic,
    CreatableTopicConfig,
    CreateTopicsRequest,
    CreateTopicsResponse,
)
from odradek.wire.messages.delete_topics import DeleteTopicsRequest, DeleteTopicsResponse, DeleteTopicState
from odradek.wire.messages.describe_configs import (
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
    DescribeConfigsResponse,
)
from odradek.wire.messages.describe_topic_partitions import (
    DescribeTopicPartitionsRequest,
    DescribeTopicPartitionsResponsePartition,
    TopicRequest,
)
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic

_SET_ON_THE_TOPIC = 1
_SPREAD_S = 3

Replicas = Sequence[list[int]]  # broker ids for each partition
Config = dict[str, str | None]


async def create_topic(
    cluster: ClusterClient,
    name: str,
    partitions: int,
    replication_factor: int,
    replicas: Replicas,
    config: Mapping[str, str],
) -> None:
    """Create a topic. -1 leaves a number to the broker."""

    def read(response: CreateTopicsResponse) -> None:
        for result in response.topics:
            check(result.error_code, f"topic {name!r}", result.error_message)

    topic = CreatableTopic(
        name=name,
        num_partitions=partitions,
        replication_factor=replication_factor,
        assignments=[CreatableReplicaAssignment(partition_index=at, broker_ids=ids) for at, ids in enumerate(replicas)],
        configs=[CreatableTopicConfig(name=key, value=value) for key, value in config.items()],
    )
    await cluster.at_controller(CreateTopicsRequest(topics=[topic], timeout_ms=cluster.broker_timeout_ms), read)
    await _until_shown(cluster, name, lambda count: count > 0)


async def delete_topic(cluster: ClusterClient, name: str) -> None:
    def read(response: DeleteTopicsResponse) -> None:
        for result in response.responses:
            check(result.error_code, f"topic {name!r}", result.error_message)

    request = DeleteTopicsRequest(
        topics=[DeleteTopicState(name=name)], topic_names=[name], timeout_ms=cluster.broker_timeout_ms
    )
    await cluster.at_controller(request, read)
    await _until_shown(cluster, name, lambda count: count == 0)


async def grow_topic(cluster: ClusterClient, name: str, partitions: int, new_replicas: Replicas) -> None:
    def read(response: CreatePartitionsResponse) -> None:
        for result in response.results:
            check(result.error_code, f"topic {name!r}", result.error_message)

    assignments = [CreatePartitionsAssignment(broker_ids=ids) for ids in new_replicas] or None
    topic = CreatePartitionsTopic(name=name, count=partitions, assignments=assignments)
    await cluster.at_controller(CreatePartitionsRequest(topics=[topic], timeout_ms=cluster.broker_timeout_ms), read)
    await _until_shown(cluster, name, lambda count: count >= partitions)


async def alter_config(cluster: ClusterClient, name: str, changes: Config) -> None:
    """Change a topic's settings. None puts a setting back to the broker's."""
    await change_config(cluster, ConfigResource(ResourceType.TOPIC, name), changes)


async def read_configs(cluster: ClusterClient, names: Sequence[str], defaults_too: bool = False) -> dict[str, Config]:
    """Read the settings of topics. Leaves out a topic whose settings we may not see, or that has just gone."""
    return {
        name: {
            one.name: one.value
            for one in sorted(entries, key=lambda it: it.name)
            if defaults_too or one.config_source == _SET_ON_THE_TOPIC
        }
        for name, entries in (await read_config_entries(cluster, names)).items()
    }


async def read_config_entries(
    cluster: ClusterClient, names: Sequence[str]
) -> dict[str, list[DescribeConfigsResourceResult]]:
    """The same, as the broker gives them."""
    hidden = (ErrorCode.TOPIC_AUTHORIZATION_FAILED, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)

    def read(response: DescribeConfigsResponse) -> dict[str, list[DescribeConfigsResourceResult]]:
        configs = {}
        for result in response.results:
            if result.error_code not in hidden:
                check(result.error_code, f"topic {result.resource_name!r}", result.error_message)
                configs[result.resource_name] = result.configs
        return configs

    resources = [
        DescribeConfigsResource(resource_type=ResourceType.TOPIC, resource_name=name, configuration_keys=None)
        for name in names
    ]
    return await cluster.at_controller(DescribeConfigsRequest(resources=resources), read) if names else {}


async def describe_partitions(
    cluster: ClusterClient, names: Sequence[str]
) -> dict[TopicPartition, DescribeTopicPartitionsResponsePartition]:
    """The partitions of topics with their eligible leader replicas, or nothing from a broker that has none."""
    found: dict[TopicPartition, DescribeTopicPartitionsResponsePartition] = {}
    cursor, rest = None, sorted(names)
    while rest and cluster.serves(DescribeTopicPartitionsRequest.api):
        request = DescribeTopicPartitionsRequest(topics=[TopicRequest(name=name) for name in rest], cursor=cursor)
        page = await cluster.at_controller(request, lambda response: response)
        for topic in page.topics:
            found |= {TopicPartition(topic.name or "", one.partition_index): one for one in topic.partitions}
        cursor = page.next_cursor
        rest = [name for name in rest if cursor and name >= cursor.topic_name]
    return found


async def _until_shown(cluster: ClusterClient, name: str, is_right: Callable[[int], bool]) -> None:
    """Kafka answers before its brokers know, and a script's next line would not see the change. It stands anyway."""
    request = MetadataRequest(topics=[MetadataRequestTopic(name=name)], allow_auto_topic_creation=False)
    with trio.move_on_after(_SPREAD_S):
        for address in list(cluster.brokers.values()):
            with suppress(Unreachable):
                while not is_right(sum(len(one.partitions) for one in (await cluster.ask(address, request)).topics)):
                    await trio.sleep(0.02)
