"""Load from frames that were built beforehand, so that the broker is the bottleneck and not the client."""

import socket
import statistics
import struct
import time
from collections import deque
from random import Random
from typing import NamedTuple

from odradek.wire.frames import SIZE, read_response, request_frame
from odradek.wire.messages.fetch import FetchPartition, FetchRequest, FetchResponse, FetchTopic
from odradek.wire.messages.produce import PartitionProduceData, ProduceRequest, ProduceResponse, TopicProduceData
from odradek.wire.records.batch import iter_batches
from odradek.wire.records.build import build_batch
from odradek.wire.records.record import Record

VERSION = 12  # the last of Produce and of Fetch that names topics
MIB = 1 << 20

_CRC_AT = 17  # before it are the fields that a broker sets
_ERROR_AND_OFFSET = struct.Struct(">hq")


class WrongAnswer(Exception):
    """A broker refused the load or lost some of it, so the run says nothing about its speed."""


class Line:
    """One connection. A payload is valid until the next is read."""

    def __init__(self, address: str, largest_reply: int = 4 * MIB) -> None:
        host, _, port = address.rpartition(":")
        self.socket = socket.create_connection((host, int(port)))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Python's own timeout would add a poll to every call.
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            self.socket.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", 60, 0))
        self._buffer = memoryview(bytearray(largest_reply))
        self._start = self._end = 0

    def __enter__(self) -> "Line":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def payload(self) -> memoryview:
        if self._end - self._start < SIZE.size:
            self._fill(SIZE.size)
        size = SIZE.size + SIZE.unpack_from(self._buffer, self._start)[0]
        if self._end - self._start < size:
            self._fill(size)
        self._start += size
        return self._buffer[self._start - size + SIZE.size : self._start]

    def _fill(self, size: int) -> None:
        held = self._end - self._start
        if self._start:
            self._buffer[:held] = self._buffer[self._start : self._end]
        while held < size:
            received = self.socket.recv_into(self._buffer[held:])
            if not received:
                raise ConnectionError("the broker closed the connection")
            held += received
        self._start, self._end = 0, held


def make_batch(records: int, value_bytes: int) -> bytes:
    random, now_ms = Random(0), time.time_ns() // 1_000_000
    return build_batch(
        [Record(key=None, value=random.randbytes(value_bytes), timestamp=now_ms) for _ in range(records)]
    )


def produce_request(topic: str, batch: bytes, acks: int = 1, partitions: int = 1) -> ProduceRequest:
    data = [PartitionProduceData(index=index, records=batch) for index in range(partitions)]
    return ProduceRequest(acks=acks, timeout_ms=30_000, topic_data=[TopicProduceData(name=topic, partition_data=data)])


def fetch_request(
    topic: str, offset: int, max_bytes: int = MIB, max_wait_ms: int = 500, index: int = 0
) -> FetchRequest:
    position = FetchPartition(partition=index, fetch_offset=offset, partition_max_bytes=max_bytes)
    topics = [FetchTopic(topic=topic, partitions=[position])]
    return FetchRequest(max_wait_ms=max_wait_ms, min_bytes=1, max_bytes=max_bytes, topics=topics)


class Produced(NamedTuple):
    seconds: float
    waits_s: list[float]
    """From sending each request to its answer."""

    @property
    def batches(self) -> int:
        return len(self.waits_s)

    def wait_us(self, percentile: int) -> float:
        return statistics.quantiles(self.waits_s * 2, n=100)[percentile - 1] * 1e6  # it wants two at least


def produce(
    address: str,
    topic: str,
    batch: bytes,
    *,
    in_flight: int,
    seconds: float,
    max_batches: int,
    acks: int = 1,
    partitions: int = 1,
) -> Produced:
    """Write one batch again and again to the first `partitions`, until either limit is reached."""
    frame = request_frame(produce_request(topic, batch, acks, partitions), VERSION, 0, "benchmark")
    error_at = len(topic) + 12  # behind the header, two array lengths, the name and the partition
    clock, waits_s = time.perf_counter, []
    sent_at: deque[float] = deque()
    with Line(address) as line:
        started = now = clock()
        deadline, left = started + seconds, max_batches
        while sent_at or (left and now < deadline):
            while len(sent_at) < in_flight and left and now < deadline:
                sent_at.append(clock())
                line.socket.sendall(frame)
                left -= 1
            payload = line.payload()
            now = clock()
            waits_s.append(now - sent_at.popleft())
            if _ERROR_AND_OFFSET.unpack_from(payload, error_at)[0]:
                raise WrongAnswer(read_response(ProduceResponse, VERSION, payload)[1])
    return Produced(now - started, waits_s)


def fetch(address: str, topic: str, offsets: list[int], seconds: float) -> tuple[int, float]:
    """Fetch from each offset in turn, one request at a time, again and again. Returns the bytes and the seconds."""
    frames = [request_frame(fetch_request(topic, offset), VERSION, 0, "benchmark") for offset in offsets]
    received = 0
    with Line(address) as line:
        started = time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            for frame in frames:
                line.socket.sendall(frame)
                # Kafka fills a response up with the start of a batch that does not fit, and that part is of no use.
                whole = sum(header.size for header, _ in iter_batches(_records_in(line.payload())))
                if not whole:
                    raise WrongAnswer(f"a fetch from {topic} brought no batch")
                received += whole
    return received, elapsed


def read_back(address: str, topic: str, batch: bytes, count: int, index: int = 0) -> list[int]:
    """Check that the partition holds `count` copies of the batch and no more. Returns the offsets fetched from."""
    expected, offsets, offset, found = batch[_CRC_AT:], [], 0, 0
    with Line(address) as line:
        while True:
            request = fetch_request(topic, offset, max_wait_ms=5000 if found < count else 0, index=index)
            line.socket.sendall(request_frame(request, VERSION, 0, "benchmark"))
            if not (records := _records_in(line.payload())):
                break
            offsets.append(offset)
            for header, stored in iter_batches(records):
                if header.base_offset != offset or bytes(stored[_CRC_AT:]) != expected:
                    raise WrongAnswer(f"{topic} holds something else at offset {offset}")
                offset, found = header.last_offset + 1, found + 1
    if found != count:
        raise WrongAnswer(f"{topic} holds {found} batches, and {count} were acknowledged")
    return offsets


def _records_in(payload: memoryview) -> bytes | bytearray | memoryview:
    data = read_response(FetchResponse, VERSION, payload)[1].responses[0].partitions[0]
    if data.error_code:
        raise WrongAnswer(f"a fetch failed with error {data.error_code}")
    return data.records or b""
