"""python -m compat_tests.differential [--requests N] [--first-seed N] [--kafka HOST:PORT]"""

import argparse
import logging
import sys
from contextlib import ExitStack

import odradek
from compat_tests.differential.campaign import KAFKA_CONFIG, Campaign
from compat_tests.differential.moves import THEMES
from compat_tests.reference import ReferenceKafka


def main():
    parser = argparse.ArgumentParser(
        prog="python -m compat_tests.differential", description="Compare Odradek's answers with Apache Kafka's."
    )
    parser.add_argument("--requests", type=int, default=5000, help="how many to compare (default: 5000)")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no script after this long")
    parser.add_argument("--replays", type=int, default=2, help="to tell a difference from a race (default: 2)")
    parser.add_argument("--theme", choices=THEMES, action="append", help="make only such scripts; can be repeated")
    parser.add_argument("--threads", type=int, default=8, help="scripts played at a time (default: 8)")
    parser.add_argument("--shrink-seconds", type=float, default=60, help="for each difference (default: 60)")
    parser.add_argument("--kafka", metavar="HOST:PORT", help="a running reference Kafka with one broker, of id 1")
    options = parser.parse_args()
    logging.getLogger("odradek").setLevel(logging.ERROR)  # not a line for each request that is refused
    with ExitStack() as running:
        kafka = options.kafka or running.enter_context(ReferenceKafka(config=KAFKA_CONFIG)).bootstrap_servers
        cluster = running.enter_context(odradek.Cluster())
        cluster.watch_clients(False)
        cluster.limit_journal(0)
        campaign = Campaign(kafka, cluster.bootstrap_servers, themes=options.theme or THEMES, replays=options.replays)
        campaign.run(options.requests, options.first_seed, options.threads, options.seconds)
        campaign.shrink_all(options.shrink_seconds, options.threads)
    print(campaign.report())
    return 0 if campaign.is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
