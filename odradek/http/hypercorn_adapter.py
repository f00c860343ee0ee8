"""Serves one HTTP connection with hypercorn. All that we use of its internals is in this file.

None of it is public API, so the port refuses to open when it has changed.
"""

import inspect
import logging
from collections.abc import Callable
from importlib import metadata
from typing import Any

import trio

from odradek.broker.hosting.errors import HostError

# Longer than clients keep an idle connection, so that we never close one just as they send a POST on it.
_IDLE_TIMEOUT_S = 120
_SETTINGS = {
    "errorlog": logging.getLogger("odradek.http"),
    "include_server_header": False,
    "keep_alive_timeout": _IDLE_TIMEOUT_S,
    "h11_max_incomplete_size": 64 * 1024,  # browsers send every cookie of localhost, whichever port set it
}


class HypercornAdapter:
    def __init__(self) -> None:
        """Raises HostError if the installed hypercorn is not built as we expect."""
        try:
            self._server_for = _server_factory()
            self._server_for(None, None, {})  # a dry run of the constructors, which leave the stream alone
        except (ImportError, AttributeError, TypeError) as error:
            raise HostError(
                f"the HTTP port cannot use hypercorn {metadata.version('hypercorn')}, whose internals have changed "
                f"({error}): install another version of it"
            ) from error

    async def serve(self, application: Any, stream: trio.SocketStream, state: dict[str, Any]) -> None:
        """Answer requests until the connection ends. Each finds `state` in its scope."""
        await self._server_for(application, stream, state).run()


def _server_factory() -> Callable[[Any, Any, dict[str, Any]], Any]:
    from hypercorn.app_wrappers import ASGIWrapper
    from hypercorn.config import Config
    from hypercorn.trio.tcp_server import TCPServer
    from hypercorn.trio.worker_context import WorkerContext

    for method in (TCPServer.run, TCPServer._read_data, WorkerContext(max_requests=None).terminated.set):
        if not inspect.iscoroutinefunction(method) or inspect.signature(method).parameters.keys() - {"self"}:
            raise TypeError(f"{method.__qualname__} is not a coroutine without arguments")
    config = Config()
    for name, value in _SETTINGS.items():
        getattr(config, name)  # setting one that has gone would pass unnoticed
        setattr(config, name, value)

    class Server(TCPServer):
        def __init__(self, application: Any, stream: Any, state: Any) -> None:
            context = WorkerContext(max_requests=None)
            super().__init__(app=ASGIWrapper(application), config=config, context=context, state=state, stream=stream)
            self._terminated = context.terminated

        async def _read_data(self) -> None:
            await super()._read_data()
            # A client that closes just as its reply ends would otherwise count as open for the whole idle timeout.
            await self._terminated.set()

    return Server
