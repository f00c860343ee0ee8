"""Grade each client as `odradek grade` does, and write the table in docs/grading.md.

Each run is kept in a folder, so it goes on where it was stopped. Delete that folder to measure afresh.
"""

import json
import multiprocessing
import os
import pickle
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from itertools import count
from pathlib import Path
from unittest.mock import patch

import click
import msgspec

from benchmarks.machine import describe
from compat_tests.cache import executable
from compat_tests.clients import catalog
from compat_tests.clients.builds import HERE
from compat_tests.reference import NEWEST, OLDEST
from odradek.cli.grade import DEFAULT_PATIENCE_S
from odradek.cli.grading import try_worker
from odradek.cli.logs import log_to_stderr
from odradek.grader.grades import grade
from odradek.grader.report import grade_lines
from odradek.grader.trial import Worker

ROOT = HERE.parent.parent
PAGE = ROOT / "docs" / "grading.md"
FAULTS = {"send": 30, "receive": 100}  # about each fault once at each API

_BETWEEN_MARKS = re.compile(r"(<!-- measured -->\n).*?(<!-- end -->)", re.DOTALL)


def _go_version(module):
    return lambda: re.search(rf"{module} v(\S+)", (HERE / "go" / "go.mod").read_text())[1]


def _kafkajs_version():
    return json.loads((HERE / "node" / "package.json").read_text())["dependencies"]["kafkajs"]


def _kcat_version():
    text = subprocess.run([executable("kcat"), "-V"], capture_output=True, text=True).stdout
    return "{}, librdkafka {}".format(*re.search(r"Version (\S+) .*librdkafka (\S+)", text).groups())


# Each with its version, and whether it has an idempotent producer.
GRADED = {
    catalog.JAVA: (lambda: NEWEST, True),
    catalog.OLD_JAVA: (lambda: OLDEST, True),
    catalog.CONFLUENT: (lambda: version("confluent-kafka"), True),
    catalog.KCAT: (_kcat_version, True),
    catalog.KAFKA_PYTHON: (lambda: version("kafka-python"), True),
    catalog.OLD_KAFKA_PYTHON: (lambda: "2.0.2", False),
    catalog.AIOKAFKA: (lambda: version("aiokafka"), True),
    catalog.FRANZ_GO: (_go_version("twmb/franz-go"), True),
    catalog.SARAMA: (_go_version("IBM/sarama"), True),
    catalog.KAFKA_GO: (_go_version("segmentio/kafka-go"), False),
    catalog.KAFKAJS: (_kafkajs_version, True),
}


class _OutOfTime(Exception):
    pass


def _promises(client):
    return ["keeps-position", *["idempotent"] * GRADED[client][1]]


def measure(name, verb, faults, folder, deadline):
    """Grade one verb of a client, with the runs that are kept and then with new ones. None if time runs out."""
    client = next(one for one in GRADED if one.name == name)
    file = folder / f"{name}-{verb}.pickle"
    kept = pickle.loads(file.read_bytes()) if file.exists() else []
    numbers = count()

    def run(plan):
        number = next(numbers)
        if number == len(kept) or kept[number][0].plan != plan:
            if time.time() >= deadline:
                raise _OutOfTime
            command, environment = client.program()
            with patch.dict(os.environ, environment):
                worker = Worker([str(word) for word in command], frozenset(_promises(client)), DEFAULT_PATIENCE_S)
                kept[number:] = [(try_worker(worker, verb, plan), os.getloadavg()[0])]
            file.with_suffix(".partial").write_bytes(pickle.dumps(kept))
            file.with_suffix(".partial").replace(file)
        return kept[number][0]

    try:
        result = grade(run, max(faults, len({trial.plan for trial, _ in kept if trial.plan})))
    except _OutOfTime:
        click.echo(f"{name} {verb}: stopped after {len(kept)} runs")
        return None
    lines = grade_lines(verb, result, lambda plan: f"--client {name} --only {verb} --replay {plan}")
    click.echo("\n".join(f"{name} {line}" if line.startswith(verb) else line for line in lines))
    return msgspec.to_builtins(result) | {"loads": [load for _, load in kept[: next(numbers)]]}


