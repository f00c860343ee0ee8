"""The report as JUnit XML. All that is neither a pass nor a new failure is skipped, with its reason."""

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from odradek.conformance.display import plain
from odradek.conformance.results import Outcome, Result, Run


def as_junit(run: Run) -> str:
    root = Element("testsuites", _totals(run.results), name=plain(f"odradek conform {run.address}"))
    for area, grouped in groupby(run.results, lambda result: result.check.area):
        results = list(grouped)
        suite = SubElement(root, "testsuite", _totals(results), name=area)
        for result in results:
            case = SubElement(suite, "testcase", classname=area, name=result.check.id, time=f"{result.seconds:.3f}")
            if result.is_new_failure:
                failure = SubElement(case, "failure", message=result.deciding.reason)
                failure.text = "\n".join([result.check.rule, *result.details()])
            elif result.outcome is Outcome.FAIL:
                SubElement(case, "skipped", message=f"known failure: {result.known_failure}")
            elif result.outcome is not Outcome.PASS:
                SubElement(case, "skipped", message=f"{result.outcome.words}: {result.deciding.reason}")
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _totals(results: list[Result]) -> dict[str, str]:
    failures = sum(result.is_new_failure for result in results)
    passes = sum(result.outcome is Outcome.PASS for result in results)
    return {
        "tests": str(len(results)),
        "failures": str(failures),
        "errors": "0",
        "skipped": str(len(results) - failures - passes),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
