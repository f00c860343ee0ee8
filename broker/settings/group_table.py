"""The settings that one group can have for itself, even before it exists. Kafka's counterpart is `GroupConfig`."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.setting import Kind, Rule, Setting, at_least, one_of
from odradek.broker.settings.share_table import OFFSET_RESET


class GroupSetting(NamedTuple):
    """A setting of groups, with the names of the broker's settings that give it a default and bounds."""

    setting: Setting
    inherits: str | None = None
    lowest: str | None = None
    highest: str | None = None


def _bounded(name: str, rule: Rule | None = None) -> GroupSetting:
    """Make the row of `kind.x`, for which the broker has `group.kind.x`, `group.kind.min.x` and `group.kind.max.x`."""
    kind, _, rest = name.partition(".")
    inherited = BROKER_SETTINGS[f"group.{name}"]
    setting = replace(inherited, name=name, rule=rule or inherited.rule, dynamic=True)
    return GroupSetting(setting, inherited.name, f"group.{kind}.min.{rest}", f"group.{kind}.max.{rest}")


def _inherited(name: str, lowest: str | None = None, highest: str | None = None) -> GroupSetting:
    """Make the row of `kind.x`, for which the broker has `group.kind.x` and at most one bound."""
    return GroupSetting(
        replace(BROKER_SETTINGS[f"group.{name}"], name=name, dynamic=True), f"group.{name}", lowest, highest
    )


def _own(name: str, kind: Kind, default: Any, doc: str, rule: Rule | None = None) -> GroupSetting:
    return GroupSetting(Setting(name, kind, default, doc, rule, dynamic=True))


_NOT_INTERNAL = Rule(
    "not starting with __", lambda name: "DLQ topic name must not start with '__'" if name.startswith("__") else None
)

# fmt: off
_CONSUMER = (
    _bounded("consumer.assignment.interval.ms"),
    _bounded("consumer.heartbeat.interval.ms"),
    _bounded("consumer.session.timeout.ms"),
)

_SHARE = (
    _bounded("share.assignment.interval.ms"),
    _bounded("share.heartbeat.interval.ms"),
    _bounded("share.session.timeout.ms"),
    _bounded("share.record.lock.duration.ms", at_least(1000)),
    _bounded("share.delivery.count.limit", at_least(2)),
    _bounded("share.partition.max.record.locks", at_least(100)),
    _own("share.auto.offset.reset", Kind.STRING, "latest",
         "Where the group starts in a partition that it has not read before.", OFFSET_RESET),
    _own("share.isolation.level", Kind.STRING, "read_uncommitted",
         "Whether the group gets the records of open and aborted transactions.",
         one_of("read_committed", "read_uncommitted")),
    _own("share.renew.acknowledge.enable", Kind.BOOLEAN, True, "Whether a member may renew its lock on a record."),
    _own("errors.deadletterqueue.topic.name", Kind.STRING, "",
         "The topic that gets a record for each that the share group rejects or delivers too often.", _NOT_INTERNAL),
    _own("errors.deadletterqueue.copy.record.enable", Kind.BOOLEAN, False,
         "Whether a dead letter has the record's key and value, besides the headers that say where it is."),
)

_STREAMS = (
    _bounded("streams.assignment.interval.ms"),
    _bounded("streams.heartbeat.interval.ms"),
    _bounded("streams.session.timeout.ms"),
    _inherited("streams.initial.rebalance.delay.ms"),
    _inherited("streams.num.standby.replicas", highest="group.streams.max.standby.replicas"),
    _inherited("streams.rack.aware.assignment.tags"),
    _own("streams.assignor.name", Kind.STRING, "sticky", "The assignor of the group's tasks.",
         one_of("sticky"))._replace(inherits="group.streams.assignors"),
    GroupSetting(Setting("streams.assignor.offload.enable", Kind.BOOLEAN, True,
                         "It has no effect, as in Kafka 4.4.", dynamic=True, internal=True)),
    _inherited("streams.task.offset.interval.ms", lowest="group.streams.min.task.offset.interval.ms"),
    _inherited("streams.acceptable.recovery.lag"),
    _inherited("streams.num.warmup.replicas", highest="group.streams.max.warmup.replicas"),
)
# fmt: on

GROUP_SETTINGS = {row.setting.name: row for row in (*_CONSUMER, *_SHARE, *_STREAMS)}

HEARTBEATS_AND_SESSIONS = tuple(
    (name, name.replace("heartbeat.interval", "session.timeout"))
    for name in GROUP_SETTINGS
    if name.endswith(".heartbeat.interval.ms")
)
"""For each type of group, the two settings of which the first must be less than the second."""
