"""Opening the HTTP port of a running host. The libraries behind it are loaded here, and not before."""

from contextlib import closing

import trio

from odradek.broker.hosting.errors import HostError, as_host_error
from odradek.broker.hosting.ports import bind_port
from odradek.broker.network.interfaces import ALL_INTERFACES
from odradek.broker.settings.listeners import address_text
from odradek.http.options import (
    INSTALL_ADVICE,
    HttpOptions,
    fault_of_token,
    is_installed,
    is_loopback,
    restricts_clients,
)
from odradek.testkit.harness import Harness


def check_options(options: HttpOptions) -> None:
    """Raise HostError for all that can be refused before there is a broker."""
    if not is_installed():
        raise HostError(INSTALL_ADVICE)
    if options.token is None and not is_loopback(options.host):
        raise HostError(f"HTTP on {options.host!r} can be reached from other machines, so it needs --http-token-file")
    if options.token is not None and (fault := fault_of_token(options.token)):
        raise HostError(f"the HTTP token {fault}")


async def serve_http(harness: Harness, options: HttpOptions, task_status: trio.TaskStatus[str]) -> None:
    """Serve until cancelled. `url = await nursery.start(serve_http, harness, options)` may raise HostError."""
    check_options(options)
    host = harness.host
    if options.token is None and restricts_clients(host):
        raise HostError(
            "the brokers have authentication or an authorizer, so HTTP needs a token: "
            "give --http-token-file, or in Python, serve_http(token=...)"
        )
    with as_host_error():
        listener = bind_port(host.env.network, options.host, options.port)

    from odradek.http.application import application
    from odradek.http.connections import serve_connections
    from odradek.http.hypercorn_adapter import HypercornAdapter

    with closing(listener):
        server = HypercornAdapter()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(
                serve_connections, listener, server, await application(harness, options, nursery), host.buffers
            )
            name = "localhost" if options.host in ALL_INTERFACES else options.host
            task_status.started(f"http://{address_text(name, listener.port)}")
