"""Features, UnregisterBroker and the timers of logins, request by request."""

from msgspec.structs import replace

from odradek.broker.settings.unused import LOGIN_TIMERS
from odradek.wire.messages.consumer_group_describe import ConsumerGroupDescribeRequest
from odradek.wire.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest
from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from odradek.wire.messages.unregister_broker import UnregisterBrokerRequest
from odradek.wire.messages.update_features import FeatureUpdateKey, UpdateFeaturesRequest
from tests.support.configs import (
    BROKER,
    DOWNGRADE,
    HELLO,
    UNSAFE_DOWNGRADE,
    UPGRADE,
    alteration,
    feature_levels,
    feature_update,
    set_feature,
)
from tests.support.waiting import wait_until


def note_features(transcript, label, client, version=None):
    response = client.request(HELLO, version)
    supported = sorted((each.name, each.min_version, each.max_version) for each in response.supported_features)
    finalized = sorted(
        (each.name, each.min_version_level, each.max_version_level) for each in response.finalized_features
    )
    transcript.note(label, f"supported {supported}, finalized {finalized}")


def test_updating_features(admin, transcript):
    for version in (3, 4):
        note_features(transcript, f"ApiVersions v{version}", admin, version)
    for levels, upgrade_type in (
        ({}, UPGRADE),
        *(({"group.version": level}, kind) for level, kind in ((1, UPGRADE), (1, DOWNGRADE), (1, 0), (1, 9))),
        *(({"group.version": level}, UPGRADE) for level in (-1, 0, 2)),
        *(({"no.such.version": level}, UPGRADE) for level in (0, 1)),
        *(({"metadata.version": level}, DOWNGRADE) for level in (0, 7, 32, 33, 34)),
        ({"metadata.version": 32}, UNSAFE_DOWNGRADE),
        ({"kraft.version": 0}, UPGRADE),
        ({"kraft.version": 1}, DOWNGRADE),
        ({"group.version": 0, "transaction.version": 3}, DOWNGRADE),
    ):
        transcript.ask(f"{levels} of type {upgrade_type}", admin, feature_update(levels, upgrade_type))
    for version in (0, 1):
        transcript.ask(f"v{version}", admin, feature_update({"group.version": 1, "share.version": 2}), version)
    off = FeatureUpdateKey(feature="group.version", allow_downgrade=True)
    transcript.ask("v0, allowing a downgrade", admin, UpdateFeaturesRequest(feature_updates=[off]), 0)
    twice = UpdateFeaturesRequest(feature_updates=[off, replace(off, max_version_level=1)])
    transcript.ask("twice", admin, twice, 1)
    transcript.ask("only validating", admin, feature_update({"group.version": 0}, DOWNGRADE, validate_only=True))
    note_features(transcript, "after all that", admin)
    transcript.check()


def test_features_that_are_off(admin, transcript):
    before = feature_levels(admin)
    lower = {"group.version": 0, "transaction.version": 1, "share.version": 0, "streams.version": 0}
    try:
        for name, level in lower.items():
            set_feature(admin, name, level)
        note_features(transcript, "lowered", admin)
        transcript.ask("heartbeat", admin, ConsumerGroupHeartbeatRequest(group_id="g"))
        transcript.ask("describing", admin, ConsumerGroupDescribeRequest(group_ids=["g", ""]))
    finally:
        for name in lower:
            set_feature(admin, name, before[name])
    transcript.check()


def test_unregistering_an_unknown_broker(admin, transcript):
    for broker_id in (-1, 7):
        transcript.ask(broker_id, admin, UnregisterBrokerRequest(broker_id=broker_id))
    transcript.check()


def test_altering_the_timers_of_logins(admin, transcript):
    resource = DescribeConfigsResource(resource_type=BROKER, resource_name="1", configuration_keys=list(LOGIN_TIMERS))
    describing = DescribeConfigsRequest(resources=[resource], include_synonyms=True)

    def values():
        return {entry.name: entry.value for entry in admin.request(describing).results[0].configs}

    defaults = values()
    transcript.ask("at first", admin, describing)
    name = "sasl.kerberos.min.time.before.relogin"
    transcript.ask("for all brokers", admin, alteration(BROKER, "", {name: "1000"}))
    transcript.ask("no number", admin, alteration(BROKER, "1", {name: "soon"}))
    for name in LOGIN_TIMERS:
        transcript.ask(f"{name} below 0", admin, replace(alteration(BROKER, "1", {name: "-1"}), validate_only=True))
    for broker in ("", "1"):
        prefixed = alteration(BROKER, broker, {"listener.name.sasl.sasl.login.refresh.buffer.seconds": "5"})
        transcript.ask(f"for a listener of {broker!r}", admin, replace(prefixed, validate_only=True))
    wanted = {name: "0.5" if "." in default else "100" for name, default in defaults.items()}
    transcript.ask("for one", admin, alteration(BROKER, "1", wanted))
    wait_until(lambda: values() == wanted, 10)
    transcript.ask("then", admin, describing)
    admin.request(alteration(BROKER, "1", dict.fromkeys(wanted)))
    wait_until(lambda: values() == defaults)
    transcript.check()
