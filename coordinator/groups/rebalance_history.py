"""The reasons for a group's last rebalances. They are for people and never stored, so a new coordinator has none."""

from typing import NamedTuple

_KEPT = 50


class Rebalance(NamedTuple):
    generation: int  # the one that it leads to
    reason: str


def with_rebalance(past: tuple[Rebalance, ...], generation: int, reason: str) -> tuple[Rebalance, ...]:
    return (*past[1 - _KEPT :], Rebalance(generation, reason))
