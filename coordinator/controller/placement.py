"""Chooses the brokers that hold a new partition. Kafka's counterpart is `StripedReplicaPlacer`.

Replica j of partition i goes to broker (s + i + j) mod n of a ring in which racks alternate. The start s moves on with
each topic, so that topics of one partition do not all land on the same broker.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

from odradek.coordinator.controller.image import BrokerInfo
from odradek.wire.errors import ErrorCode, Refusal


class Ring:
    """The live brokers in placement order. Fenced ones are used only when the live ones are too few."""

    def __init__(self, brokers: Mapping[int, BrokerInfo]) -> None:
        self._racks = {broker.id: broker.rack for broker in brokers.values()}
        self.live = _alternate_racks(broker for broker in brokers.values() if not broker.fenced)
        self._fenced = _alternate_racks(broker for broker in brokers.values() if broker.fenced)

    def place(self, start: int, indexes: range, factor: int) -> list[tuple[int, ...]]:
        if not self.live:
            raise _cannot_replicate(factor, "All brokers are currently fenced.")
        if factor > len(self._racks):
            raise _cannot_replicate(
                factor,
                f"The target replication factor of {factor} cannot be reached because only {len(self._racks)} "
                "broker(s) are registered.",
            )
        turn = [self.fill((), start + index, factor) for index in indexes[: len(self.live)]]
        return [turn[position % len(turn)] for position in range(len(indexes))]

    def fill(self, replicas: tuple[int, ...], position: int, factor: int) -> tuple[int, ...]:
        """Add the next brokers from this position on, passing over those whose rack already has more than another."""
        chosen = list(replicas)
        per_rack = Counter(self._racks.get(replica) for replica in replicas)
        for brokers in (self.live, self._fenced):
            candidates = [broker for broker in _rotated(brokers, position) if broker not in replicas]
            while candidates and len(chosen) < factor:
                broker = min(candidates, key=lambda candidate: per_rack[self._racks[candidate]])
                candidates.remove(broker)
                chosen.append(broker)
                per_rack[self._racks[broker]] += 1
        return tuple(chosen)


def check_assignment(brokers: Mapping[int, BrokerInfo], replicas: Sequence[int], factor: int | None = None) -> None:
    """Check replicas that a user chose. `factor` is the count that the topic's other partitions have."""
    if not replicas:
        raise _bad_assignment("an empty replica list.")
    previous = None
    for replica in sorted(replicas):
        if replica not in brokers:
            raise _bad_assignment(f"broker {replica}, but no such broker is registered.")
        if replica == previous:
            raise _bad_assignment(f"the broker {replica} more than once.")
        previous = replica
    if factor is not None and len(replicas) != factor:
        raise _bad_assignment(
            f"a partition with {len(replicas)} replica(s), but this is not consistent with previous partitions, "
            f"which have {factor} replica(s)."
        )


def _alternate_racks(brokers: Iterable[BrokerInfo]) -> list[int]:
    racks: dict[str | None, list[int]] = {}
    for broker in sorted(brokers, key=lambda broker: broker.id):
        racks.setdefault(broker.rack, []).append(broker.id)
    return [broker_id for row in zip_longest(*racks.values()) for broker_id in row if broker_id is not None]


def _rotated(brokers: list[int], position: int) -> list[int]:
    cut = position % len(brokers) if brokers else 0
    return brokers[cut:] + brokers[:cut]


def _cannot_replicate(factor: int, reason: str) -> Refusal:
    return Refusal(
        ErrorCode.INVALID_REPLICATION_FACTOR, f"Unable to replicate the partition {factor} time(s): {reason}"
    )


def _bad_assignment(what: str) -> Refusal:
    return Refusal(ErrorCode.INVALID_REPLICA_ASSIGNMENT, f"The manual partition assignment includes {what}")
