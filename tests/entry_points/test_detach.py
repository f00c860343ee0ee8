"""`odradek serve --detach`, `odradek stop`, and the flags for HTTP and logs."""

import json
import os
import socket
import subprocess
import sys
import threading

import msgspec
import pytest
from click.testing import CliRunner

from odradek.cli import main
from odradek.cli.detached_records import Record, path_key, read_records, write_record
from tests.entry_points.programs import ODRADEK, run
from tests.support.web import Web

TOKEN = "a-token-of-some-length"


def stop(*flags):
    return CliRunner().invoke(main, ["stop", *map(str, flags)], catch_exceptions=False)


@pytest.fixture(autouse=True)
def run_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ODRADEK_RUN_DIR", str(tmp_path / "run"))
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "run"
    stop("--all")


@pytest.mark.toolchain
def test_it_answers_when_detach_returns_and_has_gone_when_stop_returns(tmp_path, run_folder, monkeypatch):
    (tmp_path / "queue.py").write_text("raise SystemExit('a module of the user was imported')")
    (tmp_path / "token").write_text(TOKEN + "\r\n", encoding="utf-8-sig")
    flags = [
        "--port",
        0,
        "--topic",
        "orders",
        "--ready-file",
        "ready.json",
        "--log-format",
        "json",
        "--log-file",
        "log",
    ]
    done = run(*ODRADEK, "serve", "--detach", *flags, "--http-port", 0, "--http-token-file", "token", "--no-journal")
    assert done.returncode == 0, done.stderr
    ready = json.loads((tmp_path / "ready.json").read_text())
    assert done.stdout == ready["bootstrap_servers"] + "\n"
    web = Web(ready["http_url"], TOKEN)
    assert [topic["name"] for topic in web.do("list-topics")] == ["orders"]
    assert web.post("reset").status == 403
    assert web.post("read-findings").status == 422

    (record,) = read_records()
    write_record(msgspec.structs.replace(record, secret="0" * len(record.secret)))
    assert "did not accept the secret" in stop().output
    write_record(record)
    monkeypatch.chdir(run_folder)
    for flags in ([], ["--data-dir", "other"], ["--port", 1]):
        refused = stop(*flags)
        assert refused.exit_code == 1 and ready["bootstrap_servers"] in refused.output
    assert web.get("/health").status == 200

    assert stop("--data-dir", "../odradek-data").output == f"Stopped Odradek at {ready['bootstrap_servers']}\n"
    with pytest.raises(ConnectionRefusedError):
        web.connect()
    assert not (tmp_path / "ready.json").exists() and not list(run_folder.iterdir())
    said = done.stderr + (tmp_path / "log").read_text()
    events = [json.loads(line) for line in said.splitlines()]
    assert TOKEN not in said
    assert any(event.get("broker") == 1 and event["level"] == "info" for event in events)
    again = stop()
    assert (again.exit_code, again.output) == (0, "No detached server is running.\n")


def test_a_start_that_fails_says_why_and_leaves_nothing(tmp_path, run_folder):
    done = run(*ODRADEK, "serve", "--detach", "--port", 0, "--http-port", 0, "--http-host", "0.0.0.0")
    assert (done.returncode, done.stdout) == (1, "")
    assert "needs --http-token-file" in done.stderr and "Traceback" not in done.stderr
    assert not list(run_folder.iterdir()) and not (tmp_path / "odradek-data").exists()


@pytest.mark.parametrize("greeting", [None, b"220 another program is ready\r\n", b""], ids=["free", "talks", "silent"])
def test_whoever_has_the_id_and_the_port_of_a_dead_server_is_left_alone(greeting):
    heard = []

    def stranger():
        with listener.accept()[0] as line:
            line.sendall(greeting)
            heard.append(line.recv(100))

    waits = [sys.executable, "-c", "input()"]
    with socket.socket() as listener, subprocess.Popen(waits, stdin=subprocess.PIPE) as bystander:
        listener.bind(("127.0.0.1", 0))
        thread = threading.Thread(target=stranger, daemon=True)
        if greeting is not None:
            listener.listen()
            thread.start()
        places = {"started_in": path_key("."), "data_dir": b"", "ready_file": None, "bootstrap_servers": "localhost:1"}
        write_record(Record(id="a" * 16, secret="s", stop_port=listener.getsockname()[1], pid=bystander.pid, **places))
        if greeting is None:
            assert stop("--port", 2).output == "No detached server is running.\n"
        result = stop("--timeout", 1 if greeting == b"" else 60)
        bystander.communicate(b"\n")
    assert bystander.returncode == 0
    if greeting is not None:
        thread.join()
        assert heard == [b""]
    if greeting == b"":  # it might as well be our server, suspended
        assert result.exit_code == 1 and len(read_records()) == 1
    else:
        assert result.exit_code == 0 and "no longer running" in result.output and not read_records()


@pytest.mark.skipif(os.name == "nt", reason="needs Unix permissions")
def test_a_folder_that_others_can_write_to_is_not_believed(run_folder):
    run_folder.mkdir()
    run_folder.chmod(0o777)
    result = stop()
    assert result.exit_code == 1 and "only you can write to" in result.output


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--allow-test-controls"], "need --http-port"),
        (["--http-port", "0", "--http-token-file", ""], "--http-token-file is empty"),
        (["--http-port", "0", "--http-host", ""], "--http-host is empty"),
        (["--log-file", "log"], "needs --detach"),
    ],
)
def test_flags_that_would_do_nothing_or_harm_are_refused(flags, cause):
    result = CliRunner().invoke(main, ["serve", *flags])
    assert result.exit_code == 2 and cause in result.output
