"""Reading what OAUTHBEARER's settings point to: a key set or a token, in a file or on a web server."""

import http.client
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import trio

from odradek.broker.settings.setting import BadSetting

_MAX_BYTES = 1024 * 1024
_TIMEOUT_S = 10


class Unreadable(Exception):
    pass


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would repeat the client's secret to wherever it is sent."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def check_url(setting: str, url: str) -> None:
    if not url.lower().startswith(("file:", "http://", "https://")):
        raise BadSetting(f"{setting} must begin with file:, http:// or https://")


async def read_url(url: str, form: bytes | None = None, headers: Mapping[str, str] | None = None) -> bytes:
    """With a `form`, it is a POST. Raises Unreadable."""
    return await trio.to_thread.run_sync(_read, url, form, dict(headers or {}), abandon_on_cancel=True)


def _read(url: str, form: bytes | None, headers: dict[str, str]) -> bytes:
    try:
        if url.lower().startswith("file:"):
            source = Path(urllib.request.url2pathname(urlsplit(url).path)).open("rb")  # noqa: SIM115
        else:
            request = urllib.request.Request(url, form, headers)
            source = urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_S)
        with source:
            data = source.read(_MAX_BYTES + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreadable(f"cannot read {url}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > _MAX_BYTES:
        raise Unreadable(f"{url} holds more than 1 MiB")
    return data
