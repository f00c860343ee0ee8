"""Which folder of a broker holds each replica, how large it is, and moving it to another (KIP-113)."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, check
from odradek.client.topic_partition import TopicPartition
from odradek.wire.messages.alter_replica_log_dirs import (
    AlterReplicaLogDir,
    AlterReplicaLogDirsRequest,
    AlterReplicaLogDirTopic,
)
from odradek.wire.messages.describe_log_dirs import DescribeLogDirsRequest


class Replica(NamedTuple):
    tp: TopicPartition
    broker: int


class Stored(NamedTuple):
    folder: str
    size: int
    next_folder: str | None = None
    """Where it is being copied to."""


async def replicas_on(cluster: ClusterClient, broker: int) -> dict[TopicPartition, Stored]:
    response = await cluster.ask(cluster.brokers[broker], DescribeLogDirsRequest(topics=None))
    check(response.error_code, f"the folders of broker {broker}")
    stored, next_folders = {}, {}
    for folder in response.results:
        for topic in folder.topics:
            for one in topic.partitions:
                tp = TopicPartition(topic.name, one.partition_index)
                if one.is_future_key:
                    next_folders[tp] = folder.log_dir
                else:
                    stored[tp] = Stored(folder.log_dir, one.partition_size)
    return {tp: found._replace(next_folder=next_folders.get(tp)) for tp, found in stored.items()}


async def find_replicas(cluster: ClusterClient, replicas: Iterable[Replica]) -> dict[Replica, Stored]:
    """Leaves out those whose broker is down or does not tell."""
    wanted = set(replicas)
    found: dict[Replica, Stored] = {}
    for broker in sorted({replica.broker for replica in wanted} & cluster.brokers.keys()):
        with suppress(Failure):
            found |= {Replica(tp, broker): stored for tp, stored in (await replicas_on(cluster, broker)).items()}
    return {replica: stored for replica, stored in found.items() if replica in wanted}


async def move_replicas(cluster: ClusterClient, folders: Mapping[Replica, str]) -> None:
    """Put replicas into folders. For one that its broker has yet to be given, it waits."""

    async def attempt(replica: Replica) -> None:
        subject = f"{replica.tp} in {folders[replica]!r} of broker {replica.broker}"
        if replica.broker not in cluster.brokers:
            raise Failure(f"{subject}: the broker is not running")
        topic = AlterReplicaLogDirTopic(name=replica.tp.topic, partitions=[replica.tp.partition])
        request = AlterReplicaLogDirsRequest(dirs=[AlterReplicaLogDir(path=folders[replica], topics=[topic])])
        for result in (await cluster.ask(cluster.brokers[replica.broker], request)).results:
            for answer in result.partitions:
                check(answer.error_code, subject)

    for replica in folders:
        await cluster.retrying(partial(attempt, replica))
