"""Kafka Streams, with a repartition, a state store and exactly_once_v2, under the classic and the streams protocol."""

import random
import shutil
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import pytest

import odradek
from compat_tests.clients.builds import java_classes
from compat_tests.observer import unique
from compat_tests.process import Process
from compat_tests.reference import java_command, run_tool
from compat_tests.workload import sizes
from odradek.coordinator.groups.streams.tasks import tasks_in
from tests.support.streams import Coordinator, set_group_settings

pytestmark = pytest.mark.toolchain

SOURCE = Path(__file__).parent / "applications" / "WordCount.java"
IN_MEMORY_PLUG_IN = "org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin"


def word_count(application, source, sink, folder, settings):
    settings = {"application.id": application} | settings
    arguments = [source, sink, *(f"{name}={value}" for name, value in settings.items())]
    # RocksDB unpacks its library into the temporary folder, and a killed JVM leaves it there.
    options = [f"-Djava.io.tmpdir={folder}"]
    return java_command("WordCount", *arguments, options=options, extra_classpath=[java_classes(SOURCE)])


def counts_in(records):
    counts = defaultdict(list)
    for record in records:
        counts[record.key].append(int(record.value))
    return counts


def each_step_once(totals):
    return {word: list(range(1, total + 1)) for word, total in totals.items()}


@sizes("lines", 300, 10_000)
def test_counts_are_right_and_outlive_the_local_state(server, observer, tmp_path, lines):
    source, sink = observer.create_topic("lines", 3), observer.create_topic("counts", 3)
    application = unique("word-count")
    repartition = f"{application}-words-repartition"
    settings = {
        "bootstrap.servers": server.bootstrap_servers,
        "state.dir": tmp_path / "state",
        "repartition.purge.interval.ms": 200,
        "group.instance.id": "only",  # or the second run waits for the first one's session to time out
    }
    command = word_count(application, source, sink, tmp_path, settings)
    chance = random.Random(lines)
    expected = Counter()

    def all_counted():
        records = observer.read(sink)
        return records if len(records) >= expected.total() else None

    for _run in ("from nothing", "from the changelog"):
        text = [[f"word{chance.randrange(40)}" for _ in range(5)] for _ in range(lines)]
        observer.write(source, [(str(at), " ".join(words)) for at, words in enumerate(text)])
        expected.update(word for words in text for word in words)

        with Process(command, tmp_path / "streams.log") as streams:
            streams.until(lambda: observer.has_caught_up(application, source), "it had read every line", 120)
            assert counts_in(streams.until(all_counted, "it had counted every word", 120)) == each_step_once(expected)
            streams.until(lambda: any(observer.start_offsets(repartition).values()), "it had purged what it had read")
        shutil.rmtree(tmp_path / "state")

    assert observer.topic_setting(f"{application}-counts-changelog", "cleanup.policy") == "compact"


def test_counts_are_right_while_instances_come_and_go(server, observer, tmp_path):
    source, sink = observer.create_topic("lines", 4), observer.create_topic("counts", 2)
    application, address = unique("word-count"), server.bootstrap_servers
    set_group_settings(address, application, standbys=1, heartbeat_ms=200, session_ms=5000)
    chance, expected = random.Random(0), Counter()

    def start(port):
        (folder := tmp_path / str(port)).mkdir()
        settings = {
            "bootstrap.servers": address,
            "group.protocol": "streams",
            "application.server": f"localhost:{port}",
        }
        command = word_count(application, source, sink, folder, settings)
        return running.enter_context(Process(command, folder / "streams.log", output=folder / "owners"))

    def write_lines():
        text = [[f"word{chance.randrange(40)}" for _ in range(5)] for _ in range(20)]
        observer.write(source, [(str(at), " ".join(words)) for at, words in enumerate(text)])
        expected.update(word for words in text for word in words)

    def settled(*ports):
        """Write lines until these instances share the tasks, and each of the four with state has a standby."""
        write_lines()
        group = coordinator.describe()
        members = {member.user_endpoint.port: member.assignment for member in group.members}
        standbys = sum(len(tasks_in(each.standby_tasks)) for each in members.values())
        is_settled = (group.group_state, sorted(members), standbys) == ("Stable", [*ports], 4 * (len(ports) > 1))
        return members if is_settled else None

    def all_counted():
        records = observer.read(sink)
        return records if len(records) >= expected.total() else None

    with ExitStack() as running:
        coordinator = running.enter_context(Coordinator(address, application))
        first, second = start(1), start(2)
        members = first.until(lambda: settled(1, 2), "both had their tasks", 120)
        owners = {task: port for port, each in members.items() for task in tasks_in(each.active_tasks)}
        told = ", ".join(f"{task.partition}={port}" for task, port in sorted(owners.items()) if task.subtopology == "1")
        for instance in (first, second):
            instance.until(lambda one=instance: f"{{{told}}}" in one.output.read_text(), "it knew where the state is")
        first.until(lambda: write_lines() or observer.committed(application, source), "it had begun to count", 120)

        first.kill()
        third = start(3)
        third.until(lambda: settled(2, 3), "it had taken the place of the first", 120)
        second.stop()
        third.until(lambda: settled(3), "it had all the tasks", 120)

        third.until(lambda: observer.has_caught_up(application, source), "it had read every line", 120)
        assert counts_in(third.until(all_counted, "it had counted every word", 120)) == each_step_once(expected)

    assert observer.topic_setting(f"{application}-counts-changelog", "cleanup.policy") == "compact"


@pytest.mark.soak
def test_as_a_service_it_gives_no_findings_and_describes_its_topology(tmp_path):
    config = {
        "group.streams.min.heartbeat.interval.ms": 200,
        "group.streams.heartbeat.interval.ms": 200,
        "group.streams.num.standby.replicas": 1,
        "group.streams.topology.description.plugin.class": IN_MEMORY_PLUG_IN,
    }
    command = word_count("app", "lines", "counts", tmp_path, {"group.protocol": "streams", "num.stream.threads": 2})
    with odradek.Cluster(config=config) as cluster:
        cluster.create_topic("lines", partitions=4)
        cluster.create_topic("counts")

        def count_with(threads):
            for partition in range(4):
                cluster.produce("lines", "one two three", partition=partition)
            cluster.wait_for_group("app", threads, timeout=120)
            cluster.wait_for_zero_lag("app", timeout=120)

        with cluster.service(command, instances=2) as service:
            count_with(4)
            service.kill()
            count_with(4)
            service.scale(1)
            count_with(2)
            arguments = ("--bootstrap-server", cluster.bootstrap_servers, "--describe", "--group", "app", "--topology")
            assert "Processor: count (stores: [counts])" in run_tool("streams-groups", *arguments)
        assert cluster.findings("warning") == []


@pytest.mark.soak
def test_it_gets_its_tasks_although_the_answer_that_brought_them_was_lost(tmp_path):
    config = {
        "group.streams.min.heartbeat.interval.ms": 200,
        "group.streams.heartbeat.interval.ms": 200,
        "group.streams.initial.rebalance.delay.ms": 0,
        "group.streams.assignment.interval.ms": 0,
    }
    command = word_count("app", "lines", "counts", tmp_path, {"group.protocol": "streams"})
    with odradek.Cluster(config=config, topics=["lines", "counts"]) as cluster:
        cluster.produce("lines", "one two three")
        # The first heartbeat has the internal topics created, so tasks come with the second.
        lost = cluster.fault("StreamsGroupHeartbeat", disconnect="after", nth=2, times=2)
        with cluster.service(command):
            cluster.wait_for_records("counts", timeout=120)
        assert lost.hits == 2
