"""The rules that a share consumer acknowledges a record before its lock runs out, and within the delivery limit.

Traffic does not show either for certain: a late acknowledgement may be answered with success, and locks vanish when
a leader moves. So these rules hear from the partition's leader.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from odradek.coordinator.share_partition.states import RecordState
from odradek.testkit.findings import kinds
from odradek.testkit.findings.facts import ClusterFacts
from odradek.testkit.findings.ledger import Ledger, Recent, short
from odradek.testkit.findings.traffic import Exchange
from odradek.testkit.journal.shares import ShareRange, acknowledged, acquired
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.share_fetch import ShareFetchResponse

if TYPE_CHECKING:
    from odradek.broker.sharing.leader import Cause, SharePartitionLeader
    from odradek.coordinator.share_partition.in_flight import Run

_LAST_DELIVERY = {
    "acknowledged": "released it",
    "lock expired": "let its lock run out",
    "session ended": "went away with it unacknowledged",
}
_MOST_REFUSED = 100  # ranges, for each member


class Locks:
    def __init__(self, ledger: Ledger, facts: ClusterFacts) -> None:
        self._ledger, self._facts = ledger, facts
        self._client_ids: Recent[tuple[str, str], str] = Recent()  # by group and member
        self._fenced: Recent[tuple[str, str], bool] = Recent()
        self._refused: Recent[tuple[str, str], list[ShareRange]] = Recent()

    def asked(self, exchange: Exchange) -> None:
        """Note whose ShareFetch this is, and listen to its broker, which may have restarted."""
        request: Any = exchange.request
        self._client_ids.put((short(request.group_id), short(request.member_id)), exchange.connection.client_id)
        self._facts.observe_locks(exchange.connection.broker, self._unlocking)

    def answered(self, exchange: Exchange) -> None:
        """Remember the acknowledgements that were refused, until the member gets those records again."""
        request: Any = exchange.request
        response: Any = exchange.response
        member = short(request.group_id), short(request.member_id)
        if refused := [*self._refused.get(member, ()), *_refused_in(request, response)][-_MOST_REFUSED:]:
            again = acquired(response) if isinstance(response, ShareFetchResponse) else []
            self._refused.put(member, [one for one in refused if not any(_overlap(one, each) for each in again)])

    def heartbeat_answered(self, exchange: Exchange) -> None:
        request: Any = exchange.request
        if ErrorCode.UNKNOWN_MEMBER_ID in exchange.errors or ErrorCode.FENCED_MEMBER_EPOCH in exchange.errors:
            self._fenced.put((short(request.group_id), short(request.member_id)), True)

    def _unlocking(self, leader: SharePartitionLeader, runs: list[Run], cause: Cause) -> None:
        group, rules = short(leader.key.group_id), leader.rules
        expired: dict[tuple[str, str, bool], Run] = {}  # the first by member, client id and whether it was refused
        for run in runs:
            is_given_up = (
                run.delivery_count >= rules.delivery_count_limit
                and run.next_state in (RecordState.ARCHIVED, RecordState.ARCHIVING)
                and not run.was_rejected
            )
            if run.lock is None or not (is_given_up or cause == "lock expired"):
                continue
            if (client_id := self._client_ids.get((group, run.lock.member_id))) is None:
                continue
            held = ShareRange(leader.key.topic_id, leader.key.partition, run.first, run.last, run.delivery_count)
            was_refused = any(_overlap(held, one) for one in self._refused.get((group, run.lock.member_id), ()))
            if cause == "lock expired":
                expired.setdefault((run.lock.member_id, client_id, was_refused), run)
            if is_given_up:
                kind = kinds.DELIVERY_LIMIT
                if run.next_state is RecordState.ARCHIVING:
                    kind = kind._replace(severity="note", advice="It goes to the group's dead-letter topic.")
                message = (
                    f"got {_offsets(leader, run)} at delivery {run.delivery_count}, the last that share group "
                    f"{group!r} allows, and {_LAST_DELIVERY[cause]}"
                )
                self._ledger.add(kind, client_id, group, message)
        for (member_id, client_id, was_refused), run in expired.items():
            kind, did = kinds.EXPIRED_LOCK, "did not acknowledge"
            if was_refused:
                kind = kind._replace(severity="note", advice="Few clients send an acknowledgement a second time.")
                did = "had no success in acknowledging"
            elif self._fenced.pop((group, member_id), False):  # franz-go then drops the reply to the fetch under way
                kind = kind._replace(severity="note", advice="Its client may have dropped them when it had to rejoin.")
            message = (
                f"{did} {_offsets(leader, run)} within the {rules.lock_duration_ms} ms "
                f"of its lock in share group {group!r}"
            )
            self._ledger.add(kind, client_id, group, message)


def _refused_in(request: Any, response: Any) -> list[ShareRange]:
    if response.error_code:
        return acknowledged(request)
    is_fetch = isinstance(response, ShareFetchResponse)
    failed = {
        (topic.topic_id, data.partition_index)
        for topic in response.responses
        for data in topic.partitions
        if (data.acknowledge_error_code if is_fetch else data.error_code)
    }
    return [one for one in acknowledged(request) if (one.topic_id, one.partition) in failed] if failed else []


def _overlap(one: ShareRange, other: ShareRange) -> bool:
    is_same_partition = (one.topic_id, one.partition) == (other.topic_id, other.partition)
    return is_same_partition and one.first <= other.last and other.first <= one.last


def _offsets(leader: SharePartitionLeader, run: Run) -> str:
    offsets = f"offset {run.first}" if run.size == 1 else f"offsets {run.first} to {run.last}"
    return f"{offsets} of {leader.partition.name}"
