"""The example at the top of docs/share-groups.md, with only its address changed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs" / "share-groups.md"
QUICK = {"group.share.min.heartbeat.interval.ms": 100, "group.share.heartbeat.interval.ms": 100}


@pytest.mark.toolchain
def test_the_first_example_does_what_the_page_says(start_cluster):
    cluster = start_cluster(config=QUICK)
    text = PAGE.read_text(encoding="utf-8").replace("localhost:9092", cluster.bootstrap_servers)
    commands, program = (re.search(rf"(?s)```{kind}\n(.*?)```", text)[1] for kind in ("sh", "python"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "KAFKA_BOOTSTRAP_SERVERS": cluster.bootstrap_servers}
    subprocess.run(["sh", "-ec", commands], check=True, env=environment)
    with subprocess.Popen([sys.executable, "-uc", program], stdout=subprocess.PIPE, text=True) as worker:
        try:
            cluster.wait_for_zero_lag("workers")
        finally:
            worker.kill()
        printed = worker.stdout.read().splitlines()
    assert sorted(printed) == [
        "b'broken' delivery 1",
        "b'resize' delivery 1",
        *(f"b'slow' delivery {count}" for count in range(1, 6)),
    ]
