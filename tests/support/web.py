"""Requests to the HTTP port, with no header that the test did not ask for."""

import http.client
import json
import socket
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Web:
    def __init__(self, url, token=None):
        self.address = urlsplit(url).hostname, urlsplit(url).port
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection(*self.address, timeout=60)) as connection:
            connection.request(method, path, body, self._headers | (headers or {}))
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, path, headers=None):
        return self.send("GET", path, None, headers)

    def post(self, command, body=None, headers=None):
        """`body` is sent as JSON, unless it is bytes."""
        data = body if isinstance(body, bytes) else json.dumps(body or {})
        return self.send("POST", f"/v1/{command}", data, {"Content-Type": "application/json"} | (headers or {}))

    def do(self, command, /, **fields):
        answer = self.post(command, fields)
        assert answer.status == 200, answer.body
        return answer.json

    def connect(self):
        return socket.create_connection(self.address, timeout=60)
