"""Requests of streams groups, and a connection to one group's coordinator."""

from odradek.coordinator.groups.streams.tasks import Task, task_ids, tasks_in
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)
from odradek.wire.messages.streams_group_describe import StreamsGroupDescribeRequest
from odradek.wire.messages.streams_group_heartbeat import (
    StreamsGroupHeartbeatRequest,
    Subtopology,
    TopicInfo,
    Topology,
)
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

_GROUP = 32


def counting(source="orders", changelog="changelog"):
    """One subtopology, with a store."""
    changelogs = [TopicInfo(name=changelog)]
    return Topology(
        subtopologies=[Subtopology(subtopology_id="0", source_topics=[source], state_changelog_topics=changelogs)]
    )


def tasks(*partitions, subtopology="0"):
    return frozenset(Task(subtopology, partition) for partition in partitions)


def statuses(response):
    return [status.status_code for status in response.status]


class Thread:
    """A stream thread that takes up whatever it is given. `send` takes a request to the coordinator."""

    def __init__(self, send, member_id, topology, group_id="g", **joining):
        self.id, self.epoch = member_id, 0
        self.active = self.standby = frozenset()
        self._send, self._group_id = send, group_id
        self._joining = {"topology": topology, "rebalance_timeout_ms": 30_000, "process_id": member_id} | joining

    def join(self, **fields):
        self.epoch, self.active, self.standby = 0, frozenset(), frozenset()
        return self.acknowledge(**self._joining | fields)

    def acknowledge(self, **fields):
        owned = {"active_tasks": task_ids(self.active), "standby_tasks": task_ids(self.standby), "warmup_tasks": []}
        return self.beat(**owned | fields)

    def beat(self, **fields):
        usual = {"group_id": self._group_id, "member_id": self.id, "member_epoch": self.epoch}
        response = self._send(StreamsGroupHeartbeatRequest(**usual | fields))
        if not response.error_code:
            self.epoch = response.member_epoch
            if response.active_tasks is not None:
                self.active, self.standby = tasks_in(response.active_tasks), tasks_in(response.standby_tasks)
        return response


class Coordinator(RawClient):
    def __init__(self, bootstrap_servers, group_id, client_id="raw"):
        with RawClient(bootstrap_servers) as anyone:

            def find():
                found = anyone.request(FindCoordinatorRequest(key=group_id), 3)
                return None if found.error_code else f"{found.host}:{found.port}"

            super().__init__(wait_until(find), client_id)
        self.group_id = group_id
        wait_until(lambda: self.describe().error_code in (ErrorCode.NONE, ErrorCode.GROUP_ID_NOT_FOUND))

    def describe(self, **fields):
        return self.request(StreamsGroupDescribeRequest(group_ids=[self.group_id], **fields)).groups[0]

    def thread(self, member_id, topology, **joining):
        return Thread(self.request, member_id, topology, self.group_id, **joining)

    def settle(self, *threads):
        """Send the threads' heartbeats until the group is stable."""

        def is_stable():
            assert [thread.acknowledge().error_code for thread in threads] == [0] * len(threads)
            return self.describe().group_state == "Stable"

        wait_until(is_stable)


def set_group_settings(bootstrap_servers, group_id, standbys=0, heartbeat_ms=5000, session_ms=45_000):
    """Also have the group assign its tasks without delay. Returns when its coordinator has the settings."""
    values = {
        "streams.num.standby.replicas": str(standbys),
        "streams.heartbeat.interval.ms": str(heartbeat_ms),
        "streams.session.timeout.ms": str(session_ms),
        "streams.initial.rebalance.delay.ms": "0",
        "streams.assignment.interval.ms": "0",
    }
    group = {"resource_type": _GROUP, "resource_name": group_id}
    configs = [AlterableConfig(name=name, value=value) for name, value in values.items()]
    with Coordinator(bootstrap_servers, group_id) as coordinator:
        request = IncrementalAlterConfigsRequest(resources=[AlterConfigsResource(**group, configs=configs)])
        (result,) = coordinator.request(request).responses
        assert not result.error_code, result.error_message
        asked = DescribeConfigsRequest(resources=[DescribeConfigsResource(**group, configuration_keys=list(values))])
        wait_until(lambda: {each.name: each.value for each in coordinator.request(asked).results[0].configs} == values)
