"""A blocking client that sends exactly the request and version that a test gives it."""

import socket

from odradek.wire.frames import SIZE
from odradek.wire.in_flight import InFlightRequests


class RawClient:
    def __init__(self, bootstrap_servers, client_id="raw", timeout_s=30):
        host, _, port = bootstrap_servers.split(",")[0].rpartition(":")
        self.socket = socket.create_connection((host.strip("[]"), int(port)), timeout=timeout_s)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client_id = client_id
        self._in_flight = InFlightRequests()

    def request(self, request, version=None):
        """Send, by default in the newest declared version, and return the response."""
        self.send(request, version)
        return self.receive()

    def send(self, request, version=None, expect_reply=True):
        version = request.api.max_version if version is None else version
        _, frame = self._in_flight.add(request, version, self.client_id, is_answered=expect_reply)
        self.socket.sendall(frame)

    def receive(self):
        """The response to the oldest unanswered request. Raises ConnectionError if the broker hangs up."""
        payload = self.receive_payload()
        return self._in_flight.pop_oldest().read_response(payload)

    def receive_payload(self):
        return self._read(SIZE.unpack(self._read(SIZE.size))[0])

    def _read(self, size):
        data = bytearray()
        while len(data) < size:
            chunk = self.socket.recv(min(size - len(data), 1 << 20))
            if not chunk:
                raise ConnectionError("the broker closed the connection")
            data += chunk
        return bytes(data)

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
