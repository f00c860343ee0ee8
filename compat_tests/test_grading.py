"""Each client's program keeps the contract of `odradek grade`."""

import math

import pytest

from compat_tests.clients.grades import FAULTS, GRADED, measure


@pytest.mark.soak
@pytest.mark.parametrize("verb", FAULTS)
@pytest.mark.parametrize("name", [client.name for client in GRADED])
def test_a_worker_keeps_its_promises_under_the_first_faults(name, verb, tmp_path):
    result = measure(name, verb, 2, tmp_path, math.inf)  # the first need not fire
    assert (result["not_graded"], result["accusations"], result["faults"] > 0) == (None, [], True)
