"""Run many seeds, or look into one.

python -m tests.simulation --seeds 2000
python -m tests.simulation --first 17 --trace
"""

import os
import sys
from collections import Counter
from functools import partial
from multiprocessing import Pool

import click

from tests.simulation.nemesis import FAULTS
from tests.simulation.run import simulate
from tests.simulation.sabotage import BROKEN_RULES


@click.command(help=__doc__)
@click.option("--first", default=0, help="The first seed.")
@click.option("--seeds", default=1, help="How many.")
@click.option("--brokers", type=int, help="By default 3, and 4 for every fourth seed.")
@click.option("--jobs", default=os.cpu_count(), help="Processes to use.")
@click.option("--trace", is_flag=True, help="Print the faults and the brokers' logs.")
@click.option("--break", "rule", type=click.Choice(list(BROKEN_RULES)), help="Break this rule, to see it caught.")
@click.option("--fault", "favoured", multiple=True, type=click.Choice(FAULTS), help="Strike with this one often.")
@click.option("--shares", is_flag=True, help="Give every seed a share group, and not only every fifth.")
def main(first, seeds, brokers, jobs, trace, rule, favoured, shares):
    run = partial(simulate, brokers=brokers, broken_rule=rule, favoured=favoured, shares=shares)
    failed, exposed, faults, acks, deliveries = [], [], Counter(), 0, 0
    with Pool(min(jobs, seeds)) as pool:
        for result in pool.imap(run, range(first, first + seeds)):
            if trace:
                click.echo("\n".join([*result.lines, f"seed {result.seed} has the digest {result.digest}"]))
            for violation in result.violations[:3]:
                click.echo(f"seed {result.seed}: {violation.promise}: {violation.detail}")
            faults += result.faults
            acks += result.acks
            deliveries += result.deliveries
            failed += [result.seed] * bool(result.violations)
            exposed += [result.seed] * bool(result.old_protocol)
    for name, count in sorted(faults.items()):
        click.echo(f"{count:7} {name}")
    click.echo(f"{seeds} seeds, {faults.total()} faults, {acks} acknowledged writes, {deliveries} share deliveries")
    click.echo(f"Seeds where a delayed EndTxn decided a transaction whose coordinator had moved: {exposed or 'none'}")
    click.echo(f"Seeds with a violation: {failed or 'none'}")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
