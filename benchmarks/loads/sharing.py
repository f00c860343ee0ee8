"""Workers of one share group take a backlog, with the requests that Java's share consumer sends."""

import math
import select
import time
from itertools import pairwise

from benchmarks.connection import CLIENT_ID, MIB, Connection, WrongAnswer, expect_no_error
from benchmarks.loads.commits import GROUP, wait_for_coordinator
from benchmarks.loads.load import Load
from benchmarks.loads.one_partition import make_batch, produce_request, write_copies
from benchmarks.servers import Server, poll
from benchmarks.topics import Topic
from odradek.wire.frames import read_response, request_frame
from odradek.wire.messages import describe_share_group_offsets as describing
from odradek.wire.messages import incremental_alter_configs as altering
from odradek.wire.messages.delete_groups import DeleteGroupsRequest
from odradek.wire.messages.share_acknowledge import (
    AcknowledgementBatch,
    AcknowledgePartition,
    AcknowledgeTopic,
    ShareAcknowledgeRequest,
    ShareAcknowledgeResponse,
)
from odradek.wire.messages.share_fetch import FetchPartition, FetchTopic, ShareFetchRequest, ShareFetchResponse
from odradek.wire.messages.share_group_heartbeat import ShareGroupHeartbeatRequest

_VERSION = 2
_WORKERS = 4
_RECORDS_IN_A_BATCH, _VALUE_BYTES = 75, 200  # what fills the 16 KiB batch of a producer at its defaults
_ACCEPT, _GROUP_RESOURCE = 1, 32

Range = tuple[int, int, int]
"""A partition, and a first and last offset."""


class Worker:
    """It accepts all that it gets: in its next fetch, or in a request of its own if it `commits` after each poll."""

    def __init__(self, connection: Connection, topic: Topic, name: str, max_records: int, commits: bool) -> None:
        self.connection = connection
        self.accepted: list[Range] = []
        self.held: list[Range] = []
        self._topic = topic
        self._commits = commits
        self._is_fetching = False
        self._fetch = ShareFetchRequest(
            group_id=topic.name,
            member_id=name,
            max_wait_ms=500,
            min_bytes=1,
            max_bytes=50 * MIB,
            max_records=max_records,
            batch_size=max_records,
            share_acquire_mode=int(commits),
        )

    def send(self, wants_more: bool) -> bool:
        """Send the next request, if there is a reason for one."""
        if not (wants_more or self.held):
            return False
        fetch, topic_id = self._fetch, self._topic.id
        indexes = range(self._topic.partitions) if fetch.share_session_epoch == 0 else ()
        batches: dict[int, list[AcknowledgementBatch]] = {index: [] for index in indexes}
        for index, first, last in self.held:
            batch = AcknowledgementBatch(first_offset=first, last_offset=last, acknowledge_types=[_ACCEPT])
            batches.setdefault(index, []).append(batch)
        self._is_fetching = wants_more and not (self._commits and self.held)
        request: ShareFetchRequest | ShareAcknowledgeRequest = fetch
        if self._is_fetching:
            asked = [FetchPartition(partition_index=i, acknowledgement_batches=each) for i, each in batches.items()]
            fetch.topics = [FetchTopic(topic_id=topic_id, partitions=asked)] if asked else []
        else:
            told = [
                AcknowledgePartition(partition_index=i, acknowledgement_batches=each) for i, each in batches.items()
            ]
            request = ShareAcknowledgeRequest(
                group_id=fetch.group_id,
                member_id=fetch.member_id,
                share_session_epoch=fetch.share_session_epoch,
                topics=[AcknowledgeTopic(topic_id=topic_id, partitions=told)],
            )
        self.connection.socket.sendall(request_frame(request, _VERSION, 0, CLIENT_ID))
        fetch.share_session_epoch += 1
        return True

    def receive(self) -> int:
        """Read the reply, and return the number of records that it brought."""
        self.accepted += self.held
        self.held = []
        if not self._is_fetching:
            told = read_response(ShareAcknowledgeResponse, _VERSION, self.connection.payload())[1]
            expect_no_error(told, told.error_code, *(each.error_code for each in told.responses[0].partitions))
            return 0
        response = read_response(ShareFetchResponse, _VERSION, self.connection.payload())[1]
        expect_no_error(response, response.error_code)
        for answer in response.responses[0].partitions if response.responses else ():
            expect_no_error(answer, answer.error_code, answer.acknowledge_error_code)
            for each in answer.acquired_records:
                if each.delivery_count != 1 or len(answer.records) < _size(each.first_offset, each.last_offset):
                    raise WrongAnswer(f"{each} came again, or without its records")
                self.held.append((answer.partition_index, each.first_offset, each.last_offset))
        return _count(self.held)


def _size(first: int, last: int) -> int:
    return (last - first + 1) * _VALUE_BYTES


