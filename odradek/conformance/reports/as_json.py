"""The report as JSON."""

import json
from dataclasses import asdict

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
        "release": run.release,
        "success": run.is_success,
        "seconds": round(run.seconds, 3),
        "counts": run.counts,
        "left_behind": run.left_behind,
        "checks": [_entry(result) for result in run.results],
    }
    return json.dumps(report, indent=1) + "\n"


def _entry(result: Result) -> dict[str, object]:
    check = result.check
    return {
        "id": check.id,
        "outcome": result.outcome,
        "rule": check.rule,
        "apis": [str(need) for need in (*check.subjects, *check.needs)],
        "releases": check.releases,
        "reason": result.deciding.reason or None,
        "known_failure": result.known_failure,
        "seconds": round(result.seconds, 3),
        "errors_provoked": sorted(result.provoked),
        "attempts": [{name: value for name, value in asdict(each).items() if value} for each in result.attempts],
    }
