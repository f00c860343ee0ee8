"""Reads the controller's `Policy` from the settings of the broker that is the controller."""

from odradek.broker.settings.replica_shortage import starts_small
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.policy import InternalTopicPolicy, Policy
from odradek.coordinator.coordinators import COORDINATORS, CoordinatorType

_SMALLEST_SEGMENT_BYTES = 1024 * 1024  # that `segment.bytes` accepts


def policy_from(settings: Settings) -> Policy:
    return Policy(
        partitions=settings["num.partitions"],
        replication_factor=settings["default.replication.factor"],
        min_isr=settings["min.insync.replicas"],
        unclean_election=settings["unclean.leader.election.enable"],
        defers_unclean_election=settings["strict"],
        token_check_interval_ms=settings["delegation.token.expiry.check.interval.ms"],
        internal_topics={each.topic: _internal_topic(settings, each) for each in COORDINATORS},
    )


def _internal_topic(settings: Settings, coordinator: CoordinatorType) -> InternalTopicPolicy:
    prefix, min_isr_setting = coordinator.settings_prefix, coordinator.min_isr_setting
    segment_bytes = settings[f"{prefix}.segment.bytes"]
    segment_setting = "segment.bytes" if segment_bytes >= _SMALLEST_SEGMENT_BYTES else "internal.segment.bytes"
    factor_is_open = not settings.is_set(f"{prefix}.replication.factor")
    return InternalTopicPolicy(
        partitions=settings[f"{prefix}.num.partitions"],
        replication_factor=settings[f"{prefix}.replication.factor"],
        configs={"cleanup.policy": "compact", segment_setting: str(segment_bytes), **coordinator.topic_configs},
        min_isr=settings[min_isr_setting] if min_isr_setting else None,
        starts_small=starts_small(settings, coordinator),
        grows=factor_is_open,
        min_isr_follows=not (min_isr_setting and settings.is_set(min_isr_setting)),
    )
