import os
import sys

import pytest

from compat_tests.chaos.run import run_chaos
from compat_tests.workload import sizes

pytestmark = [pytest.mark.toolchain, pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGSTOP")]


@sizes("faults", 4, 100)
def test_three_processes_keep_their_promises_under_faults(faults, tmp_path, pytestconfig):
    if pytestconfig.getoption("bootstrap_server") or pytestconfig.getoption("reference_kafka"):
        pytest.skip("starts its own Odradek brokers")
    violations = run_chaos(tmp_path, faults, seed=int(os.environ.get("CHAOS_SEED", "0")))
    assert not violations[:10], f"the logs and the history are in {tmp_path}"
