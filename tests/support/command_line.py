"""The `odradek` tools, run in this process where that is enough, since a new one costs half a second."""

import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

from odradek.cli import main
from tests.entry_points.programs import ODRADEK


@dataclass
class Ended:
    status: int
    data: bytes
    errors: str

    @property
    def text(self):
        return self.data.decode()

    @property
    def lines(self):
        return self.text.splitlines()

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def records(self):
        return [json.loads(line) for line in self.data.splitlines()]


class _Terminal(io.BytesIO):
    def isatty(self):
        return True


class CommandLine:
    """The address goes in the environment, so that no command falls back on a broker at the default port."""

    def __init__(self, address, **environment):
        self.address = address
        self.environment = {"KAFKA_BOOTSTRAP_SERVERS": address, **environment}

    def __call__(self, *words, feed=b"", status=0, terminal=False, typed=None):
        """A first argument with spaces in it is several words. With `typed`, a person is at the keyboard."""
        keyboard = io.BytesIO if typed is None else _Terminal
        buffers = keyboard(typed or feed), _Terminal() if terminal else io.BytesIO(), keyboard()
        stdin, stdout, stderr = (io.TextIOWrapper(each, "utf-8", write_through=True) for each in buffers)
        with patch.multiple(sys, stdin=stdin, stdout=stdout, stderr=stderr), patch.dict(os.environ, self.environment):
            try:
                main.main([*words[0].split(), *map(str, words[1:])], prog_name="odradek")
            except SystemExit as end:
                ended = Ended(end.code or 0, buffers[1].getvalue(), buffers[2].getvalue().decode())
        assert status is None or ended.status == status, ended.errors
        return ended

    @contextmanager
    def started(self, words, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        with subprocess.Popen([*ODRADEK, *words.split()], env=os.environ | self.environment, **streams) as process:
            try:
                yield process
            finally:
                process.kill()
