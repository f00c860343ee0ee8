"""Bad input costs its sender a request or a connection, and the broker one log line. Nobody else notices."""

import logging
import socket
import ssl
import struct
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random

import pytest

from compat_tests.reference import ReferenceKafka
from odradek.cluster.child_process import shared_child
from odradek.wire import Compression, ErrorCode, request_frame
from odradek.wire.apis import APIS
from odradek.wire.frames import SIZE
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.describe_groups import DescribeGroupsRequest
from odradek.wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.produce import PartitionProduceData, ProduceRequest, TopicProduceData
from odradek.wire.records.compression import compress
from tests.support.raw import RawClient
from tests.support.waiting import wait_until
from tests.wire.records.cases import CASES, answers_of, batch, produce, record
from tests.wire.samples import damaged, sample

MIB = 1 << 20
ORDERS = [FetchTopic(topic="orders", partitions=[FetchPartition(partition_max_bytes=MIB)])]
reads_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads the broker's memory from /proc")


def frame(payload):
    return SIZE.pack(len(payload)) + payload


def header(api_key, version):
    return struct.pack(">hhih", api_key, version, 1, 6) + b"vandal"


def tls_hello():
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="localhost").do_handshake()
    return outgoing.read()


def read_until_closed(client):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := client.socket.recv(MIB):
            received += chunk
    return received


def complaints(caplog, cluster):
    """What the broker has logged so far. Its log lines and its answers to commands share one pipe, in order."""
    cluster.controller()
    return [line.getMessage() for line in caplog.records if line.levelno >= logging.WARNING]


