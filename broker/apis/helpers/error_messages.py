"""For the APIs in which Kafka gives every error of the coordinator a message."""

from collections.abc import Iterator
from contextlib import contextmanager

from odradek.wire.errors import Refusal


@contextmanager
def always_with_a_message() -> Iterator[None]:
    """Give a refusal that has no message the name of its code."""
    try:
        yield
    except Refusal as refusal:
        refusal.message = refusal.message or refusal.code.name
        raise
