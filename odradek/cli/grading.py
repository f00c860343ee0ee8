"""One run of `odradek grade`: a new cluster of three brokers, and a trial on it."""

import sys

import click

from odradek.broker.hosting.errors import HostError
from odradek.cli.exploring import on_a_new_cluster
from odradek.cli.logs import Fatal
from odradek.cli.serving import Ready, Serving
from odradek.commands.plans import Plan, plan_text
from odradek.grader.contract import PARTITIONS, TOPIC, Verb
from odradek.grader.trial import Trial, Worker, run_trial

_SERVING = Serving(
    config={  # with replicas, leaders and coordinators can move
        "default.replication.factor": "3",
        "offsets.topic.replication.factor": "3",
        "offsets.topic.num.partitions": "1",
    },
    data_dir=None,
    brokers=3,
    port=0,
    topics={TOPIC: PARTITIONS},
    ready_file=None,
    http=None,
)


def try_worker(worker: Worker, verb: Verb, plan: Plan) -> Trial:
    async def work(ready: Ready) -> Trial:
        try:
            return await run_trial(ready.harness, worker, verb, plan)
        except HostError as error:
            raise Fatal(str(error)) from None

    trial = on_a_new_cluster(_SERVING, work)
    if sys.stderr.isatty():
        click.echo(f"{'passed' if trial.has_passed else 'FAILED'}  {verb}  {plan_text(plan) or 'no faults'}", err=True)
    return trial
