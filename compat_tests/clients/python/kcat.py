"""kcat, which brings the system's own librdkafka, usually much older than confluent-kafka's."""

import os
import subprocess

from compat_tests.cache import executable
from compat_tests.clients.python.orders import obey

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


if __name__ == "__main__":
    obey(produce, consume)
