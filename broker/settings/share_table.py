"""The broker's settings for share groups and for the share coordinator."""

import re

from odradek.broker.settings.setting import Kind, Rule, Setting, at_least, between

_MINUTE_MS = 60_000
_HOUR_MS = 60 * _MINUTE_MS
_LOWEST, _HIGHEST = "The lowest that a group may choose.", "The highest that a group may choose."
_SIMPLE_ASSIGNOR = (("simple",), ("org.apache.kafka.coordinator.group.assignor.SimpleAssignor",))
_ONE_ASSIGNOR = Rule("simple", lambda names: None if names in _SIMPLE_ASSIGNOR else "The only assignor is simple")

# fmt: off
SHARE_GROUPS = (
    Setting("group.share.assignors", Kind.LIST, ("simple",), "The assignor of all share groups.", _ONE_ASSIGNOR),
    Setting("group.share.max.size", Kind.INT, 200, "The most members in one share group.", between(1, 1000)),
    Setting("group.share.max.share.sessions", Kind.INT, 2000, "The most share sessions on one broker.", at_least(1)),
    Setting("group.share.session.timeout.ms", Kind.INT, 45_000,
            "How long a silent member stays in its share group.", at_least(1)),
    Setting("group.share.min.session.timeout.ms", Kind.INT, 45_000, _LOWEST, at_least(1)),
    Setting("group.share.max.session.timeout.ms", Kind.INT, 60_000, _HIGHEST, at_least(1)),
    Setting("group.share.heartbeat.interval.ms", Kind.INT, 5000,
            "The time between a member's heartbeats. It hears of new partitions no sooner.", at_least(1)),
    Setting("group.share.min.heartbeat.interval.ms", Kind.INT, 5000, _LOWEST, at_least(1)),
    Setting("group.share.max.heartbeat.interval.ms", Kind.INT, 15_000, _HIGHEST, at_least(1)),
    Setting("group.share.assignment.interval.ms", Kind.INT, 1000,
            "The least time between two assignments of one share group.", at_least(0), dynamic=True),
    Setting("group.share.min.assignment.interval.ms", Kind.INT, 0, _LOWEST, at_least(0)),
    Setting("group.share.max.assignment.interval.ms", Kind.INT, 15_000, _HIGHEST, at_least(0)),
    Setting("group.share.record.lock.duration.ms", Kind.INT, 30_000,
            "How long a member has to acknowledge a record before another may get it.", between(1000, _HOUR_MS)),
    Setting("group.share.min.record.lock.duration.ms", Kind.INT, 15_000, _LOWEST, between(1000, 30_000)),
    Setting("group.share.max.record.lock.duration.ms", Kind.INT, 60_000, _HIGHEST, between(30_000, _HOUR_MS)),
    Setting("group.share.delivery.count.limit", Kind.INT, 5,
            "How often a record is delivered before the group gives it up.", between(2, 10)),
    Setting("group.share.min.delivery.count.limit", Kind.INT, 2, _LOWEST, between(2, 5)),
    Setting("group.share.max.delivery.count.limit", Kind.INT, 10, _HIGHEST, between(5, 25)),
    Setting("group.share.partition.max.record.locks", Kind.INT, 2000,
            "The most records that a group has in flight in one partition.", between(100, 10_000)),
    Setting("group.share.min.partition.max.record.locks", Kind.INT, 100, _LOWEST, between(100, 2000)),
    Setting("group.share.max.partition.max.record.locks", Kind.INT, 4000, _HIGHEST, between(2000, 10_000)),
    Setting("group.share.initialize.retry.interval.ms", Kind.INT, 30_000,
            "How long a group waits for the share coordinator to take on new partitions before it asks again. "
            "At least `offsets.commit.timeout.ms`.", at_least(1), internal=True),
    Setting("errors.deadletterqueue.topic.name.prefix", Kind.STRING, "dlq.",
            "What the name of a share group's dead-letter topic must start with.", dynamic=True),
    Setting("errors.deadletterqueue.auto.create.topics.enable", Kind.BOOLEAN, False,
            "Create a share group's dead-letter topic when it is first needed.", dynamic=True),

    Setting("share.coordinator.write.timeout.ms", Kind.INT, 5000,
            "How long the share coordinator waits for its write to be replicated.", at_least(1)),
    Setting("share.coordinator.snapshot.update.records.per.snapshot", Kind.INT, 500,
            "How many updates of a share-partition's state are written between two snapshots.", between(0, 500)),
    Setting("share.coordinator.cold.partition.snapshot.interval.ms", Kind.INT, 5 * _MINUTE_MS,
            "A snapshot of this age is written again, so that the log before it can go.", at_least(1), internal=True),
    Setting("share.coordinator.state.topic.prune.interval.ms", Kind.INT, 5 * _MINUTE_MS,
            "How often the records before the oldest snapshot in use are deleted.", at_least(1), internal=True),
    Setting("share.coordinator.state.topic.num.partitions", Kind.INT, 50,
            "Partitions of `__share_group_state`.", at_least(1)),
    Setting("share.coordinator.state.topic.replication.factor", Kind.SHORT, 3,
            "Replicas of `__share_group_state`. Unset and without ZooKeeper, no more than there are brokers.",
            at_least(1)),
    Setting("share.coordinator.state.topic.min.isr", Kind.SHORT, 2,
            "Minimum ISR of `__share_group_state`. Unset and without ZooKeeper, it follows the replica count.",
            at_least(1)),
    Setting("share.coordinator.state.topic.segment.bytes", Kind.INT, 100 * 1024 * 1024,
            "Segment size of `__share_group_state`.", at_least(1)),
)
# fmt: on

# What Java's `Duration.parse` takes. Each number, and the whole, may have a sign.
_BY_DURATION = re.compile(
    r"by_duration:(?ai:([-+]?)P(?=.)(?:([-+]?\d{1,19})D)?"
    r"(?:T(?=.)(?:([-+]?\d{1,19})H)?(?:([-+]?\d{1,19})M)?(?:([-+]?\d{1,19}(?:[.,]\d{0,9})?)S)?)?)"
)


def reset_duration_ms(text: str) -> int | None:
    """Return how far back a `share.auto.offset.reset` such as `by_duration:PT1H` goes, or None for other text."""
    if (match := _BY_DURATION.fullmatch(text)) is None:
        return None
    sign, *numbers = match.groups("0")
    units_ms = (24 * _HOUR_MS, _HOUR_MS, _MINUTE_MS, 1000)
    total_ms = sum(float(number.replace(",", ".")) * unit for number, unit in zip(numbers, units_ms, strict=True))
    return round(-total_ms if sign == "-" else total_ms)


def _reset_objection(text: str) -> str | None:
    duration_ms = reset_duration_ms(text)
    if text in ("earliest", "latest") or (duration_ms is not None and 0 <= duration_ms < 1000 * 2**63):
        return None
    return "The value must be either 'earliest', 'latest' or of the format 'by_duration:<PnDTnHnMn.nS>'."


OFFSET_RESET = Rule("earliest, latest, by_duration:PnDTnHnMn.nS", _reset_objection)
