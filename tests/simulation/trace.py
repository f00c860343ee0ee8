"""All that happened in a run, folded into one digest, and the part of it that a person wants to read."""

import hashlib
import logging

import trio


class Trace(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = []
        self.internal_errors = []
        self.frames = 0
        self._hash = hashlib.blake2b(digest_size=12)

    @property
    def digest(self):
        return self._hash.hexdigest()

    def note(self, text):
        self.lines.append(f"{trio.current_time():8.3f} {text}")
        self._hash.update(self.lines[-1].encode())

    def note_bytes(self, source, target, data):
        self.frames += 1
        self._hash.update(f"{trio.current_time()!r} {source} {target}".encode() + data)

    def emit(self, record):
        """Brokers contain an unexpected exception and log it, so the log is where we learn of one."""
        self.lines.append(f"{trio.current_time():8.3f}     {record.name}: {self.format(record)}")
        if record.exc_info:
            self.internal_errors.append(self.lines[-1])
