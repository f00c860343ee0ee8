"""Group and offset requests through sockets. The answers expected here are those of Kafka 4.4."""

import pytest

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.consumer_group_describe import ConsumerGroupDescribeRequest
from odradek.wire.messages.delete_groups import DeleteGroupsRequest
from odradek.wire.messages.delete_topics import DeleteTopicsRequest
from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from odradek.wire.messages.describe_groups import DescribeGroupsRequest
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)
from odradek.wire.messages.join_group import JoinGroupRequest
from odradek.wire.messages.leave_group import LeaveGroupRequest, MemberIdentity
from odradek.wire.messages.list_groups import ListGroupsRequest
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from odradek.wire.messages.offset_delete import (
    OffsetDeleteRequest,
    OffsetDeleteRequestPartition,
    OffsetDeleteRequestTopic,
)
from odradek.wire.messages.offset_fetch import (
    OffsetFetchRequest,
    OffsetFetchRequestGroup,
    OffsetFetchRequestTopic,
    OffsetFetchRequestTopics,
)
from tests.support.group_requests import assigned, consumer_heartbeat, heartbeat_request, join_request, sync_request
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

GROUP_RESOURCE = 32
NO_SUCH_TOPIC = ("missing", b"\7" * 16)


def prepared(start_cluster, brokers=1):
    config = {"offsets.topic.num.partitions": 3, "group.consumer.assignment.interval.ms": 0}
    cluster = start_cluster(brokers=brokers, config=config)
    cluster.create_topic("orders", partitions=2)
    cluster.coordinator(group="g")
    return cluster


@pytest.fixture
def cluster(start_cluster):
    return prepared(start_cluster)


def named(raw, name="orders"):
    return next(
        (name, topic.topic_id) for topic in raw.request(MetadataRequest(topics=None)).topics if topic.name == name
    )


def commit(raw, *topics, version=None, indexes=(0,), offset=5, metadata="note", **fields):
    partitions = [
        OffsetCommitRequestPartition(
            partition_index=index, committed_offset=offset, committed_leader_epoch=3, committed_metadata=metadata
        )
        for index in indexes
    ]
    asked = [OffsetCommitRequestTopic(name=name, topic_id=id_, partitions=partitions) for name, id_ in topics]
    response = raw.request(OffsetCommitRequest(topics=asked, **{"group_id": "g"} | fields), version)
    return [partition.error_code for topic in response.topics for partition in topic.partitions]


def fetch(raw, *topics, version=10):
    """Partitions 0 and 1 of these topics, or with none, all offsets."""
    old = [OffsetFetchRequestTopic(name=name, partition_indexes=[0, 1]) for name, _ in topics]
    new = [OffsetFetchRequestTopics(name=name, topic_id=id_, partition_indexes=[0, 1]) for name, id_ in topics]
    groups = [OffsetFetchRequestGroup(group_id="g", topics=new or None)]
    response = raw.request(OffsetFetchRequest(group_id="g", topics=old or None, groups=groups), version)
    answer = response.groups[0] if version >= 8 else response
    found = [partition for topic in answer.topics for partition in topic.partitions]
    return answer.error_code or [(each.error_code or each.committed_offset, each.metadata) for each in found]


def become_member(raw, **fields):
    member_id = raw.request(join_request(**fields), 3).member_id
    raw.request(sync_request(member_id, 1, {member_id: b"share"}), 3)
    return member_id


def test_every_version_joins_syncs_beats_and_leaves(raw):
    for version in JoinGroupRequest.api.versions:
        group = {"group_id": f"v{version}"}
        joined = raw.request(join_request(**group), version)
        if version >= 4:
            assert (joined.error_code, joined.protocol_name) == (
                ErrorCode.MEMBER_ID_REQUIRED,
                "" if version < 7 else None,
            )
            joined = raw.request(join_request(joined.member_id, **group), version)
        me = joined.member_id
        assert (joined.generation_id, joined.leader, joined.protocol_name) == (1, me, "range")
        sync = sync_request(me, 1, {me: b"share"}, protocol_type="consumer", protocol_name="range", **group)
        assert raw.request(sync, min(version, 5)).assignment == b"share"
        assert raw.request(heartbeat_request(me, 1, **group), min(version, 4)).error_code == ErrorCode.NONE
        leave = LeaveGroupRequest(member_id=me, members=[MemberIdentity(member_id=me)], **group)
        left = [raw.request(leave, min(version, 5)) for _ in range(2)]
        assert [(each.members[0] if version >= 3 else each).error_code for each in left] == [
            0,
            ErrorCode.UNKNOWN_MEMBER_ID,
        ]


def test_an_empty_protocol_name_is_answered_as_null_from_version_7(raw):
    for version, name in ((6, ""), (7, None)):
        joined = raw.request(join_request(protocols={"": b""}, group_id=f"v{version}", group_instance_id="i"), version)
        assert (joined.error_code, joined.protocol_name) == (ErrorCode.NONE, name)


