"""The console's queries for records with schemas, and for subjects."""

import pytest

import odradek
from odradek.registry import formats
from tests.http.console.test_queries import query, send, walk
from tests.support.registry import Registry, record_schema
from tests.support.web import Web

ORDER = record_schema(number="int", kind={"type": "enum", "name": "Kind", "symbols": ["CUP", "TEAPOT"]})


@pytest.fixture(scope="module")
def cluster():
    with odradek.Cluster() as cluster:
        yield cluster


@pytest.fixture
def web(cluster):
    return Web(cluster.http_url)


@pytest.mark.toolchain
def test_a_filter_finds_what_only_decoding_shows_and_the_rest_has_its_reason(cluster, web):
    orders = [{"number": number, "kind": "CUP" if number % 7 else "TEAPOT"} for number in range(500)]
    first, *_ = cluster.produce("t", *orders, schema=ORDER)
    cluster.produce("t", orders[0], schema={"subject": "t-value", "id_in_header": True})
    cluster.produce("t", first.value[:-1], b"\x00\x7f\x00\x00\x00", "a plain teapot")

    for backwards in (False, True):
        offsets = [row["offset"] for row in walk(web, filter="teapot", backwards=backwards)]
        assert offsets == sorted([*range(0, 500, 7), 500, 503], reverse=backwards)
    by_header, cut, unknown, plain = (row["value_decoded"] for row in walk(web, offset=500))
    assert by_header["content"]["text"] == '{"number":0,"kind":"TEAPOT"}'
    assert "The field 'kind' is cut short" in cut["error"]
    assert "not found" in unknown["error"]
    assert (cut["content"], plain) == (None, None)
    for decoded in (by_header, cut):
        assert query(web, "schema", id=str(decoded["schema_id"]))["subject"] == "t-value"


@pytest.mark.toolchain
def test_records_that_are_costly_to_decode_do_not_make_one_query_long(cluster, web):
    nulls = '{"type":"array","items":"null"}'
    schema_id = Registry(cluster.schema_registry_url).register("costly-value", nulls)
    cluster.produce("costly", *[formats.serialize(formats.parse("AVRO", nulls), schema_id, [None] * 50_000)] * 2000)

    page = query(web, "records", topic="costly", filter="absent")

    assert page["rows"] == []
    assert 0 < page["left"] < 2000


def test_two_versions_are_compared_in_their_lines_and_in_both_directions(cluster, web):
    registry = Registry(cluster.schema_registry_url)
    registry.register("a/b", record_schema(id="int"))
    registry.register("a/b", record_schema(id="long"), metadata={"properties": {"owner": "shop"}})

    (row,) = query(web, "subjects", filter="A/")["rows"]
    found = query(web, "subject", subject="a/b", against=1)

    assert (row["version"], row["compatibility"], [it["version"] for it in found["rows"]]) == (2, "BACKWARD", [2, 1])
    changed = [sign + line.strip() for place in found["difference"] for sign, line in place if sign != " "]
    assert changed[:2] == ['-"type": "int"', '+"type": "long"']
    assert '+"owner": "shop"' in changed
    assert found["backward"] == {"reasons": []}
    assert "The field 'id'" in found["forward"]["reasons"][0]

    registry("DELETE /subjects/a%2Fb")
    assert query(web, "subject", subject="a/b", version=1)["chosen"]["deleted"]
    assert "not found" in send(web, "subject", subject="a/b", version=9).json["error"]


def test_looking_at_a_cluster_without_schemas_creates_none(start_cluster):
    cluster = start_cluster()
    web = Web(cluster.http_url)
    cluster.produce("t", bytes(8))

    assert query(web, "subjects")["rows"] == []
    assert "not found" in send(web, "subject", subject="t-value").json["error"]
    assert [row["value_decoded"] for row in walk(web)] == [None]
    assert [row["name"] for row in query(web, "topics")["rows"]] == ["t"]
