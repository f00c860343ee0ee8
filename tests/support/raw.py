"""A blocking client that sends exactly the request and version that a test gives it."""

import socket
from collections import deque

from odradek.wire.frames import SIZE, read_response, request_frame


class RawClient:
    def __init__(self, bootstrap_servers, client_id="raw", timeout_s=30):
        host, _, port = bootstrap_servers.split(",")[0].rpartition(":")
        self.socket = socket.create_connection((host.strip("[]"), int(port)), timeout=timeout_s)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client_id = client_id
        self._correlation_id = 0
        self._unanswered = deque()

    def request(self, request, version=None):
        """Send, by default in the newest declared version, and return the response."""
        self.send(request, version)
        return self.receive()

    def send(self, request, version=None, expect_reply=True):
        version = request.api.max_version if version is None else version
        self._correlation_id += 1
        self.socket.sendall(request_frame(request, version, self._correlation_id, self.client_id))
        if expect_reply:
            self._unanswered.append((request.api, version, self._correlation_id))

    def receive(self):
        """The response to the oldest unanswered request. Raises ConnectionError if the broker hangs up."""
        payload = self.receive_payload()
        api, version, expected = self._unanswered.popleft()
        correlation_id, response = read_response(api.response, version, payload)
        assert correlation_id == expected
        return response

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
