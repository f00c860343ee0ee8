"""One row of a settings table: a name, a type, a default and the values that it allows, as in Kafka's ConfigDef."""

import re
from collections.abc import Callable
from decimal import Decimal
from enum import IntEnum
from typing import Any

import msgspec

INT_MAX = 2**31 - 1
LONG_MAX = 2**63 - 1
# By its name rather than from our tables, since a client may also send a secret that we have no use for.
SECRET_NAME = re.compile(r"password|secret|jaas|credential|token$|\.key$|certificate", re.IGNORECASE)
# A key, or a secret setting whose line has run into this one. Messages and DescribeConfigs show what is no password.
_HOLDS_SECRET = re.compile(
    r"PRIVATE KEY-----|\.(password|secret|secret\.key|jaas\.config|keystore\.key)\s*(=|:(?![0-9]))"
)
MAX_QUOTED = 1000  # of what a client sent, so that a message always fits the reply that carries it


class Kind(IntEnum):
    """A setting's type, numbered as DescribeConfigs reports it."""

    UNKNOWN = 0
    BOOLEAN = 1
    STRING = 2
    INT = 3
    SHORT = 4
    LONG = 5
    DOUBLE = 6
    LIST = 7
    CLASS = 8
    PASSWORD = 9


class BadSetting(ValueError):
    """A setting cannot be used. The message is for the person who wrote it."""

    def __init__(self, message: str, name: str | None = None) -> None:
        super().__init__(message)
        self.name = name


class Rule(msgspec.Struct, frozen=True):
    """The values that a setting allows. `objection` gives the reason against a value, or None."""

    summary: str
    objection: Callable[[Any], str | None]


class Setting(msgspec.Struct, frozen=True):
    name: str
    kind: Kind
    default: Any
    doc: str
    rule: Rule | None = None
    # Broker settings that decide when this one is not set, best first, each with the factor to this one's unit.
    falls_back_to: tuple[tuple[str, int], ...] = ()
    # Can be changed on a running broker. Whoever uses such a setting must look it up at each use.
    dynamic: bool = False
    # Left out of DescribeConfigs unless it is set, like the settings that Kafka calls internal.
    internal: bool = False
    # Kafka has no setting of this name.
    ours: bool = False

    def parse(self, text: str) -> Any:
        """The typed value of `text`. Messages follow Kafka's, since tools and tests match on them."""
        if self.kind is not Kind.PASSWORD:
            refuse_stray_secret(self.name, text)
        try:
            value = _parse(self.kind, text.strip())
        except ValueError as error:
            raise self.refuse(text, str(error)) from None
        if value == "" and self.default is None:
            return None
        if self.kind is Kind.LIST and self.rule and "" in value and self.rule.objection(("",)):
            raise BadSetting(f"Configuration '{self.name}' values must not be empty.", self.name)
        objection = self.rule.objection(value) if self.rule else None
        if objection:
            raise self.refuse(as_text(value), objection)
        return value

    def refuse(self, text: str | None, reason: str) -> BadSetting:
        shown = "[hidden]" if self.kind is Kind.PASSWORD else (text or "")[:MAX_QUOTED]
        return BadSetting(f"Invalid value {shown} for configuration {self.name}: {reason}", self.name)


def refuse_stray_secret(name: str, text: str) -> None:
    """Raises BadSetting, which does not quote the value, if it holds a secret that belongs elsewhere."""
    if _HOLDS_SECRET.search(text):
        raise BadSetting(
            f"the value of {name} holds a private key or a secret setting. Each setting needs a line of its own, "
            "and a \\ at the end of a line joins the next to it",
            name,
        )


_BITS = {Kind.SHORT: 15, Kind.INT: 31, Kind.LONG: 63}
# Narrower than int() and float(), which also take "1_000" and the digits of other scripts.
_INTEGER = re.compile(r"[+-]?[0-9]{1,40}")
_DECIMAL = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?[dDfF]?|Infinity)")


def _parse(kind: Kind, text: str) -> Any:
    if kind in _BITS:
        if _INTEGER.fullmatch(text) and -(1 << _BITS[kind]) <= int(text) < 1 << _BITS[kind]:
            return int(text)
        raise ValueError(f"Not a number of type {kind.name}")
    if kind is Kind.DOUBLE:
        if _DECIMAL.fullmatch(text):
            return float(text.rstrip("dDfF"))
        raise ValueError("Not a number of type DOUBLE")
    if kind is Kind.BOOLEAN:
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        raise ValueError("Expected value to be either true or false")
    if kind is Kind.LIST:
        return tuple(dict.fromkeys(item.strip() for item in text.split(","))) if text else ()
    return text


def as_text(value: object) -> str | None:
    """A value as Kafka prints it. It also turns a Python value into the text of a setting."""
    if value is None:
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, tuple | list):
        return ",".join(str(item) for item in value)
    if isinstance(value, float):
        return _java_double(value)
    return str(value)


def _java_double(value: float) -> str:
    exact = Decimal(repr(value))
    if not exact.is_finite() or value == 0 or 1e-3 <= abs(value) < 1e7:
        return str(exact)
    mantissa, exponent = f"{exact.normalize():E}".split("E")
    return f"{mantissa if '.' in mantissa else mantissa + '.0'}E{int(exponent)}"


def at_least(lowest: int) -> Rule:
    return Rule(f"{lowest} or more", lambda value: f"Value must be at least {lowest}" if value < lowest else None)


def between(lowest: int, highest: int) -> Rule:
    def objection(value: float) -> str | None:
        if value > highest:
            return f"Value must be no more than {highest}"
        return at_least(lowest).objection(value)

    return Rule(f"{lowest} to {highest}", objection)


def one_of(*choices: str) -> Rule:
    listed = ", ".join(choices)
    return Rule(listed, lambda value: None if value in choices else f"String must be one of: {listed}")


def some_of(*choices: str) -> Rule:
    listed = ", ".join(choices)
    return Rule(
        f"any of {listed}", lambda values: None if set(values) <= set(choices) else f"String must be one of: {listed}"
    )
