"""Lag, as Kafka's ConsumerGroupCommand counts it. The command line, the console, metrics and `read-lag` all show this.

It counts offsets, so transaction markers and aborted records too. None stands for unknown.
"""

from collections.abc import Iterable


def partition_lag(committed: int | None, high_watermark: int | None) -> int | None:
    """How far a commit is behind the high watermark. It is negative if the commit is ahead."""
    if committed is None or committed < 0 or high_watermark is None:
        return None
    return high_watermark - committed


def total_lag(commits_and_high_watermarks: Iterable[tuple[int | None, int | None]]) -> int | None:
    """The sum over partitions. It is unknown if the lag of one is, unless that one was never written to."""
    total = 0
    for committed, high_watermark in commits_and_high_watermarks:
        lag = partition_lag(committed, high_watermark)
        if lag is None and high_watermark != 0:
            return None
        total += max(lag or 0, 0)  # being ahead in one partition makes up for nothing in another
    return total
