"""`python fragile_broker.py FOLDER [PORT]` serves ApiVersions and Metadata, and dies of an unknown key or version.

It starts a child in a session of its own, and leaves a file in FOLDER that is named after each process id.
"""

import os
import socketserver
import struct
import subprocess
import sys
from pathlib import Path

API_VERSIONS, METADATA = 18, 3


def text(value):
    return struct.pack(">h", len(value)) + value


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        while size := self.rfile.read(4):
            key, version, correlation_id = struct.unpack_from(">hhi", self.rfile.read(int.from_bytes(size)))
            if key not in (API_VERSIONS, METADATA) or version > 100:
                print(f"panic: key {key}, version {version} \x1b[2J", file=sys.stderr, flush=True)
                os._exit(2)
            if key == API_VERSIONS:
                body = struct.pack(">hi6h", 35 * (version > 0), 2, API_VERSIONS, 0, 0, METADATA, 4, 4)
            else:
                broker = (
                    struct.pack(">i", 1) + text(b"127.0.0.1") + struct.pack(">ih", self.server.server_address[1], -1)
                )
                body = struct.pack(">ii", 0, 1) + broker + text(b"fragile") + struct.pack(">ii", 1, 0)
            self.wfile.write(struct.pack(">ii", len(body) + 4, correlation_id) + body)


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64


if __name__ == "__main__":
    folder, port = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    child = subprocess.Popen([sys.executable, "-IS", "-c", "import time; time.sleep(600)"], start_new_session=True)
    for pid in (os.getpid(), child.pid):
        (folder / str(pid)).touch()
    with Server(("127.0.0.1", port), Handler) as server:
        print("a log line that names 127.0.0.1:1", file=sys.stderr, flush=True)
        print("started" if port else f"127.0.0.1:{server.server_address[1]}", flush=True)
        server.serve_forever()
