"""What kafka-topics.sh prints."""

from collections.abc import Mapping, Sequence

from odradek.cli.tools.like_kafka.java import hash_order, joined, put
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.reassignments import Moves, replication_factor
from odradek.client.topic_partition import TopicPartition
from odradek.client.topics import describe_partitions, read_config_entries
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.metadata import MetadataResponsePartition
from odradek.wire.uuids import ZERO_UUID, uuid_text

_DEFAULT_SOURCE = 5


def print_failure(failure: Failure) -> None:
    put(f"Error while executing topic command : {failure.message or failure}\n")


def missing_topic(name: str) -> str:
    return f"Topic '{name}' does not exist as expected"


def warn_of_collisions(name: str) -> None:
    if "." in name or "_" in name:
        put(
            "WARNING: Due to limitations in metric names, topics with a period ('.') or underscore ('_') could "
            "collide. To avoid issues it is best to use either, but not both.\n"
        )


async def print_descriptions(
    cluster: ClusterClient,
    names: Sequence[str],
    chosen: Mapping[str, Sequence[MetadataResponsePartition]],
    moves: Moves,
    summaries: bool,
    only_overrides: bool,
) -> None:
    """Print the chosen partitions of these topics, each topic's after its summary line."""
    entries = await read_config_entries(cluster, names) if summaries else {}
    details = {} if only_overrides else await describe_partitions(cluster, list(chosen))
    for name in hash_order(names, capacity=len(names)):
        topic, lines = cluster.topics[name], []
        if summaries:
            if name not in entries:
                raise Failure(f"topic {name!r}: the broker hides its settings", ErrorCode.TOPIC_AUTHORIZATION_FAILED)
            config = {one.name: one for one in entries[name]}
            changed = [config[key] for key in hash_order(config) if config[key].config_source != _DEFAULT_SOURCE]
            factor = replication_factor(topic.partitions[0].replica_nodes, moves.get(TopicPartition(name, 0)))
            fields = [
                f"Topic: {name}",
                *[f"TopicId: {uuid_text(topic.topic_id)}"] * (topic.topic_id != ZERO_UUID),
                f"PartitionCount: {len(topic.partitions)}",
                f"ReplicationFactor: {factor}",
                "Configs: " + joined(f"{one.name}={'null' if one.value is None else one.value}" for one in changed),
            ]
            lines += [fields] if changed or not only_overrides else []
        for one in () if only_overrides else chosen.get(name, ()):
            tp = TopicPartition(name, one.partition_index)
            fields = [
                "",
                f"Topic: {name}",
                f"Partition: {tp.partition}",
                f"Leader: {one.leader_id if one.leader_id >= 0 else 'none'}",
                f"Replicas: {joined(one.replica_nodes)}",
                f"Isr: {joined(one.isr_nodes)}",
            ]
            if move := moves.get(tp):
                fields.append(f"Adding Replicas: {joined(move.adding_replicas)}")
                fields.append(f"Removing Replicas: {joined(move.removing_replicas)}")
            detail = details.get(tp)
            fields.append(f"Elr: {joined(detail.eligible_leader_replicas or ()) if detail else 'N/A'}")
            fields.append(f"LastKnownElr: {joined(detail.last_known_elr or ()) if detail else 'N/A'}")
            lines.append(fields)
        put("".join("\t".join(fields) + "\n" for fields in lines))
