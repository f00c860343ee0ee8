"""The share coordinator, which keeps what share groups have done with each record. Brokers are its usual clients."""

from odradek.conformance.check import check
from odradek.conformance.drivers.coordinators import find
from odradek.conformance.drivers.logins import become
from odradek.conformance.drivers.partitions import shared_partition
from odradek.conformance.drivers.rules import A_USER_WITHOUT_RIGHTS, needs_no_cluster_rights, possible_user
from odradek.conformance.drivers.share_groups import (
    ACKNOWLEDGED,
    ARCHIVED,
    AVAILABLE,
    SHARE_KEY,
    ShareState,
    share_state,
    states,
)
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.uuids import ZERO_UUID, uuid_text

_INITIALIZE, _READ, _WRITE = "InitializeShareGroupState", "ReadShareGroupState", "WriteShareGroupState"
_DELETE, _SUMMARY = "DeleteShareGroupState", "ReadShareGroupStateSummary"
_ALL = (_INITIALIZE, _READ, _WRITE, _DELETE, _SUMMARY)


async def _initialized(t: Probe) -> ShareState:
    state = await share_state(await shared_partition(t))
    t.given(await state.initialize(), "initialize a share-partition")
    return state


async def _expect_of_all(state: ShareState, error: ErrorCode) -> None:
    for ask in (state.initialize, state.read, state.write, state.delete, state.summary):
        state.t.expect(await ask(), error)


@check("FindCoordinator 6+", needs=_SUMMARY, only="4.4")
async def form_of_the_key(t: Probe) -> None:
    """A share coordinator's key is group:topic id:partition, and any other gets INVALID_REQUEST."""
    t.expect(await (await share_state(await shared_partition(t), t.name("with:colon"))).summary())
    topic_id = uuid_text(ZERO_UUID)
    for key in ("group", f":{topic_id}:0", "group:short:0", f"group:{topic_id}:first", f"group:{topic_id}:{2**31}"):
        t.expect(await find(t, key, SHARE_KEY), ErrorCode.INVALID_REQUEST, node_id=-1)


@check("FindCoordinator 1-5", needs=_SUMMARY, only="4.4")
async def key_before_v6(t: Probe) -> None:
    """Before v6, a look for a share coordinator gets INVALID_REQUEST."""
    t.expect(await find(t, f"group:{uuid_text(ZERO_UUID)}:0", SHARE_KEY), ErrorCode.INVALID_REQUEST)


@check(_INITIALIZE, _READ, _SUMMARY, only="4.4")
async def initializing(t: Probe) -> None:
    """A share-partition starts with its offset and state epoch, and counts completed records once it has an offset."""
    state = await share_state(await shared_partition(t))
    t.expect(await state.initialize(3, -1))
    t.expect(await state.summary(), state_epoch=3, start_offset=-1, delivery_complete_count=-1)
    t.expect(await state.initialize(3, 7))
    t.expect(await state.summary(), state_epoch=3, leader_epoch=0, start_offset=7, delivery_complete_count=0)
    t.expect(await state.read(), state_epoch=3, start_offset=7, state_batches=[])


@check(_READ, _WRITE, _DELETE, _SUMMARY, only="4.4")
async def uninitialized(t: Probe) -> None:
    """State that does not exist cannot be read or written, has the start offset -1, and can be deleted."""
    state = await share_state(await shared_partition(t))
    t.expect(await state.read(), ErrorCode.INVALID_REQUEST)
    t.expect(await state.write(), ErrorCode.INVALID_REQUEST)
    t.expect(await state.summary(), state_epoch=0, start_offset=-1, delivery_complete_count=-1)
    t.expect(await state.delete())


@check(_WRITE, _READ, needs=_INITIALIZE, only="4.4")
async def batches_are_merged(t: Probe) -> None:
    """Where batches overlap the higher delivery count wins, then the higher state, and like neighbours become one."""
    state = await _initialized(t)
    t.expect(await state.write(states(0, 9, AVAILABLE, 2)))
    t.expect(await state.write(states(2, 3, ACKNOWLEDGED, 2), states(8, 11, ARCHIVED, 1)))
    t.expect(await state.write(states(4, 4, ACKNOWLEDGED, 2)))
    merged = [states(0, 1, AVAILABLE, 2), states(2, 4, ACKNOWLEDGED, 2), states(5, 9, AVAILABLE, 2)]
    t.expect(await state.read(), state_batches=[*merged, states(10, 11, ARCHIVED, 1)])


@check(_WRITE, needs=f"{_INITIALIZE}, {_READ}", only="4.4")
async def start_offset_only_rises(t: Probe) -> None:
    """A write moves the start offset forward but never back, and the batches before it are dropped."""
    state = await _initialized(t)
    t.expect(await state.write(states(0, 9, AVAILABLE)))
    t.expect(await state.write(start_offset=5))
    t.expect(await state.write(states(1, 2, ACKNOWLEDGED), start_offset=1))
    t.expect(await state.read(), start_offset=5, state_batches=[states(5, 9, AVAILABLE)])


