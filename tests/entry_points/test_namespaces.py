"""A broker that listens on all interfaces, as containers see it. Both ends live in namespaces that the test makes."""

import os
import sys
from contextlib import ExitStack

import pytest

from tests.entry_points.programs import ODRADEK, output_of, serving

pytestmark = [pytest.mark.toolchain, pytest.mark.skipif(sys.platform != "linux", reason="needs network namespaces")]

BROKER_ADDRESS, CLIENT_ADDRESS = "192.0.2.1", "192.0.2.2"
CLIENT = """\
import sys
from confluent_kafka import Consumer, Producer

address, value = sys.argv[1:]
producer = Producer({"bootstrap.servers": address})
producer.produce("t", value)
assert producer.flush(30) == 0
print(*{broker.host for broker in producer.list_topics(timeout=30).brokers.values()})

consumer = Consumer({"bootstrap.servers": address, "group.id": "g", "auto.offset.reset": "earliest"})
consumer.subscribe(["t"])
print(consumer.poll(30).value().decode())
consumer.close()
"""


@pytest.fixture
def machines():
    """Two namespaces, joined by a cable and by nothing else. Gives the words that run a command in each."""
    server, client = f"odradek-{os.getpid()}-server", f"odradek-{os.getpid()}-client"
    with ExitStack() as stack:
        for name in (server, client):
            output_of("ip", "netns", "add", name)
            stack.callback(output_of, "ip", "netns", "delete", name)
        output_of("ip", "-n", server, "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", client)
        for name, address in ((server, BROKER_ADDRESS), (client, CLIENT_ADDRESS)):
            output_of("ip", "-n", name, "address", "add", f"{address}/24", "dev", "cable")
            for device in ("lo", "cable"):
                output_of("ip", "-n", name, "link", "set", device, "up")
        yield ("ip", "netns", "exec", server), ("ip", "netns", "exec", client)


def test_each_client_is_told_the_address_that_it_dialled(machines, tmp_path):
    on_server, on_client = machines
    flags = ("--ephemeral", "--brokers", 2, "--topic", "t", "--set", "listeners=PLAINTEXT://:9092")
    with serving(tmp_path, *flags, program=(*on_server, *ODRADEK)) as process:
        for machine, host, value in ((on_client, BROKER_ADDRESS, "far"), (on_server, "127.0.0.1", "near")):
            printed = output_of(*machine, sys.executable, "-c", CLIENT, f"{host}:9092", value, timeout=100)
            assert printed.split() == [host, value]
    assert "Behind port mapping" in process.log.read_text()
