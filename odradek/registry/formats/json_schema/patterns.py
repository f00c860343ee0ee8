"""Match a schema's regular expressions in bounded time.

Python's `re` can take years on `(a+)+$`, and stops every thread of the process meanwhile. Our own engine takes linear
time. For what it lacks, such as lookahead, `regex` stands in, which has a timeout. Both let other threads run.
"""

import math
import re
from collections.abc import Callable

import regex

from odradek.broker.patterns.pattern import Pattern
from odradek.broker.patterns.syntax import BadPattern
from odradek.broker.patterns.work import finish
from odradek.registry.formats.errors import InvalidSchema
from odradek.registry.formats.json_text import excerpt
from odradek.registry.formats.limits import MAX_PATTERN_LENGTH, MAX_PATTERN_SECONDS, Budget, PastLimit

_MATCH_STEPS_PER_STEP = 100
_LEAST_COUNT = re.compile(r"\{(\d+)")
_IGNORES_SPACES = re.compile(r"\(\?[\w-]*x")  # a count could then be written so that it is not found


class Patterns:
    """The compiled expressions of one job."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._compiled: dict[str, Callable[[str], object]] = {}

    def search(self, pattern: str, text: str) -> bool:
        self._budget.spend(3)
        return bool(self.compile(pattern)(text))

    def compile(self, pattern: str) -> Callable[[str], object]:
        if pattern not in self._compiled:
            if len(pattern) > MAX_PATTERN_LENGTH:
                raise PastLimit(f"has a pattern of more than {MAX_PATTERN_LENGTH:,} characters")
            self._budget.spend(100 + len(pattern))
            try:
                self._compiled[pattern] = self._linear(pattern)
            except BadPattern:
                self._compiled[pattern] = self._backtracking(pattern)
        return self._compiled[pattern]

    def _linear(self, pattern: str) -> Callable[[str], object]:
        compiled = Pattern(pattern)

        def search(text: str) -> object:
            return finish(compiled.test(text), lambda steps: self._budget.spend(steps // _MATCH_STEPS_PER_STEP))

        return search

    def _backtracking(self, pattern: str) -> Callable[[str], object]:
        # Compiling writes a repeated part out, so that nested counts multiply.
        size = len(pattern) * math.prod(max(int(count[:10]), 1) for count in _LEAST_COUNT.findall(pattern))
        if size > 2_000_000 or _IGNORES_SPACES.search(pattern):
            raise PastLimit(f"has the pattern {excerpt(pattern)}, which is too costly to compile")
        self._budget.spend(size // 100)
        try:
            compiled = regex.compile(pattern, cache_pattern=False)
        except (regex.error, ValueError, KeyError) as error:
            raise InvalidSchema(f"The pattern {excerpt(pattern)} is not a regular expression: {error}") from None

        def search(text: str) -> object:
            self._budget.spend(50)
            try:
                return compiled.search(text, concurrent=True, timeout=MAX_PATTERN_SECONDS)
            except (TimeoutError, MemoryError):
                raise PastLimit(f"takes too long to match with the pattern {excerpt(pattern)}") from None

        return search
