"""Writing a Python function line by line, for the struct codec."""

import linecache
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count, groupby
from typing import Any

from odradek.wire.declaration import Fixed
from odradek.wire.fields import Field


class Source:
    """The text of one function. It comes from declarations alone: no byte of a message becomes part of it."""

    def __init__(self, title: str, signature: str, known: dict[str, Any]) -> None:
        self._file_name = f"<odradek.wire: {title}>"
        self._name = signature.partition("(")[0]
        self._lines = [f"def {signature}:\n"]
        self._depth = 1
        self._globals = dict(known)
        self._numbers = count(1)

    def add(self, *lines: str) -> None:
        self._lines += [f"{'    ' * self._depth}{line}\n" for line in lines]

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.add(f"{opening}:")
        self._depth += 1
        yield
        self._depth -= 1

    def variable(self, hint: str) -> str:
        return f"{hint}_{next(self._numbers)}"

    def constant(self, hint: str, value: object) -> str:
        """A name under which the function sees `value`."""
        name = self.variable(hint)
        self._globals[name] = value
        return name

    def compile(self) -> Callable[..., Any]:
        text = "".join(self._lines)
        # With this, tracebacks, debuggers and inspect.getsource() show the lines.
        linecache.cache[self._file_name] = (len(text), None, self._lines, self._file_name)
        exec(compile(text, self._file_name, "exec"), self._globals)
        function: Callable[..., Any] = self._globals[self._name]
        return function


def runs(fields: Iterable[Field]) -> Iterator[tuple[str, list[Field]]]:
    """Group neighbours of fixed size, with the one `struct` format that covers them. Other groups have none."""
    for _, group in groupby(fields, lambda field: isinstance(field.type, Fixed)):
        run = list(group)
        yield "".join(field.type.code for field in run if isinstance(field.type, Fixed)), run
