"""`odradek proxy` as a process."""

import json
import subprocess
import sys

from tests.support.waiting import wait_until

COMMAND = [sys.executable, "-m", "odradek", "proxy"]


class RunningProxy:
    def __init__(self, folder, target, *flags):
        self._out, self._err, ready = folder / "out", folder / "err", folder / "ready.json"
        with self._out.open("w") as out, self._err.open("w") as err:
            command = [*COMMAND, "--bootstrap-server", target, "--ready-file", ready, *flags]
            self.process = subprocess.Popen(command, stdout=out, stderr=err)
        wait_until(lambda: ready.exists() or self.process.poll() is not None)
        assert ready.exists(), self._err.read_text()
        self.address = json.loads(ready.read_text())["bootstrap_servers"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def wait_for(self, text, times=1):
        wait_until(lambda: self._out.read_text().count(text) >= times, what=text)

    def stop(self):
        self.process.terminate()
        self.process.wait(30)
        assert "Traceback" not in self._err.read_text()
        return self._out.read_text(), self._err.read_text()
