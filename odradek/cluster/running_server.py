"""Sends commands to the HTTP port of an `odradek serve` that runs already."""

import http.client
import itertools
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec

from odradek.cluster.errors import ClusterError
from odradek.commands.base import Command, path_of
from odradek.commands.pipe import Reply

_CONNECT_TIMEOUT_S = 10
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


class _Problem(msgspec.Struct):
    code: str
    error: str


class RunningServer:
    """Each command has a connection and a thread of its own, so that a wait holds up no other."""

    alive = True
    inherited = False

    def __init__(self, url: str, token: str | None) -> None:
        try:
            self._parts = urlsplit(url if "://" in url else f"http://{url}")
            self._port = self._parts.port
        except ValueError as error:
            raise ClusterError(f"{url!r} is not an HTTP address: {error}") from None
        if self._parts.scheme not in _CONNECTIONS or not self._parts.hostname:
            raise ClusterError(f"{url!r} is not an HTTP address, such as http://127.0.0.1:8080")
        if self._parts.username is not None:
            raise ClusterError("the address must not hold a login: give the token by itself")
        if token is not None and not (token.isascii() and token.isprintable()):
            raise ClusterError("the token must be printable ASCII")
        self.url = f"{self._parts.scheme}://{self._parts.netloc}{self._parts.path.rstrip('/')}"
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._ids = itertools.count(1)
        self._waiting: dict[int, http.client.HTTPConnection] = {}

    def send(self, cluster: int, command: Command[Any], on_reply: Callable[[Reply], None]) -> int:
        """Send a command and return its id. `on_reply` is called once, from another thread, unless it is cancelled."""
        body, order_id = msgspec.json.encode(command), next(self._ids)
        connect = _CONNECTIONS[self._parts.scheme]
        connection = self._waiting[order_id] = connect(self._parts.netloc, timeout=_CONNECT_TIMEOUT_S)

        def exchange() -> None:
            try:
                reply = self._exchange(order_id, connection, path_of(type(command)), body)
            except (OSError, ValueError, http.client.HTTPException) as error:
                reason = getattr(error, "strerror", None) or repr(error)[:200]
                reply = Reply(order_id, error=f"no answer from {self.url}: {reason}. Is that the --http-port?")
            finally:
                connection.close()
            if self._waiting.pop(order_id, None):
                on_reply(reply)

        threading.Thread(target=exchange, name="odradek-command", daemon=True).start()
        return order_id

    def cancel(self, order_id: int) -> None:
        """Close the command's connection, which ends a wait in the server."""
        if (connection := self._waiting.pop(order_id, None)) and (sock := connection.sock):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def _exchange(self, order_id: int, connection: http.client.HTTPConnection, path: str, body: bytes) -> Reply:
        connection.connect()
        if order_id not in self._waiting:
            return Reply(order_id, error="cancelled")
        with suppress(BrokenPipeError, ConnectionResetError):  # a refusal can come before the whole body has gone
            connection.request("POST", self._parts.path.rstrip("/") + path, body, self._headers)
        if path != "/v1/describe-cluster":  # the first command, which finds out whether this is our port at all
            connection.sock.settimeout(None)
        response = connection.getresponse()
        answer = response.read()
        try:
            if response.status == http.client.OK:
                return Reply(order_id, msgspec.json.decode(answer, type=msgspec.Raw))
            problem = msgspec.json.decode(answer, type=_Problem)
        except msgspec.DecodeError:
            return Reply(order_id, error=f"{self.url} is not Odradek's HTTP port: it answers {response.status}")
        if problem.code == "unauthorized" and "Authorization" not in self._headers:
            return Reply(order_id, error=f"{self.url} needs the token that is in its --http-token-file")
        return Reply(order_id, error=problem.error, timed_out=problem.code == "timed_out")
