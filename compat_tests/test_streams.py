"""Kafka Streams, with a repartition, a state store and exactly_once_v2."""

import random
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from compat_tests.clients.builds import java_classes
from compat_tests.observer import unique
from compat_tests.process import Process
from compat_tests.reference import java_command
from compat_tests.workload import sizes

pytestmark = pytest.mark.toolchain

SOURCE = Path(__file__).parent / "applications" / "WordCount.java"


@sizes("lines", 300, 10_000)
def test_counts_are_right_and_outlive_the_local_state(server, observer, tmp_path, lines):
    source, sink = observer.create_topic("lines", 3), observer.create_topic("counts", 3)
    application = unique("word-count")
    repartition = f"{application}-words-repartition"
    settings = {
        "bootstrap.servers": server.bootstrap_servers,
        "application.id": application,
        "state.dir": tmp_path / "state",
        "repartition.purge.interval.ms": 200,
        "group.instance.id": "only",  # or the second run waits for the first one's session to time out
    }
    arguments = [source, sink, *(f"{name}={value}" for name, value in settings.items())]
    # RocksDB unpacks its library into the temporary folder, and a killed JVM leaves it there.
    options = [f"-Djava.io.tmpdir={tmp_path}"]
    command = java_command("WordCount", *arguments, options=options, extra_classpath=[java_classes(SOURCE)])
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
            counts = defaultdict(list)
            for record in streams.until(all_counted, "it had counted every word", 120):
                counts[record.key].append(int(record.value))
            assert counts == {word: list(range(1, total + 1)) for word, total in expected.items()}
            streams.until(lambda: any(observer.start_offsets(repartition).values()), "it had purged what it had read")
        shutil.rmtree(tmp_path / "state")

    assert observer.topic_setting(f"{application}-counts-changelog", "cleanup.policy") == "compact"
