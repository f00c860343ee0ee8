"""Samples as Markdown tables. `python -m benchmarks.report` rewrites those of docs/performance.md, and its chart."""

import re
from pathlib import Path
from statistics import median

from benchmarks import results
from benchmarks.chart import Bar, chart
from benchmarks.figures import HELD_UP, KAFKA, KAFKA_AGAIN, ODRADEK, ONE_PROCESS, PURE, Figure

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")

_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_NOT_MEASURED = "Not measured."


def number(value: float) -> str:
    """Three digits, which is more than any of these measurements is good for."""
    value = float(f"{value:.3g}")
    return f"{value:,.0f}" if value >= 100 else f"{value:g}"


def ratio(figure: Figure, side: str = ODRADEK) -> float:
    return median(figure.samples[side]) / median(figure.samples[KAFKA])


def meets_target(figure: Figure) -> bool:
    measure = figure.measure
    assert measure.target is not None
    return ratio(figure) <= measure.target if measure.lower_is_better else ratio(figure) >= measure.target


def table(figures: list[Figure], sides: list[str] | None = None) -> str:
    """Medians, with the lowest and highest sample in brackets."""
    sides = sides or list(dict.fromkeys(side for figure in figures for side in figure.samples))
    rows = [
        {"Work": figure.measure.name, "Unit": figure.measure.unit}
        | {side: _spread(figure.samples.get(side, [])) for side in sides}
        | _verdict(figure, sides[0])
        for figure in figures
    ]
    return _markdown(rows)


def _spread(samples: list[float]) -> str:
    if len(samples) < 2:
        return "".join(map(number, samples))
    return f"{number(median(samples))} ({number(min(samples))} to {number(max(samples))})"


def _verdict(figure: Figure, side: str) -> dict[str, str]:
    if KAFKA not in figure.samples or side not in figure.samples:
        return {}
    times, measure = ratio(figure, side), figure.measure
    cells = {"Ratio to Kafka": f"{times:.2f}" if times >= 0.1 else f"{times:.2g}"}
    if measure.target is not None and side == ODRADEK:
        aim = f"{measure.target:g} or {'less' if measure.lower_is_better else 'more'}"
        cells["Target"] = f"{aim}: {'met' if meets_target(figure) else '**missed**'}"
    return cells


def _calibration(figures: list[Figure]) -> str:
    rows = []
    for figure in figures:
        if KAFKA_AGAIN in figure.samples:
            pairs = zip(figure.samples[KAFKA_AGAIN], figure.samples[KAFKA], strict=True)
            ratios = [again / first for again, first in pairs]
            cells = {"Ratio of medians": f"{ratio(figure, KAFKA_AGAIN):.2f}"}
            rows.append(
                {"Work": figure.measure.name} | cells | {"Single rounds": f"{min(ratios):.2f} to {max(ratios):.2f}"}
            )
    return _markdown(rows)


def _markdown(rows: list[dict[str, str]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, ["---"] * len(headings), *([row.get(heading, "") for heading in headings] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _bar(figure: Figure) -> Bar:
    """Times and sizes are turned over, so that longer is better throughout."""
    measure, power = figure.measure, -1 if figure.measure.lower_is_better else 1
    assert measure.target is not None
    return Bar(measure.name, ratio(figure) ** power, measure.target**power, meets_target(figure))


def render(sections: dict[str, results.Section], page: str) -> tuple[str, str]:
    """The page with its generated blocks filled in, and the chart."""
    single = sections["one_broker"].figures + sections["start"].figures
    replicated, growth = sections["three_brokers"].figures, sections["growth"].figures
    disturbed, runs = (sum(getattr(each, name) for each in sections.values()) for name in ("disturbed_runs", "runs"))
    machines = "; ".join(dict.fromkeys(section.machine for section in sections.values()))
    blocks = {name: table(section.figures) for name, section in sections.items()} | {
        "one_broker": table(single, [ODRADEK, KAFKA]),
        "three_brokers": table(replicated, [ODRADEK, KAFKA, ONE_PROCESS]),
        "without_c": table([figure for figure in single + replicated if PURE in figure.samples], [PURE, KAFKA]),
        "growth": table([figure for figure in growth if figure.measure.unit != HELD_UP]),
        "held_up": table([figure for figure in growth if figure.measure.unit == HELD_UP]),
        "calibration": _calibration(single + replicated),
        "machine": f"Measured on {machines}. {disturbed} of {runs} runs began before the machine had gone quiet.",
    }
    aimed = [figure for figure in single + replicated if figure.measure.target is not None]
    filled = _BLOCK.sub(lambda found: f"{found[1]}\n{blocks.get(found[2], _NOT_MEASURED)}\n\n{found[3]}", page)
    return filled, chart([_bar(figure) for figure in aimed])


def publish() -> None:
    page, drawing = render(results.load(results.PUBLISHED), PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8")
    CHART.write_text(drawing, encoding="utf-8")


if __name__ == "__main__":
    publish()
