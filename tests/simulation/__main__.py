"""Run many seeds, or look into one.

python -m tests.simulation --seeds 2000
python -m tests.simulation --first 17 --trace
"""

import os
import sys
from functools import partial
from multiprocessing import Pool

import click

from tests.simulation.run import simulate
from tests.simulation.sabotage import BROKEN_RULES


@click.command(help=__doc__)
@click.option("--first", default=0, help="The first seed.")
@click.option("--seeds", default=1, help="How many.")
@click.option("--brokers", type=int, help="By default 3, and 4 for every fourth seed.")
@click.option("--jobs", default=os.cpu_count(), help="Processes to use.")
@click.option("--trace", is_flag=True, help="Print the faults and the brokers' logs.")
@click.option("--break", "rule", type=click.Choice(list(BROKEN_RULES)), help="Break this rule, to see it caught.")
def main(first, seeds, brokers, jobs, trace, rule):
    failed, faults, acks, exposed = [], 0, 0, 0
    with Pool(min(jobs, seeds)) as pool:
        for result in pool.imap(partial(simulate, brokers=brokers, broken_rule=rule), range(first, first + seeds)):
            faults, acks, exposed = faults + result.faults, acks + result.acks, exposed + bool(result.old_protocol)
            if trace:
                click.echo("\n".join([*result.lines, f"seed {result.seed} has the digest {result.digest}"]))
            for violation in result.violations[:3]:
                click.echo(f"seed {result.seed}: {violation.promise}: {violation.detail}")
            failed += [result.seed] * bool(result.violations)
    click.echo(
        f"{seeds} seeds, {faults} faults, {acks} acknowledged writes; seeds with a violation: {failed or 'none'}"
    )
    click.echo(f"{exposed} seeds where a delayed EndTxn of the old protocol decided another transaction")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
