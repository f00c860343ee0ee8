"""The topics of a simulated cluster. Segments and delays are tiny, so that a short run rolls, trims and compacts."""

EVENTS, COPIES, LEDGER, COMPACTED, TRIMMED = "events", "copies", "ledger", "compacted", "trimmed"
SCRATCH = "scratch"  # no client uses it, and a fault deletes it

PARTITIONS = {EVENTS: 2, COPIES: 2, LEDGER: 2, COMPACTED: 1, TRIMMED: 1}
CONFIGS = {
    COMPACTED: {
        "cleanup.policy": "compact",
        "delete.retention.ms": "500",
        "min.cleanable.dirty.ratio": "0.01",
        "segment.ms": "1000",
    },
    TRIMMED: {"retention.bytes": "600", "segment.ms": "1000"},
}


def partitions_of(*topics):
    return [(topic, index) for topic in topics for index in range(PARTITIONS[topic])]
