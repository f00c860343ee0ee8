"""Writes the tables of settings into the page that it is given. `make docs` runs it."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from odradek.broker.settings.broker_table import BROKER_SETTINGS, SECTIONS
from odradek.broker.settings.group_table import GROUP_SETTINGS
from odradek.broker.settings.setting import INT_MAX, LONG_MAX, Setting, as_text
from odradek.broker.settings.topic_table import TOPIC_SETTINGS
from odradek.broker.settings.unused import KEPT_WITHOUT_EFFECT

MARKER = "<!-- The rest of this page is generated from broker/settings by `make docs`. -->\n"


def with_current_tables(page: str) -> str:
    return page[: page.index(MARKER)] + MARKER + "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield from ("", "## Topic settings", "")
    yield "A topic without an override takes the value of the broker setting. Both can be changed while brokers run."
    yield from _table(
        ("Topic setting", "Broker setting", "Default", "Meaning"),
        ((f"`{row.name}`", _inherits(row), _default(row), _meaning(row)) for row in TOPIC_SETTINGS.values()),
    )
    yield from ("", "## Group settings", "")
    yield "A group can be given these at any time, even before it exists. The broker's settings bound them."
    yield from _table(
        ("Group setting", "Broker setting", "Default", "Meaning"),
        (
            (f"`{name}`", f"`{row.inherits}`" if row.inherits else "", _default(row.setting), _meaning(row.setting))
            for name, row in GROUP_SETTINGS.items()
        ),
    )
    yield from ("", "## Broker settings")
    for title, rows in SECTIONS.items():
        yield from ("", f"### {title}")
        yield from _table(
            ("Setting", "Default", "Meaning"),
            ((f"`{row.name}`", _default(row), _meaning(row) + _remarks(row)) for row in rows),
        )
    yield from ("", "### Kept without effect", "")
    yield "The admin API stores and reports these, because Kafka's tools set them:"
    yield from ("", *(f"- `{name}`" for name in KEPT_WITHOUT_EFFECT))


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> Iterator[str]:
    yield ""
    for row in (header, ("---",) * len(header), *rows):
        yield f"| {' | '.join(row)} |"


def _inherits(row: Setting) -> str:
    return f"`{BROKER_SETTINGS[row.falls_back_to[0][0]].name}`" if row.falls_back_to else ""


def _default(row: Setting) -> str:
    if row.default in (INT_MAX, LONG_MAX):
        return "no limit"
    text = as_text(row.default)
    return f"`{text}`".replace(",", "`, `") if text else ""


def _meaning(row: Setting) -> str:
    return f"{row.doc} Allowed: {row.rule.summary}." if row.rule else row.doc


def _remarks(row: Setting) -> str:
    return " **Dynamic.**" * row.dynamic + " **Not in Kafka.**" * row.ours


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
