"""`GET /health`, for whatever waits for the brokers or restarts them."""

from typing import Literal

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from odradek.http.replies import json_reply
from odradek.http.site import Site

PATH = "/health"


class Health(msgspec.Struct):
    """ "ok" if every broker of this process serves clients, "degraded" if some do, and "down" if none does."""

    status: Literal["ok", "degraded", "down"]


async def mount(site: Site) -> None:
    async def health(_: Request) -> Response:
        running = len(site.host.nodes())
        if not running:
            return json_reply(Health("down"), 503)
        return json_reply(Health("ok" if running == len(site.host.brokers) else "degraded"))

    site.add("GET", PATH, health, public=True)
