"""Every declaration against the JSON schema in Kafka's jars: names, order, types, nulls, tags, defaults and roles."""

import json
import re
import zipfile
from functools import cache
from pathlib import PurePosixPath

import pytest

from compat_tests.reference import NEWEST, OLDEST, jars
from odradek.wire.declaration import Fixed, Role
from odradek.wire.fields import ArrayOf, declared_fields
from tests.wire.samples import MESSAGES, STORED

pytestmark = pytest.mark.toolchain

FIRST_KEY_OF_OUR_OWN = 1000
KAFKAS_MESSAGES = [shape for shape in MESSAGES if shape.api.key < FIRST_KEY_OF_OUR_OWN]
TYPE_NAMES = {"?": "bool", "b": "int8", "h": "int16", "i": "int32", "q": "int64"}
TYPE_NAMES |= {"H": "uint16", "I": "uint32", "d": "float64", "16s": "uuid"}
ENTITY_TYPES = {Role.TOPIC: "topicName", Role.GROUP: "groupId", Role.TRANSACTIONAL_ID: "transactionalId"}
ENTITY_TYPES |= {Role.PRODUCER_ID: "producerId", Role.BROKER_ID: "brokerId"}


@cache
def schemas(release):
    found = {}
    for path in jars(release):
        if path.name.startswith("kafka"):
            with zipfile.ZipFile(path) as jar:
                for name in jar.namelist():
                    if re.fullmatch(r"(common/)?message/\w+\.json", name):
                        found[PurePosixPath(name).stem] = jar.read(name).decode()
    return found


def schema_of(shape, release=NEWEST):
    return json.loads(re.sub(r"(?m)^\s*//.*$", "", schemas(release)[shape.__name__]), strict=False)


def span(text):
    """The versions of "none", "3", "3-5" or "3+"."""
    if text == "none":
        return range(0)
    first, _, last = text.rstrip("+").partition("-")
    return range(int(first), 2**15 if text.endswith("+") else int(last or first) + 1)


def plain(name):
    return name.replace("_", "").lower()


def kafkas_layout(fields, version, common):
    layout = []
    for field in fields:
        if version not in span(field.get("versions") or field["taggedVersions"]):
            continue
        assert "flexibleVersions" not in field, "the codecs have no such override"
        kind = field["type"].removeprefix("[]")
        members = field.get("fields", common.get(kind))
        kind = kind if members is None else kafkas_layout(members, version, common)
        is_array = field["type"].startswith("[]")
        is_nullable = version in span(field.get("nullableVersions", "none"))
        tag = int(field["tag"]) if version in span(field.get("taggedVersions", "none")) else None
        layout.append((plain(field["name"]), is_array, kind, is_nullable, tag, kafkas_default(field, is_nullable)))
    return in_wire_order(layout)


def kafkas_default(field, is_nullable):
    kind, given = field["type"], str(field.get("default", "")).lower()
    if given == "null":
        return None
    if kind == "records":  # Java's is null even where that cannot be sent
        return None if is_nullable else b""
    if kind.startswith("[]"):
        return []
    if kind.startswith(("int", "uint")):
        return int(given or "0", 0)
    simple = {"bool": given == "true", "string": field.get("default", ""), "bytes": b"", "uuid": bytes(16)}
    return float(given or 0) if kind == "float64" else simple.get(kind, "a structure of defaults")


def our_layout(shape, version):
    layout = []
    for field in declared_fields(shape):
        if not field.exists_in(version):
            continue
        is_array = isinstance(field.type, ArrayOf)
        kind = field.type.element if is_array else field.type
        default = field.default
        if isinstance(kind, type):
            if not is_array and default == kind():
                default = "a structure of defaults"
            kind = our_layout(kind, version)
        elif isinstance(kind, Fixed):
            kind = TYPE_NAMES[kind.code]
        layout.append((plain(field.name), is_array, kind, field.is_nullable_in(version), field.tag, default))
    return in_wire_order(layout)


def in_wire_order(layout):
    return sorted(layout, key=lambda field: -1 if field[4] is None else field[4])


def assert_same(shape, schema, version):
    common = {struct["name"]: struct["fields"] for struct in schema.get("commonStructs", ())}
    assert (version >= shape.flexible_since) == (version in span(schema["flexibleVersions"])), version
    assert our_layout(shape, version) == kafkas_layout(schema["fields"], version, common), version


@pytest.mark.parametrize("shape", KAFKAS_MESSAGES, ids=lambda shape: shape.__name__)
def test_a_message_is_declared_as_in_kafka(shape):
    newest = schema_of(shape)
    assert shape.api.key == newest["apiKey"]
    request = schema_of(shape.api.request)
    released = span(request["validVersions"])[: -1 if request.get("latestVersionUnstable") else None]
    assert set(released) <= set(shape.api.versions)
    for version in shape.api.versions:
        # Kafka 4 dropped old versions that clients still send.
        schema = newest if version in span(newest["validVersions"]) else schema_of(shape, OLDEST)
        assert version in span(schema["validVersions"])
        assert_same(shape, schema, version)


def assert_same_roles(shape, fields, common):
    ours = {plain(field.name): field for field in declared_fields(shape)}
    for theirs in fields:
        if field := ours.get(plain(theirs["name"])):
            is_unmarked = "ShareGroupState" in shape.__name__ and field.name == "group_id"  # in Kafka's schemas
            entity_type = "groupId" if is_unmarked else theirs.get("entityType")
            assert ENTITY_TYPES.get(field.role) == entity_type, f"{shape.__name__}.{field.name}"
            kind = field.type.element if isinstance(field.type, ArrayOf) else field.type
            if isinstance(kind, type):
                assert_same_roles(kind, theirs.get("fields") or common[theirs["type"].removeprefix("[]")], common)


@pytest.mark.parametrize("shape", KAFKAS_MESSAGES, ids=lambda shape: shape.__name__)
def test_a_fields_role_is_kafkas_entity_type(shape):
    schema = schema_of(shape)
    common = {struct["name"]: struct["fields"] for struct in schema.get("commonStructs", ())}
    assert_same_roles(shape, schema["fields"], common)


@pytest.mark.parametrize("shape", STORED, ids=lambda shape: shape.__name__)
def test_a_stored_record_is_declared_as_in_kafka(shape):
    schema = schema_of(shape)
    for version in span(schema["validVersions"]):
        assert_same(shape, schema, version)
