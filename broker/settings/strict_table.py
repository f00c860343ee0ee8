"""`strict`, which gives Kafka's behaviour wherever ours only spares a client a wait or a retry."""

from odradek.broker.settings.setting import Kind, Setting, at_least

# fmt: off
STRICT_SETTINGS = (
    Setting("strict", Kind.BOOLEAN, False,
            "Make clients wait and retry wherever Kafka does. `--strict` sets it.", ours=True),
    Setting("transaction.abort.timed.out.transaction.cleanup.interval.ms", Kind.INT, 10_000,
            "With `strict`, how often timed-out transactions are aborted. Otherwise each is aborted on time.",
            at_least(1)),
    Setting("transaction.remove.expired.transaction.cleanup.interval.ms", Kind.INT, 3_600_000,
            "The same for expired transactional ids.", at_least(1)),
    Setting("unclean.leader.election.interval.ms", Kind.LONG, 300_000,
            "With `strict`, how long switching on unclean elections can take to have effect. Otherwise it is at once.",
            at_least(1), internal=True),
)
# fmt: on

STRICT_VALUES = {
    "group.initial.rebalance.delay.ms": "3000",
    "max.overlapping.produce.requests": "1",
    "zookeeper.session.timeout.ms": "18000",
}
"""Kafka's values of the settings whose default is quicker here. One that is given still wins."""