def resident_bytes():
    status = Path(f"/proc/{shared_child().pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) * 1024


def give_the_broker_turns(client, count):
    """Each round trip lets every other connection take a step too."""
    for _ in range(count):
        assert client.request(ApiVersionsRequest(), 0).error_code == ErrorCode.NONE


def end_offset(client, topic):
    topics = [ListOffsetsTopic(name=topic, partitions=[ListOffsetsPartition(timestamp=-1)])]
    return client.request(ListOffsetsRequest(replica_id=-1, topics=topics)).topics[0].partitions[0].offset


BAD_BYTES = {
    "HTTP": (b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "HTTP"),
    "TLS": (tls_hello(), "TLS"),
    "a negative size": (SIZE.pack(-1), "negative size"),
    "an oversized frame": (SIZE.pack(100 * MIB + 1), "socket.request.max.bytes"),
    "an empty frame": (frame(b""), "too few"),
    "a long client id": (frame(struct.pack(">hhih", 3, 0, 1, 500)), "client id"),
    "an unknown API": (frame(header(999, 0)), "API key 999"),
    "an unknown version": (frame(header(3, 99)), "Metadata v99"),
    "a negative version": (frame(header(3, -1)), "Metadata v-1"),
    "Produce v2": (frame(header(0, 2) + bytes(10)), "api_version"),
    "no body": (frame(header(3, 1)), "ends early"),
    "an absurd count": (frame(header(3, 1) + b"\x7f\xff\xff\xff"), "more elements than"),
    "an absurd count, cold": (frame(header(42, 0) + b"\x7f\xff\xff\xff"), "more elements than"),
    "too many names": (frame(header(3, 1) + SIZE.pack(500_000) + bytes(1_000_000)), "socket.request.max.elements"),
    "too many tags": (frame(header(3, 9) + b"\0\1\0\0\0\xff\xff\x1f" + bytes(MIB)), "socket.request.max.elements"),
    "too many header tags": (frame(header(3, 9) + b"\xff\xff\x1f" + bytes(MIB)), "tagged fields"),
    "an endless varint": (frame(header(3, 9) + b"\0" + b"\xff" * 100), "varint"),
    "a name that grows when read": (frame(header(3, 1) + SIZE.pack(1) + b"\x40\0" + b"\xff" * 2**14), "too long"),
    "a null name": (frame(header(3, 1) + SIZE.pack(1) + b"\xff\xff"), "null"),
}


@pytest.mark.parametrize("name", BAD_BYTES)
def test_bad_bytes_end_their_connection_with_one_log_line(cluster, raw, caplog, name):
    data, cause = BAD_BYTES[name]
    with RawClient(cluster.bootstrap_servers) as vandal:
        vandal.socket.sendall(data)
        assert read_until_closed(vandal) == b""
    give_the_broker_turns(raw, 1)
    [line] = complaints(caplog, cluster)
    assert cause in line
    assert "127.0.0.1" in line


@pytest.mark.parametrize("size", [2, 10])
def test_a_truncated_frame_is_logged_and_what_came_before_is_answered(cluster, caplog, size):
    good = request_frame(MetadataRequest(), 1, 7)
    with RawClient(cluster.bootstrap_servers) as client:
        client.socket.sendall(good + good[:size])
        client.socket.shutdown(socket.SHUT_WR)
        assert client.receive_payload()[:4] == SIZE.pack(7)
        assert read_until_closed(client) == b""
    [line] = complaints(caplog, cluster)
    assert "ended" in line


def test_a_port_probe_is_no_event(cluster, raw, caplog):
    RawClient(cluster.bootstrap_servers).close()
    give_the_broker_turns(raw, 5)
    assert complaints(caplog, cluster) == []


def test_a_request_may_arrive_byte_by_byte(cluster, raw):
    with RawClient(cluster.bootstrap_servers) as slow:
        for byte in request_frame(MetadataRequest(), 12, 7, "slow"):
            slow.socket.sendall(bytes([byte]))
            give_the_broker_turns(raw, 1)
        assert slow.receive_payload()[:4] == SIZE.pack(7)


def test_the_size_limit_is_exact(start_cluster):
    cluster = start_cluster(config={"socket.request.max.bytes": 5000})
    payload = request_frame(MetadataRequest(), 1, 7)[4:]
    with RawClient(cluster.bootstrap_servers) as client:
        client.socket.sendall(frame(payload.ljust(5000, b"\0")))
        assert client.receive_payload()[:4] == SIZE.pack(7)
        client.socket.sendall(frame(payload.ljust(5001, b"\0")))
        assert read_until_closed(client) == b""


@reads_proc
def test_memory_follows_the_bytes_received_not_the_size_announced(cluster, raw):
    before = resident_bytes()
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(RawClient(cluster.bootstrap_servers)).socket.sendall(SIZE.pack(100 * MIB) + bytes(1000))
        give_the_broker_turns(raw, 50)
        assert resident_bytes() - before < 20 * MIB


@reads_proc
def test_a_client_that_never_reads_is_no_longer_served(cluster, raw):
    cluster.create_topic("orders")
    assert produce(raw, "orders", batch([record(value=bytes(1_000_000))])).error_code == ErrorCode.NONE
    before = resident_bytes()
    with RawClient(cluster.bootstrap_servers) as deaf:
        for _ in range(200):
            deaf.send(FetchRequest(topics=ORDERS), 12)
        give_the_broker_turns(raw, 300)
        assert resident_bytes() - before < 30 * MIB
        for _ in range(200):  # and nothing is lost when it reads after all
            assert len(deaf.receive().responses[0].partitions[0].records) > 1_000_000


@pytest.mark.parametrize("codec", list(Compression)[1:], ids=lambda codec: codec.name)
def test_a_bomb_costs_only_its_partition_of_the_request(start_cluster, caplog, codec):
    cluster = start_cluster(config={"max.inflated.batch.bytes": 2 * MIB})
    cluster.create_topic("orders", partitions=2)
    batches = [batch(None, codec, stored=compress(codec, bytes(8 * MIB))), batch(None, codec)]
    partitions = [PartitionProduceData(index=index, records=records) for index, records in enumerate(batches)]
    request = ProduceRequest(acks=1, topic_data=[TopicProduceData(name="orders", partition_data=partitions)])
    with RawClient(cluster.bootstrap_servers) as client:
        for _ in range(2):
            replies = client.request(request, 12).responses[0].partition_responses
            assert [reply.error_code for reply in replies] == [ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.NONE]
        assert end_offset(client, "orders") == 0
    [line] = complaints(caplog, cluster)
    assert "max.inflated.batch.bytes" in line


@pytest.mark.parametrize("together", [True, False], ids=["in one request", "pipelined"])
def test_others_are_served_between_one_bomb_and_the_next(cluster, raw, together):
    """The vandal's first batch wakes a consumer, whose reply shows whether the broker went on to the last one first."""
    cluster.create_topic("orders")
    bomb = batch(None, Compression.ZSTD, stored=compress(Compression.ZSTD, bytes(MIB)) * 65)
    partitions = [PartitionProduceData(records=records) for records in [batch(), *[bomb] * 6, batch()]]
    groups = [partitions] if together else [[partition] for partition in partitions]
    requests = [ProduceRequest(acks=1, topic_data=[TopicProduceData(name="orders", partition_data=g)]) for g in groups]
    with RawClient(cluster.bootstrap_servers) as vandal:
        raw.send(FetchRequest(max_wait_ms=30_000, min_bytes=1, topics=ORDERS), 12)
        give_the_broker_turns(vandal, 5)
        vandal.socket.sendall(b"".join(request_frame(request, 12, 0) for request in requests))
        assert raw.receive().responses[0].partitions[0].high_watermark == 3
        wait_until(lambda: end_offset(raw, "orders") == 6)


def test_an_old_message_format_is_logged_once_with_its_client(cluster, caplog):
    cluster.create_topic("orders")
    with RawClient(cluster.bootstrap_servers, client_id="ancient") as client:
        for _ in range(3):
            assert produce(client, "orders", batch(magic=1)).error_code == ErrorCode.INVALID_RECORD
    [line] = complaints(caplog, cluster)
    assert "ancient" in line
    assert "api_version" in line


def test_a_reply_that_cannot_be_encoded_costs_one_connection(cluster, raw, caplog):
    cluster.coordinator(group="billing")
    with RawClient(cluster.bootstrap_servers) as client, pytest.raises(ConnectionError):
        wait_until(lambda: client.request(DescribeGroupsRequest(groups=["x" * 32_767]), 6) is None)
    give_the_broker_turns(raw, 1)
    [line] = complaints(caplog, cluster)
    assert line.endswith("a string is too long")


def test_null_records_are_refused(cluster, raw):
    cluster.create_topic("orders")
    assert produce(raw, "orders", None).error_code == ErrorCode.INVALID_RECORD


def test_each_bad_batch_gets_its_answer_on_one_connection(raw):
    answers = {name: answer[:2] for name, answer in answers_of(raw).items()}
    assert answers == {case.name: (case.code, case.blamed) for case in CASES}


@pytest.mark.toolchain
def test_kafka_gives_the_same_answers(raw):
    with ReferenceKafka() as kafka, RawClient(kafka.bootstrap_servers) as client:
        theirs = answers_of(client)
    ours = answers_of(raw)
    for case in CASES:
        if case.kafka_has_no_code:
            assert theirs[case.name][0] == ErrorCode.UNKNOWN_SERVER_ERROR, case.name
        else:
            assert ours[case.name] == theirs[case.name], case.name


@pytest.mark.parametrize("rounds", [1, pytest.param(30, marks=pytest.mark.soak)])
@pytest.mark.toolchain
def test_nonsense_in_any_request_is_no_internal_error(cluster, raw, caplog, rounds):
    """Well-formed requests full of extreme values, and damaged ones. Some are parked, so none is waited for."""
    cluster.create_topic("orders", partitions=2)
    random = Random(0)
    for served in raw.request(ApiVersionsRequest(), 0).api_keys * rounds:
        api = APIS[served.api_key]
        for version in api.versions:
            payload = request_frame(sample(api.request, version, random), version, 0)[4:]
            for body in (payload[10:], damaged(payload[10:], random)):
                with RawClient(cluster.bootstrap_servers) as vandal:
                    vandal.socket.sendall(frame(payload[:10] + body))
                    give_the_broker_turns(raw, 3)
    assert [line for line in complaints(caplog, cluster) if "internal error" in line or "encoded" in line] == []
