"""The report as one HTML page that loads nothing and runs no script."""

from collections import defaultdict
from collections.abc import Iterator
from html import escape
from itertools import groupby

from odradek.conformance.display import plain
from odradek.conformance.results import Outcome, Result, Run
from odradek.wire.apis import APIS, Api

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 90rem; margin: 2rem auto; padding: 0 1rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px }
th, td { border: 1px solid #8884; padding: .15rem .4rem; text-align: center; white-space: nowrap }
tbody th { text-align: left; font-weight: normal }
a { color: inherit }
.pass { background: #2a44 } .fail { background: #e336 } .known, .could_not_run { background: #eb25 }
.not_supported, .unchecked { background: #8883 }
.check { margin: .3rem 0 } .check:target { outline: 2px solid #48f }
.badge { display: inline-block; width: 7rem; margin-right: .5rem; text-align: center; font-size: 13px }
pre { margin: .3rem 0 .8rem 7.5rem; white-space: pre-wrap; overflow-wrap: anywhere; font-size: 12px }
small { opacity: .7 }
"""

Cell = list[tuple[Result, Outcome]]


def as_html(run: Run) -> str:
    title = escape(plain(f"Kafka conformance of {run.address}"))
    against = f"Kafka {run.release}" if run.release else "Kafka 3.9 or 4.4"
    about = f"Cluster id {run.target.cluster_id!r}, {len(run.target.brokers)} broker(s), graded against {against}."
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
        f"<p><strong>{escape(run.summary)}.</strong> {escape(plain(run.unreachable or about))}</p>",
        *_failures(run),
        "<h2>APIs by version</h2><p>Checks passed, of those run at that version. ",
        "A dot is a version that is advertised and was not checked; a blank is one that is not advertised.</p>",
        *_matrix(run),
    ]
    for area, results in groupby(run.results, lambda result: result.check.area):
        lines += [f"<h2>{escape(area)}</h2>", *map(_check, results)]
    return "\n".join([*lines, "</body></html>\n"])


def _failures(run: Run) -> Iterator[str]:
    if failed := [escape(result.check.id) for result in run.results if result.is_new_failure]:
        yield "<h2>Failures</h2><p>" + ", ".join(f'<a href="#{name}">{name}</a>' for name in failed) + "</p>"


def _matrix(run: Run) -> Iterator[str]:
    cells: defaultdict[tuple[str, int], Cell] = defaultdict(list)
    for result in run.results:
        worst: dict[tuple[str, int], Outcome] = {}
        for attempt in result.attempts:
            for pair in attempt.versions.items():
                if attempt.outcome is not Outcome.NOT_SUPPORTED and worst.get(pair) is not Outcome.FAIL:
                    worst[pair] = attempt.outcome
        for pair, outcome in worst.items():
            cells[pair].append((result, outcome))
    subjects = {need.api.key for result in run.results for need in result.check.subjects}
    versions = range(max(api.max_version for api in APIS.values()) + 1)
    yield '<div class="scroll"><table><thead><tr><th>API</th>' + "".join(f"<th>v{each}</th>" for each in versions)
    yield "</tr></thead><tbody>"
    for api in APIS.values():
        if api.key in subjects:
            row = "".join(_cell(run, api, version, cells[api.name, version]) for version in versions)
            yield f'<tr><th scope="row">{api.name}</th>{row}</tr>'
    yield "</tbody></table></div>"


def _cell(run: Run, api: Api, version: int, cell: Cell) -> str:
    if not cell:
        return '<td class="unchecked">·</td>' if version in run.target.advertised.get(api.key, ()) else "<td></td>"
    score = f"{sum(outcome is Outcome.PASS for _, outcome in cell)}/{len(cell)}"
    others = [result for result, outcome in cell if outcome is not Outcome.PASS]
    if not others:
        return f'<td class="pass">{score}</td>'
    worst = max(others, key=lambda result: result.is_new_failure)
    names = escape(", ".join(result.check.id for result in others))
    return f'<td class="{_style(worst)}" title="{names}"><a href="#{escape(worst.check.id)}">{score}</a></td>'


def _style(result: Result) -> str:
    return "known" if result.outcome is Outcome.FAIL and not result.is_new_failure else result.outcome.value


def _check(result: Result) -> str:
    check, style = result.check, _style(result)
    details = "" if result.outcome is Outcome.PASS else "<pre>" + escape("\n".join(result.details())) + "</pre>"
    return (
        f'<div class="check" id="{escape(check.id)}">'
        f'<span class="badge {style}">{"known failure" if style == "known" else result.outcome.words}</span>'
        f"{escape(check.rule)} <small><code>{escape(check.id)}</code>, {', '.join(map(str, check.subjects))}</small>"
        f"{details}</div>"
    )
