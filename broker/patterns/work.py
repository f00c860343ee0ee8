"""Work that can be interrupted: a generator that yields the steps that it has taken, and returns its result.

A step takes about a quarter of a microsecond. So the caller decides when to give other clients a turn, or to give up.
"""

from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")

Work = Generator[int, None, T]


def finish(work: Work[T], spend: Callable[[int], object] = lambda _: None) -> T:
    """Run it to its end. `spend` hears of the steps, and may raise to end it."""
    try:
        while True:
            spend(next(work))
    except StopIteration as done:
        result: T = done.value
        return result
