"""Changing overrides. AlterConfigs is IncrementalAlterConfigs with only SET, starting from no overrides."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import trio

from odradek.broker.apis.configs.kind import ResourceKind
from odradek.broker.apis.configs.kinds import BROKER_LOGGER_RESOURCE, KINDS
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.requests.context import RequestContext
from odradek.broker.security.access import Operation
from odradek.broker.settings.setting import MAX_QUOTED
from odradek.coordinator.controller.commands import SetConfigs
from odradek.coordinator.controller.image import BROKER_RESOURCE
from odradek.wire.errors import ErrorCode, Refusal

MAX_VALUE_BYTES = 32767  # what a string of the protocol can hold, and so what DescribeConfigs can give back
_TRIES = 100


class Verb(IntEnum):
    SET = 0
    DELETE = 1
    APPEND = 2
    SUBTRACT = 3


class Edit(NamedTuple):
    key: str
    verb: int
    value: str | None


class Change(NamedTuple):
    resource_type: int
    name: str
    edits: Sequence[Edit]

    @property
    def is_a_brokers(self) -> bool:
        return self.resource_type in (BROKER_RESOURCE, BROKER_LOGGER_RESOURCE)


async def alter(
    context: RequestContext, changes: Sequence[Change], *, replace: bool, validate_only: bool
) -> list[Refusal | None]:
    """Change the settings of resources. Each resource is changed whole or not at all, and succeeds or fails alone."""
    mentions = Counter((change.resource_type, change.name) for change in changes)
    outcomes: list[Refusal | None] = []
    caught_up = False
    for change in changes:
        try:
            if mentions[change.resource_type, change.name] > 1:
                raise Refusal(ErrorCode.INVALID_REQUEST, "Each resource must appear at most once.")
            kind = _check_form(change, replace)
            context.require(Operation.ALTER_CONFIGS, kind.guarded_by(change.name), explain=not change.is_a_brokers)
            if not caught_up:  # the topic may have been created through another broker a moment ago
                await context.services.controller.catch_up()
                caught_up = True
            await _apply(context, kind, change, replace, validate_only)
            outcomes.append(None)
        except Refusal as refusal:
            outcomes.append(refusal.with_traceback(None))  # or each would keep its frames, in a cycle
        await trio.lowlevel.checkpoint()  # a change that stores nothing never waits, and a request may hold thousands
    return outcomes


def _check_form(change: Change, replace: bool) -> ResourceKind:
    if len({edit.key for edit in change.edits}) < len(change.edits):
        raise Refusal(ErrorCode.INVALID_REQUEST, "Error due to duplicate config keys")
    if nulls := [edit.key for edit in change.edits if edit.value is None and edit.verb != Verb.DELETE]:
        raise Refusal(ErrorCode.INVALID_REQUEST, f"Null value not supported for : {', '.join(nulls)[:MAX_QUOTED]}")
    if change.resource_type not in KINDS or (replace and change.resource_type == BROKER_LOGGER_RESOURCE):
        raise Refusal(ErrorCode.INVALID_REQUEST, f"Unknown resource type {change.resource_type}")
    return KINDS[change.resource_type]


def _check_verb(verb: int) -> None:
    if not Verb.SET <= verb <= Verb.SUBTRACT:
        raise Refusal(ErrorCode.INVALID_REQUEST, f"Unknown operation type {verb}")


async def _apply(
    context: RequestContext, kind: ResourceKind, change: Change, replace: bool, validate_only: bool
) -> None:
    """Store one resource's new overrides.

    The controller stores the result only if the overrides are still those that it was worked out from.
    """
    broker, controller = context.broker, context.services.controller
    for tries_left in reversed(range(_TRIES)):
        _check_alterable(broker, kind, change)
        name = kind.stored_name(change.name)
        before = dict(broker.metadata.image.configs.get((change.resource_type, name), {}))
        after = _edited(kind, {} if replace else before, change.edits)
        kind.validate(broker, name, before, after)
        if validate_only or after == before:
            return
        try:
            await controller.submit(SetConfigs(change.resource_type, name, {**after}, True, before))
            return
        except Refusal as refusal:
            if refusal.code != ErrorCode.INVALID_UPDATE_VERSION or not tries_left:
                raise
        await controller.catch_up()


def _check_alterable(broker: BrokerContext, kind: ResourceKind, change: Change) -> None:
    """Refuse a change that is not allowed.

    Kafka looks at the operations, then at the name, then at the values, and only then for the topic.
    """
    if change.is_a_brokers:  # those of the others are checked in turn
        for edit in change.edits:
            _check_verb(edit.verb)
    try:
        kind.check_alterable(broker, change.name)
    except Refusal as refusal:
        if not change.is_a_brokers:
            edited = _edited(kind, {}, change.edits)
            if refusal.code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:
                kind.validate(broker, change.name, {}, edited)
        raise


def _edited(kind: ResourceKind, overrides: Mapping[str, str], edits: Sequence[Edit]) -> dict[str, str]:
    edited = dict(overrides)
    for key, verb, value in edits:
        _check_verb(verb)
        if value is None or verb == Verb.DELETE:
            edited.pop(key, None)
            continue
        if verb != Verb.SET:
            default = kind.list_default(key, Verb(verb).name)
            items, given = _items(edited.get(key, ",".join(default))), _items(value) if value else {"": None}
            value = ",".join(items | given if verb == Verb.APPEND else (item for item in items if item not in given))
        if len(value.encode(errors="replace")) > MAX_VALUE_BYTES:
            raise Refusal(ErrorCode.INVALID_CONFIG, f"A value holds at most {MAX_VALUE_BYTES} bytes.")
        edited[key] = value
    return edited


def _items(text: str) -> dict[str, None]:
    """Split a list setting. As in Kafka, spaces around an item count here, though not when the setting is read."""
    return dict.fromkeys(filter(None, text.split(",")))
