"""What the APIs that describe the cluster have in common."""

from odradek.broker.call import Call
from odradek.coordinator.controller.image import BrokerInfo


def reachable_brokers(call: Call, *, fenced_too: bool = False) -> list[tuple[BrokerInfo, str, int]]:
    """The brokers that have the listener which this client came in on, by id, each with its host and port there."""
    reachable = []
    for _, broker in sorted(call.node.view.image.brokers.items()):
        if (fenced_too or not broker.fenced) and (address := call.address_of(broker)):
            reachable.append((broker, *address))
    return reachable


def listed_brokers(call: Call, *, fenced_too: bool = False) -> list[tuple[BrokerInfo, str, int]]:
    """Never empty: Java's client discards a reply without brokers. So the last one to stop still names itself."""
    own = call.node.view.image.brokers[call.node.id]
    address = call.address_of(own)
    return reachable_brokers(call, fenced_too=fenced_too) or ([(own, *address)] if address else [])


def broker_for_admin_requests(call: Call, listed: list[tuple[BrokerInfo, str, int]]) -> int:
    """Clients dial the "controller" that they are told. Any broker will do, so a dead one is never named."""
    live = [broker.id for broker, _, _ in listed if not broker.fenced]
    return next(
        (each for each in (call.node.view.image.controller_id, call.node.id, *live) if each in live), call.node.id
    )


def admin_timeout_s(call: Call, timeout_ms: int) -> float:
    """Zero or less once meant "start it and do not wait", and some clients send that by default."""
    return (timeout_ms if timeout_ms > 0 else int(call.node.settings["request.timeout.ms"])) / 1000
