"""The retriable errors that each API gives on a healthy Kafka, likeliest first.

An error with the suffix `-after` comes although the work was done: the broker appended, and then lost its leadership or
waited in vain for its followers.
"""

from typing import Any

from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.commands.plans import AFTER, LASTING
from odradek.wire.declaration import Request
from odradek.wire.messages.fetch import FetchRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.offset_fetch import OffsetFetchRequest
from odradek.wire.messages.produce import ProduceRequest
from odradek.wire.messages.share_fetch import ShareFetchRequest

_NO_COORDINATOR = ("NOT_COORDINATOR", "COORDINATOR_NOT_AVAILABLE")
_COORDINATOR = (*_NO_COORDINATOR, "COORDINATOR_LOAD_IN_PROGRESS")
_COORDINATOR_WRITE = (*_COORDINATOR, "COORDINATOR_NOT_AVAILABLE" + AFTER)
_TRANSACTION = ("CONCURRENT_TRANSACTIONS", *_COORDINATOR)
_LEADER = ("NOT_LEADER_OR_FOLLOWER", "KAFKA_STORAGE_ERROR")
_REPLICATION = (
    "REQUEST_TIMED_OUT" + AFTER,
    "NOT_ENOUGH_REPLICAS",
    "NOT_ENOUGH_REPLICAS" + LASTING,
    "NOT_ENOUGH_REPLICAS_AFTER_APPEND" + AFTER,
)

_BY_API: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(HEARTBEAT_APIS, _COORDINATOR),
    "AddOffsetsToTxn": _TRANSACTION,
    "AddPartitionsToTxn": _TRANSACTION,
    "CreatePartitions": ("NOT_CONTROLLER",),
    "CreateTopics": ("NOT_CONTROLLER", "REQUEST_TIMED_OUT" + AFTER),
    "DeleteGroups": _COORDINATOR,
    "DeleteRecords": _LEADER,
    "DeleteTopics": ("NOT_CONTROLLER", "REQUEST_TIMED_OUT" + AFTER),
    "DescribeGroups": _COORDINATOR,
    "EndTxn": (*_COORDINATOR_WRITE, "CONCURRENT_TRANSACTIONS"),
    "Fetch": _LEADER,
    "FindCoordinator": ("COORDINATOR_NOT_AVAILABLE",),
    "Heartbeat": _NO_COORDINATOR,  # a coordinator that is loading answers it with success
    "InitProducerId": _TRANSACTION,
    "JoinGroup": _COORDINATOR,
    "LeaveGroup": _COORDINATOR,
    "ListOffsets": _LEADER,
    "OffsetCommit": _COORDINATOR_WRITE,
    "OffsetFetch": ("NOT_COORDINATOR", "COORDINATOR_LOAD_IN_PROGRESS"),
    "OffsetForLeaderEpoch": _LEADER,
    "Produce": _LEADER,
    # A broker that has lost the leadership has unloaded the share partition, and says that it does not know it.
    "ShareAcknowledge": (
        *("NOT_LEADER_OR_FOLLOWER", "UNKNOWN_TOPIC_OR_PARTITION", "SHARE_SESSION_NOT_FOUND"),
        *("COORDINATOR_NOT_AVAILABLE", "COORDINATOR_NOT_AVAILABLE" + AFTER),
    ),
    "ShareFetch": (*_LEADER, "UNKNOWN_TOPIC_ID"),
    "SyncGroup": _NO_COORDINATOR,
    "TxnOffsetCommit": _COORDINATOR_WRITE,
}

_PRODUCE_WITH_TOPIC_IDS = _FETCH_WITH_TOPIC_IDS = 13
_FIRST_WITH_STORAGE_ERROR = {"Produce": 4, "Fetch": 6}  # before, Kafka says NOT_LEADER_OR_FOLLOWER
_LIST_OFFSETS_WITH_NOT_AVAILABLE = 5


def retriable_errors(request: Request[Any], version: int, step: str | None = None) -> list[str]:
    """Those that this very request could get, given its version and what it asks for.

    `step` is ShareAcknowledge for the acknowledgements in a ShareFetch.
    """
    api = step or request.api.name
    errors = list(_BY_API.get(api, ()))
    if version < _FIRST_WITH_STORAGE_ERROR.get(api, 0):
        errors.remove("KAFKA_STORAGE_ERROR")
    match request:
        case ProduceRequest():
            if request.acks == -1:
                errors = [*_REPLICATION, *errors, "NOT_LEADER_OR_FOLLOWER" + AFTER]
            errors.append(_unknown_topic(version >= _PRODUCE_WITH_TOPIC_IDS))
        case FetchRequest():
            errors.append(_unknown_topic(version >= _FETCH_WITH_TOPIC_IDS))
            if any(one.current_leader_epoch >= 0 for topic in request.topics for one in topic.partitions):
                errors += ["FENCED_LEADER_EPOCH", "UNKNOWN_LEADER_EPOCH"]
            if request.session_epoch > 0:
                errors.append("FETCH_SESSION_ID_NOT_FOUND")
        case ShareFetchRequest() if api == "ShareFetch" and request.share_session_epoch > 0:
            errors.append("SHARE_SESSION_NOT_FOUND")
        case OffsetFetchRequest(require_stable=True):
            errors.append("UNSTABLE_OFFSET_COMMIT")
        case InitProducerIdRequest(transactional_id=None):
            errors = ["COORDINATOR_LOAD_IN_PROGRESS"]  # the broker has yet to get a block of ids
        case _ if api == "ListOffsets" and version >= _LIST_OFFSETS_WITH_NOT_AVAILABLE:
            errors.append("OFFSET_NOT_AVAILABLE")
    return errors


def _unknown_topic(by_id: bool) -> str:
    return "UNKNOWN_TOPIC_ID" if by_id else "UNKNOWN_TOPIC_OR_PARTITION"
