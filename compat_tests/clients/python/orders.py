"""Read a program's orders from its command line, and print its results."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace


def obey(*verbs):
    verb, job_file = sys.argv[1:]
    defaults = {"config": {}, "consumer_config": {}, "count": float("inf")}
    defaults["bootstrap"] = os.environ.get("KAFKA_BOOTSTRAP_SERVERS")
    job = SimpleNamespace(**defaults | json.loads(Path(job_file).read_bytes()))
    {function.__name__: function for function in verbs}[verb](job)


def print_records(records):
    """Flushes, so that whatever a killed consumer has committed, it has also printed."""
    for topic, partition, offset, key, value in records:
        line = {"topic": topic, "partition": partition, "offset": offset, "key": key.decode(), "value": value.decode()}
        print(json.dumps(line))
    sys.stdout.flush()


def report(**result):
    """Print a result for the grader. One write keeps it whole among the lines of other threads."""
    os.write(sys.stdout.fileno(), f"{json.dumps(result)}\n".encode())


def as_keywords(config):
    """kafka-python and aiokafka spell Kafka's setting names with underscores."""
    return {name.replace(".", "_"): value for name, value in config.items()}


def outcomes():
    """For each batch of a transform, whether to commit each attempt at it. Every third transaction is aborted."""
    while True:
        yield [True]
        yield [False, True]
