"""What a part of the HTTP interface is given, to add its routes to."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from odradek.broker.hosting.host import Host
from odradek.http.options import HttpOptions
from odradek.testkit.harness import Harness

Endpoint = Callable[[Request], Awaitable[Response]]


@dataclass(eq=False)
class Site:
    harness: Harness
    options: HttpOptions
    tasks: trio.Nursery
    """Lives as long as the port is open."""
    routes: list[Route] = field(default_factory=list)
    public_routes: list[Route] = field(default_factory=list)

    @property
    def host(self) -> Host:
        return self.harness.host

    @property
    def allows_test_controls(self) -> bool:
        return self.options.allow_test_controls or self.host.options.throwaway

    def add(self, method: str, path: str, endpoint: Endpoint, *, public: bool = False) -> None:
        """Add a route.

        A `public` route needs no token, so it must give away nothing of the cluster. The other guards still hold.

        Reply with a plain `Response`. Starlette's streaming and file responses go through anyio, and the anyio that an
        old FastAPI pins does not run on today's trio.
        """
        route = Route(path, endpoint, methods=[method])
        self.routes.append(route)
        if public:
            self.public_routes.append(route)
