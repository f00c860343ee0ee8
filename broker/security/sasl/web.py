"""Reading what OAUTHBEARER's settings point to: a key set or a token, in a file or on a web server."""

import http.client
import ssl
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import trio

from odradek.broker.settings.setting import BadSetting

_MAX_BYTES = 1024 * 1024
_TIMEOUT_S = 10


class Unreadable(Exception):
    pass


class _SafeRedirects(urllib.request.HTTPRedirectHandler):
    """Follows a redirect only for a GET, and never out of TLS. After a POST, urllib would pass on the secret."""

    def redirect_request(self, request: urllib.request.Request, *response: Any) -> urllib.request.Request | None:
        target = urlsplit(response[-1])
        if request.get_method() != "GET" or target.scheme not in ("https", request.type) or "@" in target.netloc:
            return None
        return super().redirect_request(request, *response)


def check_url(setting: str, url: str) -> None:
    """Raise BadSetting for an address that may not be read."""
    if not url.lower().startswith(("file:", "http://", "https://")):
        raise BadSetting(f"{setting} must begin with file:, http:// or https://")
    if url.lower().startswith("http") and ("@" in url.split("/")[2] or " " in url or not url.isprintable()):
        raise BadSetting(f"{setting} must hold no user name, password or space")


def without_query(url: str) -> str:
    """The address as messages show it. A query may hold an access key."""
    return url.partition("?")[0]


async def read_url(
    url: str, form: bytes | None = None, headers: Mapping[str, str] | None = None, tls: ssl.SSLContext | None = None
) -> bytes:
    """Read a file or a web address.

    With a `form`, it is a POST. Without `tls`, the system's authorities are trusted. Raises Unreadable.
    """
    # A thread that a slow server keeps must not count against those that sync the disk.
    limiter = trio.CapacityLimiter(1)
    with trio.move_on_after(_TIMEOUT_S):
        return await trio.to_thread.run_sync(
            _read, url, form, dict(headers or {}), tls, abandon_on_cancel=True, limiter=limiter
        )
    raise Unreadable(f"cannot read {without_query(url)}: no answer within {_TIMEOUT_S} s")


def _read(url: str, form: bytes | None, headers: dict[str, str], tls: ssl.SSLContext | None) -> bytes:
    try:
        if url.lower().startswith("file:"):
            source = Path(urllib.request.url2pathname(urlsplit(url).path)).open("rb")  # noqa: SIM115
        else:
            opener = urllib.request.build_opener(_SafeRedirects, urllib.request.HTTPSHandler(context=tls))
            source = opener.open(urllib.request.Request(url, form, headers), timeout=_TIMEOUT_S)
        with source:
            data = source.read(_MAX_BYTES + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreadable(f"cannot read {without_query(url)}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > _MAX_BYTES:
        raise Unreadable(f"{without_query(url)} holds more than 1 MiB")
    return data
