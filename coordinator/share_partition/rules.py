"""The settings that a share partition obeys."""

import msgspec


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """A group's own settings over the broker's. The defaults are Kafka's."""

    lock_duration_ms: int = 30_000
    delivery_count_limit: int = 5
    max_record_locks: int = 2000
    may_renew: bool = True
    read_committed: bool = False
    dead_letter_topic: str = ""