def _count(ranges: list[Range]) -> int:
    return sum(last - first + 1 for _, first, last in ranges)


class Sharing(Load):
    """A step is `max_records` records, fetched and accepted."""

    def __init__(
        self, server: Server, steps: int, *, partitions: int = 1, max_records: int = 500, commits: bool = False
    ) -> None:
        """Workers that `commit` acknowledge explicitly, in the mode `record_limit`."""
        super().__init__(server, steps)
        self._partitions, self._max_records, self._commits = partitions, max_records, commits

    def prepare(self) -> None:
        topic = self._topic = self.new_topic(self._partitions)
        admin = self._admin = self.connect(topic)
        # With some to spare, no fetch is left waiting at the end of the log when the run is over.
        records = self.steps * self._max_records + 4 * _WORKERS * (self._max_records + _RECORDS_IN_A_BATCH)
        copies = math.ceil(records / _RECORDS_IN_A_BATCH / topic.partitions)
        batch = make_batch(_RECORDS_IN_A_BATCH, _VALUE_BYTES)
        write_copies(admin, produce_request(topic.name, batch, partitions=topic.partitions), copies)
        self._written = copies * _RECORDS_IN_A_BATCH * topic.partitions
        self._join()
        self._workers = [
            Worker(self.connect(topic, 4 * MIB), topic, f"worker-{number}", self._max_records, self._commits)
            for number in range(_WORKERS)
        ]
        for worker in self._workers:  # by then the leader has loaded the share partitions
            poll(lambda worker=worker: worker.send(True) and worker.receive(), "a first record")  # type: ignore[misc]
            worker.send(False)
            worker.receive()

    def _join(self) -> None:
        """One member is enough to have the group's state made. A leader does not ask whether a worker has joined."""
        admin, group_id = self._admin, self._topic.name
        settings = {"share.auto.offset.reset": "earliest", "share.assignment.interval.ms": "0"}
        configs = [altering.AlterableConfig(name=name, value=value) for name, value in settings.items()]
        resource = altering.AlterConfigsResource(resource_type=_GROUP_RESOURCE, resource_name=group_id, configs=configs)
        (altered,) = admin.request(altering.IncrementalAlterConfigsRequest(resources=[resource]), 1).responses
        expect_no_error(altered, altered.error_code)
        wait_for_coordinator(admin, GROUP, group_id)
        beat = ShareGroupHeartbeatRequest(group_id=group_id, member_id="worker-0", subscribed_topic_names=[group_id])

        def is_assigned() -> bool:
            answer = admin.request(beat, 1)
            beat.member_epoch = answer.member_epoch
            assigned = answer.assignment.topic_partitions if answer.assignment else []
            return sum(len(each.partitions) for each in assigned) == self._partitions

        poll(is_assigned, f"the partitions of {group_id}")
        self._stack.callback(admin.request, DeleteGroupsRequest(groups_names=[group_id]), 2)
        self._stack.callback(
            admin.request, ShareGroupHeartbeatRequest(group_id=group_id, member_id="worker-0", member_epoch=-1), 1
        )

    def run(self, seconds: float) -> int:
        busy = {worker.connection.socket.fileno(): worker for worker in self._workers}
        deadline, records = time.perf_counter() + seconds, 0
        with select.epoll() as poller:
            for descriptor, worker in busy.items():
                poller.register(descriptor, select.EPOLLIN)
                worker.send(True)
            while busy:
                if not (ready := poller.poll(120)):
                    raise TimeoutError("the broker has stopped answering")
                for descriptor, _ in ready:
                    records += busy[descriptor].receive()
                    wants_more = records < self.steps * self._max_records and time.perf_counter() < deadline
                    if not busy[descriptor].send(wants_more):
                        del busy[descriptor]
        return records // self._max_records

    def verify(self) -> None:
        accepted = sorted(each for worker in self._workers for each in worker.accepted)
        for before, after in pairwise([(-1, 0, 0), *accepted]):
            if after[1] != (before[2] + 1 if before[0] == after[0] else 0):
                raise WrongAnswer(f"records were skipped or came twice: {before}, then {after}")
        name, indexes = self._topic.name, sorted({index for index, _, _ in accepted})
        topics = [describing.DescribeShareGroupOffsetsRequestTopic(topic_name=name, partitions=indexes)]
        asked = describing.DescribeShareGroupOffsetsRequestGroup(group_id=name, topics=topics)
        (group,) = self._admin.request(describing.DescribeShareGroupOffsetsRequest(groups=[asked]), 1).groups
        lag = sum(each.lag for topic in group.topics for each in topic.partitions)
        if lag != self._written // self._partitions * len(indexes) - _count(accepted):
            raise WrongAnswer(
                f"{_count(accepted)} records were accepted, which the stored state does not show: {group}"
            )
