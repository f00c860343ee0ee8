"""One route for each registered command: `AddFault` is `POST /v1/add-fault`, with its fields as the body."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import msgspec
import trio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from odradek.broker.settings.text import decode, require_decodable
from odradek.commands.base import Command, path_of
from odradek.commands.findings import WatchClients
from odradek.commands.journal import LimitJournal
from odradek.commands.records import ReadRecords
from odradek.http.exchange import read_body
from odradek.http.replies import HttpError, json_reply
from odradek.http.site import Endpoint, Site
from odradek.testkit.control.registry import CommandFailed, WaitTimedOut, known_commands, perform

T = TypeVar("T")

# How msgspec ends its messages: "Object missing required field `name` - at `$.records[0].headers[0]`".
_FIELD = re.compile(r"(?:(?:unknown|required) field `(?P<name>.*?)`)?(?: - at (?:`key` in )?`\$(?P<path>.*)`)?$", re.S)
# How a command that is refused for one of its fields begins its message: "records[2].partition: there is no ...".
_BLAMED = re.compile(r"(?P<path>(?P<name>\w+)[^\s:]*): ")


def is_wait(shape: type[Command[Any]]) -> bool:
    return shape.__name__.startswith("WaitFor")


async def mount(site: Site) -> None:
    for shape in known_commands().values():
        site.add("POST", path_of(shape), _endpoint(site, shape))
    if site.options.watches_clients:
        await perform(WatchClients(), site.harness)
        if not site.harness.journal.is_on:  # or a test's own limits would be replaced
            await perform(LimitJournal(), site.harness)


def _endpoint(site: Site, shape: type[Command[Any]]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        if shape.test_control and not site.allows_test_controls:
            raise HttpError(
                "forbidden",
                f"{path_of(shape)} can disturb clients or lose data, and this data folder lasts: "
                "start with --allow-test-controls or --ephemeral",
            )
        if request.scope["query_string"]:  # or `?topic=orders` would be ignored, and a fault hit every topic
            raise HttpError("bad_request", "fields go in the JSON body, not in the query string")
        run = partial(_perform, site, parse_body(shape, await read_body(request)))
        if shape is ReadRecords:
            await request.scope["buffers"].reserve_large_reply()
        # Any other command runs to its end even if its sender leaves: half of a restore is of use to nobody.
        return await (_while_connected(request, run) if is_wait(shape) else run())

    return endpoint


def parse_body(shape: type[T], body: bytes) -> T:
    try:
        command = msgspec.json.decode(require_decodable(decode(body)).strip() or "{}", type=shape)
    except msgspec.ValidationError as error:
        found = _FIELD.search(str(error)[:1000])
        assert found is not None
        field = ".".join(filter(None, found.group("path", "name"))).removeprefix(".")
        raise HttpError("bad_request", str(error)[:1000], field=field or None) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HttpError("bad_request", f"the body is not JSON in UTF-8: {error}") from None
    except RecursionError:
        raise HttpError("bad_request", "the body is nested too deeply") from None
    return command


async def _perform(site: Site, command: Command[Any]) -> Response:
    try:
        return json_reply(await perform(command, site.harness))
    except WaitTimedOut as error:
        raise HttpError("timed_out", str(error)) from None
    except CommandFailed as error:
        blamed = _BLAMED.match(str(error))
        field = blamed["path"] if blamed and blamed["name"] in command.__struct_fields__ else None
        raise HttpError("refused", str(error), field=field) from None


async def _while_connected(request: Request, run: Callable[[], Awaitable[Response]]) -> Response:
    """A wait may have no end, so it must not outlive its sender."""

    async def cancel_on_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        nursery.cancel_scope.cancel()

    response: Response | None = None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(cancel_on_disconnect)
        try:
            response = await run()
        except HttpError as error:
            response = error.reply()
        nursery.cancel_scope.cancel()
    if response is None:
        raise ClientDisconnect
    return response
