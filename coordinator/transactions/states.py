"""The states of a transactional id, and the changes between them that are legal."""

from enum import IntEnum


class State(IntEnum):
    """The state of a transactional id, numbered as in the log."""

    EMPTY = 0
    ONGOING = 1
    PREPARE_COMMIT = 2
    PREPARE_ABORT = 3
    COMPLETE_COMMIT = 4
    COMPLETE_ABORT = 5
    # Kafka passes through these two in memory and never stores them. Clients may still name them in a filter.
    DEAD = 6
    PREPARE_EPOCH_FENCE = 7

    @property
    def label(self) -> str:
        """The name that clients see, such as `PrepareCommit`."""
        return self.name.title().replace("_", "")

    @property
    def is_ending(self) -> bool:
        """The outcome is decided, and its markers are on their way."""
        return self in COMPLETION


COMPLETION = {
    State.PREPARE_COMMIT: State.COMPLETE_COMMIT,
    State.PREPARE_ABORT: State.COMPLETE_ABORT,
}

# Between transactions, version 2 allows an abort: the producer cannot know whether a failed write began one.
_BETWEEN_TRANSACTIONS = (State.EMPTY, State.ONGOING, State.PREPARE_ABORT, State.DEAD)

LEGAL_CHANGES: dict[State, tuple[State, ...]] = {
    State.EMPTY: _BETWEEN_TRANSACTIONS,
    State.ONGOING: (State.ONGOING, State.PREPARE_COMMIT, State.PREPARE_ABORT),
    State.PREPARE_COMMIT: (State.COMPLETE_COMMIT,),
    State.PREPARE_ABORT: (State.COMPLETE_ABORT,),
    State.COMPLETE_COMMIT: _BETWEEN_TRANSACTIONS,
    State.COMPLETE_ABORT: _BETWEEN_TRANSACTIONS,
    State.DEAD: (State.EMPTY,),
}
