"""Opening the registry's port. The libraries behind it are loaded here, and not before."""

from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from typing import Any

import trio

from odradek.broker.hosting.errors import HostError, as_host_error
from odradek.broker.hosting.ports import bind_port
from odradek.broker.network.buffers import Buffers
from odradek.broker.network.interfaces import Network
from odradek.broker.settings.security_preset import ADMIN
from odradek.http import options
from odradek.registry import formats
from odradek.testkit.harness import Harness

LOOPBACK = "127.0.0.1"
INSTALL_ADVICE = "the schema registry needs more packages: pip install '.[registry]' in Odradek's checkout"


def is_installed() -> bool:
    return options.is_installed() and formats.is_installed()


def require_installed() -> None:
    if not is_installed():
        raise HostError(INSTALL_ADVICE)


async def serve_registry(harness: Harness, port: int, task_status: trio.TaskStatus[str], is_open: bool = False) -> None:
    """Serve beside the brokers until cancelled. `url = await nursery.start(...)` may raise HostError.

    With `is_open` it asks for no login, as the registry of a compose file does not, even if the brokers do.
    """
    host = harness.host

    @cache  # at the first request, so that a port that nobody uses costs next to nothing
    def application() -> Any:
        from odradek.http.registry.application import RegistryApplication
        from odradek.http.registry.users import HostUsers
        from odradek.testkit.schemas.hosted import registry_of
        from odradek.testkit.schemas.watching import watched

        return RegistryApplication(
            registry_of(harness).store, None if is_open else HostUsers(host), partial(watched, harness)
        )

    async with trio.open_nursery() as nursery:
        url = await nursery.start(serve_port, host.env.network, port, host.buffers, application)
        harness.registry_environment = {"SCHEMA_REGISTRY_URL": url}
        if host.credentials:
            user_info = f"{ADMIN}:{host.credentials.passwords[ADMIN]}"
            harness.registry_environment["SCHEMA_REGISTRY_BASIC_AUTH_USER_INFO"] = user_info
        task_status.started(url)


async def serve_port(
    network: Network, port: int, buffers: Buffers, application: Callable[[], Any], task_status: trio.TaskStatus[str]
) -> None:
    require_installed()
    with as_host_error():
        listener = bind_port(network, LOOPBACK, port)

    from odradek.http.connections import serve_connections
    from odradek.http.hypercorn_adapter import HypercornAdapter

    async def serve(*request: Any) -> None:
        await application()(*request)

    with closing(listener):
        server = HypercornAdapter()
        task_status.started(f"http://{LOOPBACK}:{listener.port}")
        await serve_connections(listener, server, serve, buffers)
