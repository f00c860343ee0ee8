"""What the Dockerfile, the compose file and the CI job would run, without Docker.

Network namespaces stand for the host and two containers, and a small relay for the published ports.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from odradek.wire.messages.metadata import MetadataRequest
from tests.entry_points.programs import output_of, run, serving
from tests.entry_points.test_namespaces import CLIENT
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.toolchain, pytest.mark.skipif(sys.platform != "linux", reason="needs network namespaces")]

ROOT = Path(__file__).parents[2]
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
# The broker's addresses. Neither client can reach the one that the other side uses.
FROM_HOST, FROM_APP = "192.0.2.1", "198.51.100.1"

RELAY = """\
import asyncio, functools, sys

async def copy(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()

async def relay(port, reader, writer):
    far_reader, far_writer = await asyncio.open_connection(sys.argv[1], port)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

async def main():
    for pair in sys.argv[2:]:
        outside, inside = pair.split(":")
        await asyncio.start_server(functools.partial(relay, inside), "127.0.0.1", outside)
    print("listening", flush=True)
    await asyncio.Future()

asyncio.run(main())
"""


@pytest.fixture
def places():
    """The words that run a command on the host, in the broker's container and in another."""
    names = {place: f"odradek-{os.getpid()}-{place}" for place in ("host", "kafka", "app")}
    with ExitStack() as stack:
        for name in names.values():
            output_of("ip", "netns", "add", name)
            stack.callback(output_of, "ip", "netns", "delete", name)
            output_of("ip", "-n", name, "link", "set", "lo", "up")
        for place, address in (("host", FROM_HOST), ("app", FROM_APP)):
            cable = f"to-{place}"
            peer = ("peer", "name", cable, "netns", names[place])
            output_of("ip", "-n", names["kafka"], "link", "add", cable, "type", "veth", *peer)
            for name, own in ((names["kafka"], address), (names[place], address[:-1] + "2")):
                output_of("ip", "-n", name, "address", "add", f"{own}/24", "dev", cable)
                output_of("ip", "-n", name, "link", "set", cable, "up")
        yield {place: ("ip", "netns", "exec", name) for place, name in names.items()}


@contextmanager
def background(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def container(inside, arguments, root):
    """The image's entry point, once its health check passes. Its absolute paths are moved under `root`."""
    dockerfile = (ROOT / "Dockerfile").read_text()

    def words_after(instruction):
        words = json.loads(re.search(rf"^{instruction} .*?(\[.*\])$", dockerfile, re.MULTILINE)[1])
        return [f"{root}{word}" if word.startswith("/") else word for word in words]

    source, target = re.search(r"^COPY (\S+\.properties) /(\S+)$", dockerfile, re.MULTILINE).groups()
    for folder in (root / "dev/shm", (root / target).parent):
        folder.mkdir(parents=True)
    (root / target).write_text((ROOT / source).read_text().replace("=/", f"={root}/"))
    with background(*inside, *words_after("ENTRYPOINT"), *arguments, env=os.environ | {"PATH": PATH}) as process:
        wait_until(lambda: process.poll() is not None or run(*words_after("HEALTHCHECK")).returncode == 0, 100)
        yield
    assert process.returncode == 0


def compose_service():
    service = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]["kafka"]
    (ports,) = service["ports"]
    outside, inside = (range(int(ends[:4]), int(ends[-4:]) + 1) for ends in ports.split(":")[1:])
    return service["command"], dict(zip(outside, inside, strict=True))


@pytest.mark.parametrize(
    ("arguments", "published"),
    [compose_service(), (["--set", "advertised.listeners=HOST://127.0.0.1:29092"], {29092: 9092})],
    ids=["compose", "another port"],
)
def test_the_host_and_other_containers_are_each_told_an_address_that_works(places, tmp_path, arguments, published):
    relay = (sys.executable, "-c", RELAY, FROM_HOST, *(f"{outside}:{inside}" for outside, inside in published.items()))
    with (
        container(places["kafka"], arguments, tmp_path),
        background(*places["host"], *relay, stdout=subprocess.PIPE) as relaying,
    ):
        assert relaying.stdout.readline()
        for place, address, told in (
            ("host", f"localhost:{min(published)}", "127.0.0.1"),
            ("app", f"{FROM_APP}:19092", FROM_APP),
        ):
            printed = output_of(*places[place], sys.executable, "-c", CLIENT, address, place, timeout=100)
            assert printed.split() == [told, place]
    assert (tmp_path / "data/odradek.json").exists()


def test_health_checks_that_call_kafkas_tools_pass_only_while_the_broker_runs(tmp_path):
    def check(tool, *words):
        if not (link := tmp_path / tool).exists():
            link.symlink_to(ROOT / "docker/kafka-tool")
        address = server.ready["bootstrap_servers"]
        return run(link, *words, "--bootstrap-server", address, env=os.environ | {"PATH": PATH}).returncode

    with serving(tmp_path, "--ephemeral", "--port", 0) as server:
        assert check("kafka-topics.sh", "--list") == check("kafka-broker-api-versions") == 0
        assert check("kafka-cluster.sh", "cluster-id") == check("kafka-configs", "--describe", "--broker", 1) == 0
    assert check("kafka-broker-api-versions", "--timeout", 0.2) != 0


def test_the_steps_of_the_ci_job_start_and_stop_a_broker(tmp_path):
    page = (ROOT / "docs/operations.md").read_text(encoding="utf-8")
    _, start, _, stop = (step["run"] for step in yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]))
    variables = os.environ | {"PATH": PATH, "GITHUB_ENV": "variables", "ODRADEK_RUN_DIR": str(tmp_path / "run")}
    try:
        output_of("bash", "-ec", start, cwd=tmp_path, env=variables)
        address = (tmp_path / "variables").read_text().strip().removeprefix("KAFKA_BOOTSTRAP_SERVERS=")
        with RawClient(address) as client:
            assert [topic.name for topic in client.request(MetadataRequest(topics=None)).topics] == ["orders"]
    finally:
        assert "Stopping" in output_of("bash", "-ec", stop, cwd=tmp_path, env=variables)
