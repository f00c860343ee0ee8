"""ApiVersions, and what clients conclude from it."""

from typing import Any

from msgspec.structs import replace

from odradek.conformance.check import check
from odradek.conformance.connection import framed
from odradek.conformance.drivers.partitions import shared_partition
from odradek.conformance.drivers.topics import NO_SUCH_BROKER
from odradek.conformance.matching import at_least, between, including, one_of, other_than
from odradek.conformance.needs import Need
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic

# librdkafka before 2.11.1 turns a feature off unless these very versions are listed.
_LIBRDKAFKA_FEATURES = "Produce 3, Produce 7, Fetch 4, Fetch 10, ListOffsets 1, FindCoordinator 0, InitProducerId 0"
_OLD_GROUP_CLIENTS = "JoinGroup 0, JoinGroup 1, SyncGroup 0, Heartbeat 0, LeaveGroup 0, OffsetCommit 2, OffsetFetch 1"
_OLD_KAFKA_PYTHON = "Metadata 0, Metadata 1, Produce 7, Produce 8, Fetch 4, ListOffsets 1, JoinGroup 2"
_EXACTLY_ONCE = "TxnOffsetCommit 3, OffsetFetch 7, InitProducerId 3"
_BY_TOPIC_ID = "Produce 13+, Fetch 13+, OffsetCommit 10+, OffsetFetch 10+"


def _request(**fields: Any) -> ApiVersionsRequest:
    return replace(ApiVersionsRequest(client_software_name="odradek", client_software_version="1.0"), **fields)


async def _ranges(t: Probe, broker: int | None = None) -> dict[int, range]:
    listed = t.expect(await t.ask(_request(), broker)).api_keys
    return {each.api_key: range(each.min_version, each.max_version + 1) for each in listed}


async def _expect_listed(t: Probe, wanted: str) -> None:
    ranges = await _ranges(t)
    needs = map(Need.parse, wanted.split(", "))
    t.equal("not advertised", [str(need) for need in needs if need.versions[0] not in ranges.get(need.api.key, ())], [])


@check("ApiVersions")
async def lists_each_api_once(t: Probe) -> None:
    """Each API is listed once with a range that is not empty, after a header without tags."""
    listed = t.expect(await t.ask(_request())).api_keys
    keys = [each.api_key for each in listed]
    t.equal("keys listed twice", [key for key in keys if keys.count(key) > 1], [])
    t.equal("impossible ranges", [each for each in listed if not 0 <= each.min_version <= each.max_version], [])
    t.equal("keys", keys, including(ApiVersionsRequest.api.key, MetadataRequest.api.key))


@check("ApiVersions")
async def same_in_every_version(t: Probe) -> None:
    """Every version of ApiVersions gives the same ranges."""
    t.equal("ranges", await _ranges(t), t.target.advertised)


@check("ApiVersions 0")
async def too_new(t: Probe) -> None:
    """A version that is too new gets UNSUPPORTED_VERSION in the v0 layout with the true range, and may be retried."""
    connection = await t.new_connection()
    exchange, payload = connection.prepare(_request())
    await connection.write(framed(payload[:2] + b"\x7f\x00" + payload[4:] + b"\0any body at all"))
    entry = t.only(t.expect(await connection.answer_to(exchange), ErrorCode.UNSUPPORTED_VERSION).api_keys)
    ours = t.target.advertised[ApiVersionsRequest.api.key]
    t.expect(entry, api_key=ApiVersionsRequest.api.key, min_version=ours[0], max_version=ours[-1])
    t.expect(await connection.ask(_request()))


@check("ApiVersions 3+")
async def bad_software_name(t: Probe) -> None:
    """A client software name or version that is empty or has odd characters gets INVALID_REQUEST."""
    for fields in ({"client_software_name": "a b"}, {"client_software_name": ""}, {"client_software_version": "-1"}):
        t.expect(await t.ask(_request(**fields)), ErrorCode.INVALID_REQUEST)


@check("ApiVersions 5+", only="4.4")
async def meant_for_this_broker(t: Probe) -> None:
    """A client that names this cluster and this broker is answered (KIP-1242)."""
    t.expect(await t.ask(_request(cluster_id=t.target.cluster_id, node_id=t.target.controller)))


