"""Whatever a stencil reads or writes, the codec would have read or written."""

from random import Random

import pytest

from odradek.wire.frames import read_request, request_frame, response_frame
from odradek.wire.messages.produce import (
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceData,
    TopicProduceResponse,
)
from odradek.wire.stencil import START_AT, RequestStencil, ResponseStencil

every_version = pytest.mark.parametrize("version", ProduceRequest.api.versions)


def request_with(records):
    data = TopicProduceData(partition_data=[PartitionProduceData(index=3, records=records)])
    return ProduceRequest(acks=1, timeout_ms=500, topic_data=[data])


def response_with(offset, time, start):
    result = PartitionProduceResponse(index=3, base_offset=offset, log_append_time_ms=time, log_start_offset=start)
    return ProduceResponse(responses=[TopicProduceResponse(name="orders", partition_responses=[result])])


@every_version
@pytest.mark.parametrize("size", [61, 126, 127, 16_382, 16_383, 3_000_000])
def test_records_of_any_size_are_cut_out(version, size):
    payload = memoryview(request_frame(request_with(b"r" * size), version, -77, "shop"))[4:]
    stencil = RequestStencil(request_with, version, "shop")
    assert payload[START_AT:].tobytes().startswith(stencil.start)
    assert stencil.cut(payload) == (-77, b"r" * size)


@every_version
def test_a_damaged_request_is_passed_over_or_read_as_the_codec_reads_it(version):
    random, stencil, taken = Random(version), RequestStencil(request_with, version, None), 0
    for _ in range(1000):
        payload = bytearray(request_frame(request_with(bytes(random.choice((0, 58, 61, 200)))), version, 1)[4:])
        at = random.choice((random.randrange(len(payload)), START_AT + len(stencil.start), len(payload) - 1))
        payload[at : at + random.randrange(3)] = random.choices((0, 1, 0x80, 0xFF, 62), k=random.randrange(7))
        if payload[START_AT:].startswith(stencil.start) and (cut := stencil.cut(memoryview(payload))):
            header, request = read_request(payload)
            assert (header.version, header.correlation_id, request) == (version, cut[0], request_with(cut[1]))
            taken += 1
    assert 0 < taken < 500


@every_version
def test_a_response_is_the_codecs(version):
    stencil = ResponseStencil(lambda number: response_with(number, number, number), version)
    assert stencil.frame(-9, 2**40, -1, 7) == b"".join(response_frame(response_with(2**40, -1, 7), version, -9))
