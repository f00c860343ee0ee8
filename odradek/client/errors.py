"""How a client's work fails: for now, which is worth another try, or for good."""

from collections.abc import Collection

from odradek.wire.errors import ErrorCode

RETRIABLE = frozenset(
    {
        ErrorCode.LEADER_NOT_AVAILABLE,
        ErrorCode.NOT_LEADER_OR_FOLLOWER,
        ErrorCode.REQUEST_TIMED_OUT,
        ErrorCode.BROKER_NOT_AVAILABLE,
        ErrorCode.REPLICA_NOT_AVAILABLE,
        ErrorCode.NETWORK_EXCEPTION,
        ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
        ErrorCode.COORDINATOR_NOT_AVAILABLE,
        ErrorCode.NOT_COORDINATOR,
        ErrorCode.NOT_ENOUGH_REPLICAS,
        ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
        ErrorCode.NOT_CONTROLLER,
        ErrorCode.KAFKA_STORAGE_ERROR,
        ErrorCode.FENCED_LEADER_EPOCH,
        ErrorCode.UNKNOWN_LEADER_EPOCH,
        ErrorCode.OFFSET_NOT_AVAILABLE,
        ErrorCode.UNSTABLE_OFFSET_COMMIT,
        ErrorCode.THROTTLING_QUOTA_EXCEEDED,
    }
)
# A leader may hear of its partition later than the broker whose Metadata named it.
NEW_PARTITION = (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ErrorCode.UNKNOWN_TOPIC_ID)

_NAMES = {code.value: code.name for code in ErrorCode}
# For the errors that come with no message.
_EXPLANATIONS: dict[int, str] = {
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION: "it does not exist",
    ErrorCode.GROUP_ID_NOT_FOUND: "it does not exist",
    ErrorCode.INVALID_TOPIC_EXCEPTION: "the name is not legal, or the topic is internal",
    ErrorCode.NON_EMPTY_GROUP: "it has members, so stop its consumers first",
    ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC: "the group still reads this topic, so stop its consumers first",
    ErrorCode.INCONSISTENT_GROUP_PROTOCOL: "it is no consumer group, or its members use neither range nor roundrobin",
    ErrorCode.MESSAGE_TOO_LARGE: "a record is larger than the topic's max.message.bytes",
    ErrorCode.NOT_ENOUGH_REPLICAS: "fewer replicas are in sync than min.insync.replicas",
}


class Failure(Exception):
    """An error that ends the work. The text is for the user."""

    def __init__(self, text: str, code: int = ErrorCode.NONE, message: str | None = None) -> None:
        super().__init__(text)
        self.code = code
        self.message = message
        """In the broker's own words, if it gave any."""


class RetriableError(Failure):
    """An error that a retry may cure: a leader or a coordinator is moving, or a connection broke."""


class Unreachable(RetriableError):
    """A broker gave no answer. Whether the request took effect is unknown."""


def failure_of(code: int, subject: str, message: str | None = None, also_retriable: Collection[int] = ()) -> Failure:
    name = _NAMES.get(code, f"error {code}")
    reason = message or _EXPLANATIONS.get(code)
    kind = RetriableError if code in RETRIABLE or code in also_retriable else Failure
    return kind(f"{subject}: {reason.rstrip('.')} ({name})" if reason else f"{subject}: {name}", code, message)


def check(code: int, subject: str, message: str | None = None, also_retriable: Collection[int] = ()) -> None:
    if code:
        raise failure_of(code, subject, message, also_retriable)
