"""The report as JSON."""

import json
from dataclasses import asdict

from odradek.conformance.levels.causes import level_of
from odradek.conformance.reports.findings import LABELS, findings, scores, ungraded_apis
from odradek.conformance.results import Result, Run
from odradek.wire.apis import APIS


def as_json(run: Run) -> str:
    advertised = [
        {"key": key, "name": APIS[key].name if key in APIS else None, "min": each.start, "max": each.stop - 1}
        for key, each in sorted(run.target.advertised.items())
    ]
    report = {
        "target": {
            "bootstrap_servers": run.address,
            "cluster_id": run.target.cluster_id,
            "brokers": len(run.target.brokers),
            "apis": advertised,
        },
        "release": run.options.release,
        "success": run.is_success,
        "seconds": round(run.seconds, 3),
        "counts": run.counts,
        "left_behind": run.left_behind,
        "labels": LABELS,
        "causes": [
            asdict(each.cause) | {"checks": [result.check.id for result, _ in each.cases]}
            for each in findings(run.results)
        ],
        "areas": {
            each.area: {"passed": each.passed, "graded": each.graded, "ungraded": each.ungraded}
            | {level or "blocked": count for level, count in each.failed.items()}
            for each in scores(run)
        },
        "ungraded_apis": ungraded_apis(run),
        "unexplained_deaths": [asdict(each) for each in run.unexplained_deaths],
        "checks": [_entry(run, result) for result in run.results],
    }
    return json.dumps(report, indent=1) + "\n"


def _entry(run: Run, result: Result) -> dict[str, object]:
    check = result.check
    return {
        "id": check.id,
        "outcome": result.outcome,
        "rule": check.rule,
        "rule_level": level_of(check.id),
        "level": result.deciding.cause.level if result.deciding.cause else None,
        "fails_the_run": result.is_new_failure,
        "lost_passes": result.lost,
        "rerun": run.command_for(check),
        "apis": [str(need) for need in (*check.subjects, *check.needs)],
        "releases": check.releases,
        "reason": result.deciding.reason or None,
        "known_failure": result.known_failure,
        "seconds": round(result.seconds, 3),
        "errors_provoked": sorted(result.provoked),
        "attempts": [{name: value for name, value in asdict(each).items() if value} for each in result.attempts],
    }
