"""A third type of group, added through the table alone, is neither replayed as another type nor erased."""

from enum import StrEnum

import msgspec
import pytest

from odradek.coordinator.groups import admin, describe
from odradek.coordinator.groups.all_types import GROUP_TYPES
from odradek.coordinator.groups.classic.records import GroupMetadataKey
from odradek.coordinator.groups.consumer.records import ConsumerGroupMetadataKey
from odradek.coordinator.groups.group_type import GroupType, GroupTypes, MemberSummary
from odradek.coordinator.groups.records import RecordType
from odradek.coordinator.groups.sessions import Contact
from odradek.coordinator.offsets.commit import store
from odradek.wire.declaration import Int32, Struct, schema
from odradek.wire.errors import ErrorCode
from tests.coordinator.groups.bench import Bench, refused

SESSION_MS = 10_000


@schema()
class TinyKey(Struct, kw_only=True):
    group_id: str = ""


@schema()
class TinyValue(Struct, kw_only=True):
    epoch: Int32 = 0
    members: list[str] = []


class State(StrEnum):
    OPEN = "Open"


class Renew(msgspec.Struct, frozen=True):
    group_id: str
    reason: str


class Renewed(msgspec.Struct, frozen=True):
    group_id: str
    reason: str


class TinyGroup:
    kind = protocol_type = "tiny"
    state, epoch, rebalance_reason, rebalances = State.OPEN, 0, "", ()

    def __init__(self, group_id):
        self.id, self.members = group_id, {}

    @property
    def is_empty(self):
        return not self.members

    def subscribed_topics(self):
        return ()


class TinyGroupType(GroupType):
    group_class = TinyGroup
    records = (RecordType(1000, TinyKey, TinyValue),)
    changes, events = Renewed, Renew

    def replay(self, group, key, value):
        group.epoch, group.members = value.epoch, dict.fromkeys(value.members)

    def apply(self, group, change):
        group.rebalance_reason = change.reason

    def summarize_members(self, group, image):
        return [MemberSummary(member_id, "", None, {}) for member_id in group.members]

    def on_loaded(self, builder, group):
        for member_id in group.members:
            builder.keep_alive(group.id, member_id, SESSION_MS, Contact(None, ""))

    def on_event(self, builder, group, event):
        builder.changes.append(Renewed(group.id, event.reason))

    def on_session_timeout(self, builder, group, member_id, *, is_gone):
        builder.end_session(group.id, member_id)
        builder.write(TinyKey(group_id=group.id), TinyValue(epoch=group.epoch + 1))

    def force_rebalance(self, builder, group, reason):
        builder.follow_ups.append(Renew(group.id, reason))

    def delete(self, builder, group):
        builder.write(TinyKey(group_id=group.id), None)


def bench_with(members):
    bench = Bench(types=GroupTypes(*GROUP_TYPES.by_kind.values(), TinyGroupType()))
    bench.ask(lambda builder: store(builder, "g", [bench.offset(5)]))
    bench.ask(lambda builder: builder.write(TinyKey(group_id="g"), TinyValue(epoch=7, members=members)))
    bench.restart()
    return bench


def test_it_is_loaded_and_listed_as_itself_with_its_offsets():
    bench = bench_with(["a"])
    assert (type(bench.group), bench.group.epoch, bench.committed()) == (TinyGroup, 7, {("orders", 0): 5})
    [listed] = describe.list_groups(bench.shard, set(), {"tiny"})
    assert (listed.group_type, listed.group_state) == ("tiny", "Open")
    assert describe.list_groups(bench.shard, set(), {"classic", "consumer"}) == []


@pytest.mark.parametrize("members", [[], ["a"]])
def test_the_requests_of_other_types_are_refused_and_write_nothing(members):
    bench = bench_with(members)
    written = len(bench.log)
    for code, request in [
        (ErrorCode.INCONSISTENT_GROUP_PROTOCOL, bench.join),
        (ErrorCode.UNKNOWN_MEMBER_ID, lambda: bench.sync("a", 7)),
        (ErrorCode.UNKNOWN_MEMBER_ID, lambda: bench.heartbeat("a", 7)),
        (ErrorCode.GROUP_ID_NOT_FOUND, lambda: bench.beat("a", 0)),
        (ErrorCode.GROUP_ID_NOT_FOUND, lambda: bench.commit(6, "a", 7)),
        (ErrorCode.GROUP_ID_NOT_FOUND, lambda: describe.describe_classic_group(bench.shard, "g")),
        (ErrorCode.GROUP_ID_NOT_FOUND, lambda: describe.describe_consumer_group(bench.shard, "g")),
    ]:
        with refused(code):
            request()
    assert bench.leave("a") == ErrorCode.UNKNOWN_MEMBER_ID
    assert (len(bench.log), type(bench.group)) == (written, TinyGroup)


def test_neither_the_tombstones_of_other_types_nor_expiry_erase_it():
    bench = bench_with([])
    for key in (GroupMetadataKey(group="g"), ConsumerGroupMetadataKey(group_id="g")):
        bench.ask(lambda builder, key=key: builder.write(key, None))
    bench.advance_ageing(8 * 86_400_000)
    bench.restart()
    assert (type(bench.group), bench.committed()) == (TinyGroup, {})


def test_it_gets_its_own_events_changes_sessions_and_deletion():
    bench = bench_with(["a"])
    bench.ask(lambda builder: admin.force_rebalance(builder, "g", "asked"))
    assert bench.group.rebalance_reason == "asked"
    bench.wait(SESSION_MS)
    assert (bench.group.epoch, bench.group.members) == (8, {})
    bench.ask(lambda builder: admin.delete_group(builder, "g"))
    bench.restart()
    assert bench.shard.groups == {}
