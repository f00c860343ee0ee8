"""The README's examples on the lowest versions and the newest Python, and wheels for the systems that users have."""

import json
import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests.entry_points.programs import output_of, run, serving
from tests.entry_points.test_installing import ROOT, copy_of_the_project
from tests.entry_points.test_manual import examples
from tests.support.web import Web

pytestmark = [pytest.mark.toolchain, pytest.mark.timeout(900)]

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
SYSTEMS = {
    "macos-11-arm": "macosx_11_0_arm64",
    "macos-10.15-intel": "macosx_10_15_x86_64",
    "alpine": "musllinux_1_2_x86_64",
    "alpine-arm": "musllinux_1_2_aarch64",
    "glibc-2.17": "manylinux2014_x86_64",
    "glibc-2.17-arm": "manylinux2014_aarch64",
    "windows": "win_amd64",
}
ALWAYS_CHECKED = {("macos-11-arm", "3.11"), ("alpine", "3.14")}


@pytest.mark.parametrize(
    ("system", "python"),
    [
        pytest.param(system, python, marks=() if (system, python) in ALWAYS_CHECKED else pytest.mark.soak)
        for system in SYSTEMS
        for python in PYTHONS
    ],
)
def test_every_required_dependency_has_a_wheel(system, python, tmp_path):
    # pip reads markers for the system that it runs on, and trio needs cffi on Windows.
    wanted = [*PROJECT["dependencies"], *["cffi"] * (system == "windows")]
    target = ["--python-version", python, "--platform", SYSTEMS[system]]
    output_of(*PIP, "download", "--only-binary", ":all:", *target, "--dest", tmp_path, *wanted, timeout=800)
    assert len(list(tmp_path.glob("*.whl"))) >= len(wanted)


def check_the_readme(python, folder, *pins):
    """Install for this Python, and run the README's script, its commands, its ports and its test."""
    output_of(python, "-m", "venv", folder / "venv")
    scripts = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    project = copy_of_the_project(folder / "project", symlinks=True)
    wanted = [f"{project}[all]", "pytest", "kafka-python", *pins]
    output_of(scripts / "python", "-m", "pip", "install", "--no-compile", "--prefer-binary", *wanted, timeout=800)
    shutil.rmtree(project)
    for example in examples("README.md"):
        output_of(scripts / "python", "-c", example, cwd=folder)
    flags = ("--ephemeral", "--port", 0, "--http-port", 0, "--registry-port", 0)
    with serving(folder, *flags, program=[scripts / "odradek"]) as process:
        there = {"env": os.environ | {"KAFKA_BOOTSTRAP_SERVERS": process.ready["bootstrap_servers"]}}
        output_of(scripts / "odradek", "produce", "orders", input="one teapot\n", **there)
        assert output_of(scripts / "odradek", "consume", "orders", "--exit-at-end", **there) == "one teapot\n"
        assert "orders" in output_of(scripts / "odradek", "topics", "list", **there)
        assert Web(process.ready["http_url"]).get("/").status == 200
        registry = Web(process.ready["schema_registry_url"])
        schemas = {"AVRO": '"string"', "JSON": '{"pattern": "^a"}', "PROTOBUF": 'syntax = "proto3"; message Order {}'}
        for kind, schema in schemas.items():
            body = json.dumps({"schemaType": kind, "schema": schema})
            reply = registry.send("POST", f"/subjects/{kind}/versions", body, {"Content-Type": "application/json"})
            assert reply.status == 200, reply
    (folder / "seed.yaml").write_text("topics: {orders: 1}")
    (folder / "billing.py").write_text(WORKER)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    (folder / "test_billing.py").write_text(
        LEDGER + re.search(r"(?s)```python\n(def test_each_order.*?)```", readme)[1]
    )
    done = run(scripts / "python", "-m", "pytest", "test_billing.py", cwd=folder)
    assert " 1 passed" in done.stdout, done.stdout + done.stderr


WORKER = """\
import json, os, sys
from kafka import KafkaConsumer

address = os.environ["KAFKA_BOOTSTRAP_SERVERS"]
consumer = KafkaConsumer("orders", bootstrap_servers=address, group_id="billing", auto_offset_reset="earliest")
for order in consumer:
    with open(sys.argv[1], "a") as ledger:
        print(json.loads(order.value)["id"], file=ledger)
    consumer.commit()
"""
LEDGER = """\
import sys, pytest

pytestmark = pytest.mark.kafka_cluster(seed="seed.yaml")

@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger"

"""


def test_the_readme_on_the_lowest_versions(tmp_path):
    extras = [each for name, own in PROJECT["optional-dependencies"].items() if name != "dev" for each in own]
    lowest = [each.replace(">=", "==") for each in (*PROJECT["dependencies"], *extras) if ">=" in each]
    check_the_readme(sys.executable, tmp_path, *lowest)


def newest_python():
    """That of NEWEST_PYTHON, which .ci/run sets if it can fetch one, or else the newest on the PATH or in pyenv."""
    if named := os.environ.get("NEWEST_PYTHON"):
        return named
    folders = [*map(Path, os.get_exec_path()), *Path.home().glob(".pyenv/versions/*/bin")]
    found = [path for folder in folders for path in folder.glob("python3.*") if path.suffix[1:].isdigit()]
    found.sort(key=lambda path: int(path.suffix[1:]), reverse=True)
    return next((path for path in found if run(path, "-c", "import venv").returncode == 0), sys.executable)


def test_the_readme_on_the_newest_python(tmp_path):
    check_the_readme(newest_python(), tmp_path)
