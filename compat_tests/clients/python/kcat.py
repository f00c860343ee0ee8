"""kcat, which brings the system's own librdkafka, usually much older than confluent-kafka's."""

import os
import subprocess

from compat_tests.cache import executable
from compat_tests.clients.python.orders import obey, report

RECORD = '{"topic": "%t", "partition": %p, "offset": %o, "key": "%k", "value": "%s"}\\n'


def kcat(job, config):
    settings = [word for name, value in (job.config | config).items() for word in ("-X", f"{name}={value}")]
    return [executable("kcat"), "-b", job.bootstrap, *settings]


def produce(job):
    lines = "".join(f"{key}\t{value}\n" for key, value in job.records).encode()
    for topic, codec in job.codecs.items():
        subprocess.run([*kcat(job, {}), "-P", "-t", topic, "-z", codec, "-K", "\t"], input=lines, check=True)


def consume(job):
    command = kcat(job, {"auto.offset.reset": "earliest", **job.consumer_config})
    # Becoming kcat, where starting it would do, means that a test which kills this program leaves nothing behind.
    os.execv(command[0], [*command, "-f", RECORD, "-c", str(job.count), "-G", job.group, *job.topics])


def send(job):
    """kcat sends to one partition, and tells only whether all has arrived. So each round starts it for each."""
    command = [*kcat(job, {"enable.idempotence": str(job.idempotent).lower()}), "-P", "-t", job.topic]
    for records in job.rounds:
        for partition in sorted({record["partition"] for record in records}):
            values = [record["value"] for record in records if record["partition"] == partition]
            lines = "".join(f"{value}\n" for value in values).encode()
            status = subprocess.run([*command, "-p", str(partition)], input=lines).returncode
            for value in values:
                report(value=value, **({"error": f"kcat ended with status {status}"} if status else {}))


def receive(job):
    """It commits every 5 s: kcat takes auto.commit.interval.ms for the topic's setting, which a group ignores."""
    command = kcat(job, {"auto.offset.reset": "earliest"})
    os.execv(command[0], [*command, "-u", "-f", RECORD, "-G", job.group, job.topic])


if __name__ == "__main__":
    obey(produce, consume, send, receive)
