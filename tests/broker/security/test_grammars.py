"""The patterns that read logins must work on every Python that we install on."""

import re
from pathlib import Path

import odradek.broker

POSSESSIVE_GROUP = re.compile(r"\)(?:[*+?]|\{[0-9,]+\})\+")


def test_no_group_is_repeated_possessively():
    """Python 3.11.2 fails to match `a(?:,(?!p)x)*+,p` against "a,p", and so refused every SCRAM login."""
    sources = list(Path(odradek.broker.__file__).parent.rglob("*.py"))
    assert sources
    assert [path.name for path in sources if POSSESSIVE_GROUP.search(path.read_text(encoding="utf-8"))] == []
