"""How a message is declared: one typed class for all its versions, from which the codecs are derived.

    @message(key=12, versions=(0, 4), flexible_since=4)
    class HeartbeatRequest(Request["HeartbeatResponse"], kw_only=True):
        group_id: GroupId = ""
        generation_id: Int32 = 0
        group_instance_id: Annotated[GroupInstanceId | None, Since(3)] = None

From ``flexible_since`` on, lengths are varints and every structure ends in tagged fields (KIP-482).
"""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum, auto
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


class Role(StrEnum):
    """What a field names, or what each element of an array of plain values names. Faults select requests by it."""

    # Those that Kafka's schemas give as `entityType`.
    TOPIC = auto()
    GROUP = auto()
    TRANSACTIONAL_ID = auto()
    PRODUCER_ID = auto()
    BROKER_ID = auto()

    TOPIC_ID = auto()
    PARTITION = auto()
    MEMBER_ID = auto()
    GROUP_INSTANCE_ID = auto()
    KEY = auto()  # of a coordinator: a group or a transactional id, as KEY_TYPE says
    KEY_TYPE = auto()
    RESOURCE_NAME = auto()  # of what has configs: a topic, a group or a broker, as RESOURCE_TYPE says
    RESOURCE_TYPE = auto()
    USER = auto()
    LOG_DIR = auto()
    ENTITY = auto()  # of a quota: the whole array of structures is one name


class Detail(msgspec.Struct, frozen=True):
    """Marks an array in a request whose elements get no answer of their own, such as a new topic's configs."""


Int8: TypeAlias = Annotated[int, Fixed("b")]
Int16: TypeAlias = Annotated[int, Fixed("h")]
Int32: TypeAlias = Annotated[int, Fixed("i")]
Int64: TypeAlias = Annotated[int, Fixed("q")]
Uint16: TypeAlias = Annotated[int, Fixed("H")]
Uint32: TypeAlias = Annotated[int, Fixed("I")]
Float64: TypeAlias = Annotated[float, Fixed("d")]
Uuid: TypeAlias = Annotated[bytes, Fixed("16s")]
Records: TypeAlias = Annotated[Buffer, RecordBatches()]

TopicName: TypeAlias = Annotated[str, Role.TOPIC]
GroupId: TypeAlias = Annotated[str, Role.GROUP]
TransactionalId: TypeAlias = Annotated[str, Role.TRANSACTIONAL_ID]
ProducerId: TypeAlias = Annotated[Int64, Role.PRODUCER_ID]
BrokerId: TypeAlias = Annotated[Int32, Role.BROKER_ID]
PartitionIndex: TypeAlias = Annotated[Int32, Role.PARTITION]
TopicId: TypeAlias = Annotated[Uuid, Role.TOPIC_ID]
MemberId: TypeAlias = Annotated[str, Role.MEMBER_ID]
GroupInstanceId: TypeAlias = Annotated[str, Role.GROUP_INSTANCE_ID]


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
