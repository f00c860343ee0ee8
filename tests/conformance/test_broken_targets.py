"""A target that hangs, disconnects or sends garbage fails the check at hand, and the run goes on."""

import random
import socket
import threading
from contextlib import contextmanager, suppress

import pytest
import trio
import trio.testing

from odradek.broker.network.interfaces import ConnectionFailed
from odradek.broker.network.tcp import TcpNetwork
from odradek.conformance.verdicts import Outcome
from odradek.wire.errors import ErrorCode
from odradek.wire.frames import SIZE
from odradek.wire.messages.metadata import MetadataRequest
from tests.conformance.running import grade, report
from tests.conformance.tampering import Fault, Tampering
from tests.support.raw import RawClient

VICTIM, BYSTANDER = "cluster.describe", "metadata.cluster-id"
HOUR_S = 3600


class Unanswering(Tampering):
    """Swallows the answers to one API. Whoever waits for one sees an hour pass."""

    def __init__(self, api):
        super().__init__(Fault(api, frame=lambda frame: b""))
        self.clock = trio.testing.MockClock(rate=1)

    async def connect(self, host, port):
        connection = await super().connect(host, port)
        receive_some = connection.receive_some

        async def hang(max_bytes):
            if not (received := await receive_some(max_bytes)):
                self.clock.jump(HOUR_S)
                await trio.sleep_forever()
            return received

        connection.receive_some = hang
        return connection


def with_body(body):
    return lambda frame: SIZE.pack(len(body) + 4) + frame[4:8] + body


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (lambda frame: b"", "closed the connection instead of answering DescribeCluster"),
        (lambda frame: b"HTTP/1.1 400 Bad Request\r\n\r\n", "speaks HTTP"),
        (lambda frame: SIZE.pack(-5), "negative size"),
        (lambda frame: SIZE.pack(0), "too few for a response header"),
        (with_body(b"\0" + b"\xff" * 40), "malformed"),
        (lambda frame: frame[:4] + b"\x7f" + frame[5:], "correlation id: expected 1"),
    ],
)
def test_garbage_fails_one_check(cluster, frame, reason):
    run = grade(cluster.bootstrap_servers, VICTIM, BYSTANDER, network=Tampering(Fault("DescribeCluster", frame=frame)))
    victim, bystander = run.results
    assert (victim.outcome, bystander.outcome) == (Outcome.FAIL, Outcome.PASS)
    assert reason in victim.deciding.reason
    assert victim.deciding.request.startswith("DescribeCluster v2 {")


def test_a_hang_costs_one_timeout_and_not_one_for_each_version(cluster):
    network = Unanswering("DescribeCluster")
    victim, bystander = grade(
        cluster.bootstrap_servers, VICTIM, BYSTANDER, network=network, clock=network.clock, timeout_s=HOUR_S, jobs=1
    ).results
    assert [attempt.reason for attempt in victim.attempts] == ["no answer to DescribeCluster within 3600 s"]
    assert (victim.outcome, bystander.outcome) == (Outcome.FAIL, Outcome.PASS)


def test_random_damage_never_ends_the_run(cluster):
    rng = random.Random(1)

    def damage(frame):
        damaged = bytearray(frame)
        damaged[rng.randrange(8, len(frame))] = rng.randrange(256)
        return bytes(damaged)

    network = Tampering(Fault("Fetch", frame=damage))
    run = grade(cluster.bootstrap_servers, "records.*-set", "records.gzip", network=network, jobs=1)
    assert all(result.attempts for result in run.results)
    assert run.counts[Outcome.FAIL] > 0
    assert run.left_behind == []


def test_a_failed_setup_is_neither_a_pass_nor_a_failure(cluster):
    run = grade(cluster.bootstrap_servers, "fetch.at-the-end", network=Tampering(Fault("CreateTopics", error_code=44)))
    assert run.results[0].outcome is Outcome.COULD_NOT_RUN
    assert "could not create a topic: error_code: expected NONE, received POLICY_VIOLATION" in report(run)
    assert not run.is_success


@contextmanager
def server(answer):
    """Gives each connection `answer` and closes it, or with None keeps it open and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with suppress(OSError), listener.accept()[0] as connection:
                connection.recv(1024)
                connection.sendall(answer)

        thread = threading.Thread(target=serve, daemon=True)
        if answer is not None:
            thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(None, "did not answer within 0.2 s"), (b"", "closed the connection"), (b"SSH-2.0-OpenSSH\r\n", "malformed")],
)
def test_what_is_no_broker_runs_no_check(answer, reason):
    with server(answer) as address:
        run = grade(address, "framing", timeout_s=0.2 if answer is None else 15)
    assert {result.outcome for result in run.results} == {Outcome.COULD_NOT_RUN}
    assert reason in run.unreachable
    assert not run.is_success


def test_a_target_that_dies_leaves_the_rest_unrun(cluster):
    def die(request, version):
        cluster.broker(1).kill()

    network = Tampering(Fault("DescribeCluster", request=die))
    run = grade(cluster.bootstrap_servers, VICTIM, BYSTANDER, network=network, jobs=1)
    assert [result.outcome for result in run.results] == [Outcome.FAIL, Outcome.COULD_NOT_RUN]


class Refusing(TcpNetwork):
    """Lets nobody in at one address."""

    def __init__(self, address):
        super().__init__()
        self.address = address

    async def connect(self, host, port):
        if f"{host}:{port}" == self.address:
            raise ConnectionFailed(f"cannot connect to {self.address}", refused=True)
        return await super().connect(host, port)


def test_a_broker_that_is_listed_and_lets_nobody_in_fails_the_run(start_cluster):
    cluster = start_cluster(brokers=2)
    with RawClient(cluster.broker(1).address) as raw:
        metadata = raw.request(MetadataRequest(topics=[]))
    gone, there = (
        f"{broker.host}:{broker.port}"
        for broker in sorted(metadata.brokers, key=lambda broker: broker.node_id == metadata.controller_id)
    )
    run = grade(there, VICTIM, BYSTANDER, network=Refusing(gone), quick=True)
    assert [result.outcome for result in run.results] == [Outcome.PASS, Outcome.COULD_NOT_RUN]
    assert not run.is_success
    assert "could not be reached, which fails the run" in report(run)
    (result,) = grade(there, "metadata.brokers-are-reachable", network=Refusing(gone), quick=True).results
    assert result.outcome is Outcome.FAIL


def test_a_change_that_may_not_have_been_taken_back_is_listed(cluster):
    network = Tampering(Fault("AlterClientQuotas", error_code=ErrorCode.REQUEST_TIMED_OUT))
    run = grade(cluster.bootstrap_servers, "quotas.invalid-quotas", network=network, quick=True, broker_wide=True)
    assert run.left_behind
    assert all("undone by AlterClientQuotas" in each and "odradek-conform-" in each for each in run.left_behind)
