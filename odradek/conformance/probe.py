"""What a check is handed: its connections, its names, its versions, and the means to say what it expects."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import trio

from odradek.broker.network.client import ConnectionFailed
from odradek.conformance.check import CouldNotRun, Disconnected, Failed, Hung, Need, NoConnection, NotSupported
from odradek.conformance.connection import Connection, Exchange
from odradek.conformance.display import error_name, show, show_field
from odradek.conformance.matching import Matcher, one_of
from odradek.conformance.target import Target
from odradek.wire.apis import APIS
from odradek.wire.declaration import Api, Request, ResponseT, Struct
from odradek.wire.errors import ErrorCode
from odradek.wire.fields import declared_fields

if TYPE_CHECKING:
    from odradek.broker.security.client_side import ClientSecurity
    from odradek.conformance.created_resources import CreatedResources

T = TypeVar("T")
StructT = TypeVar("StructT", bound=Struct)
Expected = ErrorCode | Matcher


class Probe:
    """One run of one check, at one version of each of its subjects."""

    def __init__(
        self,
        target: Target,
        created: CreatedResources,
        timeout_s: float,
        *,
        pinned: dict[Api, int] | None = None,
        needs: Sequence[Need] = (),
        release: str | None = None,
    ) -> None:
        self.target = target
        self.created = created
        self.timeout_s = timeout_s
        self.pinned = pinned or {}
        self.exchanges: list[Exchange[Any]] = []
        self.provoked: set[tuple[str, str]] = set()
        """The errors that were expected and came, as API and code."""
        self._needs = {need.api: need for need in needs}
        self._release = release
        self._lines: list[Connection] = []
        self._line_to: dict[int, Connection] = {}
        self._security: ClientSecurity | None = None

    def version(self, request: type[Request[Any]], at_most: int | None = None) -> int:
        """The version whose turn it is, or for another API the newest: up to `at_most`, if the target has one."""
        api = request.api
        if api in self.pinned:
            return self.pinned[api]
        need = self._needs.get(api) or Need(api, api.versions)
        if not (versions := self.target.versions(need)):
            raise NotSupported(f"the target does not advertise {need}")
        return max((version for version in versions if at_most is None or version <= at_most), default=versions[0])

    def name(self, kind: str) -> str:
        """A name that nobody has used, under the run's prefix."""
        return self.created.new_name(kind)

    def setting(self, name: str, default: int) -> int:
        text = self.target.settings.get(name, "")
        return int(text) if text.isascii() and text.isdigit() else default

    def by_release(self, *, kafka_3: Any, kafka_4: Any) -> Any:
        """Where the releases differ either answer will do, unless the user has named one."""
        if self._release is None:
            return one_of(kafka_3, kafka_4)
        return kafka_3 if self._release.startswith("3") else kafka_4

    def go_on_as(self, security: ClientSecurity) -> None:
        """Further requests are another user's, but for those on lines that the check has opened itself."""
        self._security, self._line_to = security, {}

    async def new_line(self, broker: int | None = None) -> Connection:
        broker = self.target.controller if broker is None else broker
        if broker not in self.target.brokers:
            raise Failed(f"the target named broker {broker}, which its Metadata does not list")
        try:
            with trio.fail_after(self.timeout_s):
                line = Connection(self, broker, await self.target.connect(self.target.brokers[broker], self._security))
        except trio.TooSlowError:
            raise Hung(f"broker {broker} accepted no connection within {self.timeout_s:g} s") from None
        except ConnectionFailed as failure:
            raise NoConnection(str(failure)) from None
        self._lines.append(line)
        return line

    async def ask(
        self, request: Request[ResponseT], broker: int | None = None, *, version: int | None = None, once: bool = False
    ) -> ResponseT:
        """Ask on the connection that this run keeps to that broker."""
        broker = self.target.controller if broker is None else broker
        if broker not in self._line_to:
            self._line_to[broker] = await self.new_line(broker)
        try:
            return await self._line_to[broker].ask(request, version, once=once)
        except Disconnected:
            del self._line_to[broker]  # for a check that expects it, and goes on
            raise

    def other_broker(self, *not_these: int) -> int:
        return min(broker for broker in self.target.brokers if broker not in not_these)

    def expect(self, answer: StructT, error: Expected = ErrorCode.NONE, /, **fields: object) -> StructT:
        """Fail unless a response, or a part of one, has this error and these fields.

        A field that the version on the wire lacks is not compared, so that one statement serves all versions.
        """
        if differences := self._differences(answer, error, fields):
            raise Failed("; ".join(differences))
        if code := getattr(answer, _error_field(answer), 0):
            self.provoked.add((self._exchange_of(answer).request.api.name, error_name(code)))
        return answer

    def given(self, answer: StructT, what: str, /, **fields: object) -> StructT:
        """Like `expect`, for a step that only sets the scene. Its failure is another check's to report."""
        if differences := self._differences(answer, ErrorCode.NONE, fields):
            raise CouldNotRun(f"could not {what}: {'; '.join(differences)}")
        return answer

    def equal(self, what: str, received: object, expected: object) -> None:
        if expected != received:
            raise Failed(f"{what}: expected {show(expected)}, received {show(received)}")

    def only(self, entries: Sequence[T] | None) -> T:
        """The one entry that answers the one thing asked for."""
        self.equal("number of entries", len(entries or ()), 1)
        assert entries
        return entries[0]

    async def eventually(
        self,
        ask: Callable[[], Awaitable[StructT]],
        error: Expected = ErrorCode.NONE,
        /,
        extra_s: float = 0,
        **fields: object,
    ) -> StructT:
        """Like `expect`, for what a broker may do after it has answered, or when a timer of `extra_s` runs out."""
        async for _ in self.attempts(extra_s):
            answer = await ask()
            if not self._differences(answer, error, fields):
                break
        return self.expect(answer, error, **fields)

    async def becomes(
        self, what: str, ask: Callable[[], Awaitable[object]], expected: object, extra_s: float = 0
    ) -> None:
        """What `eventually` is to `expect`, this is to `equal`."""
        async for _ in self.attempts(extra_s):
            received = await ask()
            if expected == received:
                break
        self.equal(what, received, expected)

    def attempts(self, extra_s: float = 0) -> AsyncIterator[None]:
        return _Attempts(trio.current_time() + self.timeout_s + extra_s)

    def close(self) -> None:
        for line in self._lines:
            line.close()

    def _differences(self, answer: Struct, error: Expected, fields: dict[str, object]) -> list[str]:
        version = self._exchange_of(answer).version
        declared = {field.name: field for field in declared_fields(type(answer))}
        if _error_field(answer) in declared or error != ErrorCode.NONE:
            fields = {_error_field(answer): error, **fields}
        return [
            f"{name}: expected {show(expected)}, received {show_field(name, getattr(answer, name), version)}"
            for name, expected in fields.items()
            if declared[name].exists_in(version) and expected != getattr(answer, name)
        ]

    def _exchange_of(self, answer: Struct) -> Exchange[Any]:
        """An API's request, response and their parts are declared in one module. Retired versions borrow parts."""
        module = type(answer).__module__
        return [
            each
            for each in self.exchanges
            if module in (type(each.request).__module__, APIS[each.request.api.key].request.__module__)
        ][-1]


def _error_field(answer: Struct) -> str:
    return "partition_error_code" if hasattr(answer, "partition_error_code") else "error_code"


class _Attempts:
    """One turn at once, and more after growing pauses until the deadline. Not a generator, as loops leave it early."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._pause_s = 0.0

    def __aiter__(self) -> _Attempts:
        return self

    async def __anext__(self) -> None:
        if self._pause_s:
            if trio.current_time() >= self._deadline:
                raise StopAsyncIteration
            await trio.sleep(self._pause_s)
        self._pause_s = min(max(self._pause_s * 2, 0.01), 0.4)
