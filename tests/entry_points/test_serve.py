import signal
import sys
from pathlib import Path

import pytest

from odradek.cli.logs import printable
from odradek.wire.messages.metadata import MetadataRequest
from tests.entry_points.programs import ODRADEK, run, serving
from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.raw import RawClient

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends Unix signals")

KRAFT_FILE = """\
# Saved by Notepad.
process.roles=broker,controller
node.id=4
controller.quorum.voters=4@localhost:9093
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
advertised.listeners=PLAINTEXT://localhost:9092
log.dirs=from-the-file
num.partitions=2
num.partitons=9
default.replication.factor=2
"""


def metadata(process):
    with RawClient(process.ready["bootstrap_servers"]) as client:
        return client.request(MetadataRequest(topics=None))


def test_flags_beat_set_which_beats_the_file_and_ctrl_c_stops_cleanly(tmp_path):
    (tmp_path / "server.properties").write_text(KRAFT_FILE, encoding="utf-16", newline="\r\n")
    flags = ["--port", 0, "--brokers", 2, "--set", "num.partitions=3", "--topic", "plain", "--topic", "wide:5"]
    with serving(tmp_path, "server.properties", *flags) as process:
        seen = metadata(process)
        assert sorted(broker.node_id for broker in seen.brokers) == [4, 5]
        assert {f"{b.host}:{b.port}" for b in seen.brokers} == set(process.ready["bootstrap_servers"].split(","))
        assert {topic.name: len(topic.partitions) for topic in seen.topics} == {"plain": 3, "wide": 5}
        assert len(seen.topics[0].partitions[0].isr_nodes) == 2
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    log = process.log.read_text()
    assert f"ready at {process.ready['bootstrap_servers']}" in log
    assert f"Data: {tmp_path / 'from-the-file'}" in log
    assert "server.properties line 10: unknown setting 'num.partitons' is ignored; did you mean num.partitions?" in log
    assert log.count("WARNING") == 2, log
    assert len(list(tmp_path.glob("from-the-file/broker-*/.kafka_cleanshutdown"))) == 2
    assert not (tmp_path / "ready.json").exists()


def test_an_ephemeral_broker_leaves_nothing_after_sigterm(tmp_path):
    with serving(tmp_path, "--ephemeral", "--port", 0) as process:
        folder = Path(process.log.read_text().split("Data: ")[1].split(" (removed at exit)")[0])
        assert (folder / "odradek.json").exists()
    assert process.returncode == 0
    assert not folder.exists()
    assert [path.name for path in tmp_path.iterdir()] == ["serve.log"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--set", "num.partitions=\x1b[2J\n"], r"--set: Invalid value \x1b[2J for configuration num.partitions"),
        (["absent.properties"], "cannot read absent.properties"),
        (["--data-dir", "."], "is not Odradek's: it holds other files, such as 'notes.txt'"),
        (["--ephemeral", "--topic", "no spaces:1"], "--topic 'no spaces': INVALID_TOPIC_EXCEPTION"),
    ],
)
def test_a_failed_start_prints_one_line(tmp_path, arguments, said):
    (tmp_path / "notes.txt").touch()
    done = run(*ODRADEK, "serve", "--port", 0, "--log-level", "warning", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert said in line
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


FSYNC_FAILS_ON_REQUEST = """
import errno, os, runpy

def fsync(descriptor):
    if os.path.exists("broken"):
        raise OSError(errno.EIO, "Input/output error")

os.fsync = os.fdatasync = fsync
runpy.run_module("odradek", run_name="__main__")
"""


@pytest.mark.skipif(sys.platform == "darwin", reason="syncs with fcntl")
def test_the_process_ends_when_its_only_disk_fails(tmp_path):
    flags = ["--port", 0, "--topic", "t", "--set", "log.flush.interval.messages=1"]
    with serving(tmp_path, *flags, program=(sys.executable, "-P", "-c", FSYNC_FAILS_ON_REQUEST)) as process:
        (tmp_path / "broken").touch()
        with RawClient(process.ready["bootstrap_servers"]) as client:
            client.send(produce_request("t", batch(b"a")), BY_NAME)
            assert process.wait(30) == 1
    assert "has failed: fsync failed" in process.log.read_text().splitlines()[-1]
    assert not (tmp_path / "ready.json").exists()


def test_text_from_outside_cannot_forge_a_log_line_or_drive_the_terminal():
    assert printable("Zürich\n\x1b[0m\x9b\u202e") == r"Zürich\n\x1b[0m\x9b\u202e"
