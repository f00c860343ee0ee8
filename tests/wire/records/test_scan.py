"""The compiled record check and the Python one are the same function."""

import os
import subprocess
import sys
from random import Random

import pytest

from odradek.wire.records.record import Record, write_record
from odradek.wire.records.scan import scan_in_python
from tests.wire.samples import damaged

TIMES = (-(2**63), -2, -1, 0, 1, 1000, 1_700_000_000_000, 2**63 - 1)


def outcome(scan, *arguments):
    try:
        return scan(*arguments)
    except (ValueError, OverflowError) as error:
        return repr(error)


def random_case(random):
    def blob():
        return random.choice((None, b"", b"x", bytes(70)))

    base_timestamp, count = random.choice(TIMES), random.randint(0, 4)
    body = b""
    for index in range(count):
        record = Record(blob(), blob(), [("h", blob())] * random.choice((0, 0, 1, 2)), random.choice(TIMES))
        body += write_record(record, random.choice((index, index, index, -1, 2**31 - 1)), base_timestamp)
    if random.random() < 0.6:
        body = damaged(body, random)
    if random.random() < 0.1:
        count = random.choice((-1, count + 1, 2**31 - 1))
    earliest, latest = sorted(random.choices(TIMES, k=2))
    max_offenders, max_headers = random.choices((0, 2, 100, 100), k=2)
    return body, count, base_timestamp, earliest, latest, random.random() < 0.5, max_offenders, max_headers


@pytest.mark.parametrize("rounds", [5000, pytest.param(1_000_000, marks=pytest.mark.soak)])
def test_the_twins_agree(rounds):
    compiled = pytest.importorskip("odradek.wire.records._scan", reason="installed without a compiler")
    random = Random(0)
    well_formed = 0
    for _ in range(rounds):
        case = random_case(random)
        expected = outcome(scan_in_python, *case)
        assert outcome(compiled.scan, *case) == expected, case
        well_formed += isinstance(expected, tuple)
    assert 0.2 < well_formed / rounds < 0.8


def test_the_environment_turns_the_compiled_twin_off():
    program = "from odradek.wire.records import scan; assert scan.scan_records is scan.scan_in_python"
    environment = os.environ | {"ODRADEK_PURE_PYTHON": "1"}
    assert subprocess.run([sys.executable, "-P", "-c", program], env=environment, check=False).returncode == 0
