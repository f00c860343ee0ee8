"""The rule that a consumer leaves its group before it goes.

That a consumer has gone is only ever a guess, since it may connect again. So this finding is worked out whenever
findings are read, and is withdrawn if the member comes back.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.testkit.findings import kinds
from odradek.testkit.findings.ledger import Ledger, Recent, short
from odradek.testkit.findings.traffic import ClientConnection, Exchange
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.leave_group import LeaveGroupRequest

MEMBER_APIS = ("JoinGroup", "SyncGroup", "Heartbeat", "LeaveGroup", *HEARTBEAT_APIS)


class _Member(NamedTuple):
    group: str
    id: str
    on: ClientConnection


class Members:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._members: Recent[tuple[str, str], _Member] = Recent()
        self._left: Recent[tuple[str, str], None] = Recent()  # a proxy sees a pipelined heartbeat's answer after that

    def asked(self, exchange: Exchange) -> None:
        """Follow a member's request. To try to leave is enough: many clients do not wait for the answer."""
        request: Any = exchange.request
        group = short(request.group_id)
        if isinstance(request, LeaveGroupRequest):
            for member_id in (request.member_id, *(member.member_id for member in request.members)):
                key = (group, short(member_id))
                self._left.put(key, None)
                if (member := self._members.pop(key, None)) and member.on.client_id != exchange.connection.client_id:
                    _judge(member, self._ledger)  # an administrator had to remove it
        elif (member := self._members.pop((group, short(request.member_id)), None)) and not _is_leaving(request):
            self._members.put((group, member.id), member._replace(on=exchange.connection))

    def answered(self, exchange: Exchange) -> None:
        request: Any = exchange.request
        if isinstance(request, LeaveGroupRequest) or _is_leaving(request):
            return
        group, member_id = (
            short(request.group_id),
            short(getattr(exchange.response, "member_id", "") or request.member_id),
        )
        if (group, member_id) in self._left and not _is_joining(request):
            return
        if exchange.errors not in ((), (ErrorCode.REBALANCE_IN_PROGRESS,)):
            self._members.pop((group, member_id), None)  # it is out, or is looking for its coordinator
        elif _is_joining(request) and (
            getattr(request, "group_instance_id", None) or getattr(request, "instance_id", None)
        ):
            return  # a static member is meant to stay in the group while it restarts (KIP-345)
        elif _is_joining(request) or (request.api.name == "Heartbeat" and not request.group_instance_id):
            forgotten = self._members.put((group, member_id), _Member(group, member_id, exchange.connection))
            if forgotten:
                _judge(forgotten, self._ledger)

    def connections(self) -> Iterator[ClientConnection]:
        return (member.on for member in self._members.values())

    def judge(self, ledger: Ledger) -> None:
        for member in self._members.values():
            _judge(member, ledger)

    def forget_the_gone(self) -> None:
        for key in [key for key, member in self._members.items() if member.on.closed_by]:
            del self._members[key]


def _is_joining(request: Any) -> bool:
    if request.api.name in HEARTBEAT_APIS:
        return bool(request.member_epoch == 0)
    return bool(request.api.name == "JoinGroup")


def _is_leaving(request: Any) -> bool:
    return request.api.name in HEARTBEAT_APIS and request.member_epoch < 0


def _judge(member: _Member, ledger: Ledger) -> None:
    """Report a member that has gone without leaving.

    One whose connection the broker cut may have had no way to leave.
    """
    if member.on.closed_by == "client":
        kind, client_id = kinds.VANISHED_CONSUMER, member.on.client_id
        if "-StreamThread-" in client_id:
            kind = kind.as_habit_of("Kafka Streams")
        message = f"closed its connection without leaving group {member.group!r}, as member {member.id!r}"
        ledger.add(kind, client_id, member.group, message, member.on.closed_timestamp)
