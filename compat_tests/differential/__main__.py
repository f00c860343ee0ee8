"""python -m compat_tests.differential [--requests N] [--setup NAME] [--first-seed N]"""

import argparse
import logging
import sys
import time
from contextlib import nullcontext

from compat_tests.differential.campaign import Campaign, fresh_seed
from compat_tests.differential.moves import THEMES
from compat_tests.differential.setups import SETUPS, running_kafka, running_odradek
from compat_tests.differential.side import Target


def main():
    parser = argparse.ArgumentParser(
        prog="python -m compat_tests.differential", description="Compare Odradek's answers with Apache Kafka's."
    )
    parser.add_argument("--requests", type=int, default=5000, help="how many to compare (default: 5000)")
    parser.add_argument("--first-seed", type=int, default=fresh_seed(), help="(default: a random one)")
    parser.add_argument("--setup", choices=[*SETUPS, "all"], default="one-broker", help="all: a third of the run each")
    parser.add_argument(
        "--seconds", type=float, default=float("inf"), help="start no script after this long in a setup"
    )
    parser.add_argument("--replays", type=int, default=2, help="to tell a difference from a race (default: 2)")
    parser.add_argument("--theme", choices=THEMES, action="append", help="make only such scripts; can be repeated")
    parser.add_argument("--threads", type=int, default=8, help="scripts played at a time (default: 8)")
    parser.add_argument("--shrink-seconds", type=float, default=60, help="for each difference (default: 60)")
    parser.add_argument("--kafka", metavar="HOST:PORT", help="a running reference Kafka with one broker, of id 1")
    options = parser.parse_args()
    if options.kafka and options.setup != "one-broker":
        parser.error("--kafka goes only with --setup one-broker")
    logging.getLogger("odradek").setLevel(logging.ERROR)  # not a line for each request that is refused
    names = list(SETUPS) if options.setup == "all" else [options.setup]
    themes = {name: [each for each in options.theme or THEMES if each in SETUPS[name].themes] for name in names}
    if not all(themes.values()):
        parser.error(f"--setup {min(themes, key=themes.get)} plays none of these themes")
    results = [_play(name, themes[name], -(-options.requests // len(names)), options) for name in names]
    return 0 if all(results) else 1


def _play(name, themes, requests, options):
    print(f"--setup {name} --first-seed {options.first_seed}", flush=True)
    started = time.monotonic()

    def tell(line):
        print(f"{time.monotonic() - started:6.0f} s  {line}", flush=True)

    given = nullcontext(Target([options.kafka])) if options.kafka else running_kafka(SETUPS[name])
    with given as kafka, running_odradek(SETUPS[name]) as ours:
        campaign = Campaign(kafka, ours, themes=themes, replays=options.replays, tell=tell)
        try:
            campaign.run(requests, options.first_seed, options.threads, options.seconds - (time.monotonic() - started))
            campaign.shrink_all(options.shrink_seconds, options.threads)
        finally:
            print(campaign.report(), flush=True)
    return campaign.is_clean


if __name__ == "__main__":
    sys.exit(main())
