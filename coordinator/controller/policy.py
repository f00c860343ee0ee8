"""The settings that the controller's decisions depend on."""

import msgspec


class InternalTopicPolicy(msgspec.Struct, frozen=True):
    partitions: int = 50
    replication_factor: int = 3
    configs: dict[str, str] = {}
    min_isr: int | None = None  # None leaves it to the broker's default
    starts_small: bool = True  # with fewer replicas than the factor, if there are fewer brokers
    grows: bool = True  # up to the factor, as brokers are added
    min_isr_follows: bool = True  # it is never above the replica count


class Policy(msgspec.Struct, frozen=True):
    partitions: int = 1
    replication_factor: int = 1
    min_isr: int = 1  # for topics without an override, like the next one
    unclean_election: bool = False
    defers_unclean_election: bool = False  # switching it on elects nobody yet
    token_check_interval_ms: int = 3_600_000
    internal_topics: dict[str, InternalTopicPolicy] = {}
