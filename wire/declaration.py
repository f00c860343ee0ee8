"""How a message is declared: one typed class for all its versions, from which the codecs are derived.

    @message(key=12, versions=(0, 4), flexible_since=4)
    class HeartbeatRequest(Request["HeartbeatResponse"], kw_only=True):
        group_id: str = ""
        generation_id: Int32 = 0
        group_instance_id: Annotated[str | None, Since(3)] = None

From ``flexible_since`` on, lengths are varints and every structure ends in tagged fields (KIP-482).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Generic, TypeAlias, TypeVar

import msgspec

Buffer: TypeAlias = bytes | bytearray | memoryview

NEVER = 0x8000
"""A version that no message reaches."""


class Fixed(msgspec.Struct, frozen=True):
    """A value of fixed size, named by its code in the ``struct`` module."""

    code: str


class Since(msgspec.Struct, frozen=True):
    """The first version that has the field."""

    version: int


class Until(msgspec.Struct, frozen=True):
    """The last version that has the field."""

    version: int


class NullableSince(msgspec.Struct, frozen=True):
    """The first version in which a field declared with ``| None`` may be null."""

    version: int


class Tag(msgspec.Struct, frozen=True):
    """The field travels among the tagged fields, and only when it differs from its default."""

    number: int


class RecordBatches(msgspec.Struct, frozen=True):
    """Marks bytes that hold record batches, which a codec passes on without copying where it can."""


Int8: TypeAlias = Annotated[int, Fixed("b")]
Int16: TypeAlias = Annotated[int, Fixed("h")]
Int32: TypeAlias = Annotated[int, Fixed("i")]
Int64: TypeAlias = Annotated[int, Fixed("q")]
Uint16: TypeAlias = Annotated[int, Fixed("H")]
Uint32: TypeAlias = Annotated[int, Fixed("I")]
Float64: TypeAlias = Annotated[float, Fixed("d")]
Uuid: TypeAlias = Annotated[bytes, Fixed("16s")]
Records: TypeAlias = Annotated[Buffer, RecordBatches()]


class Struct(msgspec.Struct):
    """A structure on the wire. A nested one follows the version of the message that holds it."""

    flexible_since: ClassVar[int] = NEVER


class Response(Struct):
    api: ClassVar[Api]


ResponseT = TypeVar("ResponseT", bound=Response)
ShapeT = TypeVar("ShapeT", bound=Struct)


class Request(Struct, Generic[ResponseT]):
    api: ClassVar[Api]


class Api:
    """A request, its response, and the versions that their declarations cover."""

    response: type[Response]

    def __init__(self, key: int, request: type[Request[Any]], min_version: int, max_version: int) -> None:
        self.key = key
        self.name = request.__name__.removesuffix("Request")
        self.request = request
        self.min_version = min_version
        self.max_version = max_version
        self.flexible_since = request.flexible_since

    @property
    def versions(self) -> range:
        return range(self.min_version, self.max_version + 1)

    def __repr__(self) -> str:
        return f"<Api {self.name}({self.key}) v{self.min_version}-{self.max_version}>"


def message(
    *, key: int, versions: tuple[int, int], flexible_since: int = NEVER
) -> Callable[[type[ShapeT]], type[ShapeT]]:
    """Declare the request of an API."""

    def declare(shape: type[ShapeT]) -> type[ShapeT]:
        request: Any = shape
        request.flexible_since = flexible_since
        request.api = Api(key, request, *versions)
        return shape

    return declare


def answers(request: type[Request[Any]]) -> Callable[[type[ResponseT]], type[ResponseT]]:
    """Declare the response to ``request``. The two share their versions."""

    def declare(shape: type[ResponseT]) -> type[ResponseT]:
        shape.flexible_since = request.flexible_since
        shape.api = request.api
        shape.api.response = shape
        return shape

    return declare


def schema(*, flexible_since: int = NEVER) -> Callable[[type[ShapeT]], type[ShapeT]]:
    """Declare a structure that is stored, or embedded in bytes, rather than sent as a message."""

    def declare(shape: type[ShapeT]) -> type[ShapeT]:
        shape.flexible_since = flexible_since
        return shape

    return declare
