"""Puts an error code where a version of a response carries it, and where a client looks for it.

A response can have codes at several depths. One that is about the request as a whole, such as NOT_COORDINATOR, goes in
the outermost field. Any other goes in the innermost field that the item reaches.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from msgspec.structs import replace

from odradek.coordinator.controller.image import MetadataImage
from odradek.testkit.faults.items import Item, names_of
from odradek.testkit.faults.layout import Level
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import FetchResponse
from odradek.wire.messages.metadata import MetadataResponse

_ABOUT_THE_WHOLE = frozenset(
    {
        ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
        ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
        ErrorCode.COORDINATOR_NOT_AVAILABLE,
        ErrorCode.FETCH_SESSION_ID_NOT_FOUND,
        ErrorCode.FETCH_SESSION_TOPIC_ID_ERROR,
        ErrorCode.GROUP_AUTHORIZATION_FAILED,
        ErrorCode.GROUP_ID_NOT_FOUND,
        ErrorCode.INVALID_FETCH_SESSION_EPOCH,
        ErrorCode.INVALID_GROUP_ID,
        ErrorCode.NON_EMPTY_GROUP,
        ErrorCode.NOT_CONTROLLER,
        ErrorCode.NOT_COORDINATOR,
        ErrorCode.REBOOTSTRAP_REQUIRED,
        ErrorCode.STALE_MEMBER_EPOCH,
        ErrorCode.UNKNOWN_MEMBER_ID,
    }
)

# Their top-level code is for sessions and for bootstrapping, and clients take it for nothing else.
_TOP_IS_RESERVED = (FetchResponse, MetadataResponse)

# What Kafka sends beside an error, where the field's default would look like an answer.
_BESIDE_AN_ERROR: dict[str, Any] = {
    **dict.fromkeys(("base_offset", "committed_offset", "end_offset", "high_watermark", "low_watermark"), -1),
    **dict.fromkeys(("generation_id", "leader_id", "node_id", "port", "producer_epoch", "producer_id"), -1),
    "aborted_transactions": None,
    "records": b"",  # librdkafka fails the whole response on null
}


class Failure(NamedTuple):
    """The error that a fault answers with."""

    code: ErrorCode
    message: str | None = None


def can_report(level: Level, item: Item, failure: Failure) -> bool:
    """Whether this version of the response can report the failure of this item."""
    if level.error_field and (failure.code in _ABOUT_THE_WHOLE or level.shape not in _TOP_IS_RESERVED):
        return True
    return _goes_below(level, item, failure)


def fails_whole(level: Level, items: list[Item], failure: Failure) -> bool:
    """Whether the code goes at this level, and so stands for all that is below it."""
    if level.error_field is None:
        return False
    return failure.code in _ABOUT_THE_WHOLE or not any(_goes_below(level, item, failure) for item in items)


def _goes_below(level: Level, item: Item, failure: Failure) -> bool:
    if level.below is None:
        return False
    below = level.below[1]
    return _is_named(below, item) and can_report(below, item, failure)


def _is_named(level: Level, item: Item) -> bool:
    """A level without names is answered in the order of the request."""
    return not level.roles or any(role in item for role in level.roles.values())


def with_failure(node: Any, level: Level, items: list[Item], failure: Failure, image: MetadataImage) -> Any:
    """A copy of a response, or of a part of it, in which these items have failed, whether or not it had them."""
    if fails_whole(level, items, failure):
        return _failed(level, items[0], failure)
    assert level.below is not None
    field, below = level.below
    if not below.roles:
        return replace(node, **{field: [_failed(below, item, failure) for item in items]})
    by_identity: dict[Hashable, list[Item]] = {}
    for item in items:
        if _goes_below(level, item, failure):
            by_identity.setdefault(_identity(below, item), []).append(item)
    entries = []
    for entry in getattr(node, field) or ():
        failing = by_identity.pop(_identity(below, names_of(entry, below, image, {})), None)
        entries.append(with_failure(entry, below, failing, failure, image) if failing else entry)
    for failing in by_identity.values():
        entries.append(with_failure(below.shape(**_names(below, failing[0])), below, failing, failure, image))
    return replace(node, **{field: entries})


def _identity(level: Level, item: Item) -> Hashable:
    if "topic" in level.roles.values() or "topic_id" in level.roles:
        topic: Hashable = item.get("topic") or item.get("topic_id")
        return topic
    return repr([item.get(role) for role in level.roles.values() if role != "entity"] + _entity(item))


def _entity(item: Item) -> list[object]:
    return [(part.entity_type, part.entity_name) for part in item.get("entity", ())]


def _names(level: Level, item: Item) -> dict[str, Any]:
    return {field: item[role] for field, role in level.roles.items() if role in item}


def _failed(level: Level, item: Item, failure: Failure) -> Any:
    assert level.error_field is not None
    values = {**_BESIDE_AN_ERROR, "error_message": failure.message, level.error_field: failure.code}
    fields = level.shape.__struct_fields__
    return level.shape(**{name: value for name, value in values.items() if name in fields}, **_names(level, item))
