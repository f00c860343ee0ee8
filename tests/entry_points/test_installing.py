"""The package as a user gets it: installed outside the checkout, beside modules that share our folders' names."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.entry_points.programs import output_of, serving
from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.raw import RawClient

pytestmark = [pytest.mark.toolchain, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
USERS_SCRIPT = """\
import broker, coordinator, storage, wire
import odradek

with odradek.Cluster(brokers=2) as cluster:
    cluster.create_topic("t", replication_factor=2)
    assert len(cluster.wait_for_isr("t").isr) == 2
assert broker.MINE and coordinator.MINE and storage.MINE and wire.MINE
print(odradek.__file__)
"""


def copy_of_the_project(target, *, symlinks):
    """Git for Windows checks a symbolic link out as a small file."""
    for name in output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        source, copy = ROOT / name, target / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() and symlinks:
            copy.symlink_to(source.readlink())
        elif source.is_symlink():
            copy.write_text(str(source.readlink()))
        elif source.is_file():
            shutil.copy(source, copy)
    return target


def check_that_it_serves(requirement, folder, **options):
    scripts = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    output_of(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    output_of(
        sys.executable, "-m", "pip", "--python", scripts / "python", "install", requirement, timeout=800, **options
    )
    service = folder / "service"
    service.mkdir()
    for name in ("broker", "coordinator", "storage", "wire"):
        (service / f"{name}.py").write_text("MINE = True\n")
    (service / "main.py").write_text(USERS_SCRIPT)
    assert Path(output_of(scripts / "python", "main.py", cwd=service).strip()).is_relative_to(folder / "venv")
    with (
        serving(service, "--port", 0, "--topic", "t", program=[scripts / "odradek"]) as process,
        RawClient(process.ready["bootstrap_servers"]) as client,
    ):
        response = client.request(produce_request("t", batch(b"one teapot")), BY_NAME)
        assert response.responses[0].partition_responses[0].error_code == 0
    (segment,) = service.glob("odradek-data/broker-1/t-0/*.log")
    assert b"one teapot" in segment.read_bytes()


def test_a_wheel_built_from_the_source_archive_has_one_import_name_and_serves(tmp_path):
    project = copy_of_the_project(tmp_path / "project", symlinks=True)
    output_of(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", project, timeout=800)
    shutil.rmtree(project)
    (wheel,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"odradek"}
    assert "odradek/py.typed" in names
    assert any(name.endswith((".so", ".pyd")) for name in names)
    check_that_it_serves(wheel, tmp_path)


def test_a_git_url_serves_without_symbolic_links_and_without_a_compiler(tmp_path):
    project = copy_of_the_project(tmp_path / "project", symlinks=False)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Everything"]):
        output_of(*git, *arguments, cwd=project)
    check_that_it_serves(f"git+{project.as_uri()}", tmp_path, env={**os.environ, "CC": "false"})
    assert list(tmp_path.glob("venv/**/odradek/**/*.so")) == []
