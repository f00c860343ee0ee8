"""Commands on topics, and on where clients find the cluster."""

from odradek.broker.security.client_settings import Access, client_settings
from odradek.client.errors import check
from odradek.client.topics import read_configs
from odradek.commands import cluster as commands
from odradek.commands.cluster import CreateTopic, DescribePartition, GetClientConfig, PartitionDescription, WaitForIsr
from odradek.commands.records import DeleteTopic, ListTopics, TopicDescription
from odradek.coordinator.coordinators import COORDINATOR_BY_NAME
from odradek.testkit.control.registry import CommandFailed, NeedsControl
from odradek.testkit.control.waiting import NotYet, until
from odradek.testkit.external.kafka import ExternalKafka, performs_outside
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.metadata import MetadataResponsePartition


async def partitions_of(kafka: ExternalKafka, topic: str, index: int | None) -> list[MetadataResponsePartition]:
    """All partitions of a topic, or the one with this index. Raises NotYet."""
    kafka.ownership.named_topics.add(topic)
    found = (await kafka.client.existing([topic])).get(topic)
    if found is None:
        raise NotYet(f"there is no topic {topic!r}")
    if index is not None and not 0 <= index < len(found.partitions):
        raise NotYet(f"there is no partition {index} of topic {topic!r}, which has {len(found.partitions)}")
    return found.partitions if index is None else [found.partitions[index]]


@performs_outside(CreateTopic)
async def create_topic(command: CreateTopic, kafka: ExternalKafka) -> None:
    if command.replication_factor > (brokers := len(kafka.client.brokers)):
        raise NeedsControl(f"{command.replication_factor} brokers, and there are {brokers}")
    if not (command.exist_ok and await kafka.ownership.has_topic(command.name)):
        await kafka.ownership.create_topic(command.name, command.partitions, command.replication_factor, command.config)


@performs_outside(DeleteTopic)
async def delete_topic(command: DeleteTopic, kafka: ExternalKafka) -> None:
    if not await kafka.ownership.has_topic(command.name):
        raise CommandFailed(f"name: there is no topic {command.name!r} that can be deleted")
    await kafka.ownership.delete_topic(command.name)


@performs_outside(ListTopics)
async def list_topics(command: ListTopics, kafka: ExternalKafka) -> list[TopicDescription]:
    """Those that are new since the test began, as on a cluster of its own."""
    topics = await kafka.client.existing(None)
    names = sorted(name for name in topics.keys() - kafka.ownership.earlier_topics if not topics[name].is_internal)
    configs = await read_configs(kafka.client, names)
    return [
        TopicDescription(
            name=name,
            partitions=len(topics[name].partitions),
            replication_factor=len(topics[name].partitions[0].replica_nodes),
            config={setting: text or "" for setting, text in configs.get(name, {}).items()},
        )
        for name in names
        if topics[name].partitions
    ]


@performs_outside(DescribePartition)
async def describe_partition(command: DescribePartition | WaitForIsr, kafka: ExternalKafka) -> PartitionDescription:
    (partition,) = await partitions_of(kafka, command.topic, command.index)
    return PartitionDescription(
        topic=command.topic,
        index=command.index,
        leader=partition.leader_id if partition.leader_id >= 0 else None,
        leader_epoch=partition.leader_epoch,
        replicas=partition.replica_nodes,
        isr=partition.isr_nodes,
    )


@performs_outside(WaitForIsr)
async def wait_for_isr(command: WaitForIsr, kafka: ExternalKafka) -> PartitionDescription:
    async def look() -> PartitionDescription:
        seen = await describe_partition(command, kafka)
        if set(seen.isr) != set(seen.replicas if command.isr is None else command.isr):
            raise NotYet(f"it is {sorted(seen.isr)}")
        return seen

    wanted = f"the ISR of {command.topic}-{command.index} to be {command.isr or 'all replicas'}"
    return await until(kafka.harness, wanted, command.timeout_s, look)


@performs_outside(commands.FindCoordinator)
async def find_coordinator(command: commands.FindCoordinator, kafka: ExternalKafka) -> int:
    async def attempt() -> int:
        key_type = COORDINATOR_BY_NAME[command.kind].key_type
        found = await kafka.client.ask_any(FindCoordinatorRequest(key=command.key, key_type=key_type))
        check(found.error_code, f"the coordinator of {command.key!r}", found.error_message)
        return found.node_id

    return await kafka.client.retrying(attempt)


@performs_outside(GetClientConfig)
async def get_client_config(command: GetClientConfig, kafka: ExternalKafka) -> dict[str, str]:
    if (command.user, command.mechanism, command.listener) != ("admin", None, None):
        raise NeedsControl("another user, mechanism or listener")
    properties = kafka.client.properties
    if properties.get("security.protocol", "PLAINTEXT").strip().upper() == "PLAINTEXT":
        return client_settings(command.client, kafka.bootstrap_servers, Access("PLAINTEXT"))
    if command.client != "java":
        raise NeedsControl(f"the login of --kafka-command-config in the settings of {command.client}")
    return {**properties, "bootstrap.servers": kafka.bootstrap_servers}
