"""Loads all the checks, and selects some by area, id or pattern."""

import pkgutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module

from odradek.conformance import checks
from odradek.conformance.check import DECLARED, Check


@cache
def all_checks() -> tuple[Check, ...]:
    """Every check, by area, and within one in the order of its file."""
    for module in pkgutil.iter_modules(checks.__path__):
        import_module(f"{checks.__name__}.{module.name}")
    return tuple(sorted(DECLARED.values(), key=lambda each: each.area))


def matching(pattern: str) -> list[Check]:
    """The checks that an area, an id or a pattern with `*` names. Raises ValueError if there is none."""
    found = [each for each in all_checks() if each.area == pattern or fnmatchcase(each.id, pattern)]
    if not found:
        raise ValueError(f"no check or area matches {pattern!r}; --list shows them")
    return found


def select(only: Sequence[str] = (), skip: Sequence[str] = ()) -> list[Check]:
    """The checks that match `only`, or all, without those that match `skip`. Raises ValueError if none is left."""
    wanted = {each.id for pattern in only or ["*"] for each in matching(pattern)}
    wanted -= {each.id for pattern in skip for each in matching(pattern)}
    if not wanted:
        raise ValueError("every check that is selected is also skipped")
    return [each for each in all_checks() if each.id in wanted]
