"""What a read_committed consumer leaves out of a Fetch response (KIP-98)."""

from collections.abc import Iterable

from odradek.wire.records.batch import BatchHeader


class AbortedTransactions:
    """Tracks the aborted transactions of a response, each from its first offset to its producer's marker."""

    def __init__(self, producers_and_first_offsets: Iterable[tuple[int, int]]) -> None:
        self._ahead = sorted(((first, producer) for producer, first in producers_and_first_offsets), reverse=True)
        self._aborting: set[int] = set()

    def hide(self, header: BatchHeader) -> bool:
        """Whether this batch is a marker or aborted. Ask about every batch of the response, in order."""
        while self._ahead and self._ahead[-1][0] <= header.last_offset:
            self._aborting.add(self._ahead.pop()[1])
        if header.is_control:
            self._aborting.discard(header.producer_id)
            return True
        return header.is_transactional and header.producer_id in self._aborting
