"""Reads a file of checks that are expected to fail: on each line an id or a pattern, and then the reason."""

from pathlib import Path

from odradek.broker.settings.text import decode, require_decodable
from odradek.conformance.catalog import matching
from odradek.conformance.display import plain


def read_known_failures(path: Path) -> dict[str, str]:
    """The reasons by check id. Raises OSError, or ValueError with the line's number."""
    known = {}
    for number, line in enumerate(decode(path.read_bytes()).splitlines(), 1):
        pattern, *words = line.split() or ["#"]
        if pattern.startswith("#"):
            continue
        require_decodable(line)
        try:
            checks = matching(pattern.removesuffix(":"))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        for check in checks:
            known[check.id] = plain(" ".join(words).lstrip("# ")) or "no reason given"
    return known
