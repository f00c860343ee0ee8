"""Reads the controller's `Policy` from the settings of the broker that is the controller."""

from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.policy import InternalTopicPolicy, Policy
from odradek.coordinator.coordinators import OFFSETS_TOPIC, TRANSACTIONS_TOPIC

_SMALLEST_SEGMENT_BYTES = 1024 * 1024  # that `segment.bytes` accepts


def policy_from(settings: Settings) -> Policy:
    return Policy(
        partitions=settings["num.partitions"],
        replication_factor=settings["default.replication.factor"],
        min_isr=settings["min.insync.replicas"],
        unclean_election=settings["unclean.leader.election.enable"],
        internal_topics={
            OFFSETS_TOPIC: _internal_topic(settings, "offsets.topic", {"compression.type": "producer"}, None),
            TRANSACTIONS_TOPIC: _internal_topic(
                settings,
                "transaction.state.log",
                {"compression.type": "uncompressed", "unclean.leader.election.enable": "false"},
                settings["transaction.state.log.min.isr"],
            ),
        },
    )


def _internal_topic(
    settings: Settings, prefix: str, configs: dict[str, str], min_isr: int | None
) -> InternalTopicPolicy:
    segment_bytes = settings[f"{prefix}.segment.bytes"]
    segment_setting = "segment.bytes" if segment_bytes >= _SMALLEST_SEGMENT_BYTES else "internal.segment.bytes"
    factor_is_open = not settings.is_set(f"{prefix}.replication.factor")
    return InternalTopicPolicy(
        partitions=settings[f"{prefix}.num.partitions"],
        replication_factor=settings[f"{prefix}.replication.factor"],
        configs={"cleanup.policy": "compact", segment_setting: str(segment_bytes), **configs},
        min_isr=min_isr,
        # With ZooKeeper nobody knows how many brokers are still to come, so Kafka's defaults hold.
        starts_small=factor_is_open and not settings["zookeeper.connect"],
        grows=factor_is_open,
        min_isr_follows=not settings.is_set("transaction.state.log.min.isr"),
    )
