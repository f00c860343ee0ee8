"""Saves the picture of a failed test's timeline, for `--kafka-timelines`."""

import re
from pathlib import Path
from zlib import crc32

import pytest

_LONGEST_NAME = 100


def save_picture(item: pytest.Item, html: str, number: int = 0) -> str:
    """Write the picture of the test's `number`th cluster, and return a line for its report."""
    name = re.sub(r"[^A-Za-z0-9_]+", "-", item.name)[:_LONGEST_NAME].strip("-")
    mark = crc32(f"{item.nodeid} {number}".encode(errors="replace"))  # tests of two files may share a name
    path = Path(item.config.invocation_params.dir, item.config.option.kafka_timelines, f"{name}-{mark:08x}.html")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(html, encoding="utf-8")
    except OSError as error:
        return f"Its picture cannot be saved: {error}"
    return f"Its picture is in {path}"
