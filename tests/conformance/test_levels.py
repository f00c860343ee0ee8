"""The levels of faults in share groups, streams groups, the consumer protocol, topics, logins and ACLs."""

import pytest

from odradek.conformance.checks import scram, tokens
from odradek.conformance.drivers.share_consumers import ACCEPT, REJECT, RELEASE
from odradek.wire.messages.offset_delete import OffsetDeleteResponsePartition, OffsetDeleteResponseTopic
from odradek.wire.messages.share_fetch import AcquiredRecords
from tests.conformance.running import grade, report, running_odradek
from tests.conformance.tampering import Fault, Tampering, parts_with
from tests.conformance.test_planted_faults import code, ignoring, instead

pytestmark = pytest.mark.toolchain

# The faults that are only found by waiting take this long.
SHORT_S = 5


def acknowledging(old, new):
    return ignoring("ShareAcknowledge", "acknowledge_types", lambda kinds: list(map(instead(old, new), kinds)))


def acquiring(first, last):
    def change(request, response, version):
        for part in parts_with(response, "acquired_records"):
            if part.acquired_records:
                part.acquired_records = [AcquiredRecords(first_offset=first, last_offset=last, delivery_count=1)]

    return Fault("ShareFetch", response=change)


def ignore_a_lone_subscription(request, version):
    if request.rebalance_timeout_ms == -1:
        request.subscribed_topic_names = None


def refuse_in_the_partition(request, response, version):
    partitions = [OffsetDeleteResponsePartition(error_code=response.error_code)]
    response.error_code, response.topics = 0, [OffsetDeleteResponseTopic(partitions=partitions)]


def drop_topic_settings(request, version):
    for subtopology in request.topology.subtopologies if request.topology else ():
        for topic in subtopology.state_changelog_topics:
            topic.topic_configs = []


@pytest.fixture(scope="module")
def secured():
    with running_odradek(is_secured=True) as found:
        yield found


def cause_of(secured, check_id, fault, **options):
    address, security = secured
    run = grade(address, check_id, network=Tampering(fault), security=security, broker_wide=True, quick=True, **options)
    cause = run.results[0].deciding.cause
    assert cause, report(run)
    return f"{cause.level}: {cause.text}"


RELEASED, SHARED = "share-acks.only-released-records-return", "share-fetch.members-share-a-partition"
COMMITTED = "share-fetch.read-committed"


@pytest.mark.parametrize(
    ("check_id", "fault", "start"),
    [
        (RELEASED, acknowledging(REJECT, RELEASE), "data: A share group gets a record again"),
        (RELEASED, Fault("ShareAcknowledge", error_code=42), "client: A plain ShareFetch or acknowledgement"),
        (RELEASED, Fault("ShareFetch", delivery_count=1), "differs"),
        (SHARED, Fault("ShareFetch", records=b""), "data: Records are acquired and not sent"),
        (SHARED, acquiring(0, 2**62), "data: Records are acquired and not sent"),
        (COMMITTED, acquiring(0, 3), "differs"),
        (COMMITTED, acquiring(2, 2), "differs"),
        (COMMITTED, Fault("ShareFetch", records=b""), "data: Records are acquired and not sent"),
        ("share-fetch.read-uncommitted", Fault("ShareFetch", records=b""), "data: Records are acquired and not sent"),
        (SHARED, ignoring("ShareFetch", "max_records", 1), "differs"),
        ("share-acks.in-a-fetch", Fault("ShareFetch", acknowledge_error_code=42), "client: A plain ShareFetch"),
        ("share-groups.strangers", code("ShareGroupHeartbeat", "UNKNOWN_MEMBER_ID", "INVALID_REQUEST"), "client"),
        ("share-groups.strangers", code("ShareGroupHeartbeat", "UNKNOWN_MEMBER_ID", "FENCED_MEMBER_EPOCH"), "differs"),
        ("streams.strangers", code("StreamsGroupHeartbeat", "FENCED_MEMBER_EPOCH", "INVALID_REQUEST"), "client"),
        ("streams.lone-member-gets-all", Fault("StreamsGroupHeartbeat", warmup_tasks=None), "client: Only some lists"),
        ("streams.internal-topics", Fault("StreamsGroupHeartbeat", request=drop_topic_settings), "data: A changelog"),
        ("topics.settings-in-the-answer", Fault("CreateTopics", configs=None), "client: A new topic has null"),
        ("acls.deny-beats-allow", code("Produce", "TOPIC_AUTHORIZATION_FAILED", "NONE"), "data: A user without"),
        ("acls.deny-beats-allow", code("Fetch", "NONE", "TOPIC_AUTHORIZATION_FAILED"), "client: A user who may"),
        ("rights.reading", code("Fetch", "TOPIC_AUTHORIZATION_FAILED", "NONE"), "data: A user without"),
        ("rights.reading", code("Fetch", "TOPIC_AUTHORIZATION_FAILED", "UNKNOWN_TOPIC_ID"), "differs"),
        ("rights.offsets-of-a-group", code("OffsetDelete", "GROUP_AUTHORIZATION_FAILED", "NONE"), "data: A user"),
        ("rights.offsets-of-a-group", Fault("OffsetDelete", response=refuse_in_the_partition), "differs"),
    ],
)
def test_a_fault_has_its_level(secured, check_id, fault, start):
    assert cause_of(secured, check_id, fault).startswith(start)


@pytest.mark.parametrize(
    ("check_id", "fault", "start"),
    [
        (RELEASED, acknowledging(RELEASE, ACCEPT), "data: A share group does not get a record"),
        (COMMITTED, acquiring(1, 1), "data: A share group does not get a record"),
        (
            "consumers.subscription-change",
            Fault("ConsumerGroupHeartbeat", request=ignore_a_lone_subscription),
            "client: A subscription is ignored",
        ),
    ],
)
def test_what_never_comes_has_its_level(secured, check_id, fault, start):
    assert cause_of(secured, check_id, fault, timeout_s=SHORT_S).startswith(start)


@pytest.mark.parametrize(("module", "check_id"), [(scram, "scram.login-with-sha-256"), (tokens, "tokens.login")])
def test_a_login_with_a_wrong_password_ranks_with_lost_data(secured, monkeypatch, module, check_id):
    async def anybody(t, user):
        return True

    monkeypatch.setattr(module, "can_log_in", anybody)
    assert cause_of(secured, check_id, Fault("Nothing")).startswith("data: A wrong or withdrawn password")
