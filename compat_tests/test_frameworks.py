"""Python's stream-processing frameworks. Each pins a client of its own, so each is installed apart."""

import json
from collections import defaultdict
from itertools import accumulate

import pytest

from compat_tests.clients.catalog import python_program
from compat_tests.observer import unique
from compat_tests.process import Process

pytestmark = pytest.mark.toolchain

ORDERS = [{"order": n, "customer": f"customer-{n % 7}", "quantity": 1 + n % 7} for n in range(200)]


@pytest.fixture
def results_of(server, observer, tmp_path):
    """Run an application over the orders until it has committed them all, and give what it wrote."""

    def run(module, requirement):
        source, sink, group = observer.create_topic("orders", 3), observer.create_topic("results", 3), unique("app")
        observer.write(source, [(str(order["order"]), json.dumps(order)) for order in ORDERS])
        command, environment = python_program(f"compat_tests.applications.{module}", requirement)
        command += [server.bootstrap_servers, source, sink, group]
        with Process(command, tmp_path / f"{module}.log", environment=environment) as application:
            application.until(lambda: observer.has_caught_up(group, source), "it had committed every order")
            application.until(lambda: len(observer.read(sink)) >= len(ORDERS), "it had written every result")
        return observer.read(sink)

    return run


def test_faststream(results_of):
    receipts = [json.loads(record.value) for record in results_of("faststream_receipts", "faststream[kafka]==0.7.8")]

    receipts.sort(key=lambda receipt: receipt["order"])
    assert receipts == [{"order": order["order"], "total": 3 * order["quantity"]} for order in ORDERS]


def test_quix_streams(results_of):
    totals, quantities = defaultdict(list), defaultdict(list)
    for record in results_of("quix_totals", "quixstreams==3.28.1"):
        totals[record.key].append(int(record.value))

    for order in ORDERS:
        quantities[order["customer"]].append(order["quantity"])
    assert totals == {customer: list(accumulate(each)) for customer, each in quantities.items()}
