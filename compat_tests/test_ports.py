import subprocess
import sys
from pathlib import Path

import pytest

from compat_tests import ports


def test_a_port_whose_server_is_not_up_is_given_to_nobody_else(monkeypatch):
    [port] = ports.free_ports(1)
    monkeypatch.setattr(ports, "_CANDIDATES", [port])
    with pytest.raises(OSError, match="found no 1 free ports"):
        ports.free_ports(1)
    elsewhere = f"from compat_tests import ports; ports._CANDIDATES = [{port}]; ports.free_ports(1)"
    done = subprocess.run([sys.executable, "-c", elsewhere], cwd=Path(__file__).parents[1], capture_output=True)
    assert b"found no 1 free ports" in done.stderr
