"""The report as JUnit XML. All that is neither a pass nor a new failure is skipped, with its reason."""

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from odradek.conformance.display import plain
from odradek.conformance.reports.findings import details, notes
from odradek.conformance.results import Result, Run
from odradek.conformance.verdicts import Outcome


def as_junit(run: Run) -> str:
    root = Element("testsuites", _totals(run.results), name=plain(f"odradek conform {run.address}"))
    for area, grouped in groupby(run.results, lambda result: result.check.area):
        results = list(grouped)
        suite = SubElement(root, "testsuite", _totals(results), name=area)
        for result in results:
            case = SubElement(suite, "testcase", classname=area, name=result.check.id, time=f"{result.seconds:.3f}")
            if result.is_new_failure:
                failure = SubElement(case, "failure", message=result.deciding.reason or "a pass was lost")
                if (cause := result.deciding.cause) and cause.level:
                    failure.set("type", cause.level.words)
                failure.text = "\n".join([result.check.rule, *details(run, result)])
            elif result.outcome is Outcome.FAIL:
                SubElement(case, "skipped", message=f"known failure: {result.known_failure or result.deciding.reason}")
            elif result.outcome is not Outcome.PASS:
                SubElement(case, "skipped", message=f"{result.outcome.words}: {result.deciding.reason}")
    if run.has_a_new_death or not run.is_complete:  # or a CI page would show nothing that failed
        suite = SubElement(root, "testsuite", name="run", tests="1", failures="0", errors="1", skipped="0")
        error = SubElement(SubElement(suite, "testcase", classname="run", name="run"), "error", message=run.summary)
        error.text = "\n".join(notes(run))
        root.attrib |= {"tests": str(len(run.results) + 1), "errors": "1"}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _totals(results: list[Result]) -> dict[str, str]:
    failures = sum(result.is_new_failure for result in results)
    passes = sum(result.outcome is Outcome.PASS and not result.is_new_failure for result in results)
    return {
        "tests": str(len(results)),
        "failures": str(failures),
        "errors": "0",
        "skipped": str(len(results) - failures - passes),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
