"""The report as one HTML page that loads nothing and runs no script."""

from collections import defaultdict
from collections.abc import Iterator
from html import escape
from itertools import groupby

from odradek.conformance.display import plain
from odradek.conformance.reports.findings import LABELS, SCORE_COLUMNS, details, findings, notes, scores, ungraded_apis
from odradek.conformance.results import Result, Run
from odradek.conformance.verdicts import Outcome
from odradek.wire.apis import APIS, Api

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 90rem; margin: 2rem auto; padding: 0 1rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px }
th, td { border: 1px solid #8884; padding: .15rem .4rem; text-align: center; white-space: nowrap }
tbody th { text-align: left; font-weight: normal }
a { color: inherit }
.pass { background: #2a44 } .fail, .data { background: #e336 } .client { background: #f806 }
.known, .flaky, .could_not_run, .blocked { background: #eb25 }
summary { padding: .2rem .5rem; margin: .3rem 0; cursor: pointer } li { margin: .3rem 0 }
.not_supported, .unchecked, .differs { background: #8883 }
.check { margin: .3rem 0 } .check:target { outline: 2px solid #48f }
.badge { display: inline-block; width: 7rem; margin-right: .5rem; text-align: center; font-size: 13px }
pre { margin: .3rem 0 .8rem 7.5rem; white-space: pre-wrap; overflow-wrap: anywhere; font-size: 12px }
small { opacity: .7 }
"""

Cell = list[tuple[Result, Outcome]]


def as_html(run: Run) -> str:
    title = escape(plain(f"Kafka conformance of {run.address}"))
    against = f"Kafka {run.options.release}" if run.options.release else "Kafka 3.9 or 4.4"
    about = f"Cluster id {run.target.cluster_id!r}, {len(run.target.brokers)} broker(s), graded against {against}."
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
        f"<p><strong>{escape(run.summary)}.</strong> {escape(plain(run.unreachable or about))}</p>",
        *(f"<p>{escape(line)}</p>" for line in notes(run)),
        *_failures(run),
        *_scores(run),
        "<h2>APIs by version</h2><p>Checks passed, of those run at that version. ",
        "A dot is a version that is advertised and was not checked; a blank is one that is not advertised.</p>",
        *_matrix(run),
    ]
    for area, results in groupby(run.results, lambda result: result.check.area):
        lines += [f'<h2 id="{escape(area)}">{escape(area)}</h2>', *(_check(run, result) for result in results)]
    return "\n".join([*lines, "</body></html>\n"])


def _failures(run: Run) -> Iterator[str]:
    if lost := [result for result in run.results if result.lost]:
        yield f"<h2>Passes lost since the baseline</h2><p>{_links(lost)}</p>"
    if found := findings(run.results):
        yield f"<h2>Failures by cause, worst first</h2><p>{LABELS}</p>"
    for kind, grouped in groupby(found, lambda finding: finding.kind):
        of_kind = list(grouped)
        level = of_kind[0].cause.level
        count = len({result.check.id for finding in of_kind for result, _ in finding.cases})
        yield f"<details{' open' * (of_kind[0].cause.rank < 2 or of_kind[0] is found[0])}>"
        yield f'<summary class="{level or "could_not_run"}"><strong>{kind.capitalize()}</strong>: {count} check(s)'
        yield "</summary><ul>"
        for finding in of_kind:
            links = _links([result for result, _ in finding.cases])
            yield f"<li>{escape(finding.cause.text)} {escape(finding.victim)}<br><small>{links}</small></li>"
        yield "</ul></details>"


def _links(results: list[Result]) -> str:
    return ", ".join(f'<a href="#{name}">{name}</a>' for name in (escape(result.check.id) for result in results))


def _scores(run: Run) -> Iterator[str]:
    yield '<h2>Scores by area</h2><div class="scroll"><table><thead><tr><th>area</th>'
    yield "".join(f"<th>{name}</th>" for name in SCORE_COLUMNS) + "</tr></thead><tbody>"
    for score in scores(run):
        cells = zip(SCORE_COLUMNS, score.cells, strict=True)
        row = "".join(f'<td class="{name}">{text}</td>' if text else "<td></td>" for name, text in cells)
        yield f'<tr><th scope="row"><a href="#{escape(score.area)}">{escape(score.area)}</a></th>{row}</tr>'
    yield "</tbody></table></div>"
    if ungraded := ungraded_apis(run):
        yield f"<p>Advertised and not graded: {escape(', '.join(ungraded))}.</p>"


def _matrix(run: Run) -> Iterator[str]:
    cells: defaultdict[tuple[str, int], Cell] = defaultdict(list)
    for result in run.results:
        for pair, attempt in result.by_version.items():
            if attempt.outcome is not Outcome.NOT_SUPPORTED:
                cells[pair].append((result, attempt.outcome))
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


def _check(run: Run, result: Result) -> str:
    check, style = result.check, _style(result)
    lines = details(run, result) if result.outcome is not Outcome.PASS or result.lost else []
    why = "<pre>" + escape("\n".join(lines)) + "</pre>" if lines else ""
    return (
        f'<div class="check" id="{escape(check.id)}">'
        f'<span class="badge {style}">{"known failure" if style == "known" else result.outcome.words}</span>'
        f"{escape(check.rule)} <small><code>{escape(check.id)}</code>, {', '.join(map(str, check.subjects))}</small>"
        f"{why}</div>"
    )
