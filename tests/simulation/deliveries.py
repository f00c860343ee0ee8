"""What the members of a share group were given and what they said of it, and the promises that this must keep."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import permutations

from odradek.coordinator.share_partition.states import AcknowledgeType
from odradek.history.checker import Violation
from odradek.history.events import FinalRead

LOCK_S = 1.5
DELIVERY_LIMIT = 5
_FINAL = AcknowledgeType.ACCEPT, AcknowledgeType.REJECT


@dataclass(eq=False)
class Session:
    epoch: int = 0
    place: tuple | None = None
    alive_at: float = 0
    """When the last request was sent that found it open. Its end releases the member's records."""


@dataclass
class Delivery:
    place: tuple
    offset: int
    id: str | None  # None where the offset holds no record
    count: int
    session: Session
    leader_epochs: tuple  # as the broker knew it when it was asked, and when it had answered
    asked_at: float
    got_at: float
    verdict: AcknowledgeType | None = None
    acknowledged_at: float = float("inf")
    confirmed: tuple | None = None  # when, and in which leader epoch at the latest

    def __str__(self):
        return f"offset {self.offset} of {self.place}, delivery {self.count} at {self.got_at:.3f}"


class Deliveries:
    def __init__(self):
        self.made = []
        self.lost_fetches = Counter()
        """By partition. Each may have been a delivery that nobody saw."""
        self.lags = {}
        """The lag and the end offset of each partition, once the group has nothing left to do."""

    def check(self, history):
        by_offset = defaultdict(list)
        for delivery in self.made:
            by_offset[delivery.place, delivery.offset].append(delivery)
        for deliveries in by_offset.values():
            if (last := max(deliveries, key=lambda each: each.count)).count > DELIVERY_LIMIT:
                yield Violation("delivery_limit", f"{last} is past the limit")
            for earlier, later in permutations(deliveries, 2):
                yield from _check_pair(earlier, later)
        for read in history.all(FinalRead):
            if (read.topic, read.partition) in self.lags:
                yield from self._check_against(read, by_offset)

    def _check_against(self, read, by_offset):
        place, ids = (read.topic, read.partition), {record.offset: record.id for record in read.records}
        for delivery in self.made:
            if delivery.place == place and delivery.id not in (None, ids.get(delivery.offset)):
                yield Violation("only_committed_is_delivered", f"{delivery} was {delivery.id}, which is not there")
        for offset in ids:
            deliveries = by_offset[place, offset]
            most = max((each.count for each in deliveries), default=0) + self.lost_fetches[place]
            if most < DELIVERY_LIMIT and not any(each.verdict in _FINAL for each in deliveries):
                detail = f"offset {offset} of {place} is passed after {len(deliveries)} deliveries, and nobody took it"
                yield Violation("nothing_is_skipped", detail)
        lag, end = self.lags[place]
        if ids and not 0 <= lag <= end - len(ids):  # markers and aborted records are passed over without a write
            yield Violation("lag_is_true", f"the lag in {place} is {lag}, with all {len(ids)} of {end} records done")


def _check_pair(earlier, later):
    """A deposed leader that has not heard of its successor may deliver anything, but can confirm nothing."""
    if earlier.confirmed and later.leader_epochs[0] is not None:
        confirmed_at, leader_epoch = earlier.confirmed
        if later.asked_at >= confirmed_at and later.leader_epochs[0] >= leader_epoch:
            if earlier.verdict in _FINAL:
                yield Violation("done_stays_done", f"{later} follows a {earlier.verdict.name} at {confirmed_at:.3f}")
            elif later.count <= earlier.count:
                yield Violation("delivery_counts_rise", f"{later} follows the release of {earlier}")
    locked_until = min(earlier.asked_at + LOCK_S - 0.01, earlier.acknowledged_at, earlier.session.alive_at)
    has_one_leader = len({*earlier.leader_epochs, *later.leader_epochs}) == 1
    if has_one_leader and earlier.got_at <= later.asked_at and later.got_at < locked_until:
        yield Violation("one_holder", f"{later} was made while {earlier} was locked")
