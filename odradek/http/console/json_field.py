"""A test of one field of a JSON value or key, such as `customer.id = 7` or `$key.region != "eu"`."""

import operator
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import msgspec

from odradek.http.replies import HttpError

_STEP = r'\[\s*(?P<index>[0-9]{1,9})\s*\]|\.?"(?P<quoted>[^"]*)"|\.?(?P<name>[^\s."\[\]=!<>~]+)'
_OPERATOR = re.compile(r"\s*(==?+|!=|<=?+|>=?+|~)\s*(.+)", re.S)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_DECODER = msgspec.json.Decoder(float_hook=Decimal)  # a float would round long numbers
_NOT_JSON = object()


class FieldTest:
    """A path alone asks whether the field is there. A path through an array holds if it does for any element."""

    def __init__(self, text: str) -> None:
        text, self._path = text.strip(), list[str | int]()
        while step := re.match(_STEP, text):
            self._path.append(int(step["index"]) if step["index"] else step["name"] or step["quoted"])
            text = text[step.end() :]
        comparison = _OPERATOR.fullmatch(text)
        if not self._path or (text and not comparison):
            advice = "Write a JSON field as a path, one of = != < <= > >= ~, and a value, such as customer.id = 7."
            raise HttpError("bad_request", advice, field="field")
        self._is_of_key = self._path[0] == "$key"
        if self._path[0] in ("$key", "$"):
            del self._path[0]
        self._operator, self._written = comparison.groups() if comparison else ("", "")
        literal = _parsed(self._written.encode(errors="replace"))
        self._wanted = self._written if literal is _NOT_JSON else literal

    def holds(self, key: bytes | None, value: bytes | None) -> bool:
        document = _parsed((key if self._is_of_key else value) or b"")
        found = [] if document is _NOT_JSON else [document]
        for step in self._path:
            if isinstance(step, int):
                found = [one[step] for one in found if isinstance(one, list) and step < len(one)]
            else:
                found = [one[step] for one in _elements(found) if isinstance(one, dict) and step in one]
        if not self._operator or not found:
            return bool(found)
        candidates = found if isinstance(self._wanted, list) else _elements(found)
        if self._operator == "!=":
            return not any(map(self._equals, candidates))
        return any(map(self._compares, candidates))

    def _equals(self, found: Any) -> bool:
        """Without quotes, `id = 7` also finds the string "7"."""
        if isinstance(found, str) and not isinstance(self._wanted, str):
            return found == self._written
        return bool(found == self._wanted) and isinstance(found, bool) == isinstance(self._wanted, bool)

    def _compares(self, found: Any) -> bool:
        text = self._wanted if isinstance(self._wanted, str) else self._written
        if self._operator == "~":
            return isinstance(found, str) and text.casefold() in found.casefold()
        if self._operator not in _ORDERS:
            return self._equals(found)
        if _is_number(self._wanted):
            number = _parsed(found.encode()) if isinstance(found, str) else found  # amounts are often strings
            return _is_number(number) and _ORDERS[self._operator](number, self._wanted)
        return isinstance(found, str) and _ORDERS[self._operator](found, text)


def _parsed(data: bytes) -> Any:
    try:
        return _DECODER.decode(data)
    except (ValueError, ArithmeticError, RecursionError, msgspec.DecodeError):
        return _NOT_JSON


def _elements(found: list[Any]) -> Iterable[Any]:
    return (element for one in found for element in (one if isinstance(one, list) else [one]))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)
