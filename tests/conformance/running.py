"""Runs checks from a test."""

from contextlib import contextmanager
from pathlib import Path

import trio

import odradek
from odradek.broker.network.tcp import TcpNetwork
from odradek.broker.security.client_side import ClientSecurity
from odradek.client.addresses import parse_addresses
from odradek.conformance.catalog import select
from odradek.conformance.known_failures import read_known_failures
from odradek.conformance.options import Options
from odradek.conformance.reports.text import closing_lines
from odradek.conformance.runner import run_checks
from odradek.conformance.target import Target

KNOWN_FAILURES = Path(__file__).with_name("known-failures.txt")

# For one answer. A fresh broker on a busy machine can take long over its first requests.
TIMEOUT_S = 60

# Spares the checks that wait for a timer most of their waiting. Kafka takes these too.
SHORT_TIMERS = {
    "group.min.session.timeout.ms": 1000,
    "group.share.min.record.lock.duration.ms": 1000,
    "log.cleaner.backoff.ms": 500,
}
TOKEN_SETTINGS = {"delegation.token.secret.key": "the-brokers-own-secret"}


@contextmanager
def running_odradek(brokers=1, is_secured=False):
    """Its address, and what logs in there. If secured it has SASL, and gives a user only what the ACLs allow."""
    config = SHORT_TIMERS | ({"allow.everyone.if.no.acl.found": False} | TOKEN_SETTINGS if is_secured else {})
    with odradek.Cluster(brokers=brokers, config=config, security="SASL_PLAINTEXT" if is_secured else None) as cluster:
        cluster.subscribe_to_client_metrics(match={"client_id": "nobody"})  # so that telemetry is advertised
        yield cluster.bootstrap_servers, ClientSecurity(cluster.client_config("java")) if is_secured else None


def grade(address, *only, checks=None, network=None, security=None, clock=None, timeout_s=TIMEOUT_S, **options):
    target = Target(network or TcpNetwork(), parse_addresses(address), security)
    return trio.run(run_checks, target, checks or select(only), Options(timeout_s=timeout_s, **options), clock=clock)


def grade_odradek(address, **options):
    known = read_known_failures(KNOWN_FAILURES)
    return grade(address, release="4.4", broker_wide=True, known_failures=known, **options)


def report(run):
    return "\n".join(closing_lines(run))
