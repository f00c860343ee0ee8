"""What a leader knows about its followers, and what follows from it: the ISR and the high watermark.

Nothing here does I/O or reads a clock. Times are seconds on the liveness clock.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import msgspec

UNKNOWN = -1

# Whether the controller would admit a broker, given its id and the broker epoch seen in its fetches.
Eligibility = Callable[[int, int], bool]


class FollowerProgress(msgspec.Struct):
    """A follower's log end offset, as its fetches show it. Kafka's counterpart is `Replica`."""

    caught_up_at: float
    end_offset: int = UNKNOWN
    start_offset: int = UNKNOWN
    broker_epoch: int = UNKNOWN
    last_fetch_at: float = float("-inf")
    leader_end_at_last_fetch: int = UNKNOWN

    def fetched(self, offset: int, leader_end: int, now: float) -> None:
        # Under steady load a healthy follower is never quite at the end. It counts as caught up as of its
        # previous fetch if it now holds all that the leader held then.
        if offset >= leader_end:
            self.caught_up_at = now
        elif offset >= self.leader_end_at_last_fetch:
            self.caught_up_at = max(self.caught_up_at, self.last_fetch_at)
        self.end_offset = offset
        self.last_fetch_at = now
        self.leader_end_at_last_fetch = leader_end

    def keeps_up(self, leader_end: int, oldest_allowed: float) -> bool:
        return self.end_offset == leader_end or self.caught_up_at >= oldest_allowed


class IsrProposal(msgspec.Struct, eq=False):
    """A change of the ISR that only the controller can make, and only from this very state (KIP-497)."""

    leader_epoch: int
    partition_epoch: int
    broker_epochs: dict[int, int]  # of the proposed members but for the leader, as their fetches showed (KIP-903)


class LeaderState:
    """One leader epoch of one partition, on its leader."""

    __slots__ = ("followers", "in_sync", "proposal", "start_offset")

    def __init__(self, start_offset: int) -> None:
        self.start_offset = start_offset
        self.followers: dict[int, FollowerProgress] = {}
        self.in_sync: list[int] = []  # the ISR as the controller has it, without the leader
        self.proposal: IsrProposal | None = None

    def assign(self, followers: Sequence[int], in_sync: Sequence[int], partition_epoch: int, now: float) -> None:
        """Apply the controller's replicas and ISR. A member not yet heard from gets the full lag time to appear."""
        for broker in self.in_sync:
            if broker not in in_sync:
                del self.followers[broker]  # it may have left for losing data, and must show again what it holds
        self.followers = {
            broker: self.followers.get(broker) or FollowerProgress(now if broker in in_sync else float("-inf"))
            for broker in followers
        }
        self.in_sync = [broker for broker in followers if broker in in_sync]
        if self.proposal is not None and partition_epoch > self.proposal.partition_epoch:
            self.proposal = None  # it was applied, or now never can be

    def before_append(self, leader_end: int, now: float) -> None:
        """Mark the followers at the log end offset as caught up until now, since an idle partition sees no fetches."""
        for follower in self.followers.values():
            if follower.end_offset == leader_end:
                follower.caught_up_at = now

    def replicated_up_to(self, leader_end: int, oldest_allowed: float, eligible: Eligibility) -> int:
        """The lowest log end offset among all that might be elected, which is as far as the high watermark may go.

        While a proposal is open the controller may hold either ISR, so the members of both count. So does a
        follower that keeps up but is not yet a member: it could never reach a watermark that does not wait.
        """
        reached = leader_end
        proposed = self.proposal.broker_epochs if self.proposal else ()
        for broker, follower in self.followers.items():
            if follower.end_offset < reached and (
                broker in self.in_sync
                or broker in proposed
                or (follower.caught_up_at >= oldest_allowed and eligible(broker, follower.broker_epoch))
            ):
                reached = follower.end_offset
        return reached

    def may_join(self, broker: int, high_watermark: int, eligible: Eligibility) -> bool:
        """Whether a follower has reached the high watermark and this epoch's start, which may lie beyond it."""
        follower = self.followers[broker]
        return (
            self.proposal is None
            and broker not in self.in_sync
            and follower.end_offset >= max(high_watermark, self.start_offset)
            and eligible(broker, follower.broker_epoch)
        )

    def keeping_up(self, leader_end: int, oldest_allowed: float) -> list[int]:
        """The members of the ISR that do not lag."""
        return [broker for broker in self.in_sync if self.followers[broker].keeps_up(leader_end, oldest_allowed)]

    def propose(self, members: Sequence[int], leader_epoch: int, partition_epoch: int) -> IsrProposal:
        assert self.proposal is None, "one proposal at a time"
        broker_epochs = {broker: self.followers[broker].broker_epoch for broker in members}
        self.proposal = IsrProposal(leader_epoch, partition_epoch, broker_epochs)
        return self.proposal
