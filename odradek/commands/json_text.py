"""Parsing JSON that a person wrote, with errors that name the usual slips."""

import json
from collections.abc import Callable
from typing import Any

LOOKALIKES = {"\u201c": "a curly quote", "\u201d": "a curly quote", "\u00a0": "a no-break space"}


def parse_json(text: str, parse_float: Callable[[str], object] = float) -> Any:
    """Raises `json.JSONDecodeError`, or ValueError for a name that is given twice."""
    return json.loads(text, parse_float=parse_float, object_pairs_hook=_unique)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"{name!r} is given twice in one object")
        found[name] = value
    return found


def explained(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "is empty"
    if lookalike := {**LOOKALIKES, "'": "a single quote"}.get(after[:1]):
        cause = f"JSON allows only plain double quotes and spaces, and this is {lookalike}"
    elif after.startswith(("//", "/*", "#")):
        cause = "JSON allows no comments"
    elif before.endswith(",") and after.startswith(("]", "}")):
        cause = "JSON allows no comma after the last item"
    else:
        cause = f"not JSON: {error.msg.lower()}, at {after[:30]!r}" if after.strip() else "the file ends too early"
    return f"line {error.lineno} column {error.colno}: {cause}"
