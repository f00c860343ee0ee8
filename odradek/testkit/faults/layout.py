"""Where a message names topics, partitions, groups and the like, and where it carries error codes.

Kafka has no common shape for either, but its field names are regular enough to read both off the declarations. A
request is a tree whose leaves are its items: the things that succeed or fail alone. Its response mirrors that tree.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from odradek.wire.declaration import Api, Struct
from odradek.wire.error_codes import ERROR_FIELDS
from odradek.wire.fields import ArrayOf, declared_fields

# What a field says about the item that it belongs to. A request and its response often differ in the name.
_ROLES = {
    **dict.fromkeys(("name", "topic", "topic_name", "topic_names"), "topic"),
    **dict.fromkeys(("index", "partition", "partition_index", "partition_id"), "partition"),
    **dict.fromkeys(("partitions", "partition_indexes"), "partition"),
    **dict.fromkeys(("group_id", "groups", "group_ids", "groups_names"), "group"),
    **dict.fromkeys(("transactional_id", "transactional_ids", "v3_and_below_transactional_id"), "transactional_id"),
    **dict.fromkeys(("key", "coordinator_keys"), "key"),
    **{name: name for name in ("topic_id", "key_type", "member_id", "group_instance_id", "user", "entity", "log_dir")},
}
_ROLES_IN = {
    "DescribeUserScramCredentials": {"name": "user"},
    "AlterUserScramCredentials": {"name": "user"},
    "WriteTxnMarkers": {"producer_id": "producer_id"},
    **{
        api: {"resource_type": "resource_type", "resource_name": "resource_name"}
        for api in ("DescribeConfigs", "AlterConfigs", "IncrementalAlterConfigs")
    },
}

# Arrays of a request that are details of one item, and so get no answer of their own.
_DETAILS = ("assignments", "configs", "configuration_keys", "entity", "forgotten_topics_data", "ops", "replicas")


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
    """A request whose response has one error code for all is a single item, whatever arrays it has."""
    if not response_layout(api, version).arrays:
        return Level(api.request, _roles(api, api.request, version), {}, None)
    return _request_level(api, api.request, version)


def _request_level(api: Api, shape: type[Struct], version: int) -> Level:
    arrays: dict[str, Level | str] = {}
    for field in declared_fields(shape):
        if field.exists_in(version) and isinstance(field.type, ArrayOf) and field.name not in _DETAILS:
            element = field.type.element
            arrays[field.name] = (
                _request_level(api, element, version) if isinstance(element, type) else _ROLES[field.name]
            )
    return Level(shape, _roles(api, shape, version), arrays, None)


def _roles(api: Api, shape: type[Struct], version: int) -> dict[str, str]:
    known = _ROLES | _ROLES_IN.get(api.name, {})
    return {
        field.name: known[field.name]
        for field in declared_fields(shape)
        if field.exists_in(version)
        and field.name in known
        and (field.name == "entity" or not isinstance(field.type, ArrayOf))
    }


def roles_in(level: Level) -> set[str]:
    roles = set(level.roles.values())
    for below in level.arrays.values():
        roles |= {below} if isinstance(below, str) else roles_in(below)
    return roles
