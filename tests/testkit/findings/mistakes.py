"""One client for each finding, which makes that mistake over a real socket. The broker and the proxy both meet them."""

import socket
from contextlib import suppress

from odradek.wire.frames import SIZE, request_frame
from odradek.wire.messages.add_offsets_to_txn import AddOffsetsToTxnRequest
from odradek.wire.messages.alter_client_quotas import AlterClientQuotasRequest, EntityData, EntryData, OpData
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.end_txn import EndTxnRequest
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.list_groups import ListGroupsRequest
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.records.batch import read_header, seal
from tests.support.group_requests import heartbeat_request, join_request
from tests.support.partitions import BY_NAME, batch, produce_request

MISTAKES = {}


def provokes(finding):
    return lambda mistake: MISTAKES.setdefault(finding, mistake)


def send_changed(raw, request, version, change):
    payload = change(request_frame(request, version, 1, raw.client_id)[SIZE.size :])
    raw.socket.sendall(SIZE.pack(len(payload)) + payload)
    with suppress(ConnectionError):
        raw.receive_payload()


def as_version(version):
    return lambda payload: payload[:2] + version.to_bytes(2) + payload[4:]


def new_producer(raw):
    raw.request(FindCoordinatorRequest(key=raw.client_id, key_type=1), 1)
    answer = raw.request(InitProducerIdRequest(transactional_id=raw.client_id, transaction_timeout_ms=60_000))
    assert not answer.error_code
    return {
        "transactional_id": raw.client_id,
        "producer_id": answer.producer_id,
        "producer_epoch": answer.producer_epoch,
    }


@provokes("error malformed-request")
def end_early(raw):
    send_changed(raw, heartbeat_request("m", 1), 0, lambda payload: payload[:-2])


@provokes("warning cut-off-request")
def die_while_sending(raw):
    raw.request(MetadataRequest())
    raw.socket.sendall(SIZE.pack(100) + b"abc")
    raw.socket.shutdown(socket.SHUT_WR)
    assert raw.socket.recv(1) == b""


@provokes("error trailing-bytes")
def add_a_byte(raw):
    send_changed(raw, MetadataRequest(), 4, lambda payload: payload + b"\0")


@provokes("note trailing-bytes")
def list_topics_as_librdkafka(raw):
    send_changed(raw, MetadataRequest(topics=None, allow_auto_topic_creation=False), 12, lambda data: data + bytes(3))


@provokes("error unadvertised-version")
def ignore_the_versions(raw):
    raw.request(ApiVersionsRequest(), 0)
    send_changed(raw, MetadataRequest(), 12, as_version(99))


@provokes("note version-probe")
def probe(raw):
    raw.request(ApiVersionsRequest(), 0)
    send_changed(raw, ApiVersionsRequest(), 3, as_version(99))


@provokes("error old-message-format")
def produce_as_in_2016(raw):
    send_changed(raw, produce_request("t", b""), 3, as_version(2))


@provokes("error corrupt-batch")
def flip_a_bit(raw):
    raw.request(produce_request("t", batch(b"value").replace(b"value", b"valuf")), BY_NAME)


@provokes("note unset-max-timestamp")
def produce_as_old_sarama(raw):
    good = bytearray(batch(b"value"))
    header = read_header(good)
    header.max_timestamp = -1
    seal(header, good)
    raw.request(produce_request("t", good), BY_NAME)


@provokes("error sequence-gap")
def skip_a_sequence(raw):
    for sequence in (0, 2):
        raw.request(
            produce_request("t", batch(b"v", producer_id=99, producer_epoch=0, base_sequence=sequence)), BY_NAME
        )


@provokes("error stale-generation")
def heartbeat_on(raw):
    raw.request(FindCoordinatorRequest(key="g"), 1)
    for _ in range(3):
        raw.request(heartbeat_request("evicted", 1))


@provokes("error stale-epoch")
def commit_as_a_zombie(raw):
    zombie = new_producer(raw)
    new_producer(raw)
    for _ in range(3):
        raw.request(EndTxnRequest(committed=True, **zombie), 3)


@provokes("warning retry-without-backoff")
def spin(raw):
    request = produce_request("missing", batch(b"v"))
    for _ in range(20):  # in bursts, as a busy machine would put pauses between single requests
        raw.socket.sendall(request_frame(request, BY_NAME, 1, raw.client_id) * 12)
        for _ in range(12):
            raw.receive_payload()


@provokes("warning ignored-throttle")
def push_on(raw):
    """A share of request time so small that every request exceeds it, however long the client was idle before."""
    entity = [EntityData(entity_type="client-id", entity_name=raw.client_id)]
    share = OpData(key="request_percentage", value=1e-6)
    raw.request(AlterClientQuotasRequest(entries=[EntryData(entity=entity, ops=[share])]))
    # In one burst, as a busy machine would put pauses between single requests.
    raw.socket.sendall(request_frame(ListGroupsRequest(), 4, 1, raw.client_id) * 3)
    for _ in range(3):
        raw.receive_payload()


@provokes("warning vanished-consumer")
def just_go(raw):
    raw.request(FindCoordinatorRequest(key="gone"), 1)
    assert not raw.request(join_request(group_id="gone"), 3).error_code


@provokes("warning open-transaction")
def never_commit(raw):
    raw.request(FindCoordinatorRequest(key="g"), 1)
    assert not raw.request(AddOffsetsToTxnRequest(group_id="g", **new_producer(raw))).error_code
