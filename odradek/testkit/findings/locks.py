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
from odradek.wire.errors import ErrorCode

if TYPE_CHECKING:
    from odradek.broker.sharing.leader import Cause, SharePartitionLeader
    from odradek.coordinator.share_partition.in_flight import Run

_LAST_DELIVERY = {
    "acknowledged": "released it",
    "lock expired": "let its lock run out",
    "session ended": "went away with it unacknowledged",
}


class Locks:
    def __init__(self, ledger: Ledger, facts: ClusterFacts) -> None:
        self._ledger, self._facts = ledger, facts
        self._client_ids: Recent[tuple[str, str], str] = Recent()  # by group and member
        self._fenced: Recent[tuple[str, str], bool] = Recent()

    def asked(self, exchange: Exchange) -> None:
        """Note whose ShareFetch this is, and listen to its broker, which may have restarted."""
        request: Any = exchange.request
        self._client_ids.put((short(request.group_id), short(request.member_id)), exchange.connection.client_id)
        self._facts.observe_locks(exchange.connection.broker, self._unlocking)

    def heartbeat_answered(self, exchange: Exchange) -> None:
        request: Any = exchange.request
        if ErrorCode.UNKNOWN_MEMBER_ID in exchange.errors or ErrorCode.FENCED_MEMBER_EPOCH in exchange.errors:
            self._fenced.put((short(request.group_id), short(request.member_id)), True)

    def _unlocking(self, leader: SharePartitionLeader, runs: list[Run], cause: Cause) -> None:
        group, rules = short(leader.key.group_id), leader.rules
        expired: dict[tuple[str, str], Run] = {}  # the first of each member, and its client id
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
            if cause == "lock expired":
                expired.setdefault((run.lock.member_id, client_id), run)
            if is_given_up:
                kind = kinds.DELIVERY_LIMIT
                if run.next_state is RecordState.ARCHIVING:
                    kind = kind._replace(severity="note", advice="It goes to the group's dead-letter topic.")
                message = (
                    f"got {_offsets(leader, run)} at delivery {run.delivery_count}, the last that share group "
                    f"{group!r} allows, and {_LAST_DELIVERY[cause]}"
                )
                self._ledger.add(kind, client_id, group, message)
        for (member_id, client_id), run in expired.items():
            kind = kinds.EXPIRED_LOCK
            if self._fenced.pop((group, member_id), False):  # franz-go then drops the reply to the fetch under way
                kind = kind._replace(severity="note", advice="Its client may have dropped them when it had to rejoin.")
            message = (
                f"did not acknowledge {_offsets(leader, run)} within the {rules.lock_duration_ms} ms "
                f"of its lock in share group {group!r}"
            )
            self._ledger.add(kind, client_id, group, message)


def _offsets(leader: SharePartitionLeader, run: Run) -> str:
    offsets = f"offset {run.first}" if run.size == 1 else f"offsets {run.first} to {run.last}"
    return f"{offsets} of {leader.partition.name}"