@check("ApiVersions 5+", only="4.4")
async def meant_for_another_broker(t: Probe) -> None:
    """A client that names another cluster or broker gets REBOOTSTRAP_REQUIRED."""
    t.expect(
        await t.ask(_request(cluster_id=t.target.cluster_id, node_id=NO_SUCH_BROKER)), ErrorCode.REBOOTSTRAP_REQUIRED
    )
    t.expect(await t.ask(_request(cluster_id="another", node_id=t.target.controller)), ErrorCode.REBOOTSTRAP_REQUIRED)


@check("ApiVersions 5+", only="4.4")
async def half_an_identity(t: Probe) -> None:
    """A cluster id without a node id, or the reverse, gets INVALID_REQUEST."""
    t.expect(await t.ask(_request(cluster_id=t.target.cluster_id)), ErrorCode.INVALID_REQUEST)
    t.expect(await t.ask(_request(node_id=t.target.controller)), ErrorCode.INVALID_REQUEST)


@check("ApiVersions 3")
async def no_feature_from_zero(t: Probe) -> None:
    """Below v4 no supported feature starts at level 0, which old Java clients cannot read."""
    for feature in t.expect(await t.ask(_request())).supported_features:
        t.expect(feature, min_version=at_least(1))


@check("ApiVersions 4+")
async def finalized_features_are_supported(t: Probe) -> None:
    """A finalized feature level lies within the range that the broker supports."""
    response = t.expect(await t.ask(_request()))
    supported = {each.name: between(each.min_version, each.max_version) for each in response.supported_features}
    for feature in response.finalized_features:
        t.expect(feature, name=one_of(*supported), max_version_level=supported.get(feature.name))


@check("ApiVersions 0", "Metadata 0")
async def opening_probe(t: Probe) -> None:
    """ApiVersions v0 and Metadata v0 sent back to back, as old Python clients open, are both answered."""
    connection = await t.new_connection()
    first = await connection.send(_request())
    second = await connection.send(
        MetadataRequest(topics=[MetadataRequestTopic(name=(await shared_partition(t)).name)])
    )
    t.expect(await connection.answer_to(first))
    t.expect(await connection.answer_to(second), brokers=other_than([]))


@check("ApiVersions 0")
async def produce_listed_from_zero(t: Probe) -> None:
    """Produce is listed from v0, or librdkafka before 2.11.1 stops compressing."""
    await _expect_listed(t, "Produce 0")


@check("ApiVersions 0")
async def librdkafka_features(t: Probe) -> None:
    """The versions by which librdkafka detects batches, zstd, lz4 and idempotence are listed."""
    await _expect_listed(t, _LIBRDKAFKA_FEATURES)


@check("ApiVersions 0")
async def old_group_clients(t: Probe) -> None:
    """The group versions that kafka-go and old librdkafka always send are listed."""
    await _expect_listed(t, _OLD_GROUP_CLIENTS)


@check("ApiVersions 0")
async def old_kafka_python(t: Probe) -> None:
    """The versions that kafka-python 2.0 sends, and the one that makes it guess Kafka 2.4, are listed."""
    await _expect_listed(t, _OLD_KAFKA_PYTHON)


@check("ApiVersions 0", needs="EndTxn")
async def exactly_once_versions(t: Probe) -> None:
    """A broker with transactions lists the versions that exactly-once processing needs."""
    await _expect_listed(t, _EXACTLY_ONCE)


@check("ApiVersions 0", needs="SaslHandshake")
async def both_handshakes(t: Probe) -> None:
    """A broker with SASL lists both handshakes: librdkafka detects it by v0, and SaslAuthenticate by v1."""
    await _expect_listed(t, "SaslHandshake 0, SaslHandshake 1")


@check("ApiVersions 0")
async def topic_ids_are_obtainable(t: Probe) -> None:
    """A broker that takes topics by id lists a Metadata version that tells ids."""
    if not any(t.target.versions(Need.parse(need)) for need in _BY_TOPIC_ID.split(", ")):
        raise NotSupported("the target advertises no version that takes topics by id")
    await _expect_listed(t, "Metadata 10")


@check("ApiVersions 3+")
async def features_have_their_apis(t: Probe) -> None:
    """A finalized transaction.version 2 or group.version 1 comes with the versions that it implies."""
    levels = {each.name: each.max_version_level for each in t.expect(await t.ask(_request())).finalized_features}
    if levels.get("transaction.version", 0) >= 2:
        await _expect_listed(t, "Produce 12, EndTxn 5, TxnOffsetCommit 5")
    if levels.get("group.version", 0) >= 1:
        await _expect_listed(t, "ConsumerGroupHeartbeat 0, ConsumerGroupDescribe 0, OffsetCommit 9, OffsetFetch 9")
