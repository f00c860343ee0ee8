"""Every kind of finding.

An error breaks the protocol. A warning is allowed, but hurts the cluster or other clients. A note is a harmless habit
of a well-known client.
"""

from typing import NamedTuple

from odradek.commands.findings import FindingKind, Severity


class Kind(NamedTuple):
    name: FindingKind
    severity: Severity
    advice: str

    def as_habit_of(self, client: str) -> "Kind":
        return Kind(self.name, "note", f"{client} is known to do this, and brokers cope.")


MALFORMED_REQUEST = Kind("malformed-request", "error", "A broker closes the connection.")
CUT_OFF_REQUEST = Kind("cut-off-request", "warning", "Its size was wrong, or the client died while it sent it.")
TRAILING_BYTES = Kind("trailing-bytes", "error", "Kafka ignores them, but the encoder is wrong for this version.")
CORRUPT_BATCH = Kind("corrupt-batch", "error", "The checksum is CRC-32C, from the attributes to the end.")
UNSET_MAX_TIMESTAMP = Kind("unset-max-timestamp", "note", "sarama before 1.45.1 does this. Brokers work it out.")
UNADVERTISED_VERSION = Kind("unadvertised-version", "error", "Choose versions from the ApiVersions response.")
VERSION_PROBE = Kind("version-probe", "note", "That is how a newer client learns the broker's range (KIP-511).")
OLD_MESSAGE_FORMAT = Kind("old-message-format", "error", "Kafka 4 refuses it. Usually api_version is pinned.")
SEQUENCE_GAP = Kind("sequence-gap", "error", "After giving up on a batch, raise the epoch and start again at 0.")
STALE_GENERATION = Kind("stale-generation", "error", "Give up the partitions and join again.")
STALE_EPOCH = Kind("stale-epoch", "error", "A fenced producer must stop, or get a new epoch with InitProducerId.")
NO_BACKOFF = Kind("retry-without-backoff", "warning", "Wait between attempts; retry.backoff.ms is usually 100.")
IGNORED_THROTTLE = Kind("ignored-throttle", "warning", "The broker stops reading meanwhile, so requests can time out.")
VANISHED_CONSUMER = Kind(
    "vanished-consumer", "warning", "Its partitions go unread until its session times out: close the consumer."
)
OPEN_TRANSACTION = Kind(
    "open-transaction", "warning", "read_committed consumers wait until it times out: commit or abort it."
)
BACKWARD_COMMIT = Kind(
    "backward-commit", "warning", "The records in between will be read again: commit each partition's offsets in order."
)
COMMIT_PAST_END = Kind(
    "commit-past-end", "warning", "Records will be skipped: commit the offset of the last record handled, plus one."
)
UNOWNED_COMMIT = Kind(
    "unowned-commit", "warning", "It overwrites the owner's offset: forget a partition's offsets when it is revoked."
)
DUPLICATE_WRITE = Kind("duplicate-write", "warning", "Set enable.idempotence=true, and the broker drops a repeat.")
EXPIRED_LOCK = Kind(
    "expired-lock", "warning", "They are delivered again: acknowledge or renew sooner, or fetch fewer records at once."
)
DELIVERY_LIMIT = Kind(
    "delivery-limit-reached",
    "warning",
    "The group skips it for good: reject it, or give the group a dead-letter topic.",
)
SLOW_POLL = Kind(
    "max-poll-exceeded", "warning", "Its records will be read again: do less between polls, or raise the interval."
)
