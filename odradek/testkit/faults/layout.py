"""Finds where a message names topics, partitions, groups and the like, and where it carries error codes.

Kafka has no common shape for either, so both are read off the declarations, where each field has its `Role`. A
request is a tree whose leaves are its items: the things that succeed or fail alone. Its response mirrors that tree.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from odradek.wire.declaration import Api, Role, Struct
from odradek.wire.error_codes import ERROR_FIELDS
from odradek.wire.fields import ArrayOf, Field, declared_fields
from odradek.wire.messages.write_txn_markers import WriteTxnMarkersRequest


class Level(NamedTuple):
    """One structure of a message, in one version."""

    shape: type[Struct]
    roles: dict[str, str]  # by field
    arrays: dict[str, Level | str]  # by field: the level of its elements, or the role of plain ones
    error_field: str | None

    @property
    def below(self) -> tuple[str, Level] | None:
        """In a response, the one array that leads to more error codes."""
        return next(((field, level) for field, level in self.arrays.items() if isinstance(level, Level)), None)


@cache
def response_layout(api: Api, version: int) -> Level:
    """The levels of a response that have an error code or lead to one."""
    return _response_level(api, api.response, version)


def _response_level(api: Api, shape: type[Struct], version: int) -> Level:
    arrays: dict[str, Level | str] = {}
    error_field = None
    for field in declared_fields(shape):
        if not field.exists_in(version):
            continue
        if field.name in ERROR_FIELDS:
            error_field = field.name
        elif isinstance(field.type, ArrayOf) and isinstance(field.type.element, type):
            level = _response_level(api, field.type.element, version)
            if level.error_field or level.arrays:
                arrays[field.name] = level
    return Level(shape, _roles(api, shape, version), arrays, error_field)


@cache
def request_layout(api: Api, version: int) -> Level:
    """The levels of a request. If its response has one error code for all, it is one item, whatever arrays it has."""
    if not response_layout(api, version).arrays:
        return Level(api.request, _roles(api, api.request, version), {}, None)
    return _request_level(api, api.request, version)


def _request_level(api: Api, shape: type[Struct], version: int) -> Level:
    arrays: dict[str, Level | str] = {}
    for field in declared_fields(shape):
        if not field.exists_in(version) or field.is_detail or _is_one_value(field):
            continue
        assert isinstance(field.type, ArrayOf)
        if isinstance(field.type.element, type):
            arrays[field.name] = _request_level(api, field.type.element, version)
        elif role := _item_role(api, field):
            arrays[field.name] = role
    return Level(shape, _roles(api, shape, version), arrays, None)


def _roles(api: Api, shape: type[Struct], version: int) -> dict[str, str]:
    return {
        field.name: role
        for field in declared_fields(shape)
        if field.exists_in(version) and _is_one_value(field) and (role := _item_role(api, field))
    }


def _is_one_value(field: Field) -> bool:
    return field.role is Role.ENTITY or not isinstance(field.type, ArrayOf)


def _item_role(api: Api, field: Field) -> str | None:
    """The field's role, if it tells items apart. No broker id does, and a producer id only among markers."""
    if field.role is Role.PRODUCER_ID and api is not WriteTxnMarkersRequest.api:
        return None
    return None if field.role in (None, Role.BROKER_ID) else str(field.role)


def roles_in(level: Level) -> set[str]:
    """The roles at this level and below it."""
    roles = set(level.roles.values())
    for below in level.arrays.values():
        roles |= {below} if isinstance(below, str) else roles_in(below)
    return roles
