"""The table of coordinators: the facts by which the rest of the broker finds, creates and guards each one's topic."""

from typing import Final

import msgspec

OFFSETS_TOPIC: Final = "__consumer_offsets"
TRANSACTIONS_TOPIC: Final = "__transaction_state"
SHARE_STATE_TOPIC: Final = "__share_group_state"


class CoordinatorType(msgspec.Struct, frozen=True, kw_only=True):
    """One kind of coordinator. Kafka's counterpart is `FindCoordinatorRequest.CoordinatorType`."""

    name: str  # in the control commands
    key_name: str  # what its keys are called in messages to people
    key_type: int  # in FindCoordinator
    resource_type: str  # of the ACLs that guard a key
    topic: str
    settings_prefix: str  # of the topic's `num.partitions`, `replication.factor` and `segment.bytes`
    min_isr_setting: str | None  # None leaves the topic with the broker's `min.insync.replicas`
    topic_configs: dict[str, str]
    record_name: str  # what a key's latest record is, in the warning that some were lost


GROUP_COORDINATOR: Final = CoordinatorType(
    name="group",
    key_name="group",
    key_type=0,
    resource_type="GROUP",
    topic=OFFSETS_TOPIC,
    settings_prefix="offsets.topic",
    min_isr_setting=None,
    topic_configs={"compression.type": "producer"},
    record_name="commit",
)
TRANSACTION_COORDINATOR: Final = CoordinatorType(
    name="transaction",
    key_name="transactional id",
    key_type=1,
    resource_type="TRANSACTIONAL_ID",
    topic=TRANSACTIONS_TOPIC,
    settings_prefix="transaction.state.log",
    min_isr_setting="transaction.state.log.min.isr",
    topic_configs={"compression.type": "uncompressed", "unclean.leader.election.enable": "false"},
    record_name="state",
)
SHARE_COORDINATOR: Final = CoordinatorType(
    name="share",
    key_name="share-partition",
    key_type=2,
    resource_type="CLUSTER",
    topic=SHARE_STATE_TOPIC,
    settings_prefix="share.coordinator.state.topic",
    min_isr_setting="share.coordinator.state.topic.min.isr",
    topic_configs={"cleanup.policy": "delete", "compression.type": "producer", "retention.ms": "-1"},
    record_name="update",
)

COORDINATORS: Final = (GROUP_COORDINATOR, TRANSACTION_COORDINATOR, SHARE_COORDINATOR)

INTERNAL_TOPICS: Final = {each.topic: each for each in COORDINATORS}
COORDINATOR_BY_NAME: Final = {each.name: each for each in COORDINATORS}
COORDINATOR_BY_KEY_TYPE: Final = {each.key_type: each for each in COORDINATORS}