@check(f"{_WRITE} 1+", f"{_SUMMARY} 1+", needs=_INITIALIZE, only="4.4")
async def count_of_completed(t: Probe) -> None:
    """The count of completed records is the highest that was written with the highest start offset."""
    state = await _initialized(t)
    for start_offset, count, kept in ((0, 4, 4), (0, 2, 4), (6, 1, 1), (3, 9, 1)):
        t.expect(await state.write(start_offset=start_offset, delivery_complete_count=count))
        t.expect(await state.summary(), delivery_complete_count=kept)


@check(_READ, _WRITE, needs=f"{_INITIALIZE}, {_SUMMARY}", only="4.4")
async def a_read_fences_old_leaders(t: Probe) -> None:
    """After a read, but not after a write, a lower leader epoch gets FENCED_LEADER_EPOCH."""
    state = await _initialized(t)
    t.expect(await state.write(leader_epoch=9))
    t.expect(await state.read(leader_epoch=5))
    t.expect(await state.summary(), leader_epoch=5)
    t.expect(await state.write(leader_epoch=4), ErrorCode.FENCED_LEADER_EPOCH)
    t.expect(await state.read(leader_epoch=4), ErrorCode.FENCED_LEADER_EPOCH)


@check(_INITIALIZE, _WRITE, needs=_READ, only="4.4")
async def a_reset_fences_old_state(t: Probe) -> None:
    """Initializing again drops the batches, and a lower state epoch then gets FENCED_STATE_EPOCH."""
    state = await _initialized(t)
    t.expect(await state.write(states(8, 9, ACKNOWLEDGED), start_offset=6))
    t.expect(await state.initialize(2, 3))
    t.expect(await state.write(state_epoch=1), ErrorCode.FENCED_STATE_EPOCH)
    t.expect(await state.initialize(1), ErrorCode.FENCED_STATE_EPOCH)
    t.expect(await state.read(), state_epoch=2, start_offset=3, state_batches=[])


@check(_DELETE, needs=f"{_INITIALIZE}, {_READ}", only="4.4")
async def deleting(t: Probe) -> None:
    """Deleted state is gone with its epochs."""
    state = await _initialized(t)
    t.expect(await state.read(leader_epoch=5))
    t.expect(await state.delete())
    t.expect(await state.read(leader_epoch=5), ErrorCode.INVALID_REQUEST)
    t.expect(await state.initialize(0))
    t.expect(await state.read(leader_epoch=0))


@check(*_ALL, only="4.4")
async def negative_numbers(t: Probe) -> None:
    """A negative partition, leader epoch or state epoch gets INVALID_REQUEST."""
    state = await _initialized(t)
    t.expect(await state.initialize(-1), ErrorCode.INVALID_REQUEST)
    t.expect(await state.read(-1), ErrorCode.INVALID_REQUEST)
    t.expect(await state.write(leader_epoch=-1), ErrorCode.INVALID_REQUEST)
    t.expect(await state.write(state_epoch=-1), ErrorCode.INVALID_REQUEST)
    await _expect_of_all(await share_state((await shared_partition(t)).sibling(-1)), ErrorCode.INVALID_REQUEST)


@check(_INITIALIZE, _DELETE, _SUMMARY, only="4.4")
async def unknown_partition(t: Probe) -> None:
    """The state of a partition that does not exist gets UNKNOWN_TOPIC_OR_PARTITION."""
    state = await share_state((await shared_partition(t)).sibling(10_000))
    for ask in (state.initialize, state.delete, state.summary):
        t.expect(await ask(), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check(*_ALL, brokers=2, only="4.4")
async def elsewhere(t: Probe) -> None:
    """A broker that is not the share-partition's coordinator answers NOT_COORDINATOR."""
    await _expect_of_all((await _initialized(t)).at_other_broker(), ErrorCode.NOT_COORDINATOR)


@check(*_ALL, needs=f"{A_USER_WITHOUT_RIGHTS}, FindCoordinator 6+", broker_wide=True, only="4.4")
async def only_for_brokers(t: Probe) -> None:
    """Finding a share coordinator, and all five of its APIs, get CLUSTER_AUTHORIZATION_FAILED without ClusterAction."""
    user, state = await possible_user(t), await share_state(await shared_partition(t))
    await become(t, user)
    await needs_no_cluster_rights(t)
    t.expect(await find(t, f"group:{uuid_text(ZERO_UUID)}:0", SHARE_KEY), ErrorCode.CLUSTER_AUTHORIZATION_FAILED)
    await _expect_of_all(state, ErrorCode.CLUSTER_AUTHORIZATION_FAILED)
