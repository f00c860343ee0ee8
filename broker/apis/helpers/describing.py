"""What the APIs that describe and administer the cluster have in common."""

from odradek.broker.requests.context import RequestContext
from odradek.coordinator.controller.image import BrokerInfo
from odradek.wire.errors import ErrorCode, Refusal

_STANDARD_MESSAGES = {
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION: "This server does not host this topic-partition.",
    ErrorCode.UNKNOWN_TOPIC_ID: "This server does not host this topic ID.",
    ErrorCode.TOPIC_AUTHORIZATION_FAILED: "Topic authorization failed.",
    ErrorCode.CLUSTER_AUTHORIZATION_FAILED: "Cluster authorization failed.",
    ErrorCode.ELECTION_NOT_NEEDED: "Leader election not needed for topic partition.",
    ErrorCode.PREFERRED_LEADER_NOT_AVAILABLE: "The preferred leader was not available.",
    ErrorCode.ELIGIBLE_LEADERS_NOT_AVAILABLE: "Eligible topic partition leaders are not available.",
}


def reachable_brokers(context: RequestContext, *, fenced_too: bool = False) -> list[tuple[BrokerInfo, str, int]]:
    """The brokers that have the listener which this client came in on, by id, each with its host and port there."""
    reachable = []
    for _, broker in sorted(context.broker.metadata.image.brokers.items()):
        if (fenced_too or not broker.fenced) and (address := context.address_of(broker)):
            reachable.append((broker, *address))
    return reachable


def listed_brokers(context: RequestContext, *, fenced_too: bool = False) -> list[tuple[BrokerInfo, str, int]]:
    """The brokers that a reply lists.

    Never empty: Java's client discards a reply without brokers. So the last one to stop still names itself.
    """
    own = context.broker.metadata.image.brokers.get(context.broker.id, context.services.controller.registration)
    address = context.address_of(own)
    return reachable_brokers(context, fenced_too=fenced_too) or ([(own, *address)] if address else [])


def broker_for_admin_requests(context: RequestContext, listed: list[tuple[BrokerInfo, str, int]]) -> int:
    """The broker that a reply names as the controller.

    Clients dial the "controller" that they are told. Any broker will do, so a dead one is never named.
    """
    live = [broker.id for broker, _, _ in listed if not broker.fenced]
    return next(
        (each for each in (context.broker.metadata.image.controller_id, context.broker.id, *live) if each in live),
        context.broker.id,
    )


def topic_change_timeout_s(context: RequestContext, timeout_ms: int) -> float:
    """How long a change of topics may wait. Kafka finds one with no time overdue, and so do we under `strict`."""
    if timeout_ms <= 0 and context.broker.settings["strict"]:
        raise Refusal(ErrorCode.REQUEST_TIMED_OUT)
    return admin_timeout_s(context, timeout_ms)


def admin_timeout_s(context: RequestContext, timeout_ms: int) -> float:
    """How long an admin request may wait.

    Zero or less once meant "start it and do not wait", and some clients send that by default.
    """
    return (timeout_ms if timeout_ms > 0 else int(context.broker.settings["request.timeout.ms"])) / 1000


def standard_message(code: ErrorCode) -> str | None:
    """The text of an error code.

    Most replies leave a bare code's message null, and the client supplies one. A few APIs spell it out.
    """
    return _STANDARD_MESSAGES.get(code)
