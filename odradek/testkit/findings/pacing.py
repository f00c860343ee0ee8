"""Rules on when a client sends: it waits before a retry, and for as long as a throttle says."""

from typing import NamedTuple
from zlib import crc32

from odradek.testkit.findings import kinds
from odradek.testkit.findings.ledger import Ledger, Recent
from odradek.testkit.findings.traffic import Exchange, Throttle
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import FetchResponse

_SHORTEST_BACKOFF_S = 0.005  # the least in common use is 10 ms
_HASTY_RETRIES = 10

_SHORTEST_THROTTLE_MS = 20
_IN_FLIGHT = 5
_PIPELINED = ("Produce", "OffsetCommit", "Metadata", "ListOffsets")

# Before these versions the broker did the waiting itself (KIP-219). Younger APIs always leave it to the client.
CLIENT_WAITS_SINCE = {
    "Produce": 6,
    "Fetch": 8,
    "Metadata": 6,
    "OffsetCommit": 4,
    "OffsetFetch": 4,
    **dict.fromkeys(("ListOffsets", "JoinGroup", "CreateTopics"), 3),
    **dict.fromkeys(("FindCoordinator", "Heartbeat", "LeaveGroup", "SyncGroup", "DescribeGroups", "ListGroups"), 2),
    **dict.fromkeys(("ApiVersions", "DeleteTopics", "DescribeConfigs"), 2),
    **dict.fromkeys(("DeleteRecords", "InitProducerId", "AddPartitionsToTxn", "AddOffsetsToTxn", "EndTxn"), 1),
    **dict.fromkeys(("TxnOffsetCommit", "DescribeAcls", "CreateAcls", "DeleteAcls", "AlterConfigs"), 1),
    **dict.fromkeys(("AlterReplicaLogDirs", "DescribeLogDirs", "CreatePartitions", "DeleteGroups"), 1),
}


class _Streak(NamedTuple):
    retries: int
    refused_at: float


class Retries:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._streaks: Recent[tuple[object, ...], _Streak] = Recent()

    def refused(self, exchange: Exchange) -> None:
        """Report retries without a pause.

        A retry is the same bytes again. Not so a Fetch, whose session moves on: there it is the same errors.
        """
        connection, response = exchange.connection, exchange.response
        if isinstance(response, FetchResponse):
            if any(data.records for topic in response.responses for data in topic.partitions):
                return
            same: object = exchange.errors
        else:
            same = crc32(exchange.body)
        # By connection, since the instances of a service often share one client id.
        key = (connection, exchange.header.api_key, same)
        last = self._streaks.get(key)
        is_hasty = last is not None and exchange.asked_at - last.refused_at < _SHORTEST_BACKOFF_S
        retries = last.retries + 1 if last and is_hasty else 0
        if retries == _HASTY_RETRIES:
            assert exchange.api is not None
            error = error_name(exchange.errors[0])
            message = f"retried {exchange.api.name} {retries} times in a row without a pause after {error}"
            self._ledger.add(kinds.NO_BACKOFF, connection.client_id, exchange.api.name, message)
            retries = 0
        self._streaks.put(key, _Streak(retries, exchange.answered_at))


def error_name(code: int) -> str:
    try:
        return ErrorCode(code).name
    except ValueError:  # from a newer broker
        return f"error {code}"


def note_throttle(exchange: Exchange) -> None:
    response = exchange.response
    throttle_ms = getattr(response, "throttle_time_ms", 0)
    if response is None or throttle_ms < _SHORTEST_THROTTLE_MS:
        return
    if exchange.header.version >= CLIENT_WAITS_SINCE.get(response.api.name, 0):
        exchange.connection.throttle = Throttle(response.api, throttle_ms, exchange.answered_at)


def check_throttle(exchange: Exchange, ledger: Ledger) -> None:
    """Report a client that ignores a throttle.

    Requests that were on their way when the throttle came look the same, so it takes more than can be in flight.
    """
    connection = exchange.connection
    throttle = connection.throttle
    assert throttle is not None
    waited_ms = (exchange.asked_at - throttle.told_at) * 1000
    if waited_ms >= throttle.ms / 2:
        connection.throttle, connection.throttles_ignored = None, 0
        return
    connection.throttles_ignored += 1
    takes_turns = exchange.api is throttle.api and throttle.api.name not in _PIPELINED
    if connection.throttles_ignored >= (2 if takes_turns else _IN_FLIGHT):
        connection.throttles_ignored = 0
        kind = kinds.IGNORED_THROTTLE
        message = f"sent {exchange.title} {waited_ms:.0f} ms into a throttle of {throttle.ms} ms"
        ledger.add(
            kind.as_habit_of("librdkafka") if connection.is_librdkafka else kind,
            connection.client_id,
            throttle.api.name,
            message,
        )
