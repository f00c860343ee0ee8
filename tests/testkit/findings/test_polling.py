"""The finding about max.poll.interval.ms. The real clients' timers are real, so their cases run side by side."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from kafka.errors import RebalanceInProgressError

from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.leave_group import LeaveGroupRequest, MemberIdentity
from tests.support.group_requests import join_request
from tests.support.waiting import wait_until
from tests.testkit.findings.workers import QUICK_GROUPS, WORKERS, Confluent, found

INTERVAL_S = 2


def commit(worker, offsets):
    """kafka-python can hand out a record while it joins again, and takes no commit until a poll has finished that."""

    def is_committed():
        try:
            worker.commit(offsets)
        except RebalanceInProgressError:
            worker.poll()
            return False
        return True

    wait_until(is_committed)


def stuck(worker):
    worker.read(1)
    worker.pause(INTERVAL_S + 5)
    worker.read(1)
    worker.poll_for(1)
    commit(worker, {0: 5})


def stuck_until_it_closes(worker):
    worker.read(1)
    commit(worker, {0: 1})
    worker.pause(INTERVAL_S + 5)


def closes_with_work_left(worker):
    worker.read(1)
    worker.poll_for(INTERVAL_S + 0.5)


def subscribes_anew_when_idle(worker):
    worker.read(5)
    commit(worker, {0: 5})
    worker.poll_for(INTERVAL_S + 0.5)
    worker.unsubscribe()
    worker.pause(1.5)
    worker.subscribe()
    worker.poll_for(0.5)


def subscribes_anew_at_work(worker):
    worker.read(5)
    for offset, share in enumerate((0.5, 0.5, 0.15, 0.15), 1):  # only the last two count against the interval
        commit(worker, {0: offset})
        worker.poll_for(INTERVAL_S * share)
    worker.unsubscribe()
    worker.subscribe()
    worker.poll_for(1)


def unsubscribes_and_never_commits(worker):
    worker.read(5)
    worker.poll_for(INTERVAL_S + 0.5)
    worker.unsubscribe()
    worker.pause(1.5)
    worker.subscribe()
    worker.poll_for(1.5)


@pytest.mark.toolchain
def test_a_consumer_that_is_stuck_is_told_from_one_that_closes_or_unsubscribes(start_cluster):
    cluster = start_cluster(config=QUICK_GROUPS, topics=["t"])
    cluster.produce("t", *"abcde")
    clients = WORKERS | {"static": partial(Confluent, group_instance_id="one")}
    stories = (stuck, stuck_until_it_closes, closes_with_work_left, subscribes_anew_when_idle, subscribes_anew_at_work)
    stories += (unsubscribes_and_never_commits,)
    cases = [(client, story) for client in clients for story in stories]

    def play(client, story):
        name, interval_ms = f"{client}-{story.__name__}", INTERVAL_S * 1000
        with clients[client](cluster, name, name, max_poll_interval_ms=interval_ms, session_timeout_ms=2000) as worker:
            story(worker)

    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(lambda case: play(*case), cases))
    expected = {("max-poll-exceeded", f"{client}-{story.__name__}") for client, story in cases if story in stories[:2]}
    assert set(found(cluster)) == expected
    in_doubt = cluster.findings(client_id="confluent-kafka-unsubscribes_and_never_commits")
    assert [one.severity for one in in_doubt if one.kind == "max-poll-exceeded"] == ["note"]


@pytest.mark.parametrize(
    ("reason", "expected"),
    [("consumer poll timeout has expired.", [("max-poll-exceeded", "raw")]), ("the consumer is being closed", [])],
)
def test_the_reason_that_java_gives_decides(cluster, raw, reason, expected):
    raw.request(FindCoordinatorRequest(key="g"), 1)
    member_id = raw.request(join_request(), 3).member_id
    raw.request(LeaveGroupRequest(group_id="g", members=[MemberIdentity(member_id=member_id, reason=reason)]), 5)
    assert found(cluster) == expected
