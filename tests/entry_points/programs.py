"""Running programs as a user would, each in a process and a folder of its own."""

import json
import subprocess
import sys
from contextlib import contextmanager

from tests.support.waiting import wait_until

ODRADEK = (sys.executable, "-P", "-m", "odradek")


def run(*command, cwd=None, timeout=60, **options):
    return subprocess.run(
        [str(word) for word in command], cwd=cwd, capture_output=True, text=True, timeout=timeout, **options
    )


def output_of(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def serving(folder, *arguments, program=ODRADEK):
    """`odradek serve`, once it is ready. The process gains `ready`, the ready file's contents, and `log`, a path."""
    ready_file, log = folder / "ready.json", folder / "serve.log"
    command = [str(word) for word in (*program, "serve", "--ready-file", ready_file, *arguments)]
    with log.open("wb") as errors, subprocess.Popen(command, cwd=folder, stderr=errors) as process:
        try:
            wait_until(lambda: ready_file.exists() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            process.ready, process.log = json.loads(ready_file.read_text()), log
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
