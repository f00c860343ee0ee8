"""Short ways to write the requests about topics and partitions."""

from odradek.wire.messages import alter_partition_reassignments as reassignments
from odradek.wire.messages.create_partitions import (
    CreatePartitionsAssignment,
    CreatePartitionsRequest,
    CreatePartitionsTopic,
)
from odradek.wire.messages.create_topics import (
    CreatableReplicaAssignment,
    CreatableTopic,
    CreatableTopicConfig,
    CreateTopicsRequest,
)
from odradek.wire.messages.delete_topics import DeleteTopicsRequest, DeleteTopicState
from odradek.wire.messages.describe_quorum import DescribeQuorumRequest, PartitionData, TopicData
from odradek.wire.messages.describe_topic_partitions import Cursor, DescribeTopicPartitionsRequest, TopicRequest
from odradek.wire.messages.elect_leaders import ElectLeadersRequest, TopicPartitions
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from tests.support.raw import RawClient


def ask(broker, request, version=None):
    with RawClient(broker.address) as client:
        return client.request(request, version)


def topic(name, partitions=1, factor=1, assignments=(), configs=None):
    return CreatableTopic(
        name=name,
        num_partitions=partitions,
        replication_factor=factor,
        assignments=[CreatableReplicaAssignment(partition_index=index, broker_ids=ids) for index, ids in assignments],
        configs=[CreatableTopicConfig(name=key, value=value) for key, value in (configs or {}).items()],
    )


def create(*topics, **options):
    return CreateTopicsRequest(topics=list(topics), **options)


def grow(*topics, **options):
    """From (name, count, replicas of each new partition or None)."""
    return CreatePartitionsRequest(
        topics=[
            CreatePartitionsTopic(
                name=name,
                count=count,
                assignments=placement and [CreatePartitionsAssignment(broker_ids=ids) for ids in placement],
            )
            for name, count, placement in topics
        ],
        **options,
    )


def delete(*names_or_ids):
    states = [{"name": each} if isinstance(each, str) else {"topic_id": each} for each in names_or_ids]
    return DeleteTopicsRequest(topics=[DeleteTopicState(**state) for state in states])


def metadata(*names_or_ids, create=False, **options):
    wanted = [{"name": each} if isinstance(each, str) else {"name": None, "topic_id": each} for each in names_or_ids]
    topics = [MetadataRequestTopic(**each) for each in wanted]
    return MetadataRequest(topics=topics, allow_auto_topic_creation=create, **options)


def all_topics():
    return MetadataRequest(topics=None)


def describe(*names, limit=2000, cursor=None):
    return DescribeTopicPartitionsRequest(
        topics=[TopicRequest(name=name) for name in names],
        response_partition_limit=limit,
        cursor=cursor and Cursor(topic_name=cursor[0], partition_index=cursor[1]),
    )


def elect(name, *indexes, election_type=0):
    partitions = name and [TopicPartitions(topic=name, partitions=list(indexes))]
    return ElectLeadersRequest(election_type=election_type, topic_partitions=partitions)


def reassign(name, *targets):
    partitions = [reassignments.ReassignablePartition(partition_index=index, replicas=ids) for index, ids in targets]
    return reassignments.AlterPartitionReassignmentsRequest(
        topics=[reassignments.ReassignableTopic(name=name, partitions=partitions)]
    )


def quorum(name="__cluster_metadata"):
    return DescribeQuorumRequest(topics=[TopicData(topic_name=name, partitions=[PartitionData()])])


def outcomes(results):
    return [(result.name, result.error_code) for result in results]