def _begin_job():
    """Prepare a process of the pool. It ends with its parent, or it would wait for work for ever."""

    def end_with_parent():
        multiprocessing.parent_process().join()
        os._exit(1)

    log_to_stderr("error")
    threading.Thread(target=end_with_parent, daemon=True).start()


def replay_on(client, verb, plan):
    command, environment = client.program()
    flags = [f"--only={verb}", *(f"--promise={promise}" for promise in _promises(client)), "--replay", plan]
    subprocess.run([sys.executable, "-m", "odradek", "grade", *flags, "--", *command], env=os.environ | environment)


def _cell(result):
    if result["not_graded"]:
        return "not graded"
    kinds = Counter(one["kind"] for one in result["accusations"])
    verdict = ", ".join(f"**{kind}** under {count}" for kind, count in kinds.items()) or "passed"
    notes = [f"{kind} as allowed under {len(plans)}" for kind, plans in result["allowed"].items()]
    notes += [f"gave up under {len(result['gave_up'])}"] * bool(result["gave_up"])
    notes += [f"hung once under {len(result['hung_once'])}"] * bool(result["hung_once"])
    return "; ".join([verdict, *notes])


def table(results):
    """The measured part of the page. `results` is by client and verb."""
    loads = [load for result in results.values() for load in result["loads"]]
    lines = [
        f"Measured on {describe()}, in {len(loads)} runs at a load average of {min(loads):.0f} to {max(loads):.0f}.",
        "",
        "| Client | Producer's promise | `send` | Faults | `receive` | Faults |",
        "| --- | --- | --- | --- | --- | --- |",
    ]
    accusations = []
    for client, (version_of, is_idempotent) in GRADED.items():
        release = version_of()
        name = f"{client.name.removesuffix(f'-{release}')} {release}"
        row = [name, "idempotent" if is_idempotent else "at least once"]
        for verb in FAULTS:
            result = results[client, verb]
            row += [_cell(result), f"{len(result['tried'])} of {result['faults']}"]
            accusations += [
                f"| {name} | {one['kind']} | `{one['plan'] or 'no fault'}` | {one['failed']} of {one['runs']} |"
                for one in result["accusations"]
            ]
        lines.append(f"| {' | '.join(row)} |")
    if accusations:
        lines += ["", "| Client | Verdict | Plan | Runs |", "| --- | --- | --- | --- |", *accusations]
    return "\n".join(lines) + "\n"


@click.command(help=__doc__)
@click.option("--client", "names", multiple=True, type=click.Choice([one.name for one in GRADED]))
@click.option("--only", type=click.Choice(list(FAULTS)), help="One verb.")
@click.option("--faults", type=click.IntRange(min=0), help=f"At least so many for each verb. Default: {FAULTS}.")
@click.option("--jobs", type=click.IntRange(min=1), default=1, help="How many to grade at a time.")
@click.option("--seconds", type=float, default=float("inf"), help="Begin no run after this time.")
@click.option("--folder", type=click.Path(path_type=Path), default=ROOT / "build" / "grades")
@click.option("--replay", metavar="PLAN", help="Show one run of the chosen clients, and keep nothing.")
@click.option("--write", is_flag=True, help="Rewrite the table.")
def main(names, only, faults, jobs, seconds, folder, replay, write):
    chosen = [(client, verb) for client in GRADED for verb in FAULTS if client.name in (names or [client.name])]
    chosen = [(client, verb) for client, verb in chosen if only in (None, verb)]
    if write and (names or only or replay is not None):
        raise click.UsageError("--write is for all clients and both verbs")
    if replay is not None:
        for client, verb in chosen:
            replay_on(client, verb, replay)
        return
    folder.mkdir(parents=True, exist_ok=True)
    deadline = time.time() + seconds
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _begin_job) as pool:
        running = {
            (client, verb): pool.submit(
                measure, client.name, verb, FAULTS[verb] if faults is None else faults, folder, deadline
            )
            for client, verb in chosen
        }
    results = {key: future.result() for key, future in running.items()}
    if None in results.values():
        raise click.ClickException("the time is up: run it again to go on")
    if write:
        page = _BETWEEN_MARKS.sub(lambda found: found[1] + table(results) + found[2], PAGE.read_text(encoding="utf-8"))
        PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