def test_requests_that_are_wrong_whatever_the_groups_state(raw):
    for request, code in (
        (join_request(group_id=""), ErrorCode.INVALID_GROUP_ID),
        (join_request(session_timeout_ms=5999), ErrorCode.INVALID_SESSION_TIMEOUT),
        (join_request("stranger"), ErrorCode.UNKNOWN_MEMBER_ID),
        (join_request(protocols={}), ErrorCode.INCONSISTENT_GROUP_PROTOCOL),
        (sync_request("stranger", 1), ErrorCode.INCONSISTENT_GROUP_PROTOCOL),
        (heartbeat_request("stranger", 1, group_id=""), ErrorCode.INVALID_GROUP_ID),
        (OffsetDeleteRequest(group_id="unknown"), ErrorCode.GROUP_ID_NOT_FOUND),
        (consumer_heartbeat("a", 1, group_id="unknown"), ErrorCode.GROUP_ID_NOT_FOUND),
    ):
        assert raw.request(request).error_code == code


def test_every_version_commits_and_fetches(raw):
    orders = named(raw)
    for version in OffsetCommitRequest.api.versions:
        assert commit(raw, orders, version=version, offset=version) == [ErrorCode.NONE]
        assert fetch(raw, orders, version=version) == [(version, "note"), (-1, "")]
    commit(raw, orders, metadata=None)
    assert fetch(raw, version=2) == fetch(raw) == [(5, "")]


def test_each_partition_of_a_commit_fails_alone(raw):
    unknown = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    assert commit(raw, NO_SUCH_TOPIC, named(raw), indexes=(0, 2), version=9) == [unknown, unknown, unknown, 0]
    assert commit(raw, NO_SUCH_TOPIC) == [ErrorCode.UNKNOWN_TOPIC_ID]
    assert fetch(raw, NO_SUCH_TOPIC, version=9) == [(-1, "")] * 2
    assert fetch(raw, NO_SUCH_TOPIC) == [(ErrorCode.UNKNOWN_TOPIC_ID, "")] * 2


def test_what_does_not_fit_a_batch_is_refused_whole(raw):
    errors = commit(raw, named(raw), indexes=[0] * 300, metadata="x" * 4000)
    assert (set(errors), fetch(raw)) == ({ErrorCode.UNKNOWN_SERVER_ERROR}, [])
    me = raw.request(join_request(), 3).member_id
    assert raw.request(sync_request(me, 1, {me: bytes(2 << 20)}), 3).error_code == ErrorCode.UNKNOWN_SERVER_ERROR
    assert raw.request(heartbeat_request(me, 1)).error_code == ErrorCode.REBALANCE_IN_PROGRESS


def test_naming_a_large_group_over_and_over_costs_only_that_connection(cluster, raw):
    become_member(raw, protocols={"range": bytes(900_000)})
    with RawClient(cluster.bootstrap_servers) as greedy, pytest.raises(ConnectionError):
        greedy.request(DescribeGroupsRequest(groups=["g"] * 10_000))
    assert len(raw.request(DescribeGroupsRequest(groups=["g"] * 2)).groups) == 2


def test_groups_are_listed_and_described_by_their_own_protocols_api(raw):
    become_member(raw)
    raw.request(consumer_heartbeat("a", 0, group_id="new"))
    commit(raw, named(raw), group_id="")

    def listed(**filters):
        return sorted(group.group_id for group in raw.request(ListGroupsRequest(**filters)).groups)

    assert listed() == ["", "g", "new"]
    assert (listed(states_filter=[" stable"]), listed(types_filter=["Classic"])) == (["g", "new"], ["", "g"])
    classic, other = raw.request(DescribeGroupsRequest(groups=["g", "new"])).groups
    [member] = classic.members
    assert (classic.protocol_data, member.client_host, member.member_assignment) == ("range", "/127.0.0.1", b"share")
    assert (other.error_code, other.group_state) == (ErrorCode.GROUP_ID_NOT_FOUND, "Dead")
    assert raw.request(DescribeGroupsRequest(groups=["new"]), 5).groups[0].error_code == ErrorCode.NONE
    other, new = raw.request(ConsumerGroupDescribeRequest(group_ids=["g", "new"])).groups
    assert (other.error_code, new.group_state, new.assignor_name) == (ErrorCode.GROUP_ID_NOT_FOUND, "Stable", "uniform")
    assert [(each.topic_name, each.partitions) for each in new.members[0].assignment.topic_partitions] == [
        ("orders", [0, 1])
    ]


