"""The broker's settings for streams groups."""

from odradek.broker.settings.setting import INT_MAX, Kind, Rule, Setting, at_least, one_of

_LOWEST, _HIGHEST = "The lowest that a group may choose.", "The highest that a group may choose."
_STICKY = (("sticky",), ("org.apache.kafka.coordinator.group.streams.assignor.StickyTaskAssignor",))
_ONE_ASSIGNOR = Rule("sticky", lambda names: None if names in _STICKY else "The only assignor is sticky")
_TAG_KEYS = Rule("keys of client tags", lambda keys: "A key is empty" if "" in keys else None)
_IN_MEMORY = one_of("org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin")

# fmt: off
STREAMS_GROUPS = (
    Setting("group.streams.assignors", Kind.LIST, ("sticky",), "The assignor of all streams groups.", _ONE_ASSIGNOR),
    Setting("group.streams.max.size", Kind.INT, INT_MAX,
            "The most members in one streams group. Each stream thread is one.", at_least(1)),
    Setting("group.streams.session.timeout.ms", Kind.INT, 45_000,
            "How long a silent member keeps its tasks.", at_least(1)),
    Setting("group.streams.min.session.timeout.ms", Kind.INT, 45_000, _LOWEST, at_least(1)),
    Setting("group.streams.max.session.timeout.ms", Kind.INT, 60_000, _HIGHEST, at_least(1)),
    Setting("group.streams.heartbeat.interval.ms", Kind.INT, 5000,
            "The time between a member's heartbeats. Each step of a rebalance takes up to this long.", at_least(1)),
    Setting("group.streams.min.heartbeat.interval.ms", Kind.INT, 5000, _LOWEST, at_least(1)),
    Setting("group.streams.max.heartbeat.interval.ms", Kind.INT, 15_000, _HIGHEST, at_least(1)),
    Setting("group.streams.initial.rebalance.delay.ms", Kind.INT, 3000,
            "How long an empty streams group waits for more members before it assigns tasks.", at_least(0)),
    Setting("group.streams.assignment.interval.ms", Kind.INT, 1000,
            "The least time between two assignments of one streams group.", at_least(0), dynamic=True),
    Setting("group.streams.min.assignment.interval.ms", Kind.INT, 0, _LOWEST, at_least(0)),
    Setting("group.streams.max.assignment.interval.ms", Kind.INT, 15_000, _HIGHEST, at_least(0)),
    Setting("group.streams.num.standby.replicas", Kind.INT, 0,
            "The standbys of each stateful task. Kafka Streams' own `num.standby.replicas` is ignored.", at_least(0)),
    Setting("group.streams.max.standby.replicas", Kind.INT, 2, _HIGHEST, at_least(0)),
    Setting("group.streams.rack.aware.assignment.tags", Kind.LIST, (),
            "A member that lacks one of these tags is told so. As in Kafka, the sticky assignor does not use them.",
            _TAG_KEYS),
    Setting("group.streams.topology.description.plugin.class", Kind.CLASS, None,
            "Set it to collect the processors and stores of each topology, for Kafka's tool to show.", _IN_MEMORY),
    Setting("group.streams.task.offset.interval.ms", Kind.INT, 60_000,
            "How often members are to report how far their local state has got.", at_least(1), internal=True),
    Setting("group.streams.min.task.offset.interval.ms", Kind.INT, 15_000, _LOWEST, at_least(1), internal=True),
    Setting("group.streams.acceptable.recovery.lag", Kind.LONG, 10_000,
            "The lag up to which members are to count local state as caught up.", at_least(0), internal=True),
    Setting("group.streams.num.warmup.replicas", Kind.INT, 2,
            "The most warm-up tasks in a group. Like Kafka 4.4, Odradek assigns none.", at_least(0), internal=True),
    Setting("group.streams.max.warmup.replicas", Kind.INT, 20, _HIGHEST, at_least(0), internal=True),
)
# fmt: on
