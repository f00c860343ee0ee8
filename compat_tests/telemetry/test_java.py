"""The metrics of Java's clients, as a test reads them."""

import subprocess
from pathlib import Path

import pytest

import odradek
from compat_tests.clients.builds import java_classes
from compat_tests.reference.artifacts import java_command
from tests.support.waiting import wait_until


@pytest.mark.toolchain
def test_what_java_pushes_adds_up_to_what_it_did():
    classes = java_classes(Path(__file__).with_name("Pushing.java"))

    def total(name, instance_id):
        values = [each for each in cluster.client_metrics(f"org.apache.kafka.{name}") if each.kind == "delta"]
        assert {each.client_instance_id for each in values} <= {instance_id}
        return sum(each.value for each in values if "topic" not in each.labels)

    with odradek.Cluster(topics=["orders"]) as cluster:
        cluster.subscribe_to_client_metrics(interval=0.5)
        command = java_command("Pushing", cluster.bootstrap_servers, extra_classpath=[classes])
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
            try:
                producer, consumer = program.stdout.readline().split()
                wait_until(lambda: total("producer.record.send.total", producer) == 10)
                wait_until(lambda: total("consumer.fetch.manager.records.consumed.total", consumer) == 10)
                program.communicate("stop\n", timeout=60)
            finally:
                program.kill()
        assert cluster.client_metrics("org.apache.kafka.consumer.", limit=1)[0].labels["group_id"] == "billing"
        assert cluster.findings() == []