def test_offsets_and_groups_can_be_deleted_once_nobody_reads(raw):
    commit(raw, named(raw), indexes=(0, 1))
    me = become_member(raw)
    topic = OffsetDeleteRequestTopic(name="orders", partitions=[OffsetDeleteRequestPartition(partition_index=0)])
    delete_offset, delete_group = (
        OffsetDeleteRequest(group_id="g", topics=[topic]),
        DeleteGroupsRequest(groups_names=["g"]),
    )
    assert raw.request(delete_offset).topics[0].partitions[0].error_code == ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC
    assert raw.request(delete_group).results[0].error_code == ErrorCode.NON_EMPTY_GROUP
    raw.request(LeaveGroupRequest(group_id="g", member_id=me), 0)
    raw.request(delete_offset)
    assert len(fetch(raw)) == 1
    assert [raw.request(delete_group).results[0].error_code for _ in range(2)] == [0, ErrorCode.GROUP_ID_NOT_FOUND]
    assert fetch(raw) == []


def test_a_deleted_topic_takes_even_offsets_stored_without_its_id(cluster, raw):
    commit(raw, named(raw), version=2, retention_time_ms=3_600_000)
    raw.request(DeleteTopicsRequest(topic_names=["orders"], timeout_ms=30_000), 5)
    cluster.create_topic("orders")
    assert fetch(raw) == []


def test_a_pattern_follows_the_topics_and_must_match_whole_names(cluster, raw):
    answer = raw.request(consumer_heartbeat("a", 0, subscribed_topic_names=None, subscribed_topic_regex="off.*|order"))
    assert assigned(answer) == set()
    cluster.create_topic("offers")
    assert assigned(raw.request(consumer_heartbeat("a", answer.member_epoch))) == {(named(raw, "offers")[1], 0)}


def test_a_hostile_pattern_is_quick_or_refused(cluster, raw):
    cluster.create_topic("a" * 249)
    assert assigned(raw.request(consumer_heartbeat("a", 0, subscribed_topic_regex="(a+)+b"))) is not None
    for pattern in ("[", r"(a)\1", "(?:[ab]?){1000}" * 20):
        answer = raw.request(consumer_heartbeat("b", 0, subscribed_topic_regex=pattern))
        assert answer.error_code == ErrorCode.INVALID_REGULAR_EXPRESSION


def test_a_groups_own_settings_are_checked_described_and_used(raw):
    def alter(name, value):
        configs = [AlterableConfig(name=name, value=value)]
        resource = AlterConfigsResource(resource_type=GROUP_RESOURCE, resource_name="g", configs=configs)
        return raw.request(IncrementalAlterConfigsRequest(resources=[resource])).responses[0].error_code

    name = "consumer.heartbeat.interval.ms"
    assert {alter(name, "4999"), alter(name, "soon"), alter("colour", "red")} == {ErrorCode.INVALID_CONFIG}
    assert alter(name, " 7000 ") == ErrorCode.NONE
    resource = DescribeConfigsResource(resource_type=GROUP_RESOURCE, resource_name="g", configuration_keys=[name])
    [entry] = raw.request(DescribeConfigsRequest(resources=[resource], include_synonyms=True)).results[0].configs
    assert (entry.value, [synonym.source for synonym in entry.synonyms]) == ("7000", [8, 5])
    assert raw.request(consumer_heartbeat("a", 0)).heartbeat_interval_ms == 7000


def test_members_and_offsets_survive_a_kill(cluster, raw):
    commit(raw, named(raw))
    me = become_member(raw)
    joined = raw.request(consumer_heartbeat("a", 0, group_id="new"))
    cluster.broker(1).kill()
    cluster.broker(1).start()
    with RawClient(cluster.bootstrap_servers) as again:
        wait_until(lambda: fetch(again) == [(5, "note")])
        assert again.request(sync_request(me, 1), 3).assignment == b"share"
        beat = consumer_heartbeat("a", joined.member_epoch, assigned(joined), group_id="new")
        assert wait_until(lambda: again.request(beat).member_epoch) == joined.member_epoch


def test_a_coordinator_that_is_replaced_releases_parked_joins_and_the_next_one_carries_on(start_cluster):
    cluster = prepared(start_cluster, brokers=3)
    address = cluster.broker(cluster.coordinator(group="g")).address
    with RawClient(address) as old, RawClient(address) as newcomer:
        orders = named(old)
        wait_until(lambda: commit(old, orders) == [ErrorCode.NONE])
        me = become_member(old)
        newcomer.send(join_request(), 3)
        wait_until(lambda: old.request(heartbeat_request(me, 1)).error_code == ErrorCode.REBALANCE_IN_PROGRESS)
        successor = cluster.move_coordinator(group="g")
        assert newcomer.receive().error_code == fetch(old) == ErrorCode.NOT_COORDINATOR
        assert fetch(old, orders, version=1) == [(ErrorCode.NOT_COORDINATOR, "")] * 2
    with RawClient(cluster.broker(successor).address) as new:
        wait_until(lambda: fetch(new) == [(5, "note")])
        assert new.request(sync_request(me, 1), 3).assignment == b"share"
