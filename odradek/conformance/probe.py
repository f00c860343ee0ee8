"""What a check is given: a client of the target, new names, and the means to say what it expects."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from odradek.conformance.connection import TargetClient
from odradek.conformance.created_resources import CreatedResources
from odradek.conformance.display import error_name, show, show_field
from odradek.conformance.matching import Matcher, one_of
from odradek.conformance.needs import Need
from odradek.conformance.target import Target
from odradek.conformance.verdicts import CouldNotRun, Failed
from odradek.wire.declaration import Api, Struct
from odradek.wire.errors import ErrorCode
from odradek.wire.fields import ArrayOf, declared_fields
from odradek.wire.in_flight import Exchange

T = TypeVar("T")
StructT = TypeVar("StructT", bound=Struct)
Expected = ErrorCode | Matcher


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
        self._release = release

    def name(self, kind: str) -> str:
        """A name that nobody has used, under the run's prefix."""
        return self.created.new_name(kind)

    def setting(self, name: str, default: int) -> int:
        """The target's value of a numeric setting, or `default` if it did not tell."""
        text = self.target.settings.get(name, "")
        return int(text) if text.isascii() and text.isdigit() else default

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
        """
        if differences := self._differences(answer, error, fields):
            raise Failed("; ".join(differences))
        if code := getattr(answer, _error_field(answer), 0):
            self.provoked.add((self._exchange_of(answer).request.api.name, error_name(code)))
        return answer

    def given(self, answer: StructT, what: str, /, **fields: object) -> StructT:
        """Like `expect`, for a step that only prepares the check. Its failure is another check's to report."""
        if differences := self._differences(answer, ErrorCode.NONE, fields):
            raise CouldNotRun(f"could not {what}: {'; '.join(differences)}")
        return answer

    def equal(self, what: str, received: object, expected: object) -> None:
        """Fail unless the two are equal."""
        if expected != received:
            raise Failed(f"{what}: expected {show(expected)}, received {show(received)}")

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
        """The latest exchange whose response is declared to hold such a structure."""
        return [each for each in self.exchanges if type(answer) in _structures_in(each.request.api.response)][-1]


@cache
def _structures_in(shape: type[Struct]) -> set[type[Struct]]:
    kinds = [field.type.element if isinstance(field.type, ArrayOf) else field.type for field in declared_fields(shape)]
    return {shape}.union(*(_structures_in(kind) for kind in kinds if isinstance(kind, type)))


def _error_field(answer: Struct) -> str:
    return "partition_error_code" if hasattr(answer, "partition_error_code") else "error_code"
