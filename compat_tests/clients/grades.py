"""Run `odradek grade` on each client, and write the table in docs/grading.md.

Results are kept in a folder, so it goes on where it was stopped. Delete that folder to measure afresh.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks.machine import describe
from compat_tests.cache import executable
from compat_tests.clients import catalog
from compat_tests.clients.builds import HERE
from compat_tests.reference import NEWEST, OLDEST

ROOT = HERE.parent.parent
PAGE = ROOT / "docs" / "grading.md"
FAULTS = {"send": 16, "receive": 28}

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


def run_grader(client, verb, *flags):
    command, environment = client.program()
    promises = ["--promise=keeps-position", *["--promise=idempotent"] * GRADED[client][1]]
    words = [sys.executable, "-m", "odradek", "grade", f"--only={verb}", *promises, *flags, "--", *command]
    return subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)


def measure(client, verb, faults, file):
    loads, draft = [os.getloadavg()[0]], file.with_suffix(".partial")
    done = run_grader(client, verb, f"--faults={faults}", "--json", draft)
    if not draft.exists() or not draft.stat().st_size:
        raise click.ClickException(f"{client.name} {verb}: {done.stderr}")
    file.with_suffix(".txt").write_text(done.stdout)
    result = json.loads(draft.read_text())[verb]
    result |= {"version": GRADED[client][0](), "machine": describe(), "loads": [*loads, os.getloadavg()[0]]}
    file.write_text(json.dumps(result, indent=1))
    draft.unlink()
    click.echo("".join(f"{client.name} {line}\n" for line in re.findall(rf"^{verb}: .*", done.stdout, re.M)), nl=False)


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
        f"Measured on {' and '.join(sorted({result['machine'] for result in results.values()}))}, at a load average "
        f"of {min(loads):.0f} to {max(loads):.0f}.",
        "",
        "| Client | Producer's promise | `send` | Faults | `receive` | Faults |",
        "| --- | --- | --- | --- | --- | --- |",
    ]
    accusations = []
    for client, (_, is_idempotent) in GRADED.items():
        release = results[client, "send"]["version"]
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
@click.option("--faults", type=click.IntRange(min=0), help=f"For each verb. Default: {FAULTS}.")
@click.option("--jobs", type=click.IntRange(min=1), default=1, help="How many to grade at a time.")
@click.option("--folder", type=click.Path(path_type=Path), default=ROOT / "build" / "grades")
@click.option("--replay", metavar="PLAN", help="Show one run of the chosen clients, and keep nothing.")
@click.option("--write", is_flag=True, help="Rewrite the table, which needs the results of all clients.")
def main(names, only, faults, jobs, folder, replay, write):
    files = {(client, verb): folder / f"{client.name}-{verb}.json" for client in GRADED for verb in FAULTS}
    chosen = [(client, verb) for client, verb in files if (not names or client.name in names) and only in (None, verb)]
    if replay is not None:
        for client, verb in chosen:
            done = run_grader(client, verb, "--replay", replay)
            click.echo(done.stdout + done.stderr, nl=False)
        return
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(jobs) as pool:
        left = [(*key, FAULTS[key[1]] if faults is None else faults, files[key]) for key in chosen]
        list(pool.map(lambda job: job[-1].exists() or measure(*job), left))
    if write:
        if missing := [file.stem for file in files.values() if not file.exists()]:
            raise click.ClickException(f"there are no results for {', '.join(missing)}")
        text = table({key: json.loads(file.read_text()) for key, file in files.items()})
        page = _BETWEEN_MARKS.sub(lambda found: found[1] + text + found[2], PAGE.read_text(encoding="utf-8"))
        PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
