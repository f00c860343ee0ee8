"""What a check is given: a client of the target, new names, and the means to say what it expects."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, TypeVar

from odradek.conformance.connection import TargetClient
from odradek.conformance.created_resources import CreatedResources
from odradek.conformance.display import error_name, plain, show, show_field
from odradek.conformance.matching import Matcher, named_like, one_of
from odradek.conformance.needs import Need
from odradek.conformance.target import Target
from odradek.conformance.verdicts import ACCEPTED, FILLER, OTHER_ERROR, REFUSED, Blocked, Difference, Failed
from odradek.wire.declaration import Api, Struct
from odradek.wire.error_codes import error_codes
from odradek.wire.errors import ErrorCode
from odradek.wire.fields import ArrayOf, declared_fields
from odradek.wire.in_flight import Exchange

T = TypeVar("T")
StructT = TypeVar("StructT", bound=Struct)
Expected = ErrorCode | Matcher

_EARLIER_REQUESTS_SHOWN = 12


@dataclass(frozen=True)
class Evidence:
    """The last exchange at some point of a check, and the APIs of those that led up to it."""

    request: str = ""
    response: str = ""
    earlier: tuple[str, ...] = ()


class Probe(TargetClient):
    """Sends and judges for one run of one check, at one version of each of its subjects."""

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
        super().__init__(target, timeout_s, pinned or {}, needs)
        self.created = created
        self.provoked: set[tuple[str, str]] = set()
        """The errors that were expected and came, as API and code."""
        self.assumed: list[str] = []
        """The settings that the check has needed, and the target has not told."""
        self.failures: list[tuple[Failed, Evidence]] = []
        """Those after which the check went on."""
        self.at_fault: Exchange[Any] | None = None
        """The exchange whose answer has ended the check, which need not be the last."""
        self._release = release

    def name(self, kind: str) -> str:
        """A name that nobody has used, under the run's prefix."""
        return self.created.new_name(kind)

    def setting(self, name: str, default: int) -> int:
        """The target's value of a numeric setting, or else `default`, and then a failure is not held against it."""
        if (value := self.target.number(name)) is None:
            self.assumed.append(name)
            return default
        return value

    @property
    def last_api(self) -> str:
        return self.exchanges[-1].request.api.name if self.exchanges else ""

    def evidence(self, about: Exchange[Any] | None = None) -> Evidence:
        """By default it is about the last thing that was sent."""
        exchanges = self.exchanges if about is None else self.exchanges[: self.exchanges.index(about) + 1]
        names = [each.request.api.name for each in exchanges]
        if about is None and None in self.altered:
            request, response = f"a frame without a header, which starts with 0x{self.altered[None].hex()}", ""
        elif exchanges:
            last, name = exchanges[-1], names.pop()
            request = f"{name} v{last.version} {show(last.request, last.version)}"
            if last in self.altered:
                request = f"the bytes 0x{self.altered[last].hex()}, an altered {name} request"
            response = "" if last.response is None else show(last.response, last.version)
        else:
            return Evidence()
        earlier = tuple(name for name, _ in groupby(names))[-_EARLIER_REQUESTS_SHOWN:]
        return Evidence(plain(request), plain(response), earlier)

    def by_release(self, *, kafka_3: Any, kafka_4: Any) -> Any:
        """The expected value where the releases differ. Either will do, unless the user has named a release."""
        if self._release is None:
            return one_of(kafka_3, kafka_4)
        return kafka_3 if self._release.startswith("3") else kafka_4

    def other_broker(self, *not_these: int) -> int:
        return min(broker for broker in self.target.brokers if broker not in not_these)

    def expect(self, answer: StructT, error: Expected = ErrorCode.NONE, /, **fields: object) -> StructT:
        """Fail unless a response, or a part of one, has this error and these fields.

        A field that the version on the wire lacks is not compared, so that one statement serves all versions.
        After a refusal that was due and only has another code or filler, the check goes on, as worse may follow.
        """
        code = getattr(answer, _error_field(answer), 0)
        if differences := self._differences(answer, error, fields):
            failure = Failed(_in_words(differences), *self._classified(answer, error, differences))
            if not code or error == ErrorCode.NONE:
                self.at_fault = self._exchange_of(answer)
                raise failure
            self.failures.append((failure, self.evidence(self._exchange_of(answer))))
        elif code:
            self.provoked.add((self._exchange_of(answer).request.api.name, error_name(code)))
        return answer

    def given(self, answer: StructT, what: str, /, **fields: object) -> StructT:
        """Like `expect`, for a step that only prepares the check. Its failure says nothing of the rule."""
        if differences := self._differences(answer, ErrorCode.NONE, fields):
            raise Blocked(f"could not {what}: {_in_words(differences)}")
        return answer

    def equal(self, what: str, received: object, expected: object) -> None:
        """Fail unless the two are equal."""
        if expected != received:
            shown = show(expected), show(named_like(expected, received))
            raise Failed(_in_words({what: shown}), Difference(self.last_api, what, *shown))

    def only(self, entries: Sequence[T] | None) -> T:
        """Return the only entry, and fail if there is not exactly one."""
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
        """Like `equal`, but ask again until the two are equal or the time is up."""
        async for _ in self.attempts(extra_s):
            received = await ask()
            if expected == received:
                break
        self.equal(what, received, expected)

    def _differences(self, answer: Struct, error: Expected, fields: dict[str, object]) -> dict[str, tuple[str, str]]:
        """What was expected and what was received, by field."""
        version = self._exchange_of(answer).version
        declared = {field.name: field for field in declared_fields(type(answer))}
        if _error_field(answer) in declared or error != ErrorCode.NONE:
            fields = {_error_field(answer): error, **fields}
        return {
            name: (show_field(name, expected), show_field(name, getattr(answer, name), version))
            for name, expected in fields.items()
            if declared[name].exists_in(version) and expected != getattr(answer, name)
        }

    def _classified(self, answer: Struct, error: Expected, differences: dict[str, tuple[str, str]]) -> list[Difference]:
        """A wrong error code is the only difference, since the other fields follow from it."""
        exchange, code = self._exchange_of(answer), getattr(answer, _error_field(answer), 0)
        api = exchange.request.api.name
        if codes := differences.get(_error_field(answer)):
            # A refusal is one even if it stands in a part of the answer, or for the whole response.
            is_refused = code or any(error_codes(answer)) or getattr(exchange.response, "error_code", 0)
            about = ACCEPTED if not is_refused else REFUSED if error == ErrorCode.NONE else OTHER_ERROR
            return [Difference(api, about, *codes)]
        return [
            Difference(api, FILLER if code and shown[0] == "-1" else name, *shown)
            for name, shown in differences.items()
        ]

    def _exchange_of(self, answer: Struct) -> Exchange[Any]:
        """The latest exchange whose response is declared to hold such a structure."""
        return [each for each in self.exchanges if type(answer) in _structures_in(each.request.api.response)][-1]


def _in_words(differences: dict[str, tuple[str, str]]) -> str:
    return "; ".join(f"{name}: expected {due}, received {came}" for name, (due, came) in differences.items())


@cache
def _structures_in(shape: type[Struct]) -> set[type[Struct]]:
    kinds = [field.type.element if isinstance(field.type, ArrayOf) else field.type for field in declared_fields(shape)]
    return {shape}.union(*(_structures_in(kind) for kind in kinds if isinstance(kind, type)))


def _error_field(answer: Struct) -> str:
    return "partition_error_code" if hasattr(answer, "partition_error_code") else "error_code"
