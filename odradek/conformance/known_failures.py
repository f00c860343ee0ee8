"""A file of checks that are expected to fail: on each line an id or a pattern, and then the reason."""

import codecs
from pathlib import Path

from odradek.conformance.catalog import matching
from odradek.conformance.display import plain


def read_known_failures(path: Path) -> dict[str, str]:
    """The reasons by check id. Raises OSError, or ValueError with the line's number."""
    data = path.read_bytes()
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    known = {}
    for number, line in enumerate(data.decode(encoding, "replace").splitlines(), 1):
        pattern, *words = line.split() or ["#"]
        if pattern.startswith("#"):
            continue
        try:
            checks = matching(pattern.removesuffix(":"))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        for check in checks:
            known[check.id] = plain(" ".join(words).lstrip("# ")) or "no reason given"
    return known
