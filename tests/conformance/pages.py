"""The generated parts of the manual. `python -m tests.conformance.pages` writes them."""

import logging
import re
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from odradek.broker.apis.api_versions import advertised_versions
from odradek.conformance.catalog import all_checks
from odradek.conformance.needs import span
from odradek.conformance.reports.text import level_in_words
from odradek.conformance.verdicts import Outcome
from odradek.wire.apis import APIS
from tests.conformance.running import grade_odradek, report, running_odradek
from tests.conformance.unreached import UNREACHED

DOCS = Path(__file__).parents[2] / "docs"


def served_apis():
    return [APIS[entry.api_key] for entry in advertised_versions()]


def api_table():
    lines = ["| Key | API | Versions | Conformance checks |", "|--:|---|---|--:|"]
    for entry in advertised_versions():
        api = APIS[entry.api_key]
        listed = "" if entry.min_version == api.min_version else f", listed from v{entry.min_version}"
        checks = sum(any(need.api is api for need in check.subjects) for check in all_checks())
        lines.append(f"| {api.key} | {api.name} | {span(api.versions)}{listed} | {checks} |")
    return "\n".join(lines)


def check_table():
    lines = []
    for area, checks in groupby(all_checks(), lambda check: check.area):
        lines += ["", f"## {area}", "", "| Check | Rule | At worst a failure | Runs at |", "|---|---|---|---|"]
        for check in checks:
            notes = [", ".join(map(str, check.subjects))]
            notes += [f"Kafka {check.releases[0]} only"] * (len(check.releases) == 1)
            notes += [f"`{each}`" if each.startswith("--") else each for each in check.conditions]
            lines.append(f"| `{check.id}` | {check.rule} | {level_in_words(check)} | {'; '.join(notes)} |")
    return "\n".join(lines).strip()


def unreached_pairs():
    """The number of the reason, by API and code."""
    return {
        (api, code): number
        for number, codes in enumerate(UNREACHED.values(), 1)
        for code, apis in codes.items()
        for api in apis.split()
    }


def provoked_pairs(*runs):
    """The first check that provokes it, by API and code."""
    return {pair: result.check.id for run in runs for result in reversed(run.results) for pair in result.provoked}


def reach_table(*runs):
    provoked = provoked_pairs(*runs)
    unreached = {pair: number for pair, number in unreached_pairs().items() if pair not in provoked}
    cells = defaultdict(lambda: ([], []))
    for (api, code), check_id in sorted(provoked.items()):
        cells[api][0].append(f"{code} (`{check_id}`)")
    for (api, code), number in sorted(unreached.items()):
        cells[api][1].append(f"{code} ({number})")
    lines = [
        f"Checks provoke {len(provoked)} pairs of an API and an error code. {len(unreached)} have a reason instead:",
        "",
    ]
    lines += [f"{number}. {reason}." for number, reason in enumerate(UNREACHED, 1)]
    lines += ["", "| API | Provoked, and by which check | Not provoked, and why |", "|---|---|---|"]
    lines += [f"| {api.name} | {' | '.join('<br>'.join(cell) for cell in cells[api.name])} |" for api in served_apis()]
    return "\n".join(lines)


def reach_runs():
    """Errors differ between a check's oldest and newest version, if at all, so those two measure the reach."""
    with running_odradek(brokers=3) as (address, _):
        plain = grade_odradek(address, quick=True)
    unsupported = [result.check for result in plain.results if result.outcome is Outcome.NOT_SUPPORTED]
    with running_odradek(is_secured=True) as (address, security):
        return [plain, grade_odradek(address, checks=unsupported, security=security, quick=True)]


def with_table(page, table):
    """The text of the page, with the table between its two marker comments."""
    text = (DOCS / page).read_text(encoding="utf-8")
    start, end = re.search(r"(?s)<!-- generated[^>]*-->(.*?)<!-- end of generated[^>]*-->", text).span(1)
    return f"{text[:start]}\n{table}\n{text[end:]}"


def is_current(page, table):
    return with_table(page, table) == (DOCS / page).read_text(encoding="utf-8")


def main():
    logging.disable(logging.WARNING)  # of the brokers, about the bad requests that checks send
    runs = reach_runs()
    for run in runs:
        print(report(run))
    tables = {
        "reference/apis.md": api_table(),
        "reference/conformance-checks.md": check_table(),
        "reference/conformance-reach.md": reach_table(*runs),
    }
    for page, table in tables.items():
        (DOCS / page).write_text(with_table(page, table), encoding="utf-8")


if __name__ == "__main__":
    main()
