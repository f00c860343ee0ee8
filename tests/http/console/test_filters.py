import pytest

from odradek.http.console.json_field import FieldTest
from odradek.http.console.record_filter import Text
from odradek.http.replies import HttpError

ORDER = b"""{"id": 12345678901234567890, "paid": true, "total": "19.90", "note": null, "zip": "007", "n": 1,
    "customer": {"name": "Ann Lee", "a.b": 1.5}, "items": [{"sku": "cup"}, {"sku": "pot"}], "tags": ["x", "y"]}"""


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("id = 12345678901234567890", "id = 12345678901234567891"),
        ("paid == true", "paid = 1"),
        ("n = 1.0", 'n = "1"'),
        ("zip = 007", "zip = 7"),
        ("total > 9", "total >= 20"),
        ("note = null", "absent = null"),
        (" $.customer.name=Ann Lee ", "customer.name = ann lee"),
        ("customer.name ~ LEE", "n ~ 1"),
        ('customer."a.b" <= 1.5', "customer.a.b"),
        ("items.sku = pot", "items[0].sku = pot"),
        ("tags != z", "tags != x"),
        ('tags = ["x", "y"]', "tags[2]"),
        ("$key.region < f", "region"),
        ("note", "absent != 1"),
    ],
)
def test_a_json_field(holds, fails):
    assert [FieldTest(text).holds(b'{"region": "eu"}', ORDER) for text in (holds, fails)] == [True, False]


@pytest.mark.parametrize("value", [None, b"\xff", b'{"id": 1', b"[" * 100_000, b'{"id": 1e99999999999999999999}'])
def test_what_is_not_json_has_no_field(value):
    assert not FieldTest("id = 1").holds(None, value)


@pytest.mark.parametrize("text", ["= 7", "id =", "id >=", "id 7", "a[x] = 1", "a..b"])
def test_a_malformed_field_is_refused_with_an_example(text):
    with pytest.raises(HttpError, match=r"customer\.id = 7"):
        FieldTest(text)


@pytest.mark.parametrize(
    ("text", "data", "is_found"),
    [
        ('"a": 1, "b"', b'{"a":1,"b":2}', True),
        ('{"a":1}', b'{\n  "a" : 1\n}', True),
        ("one Two\u00a0", b"ONE\r\n\ttwo", True),
        ("order 12", b"order 1 2", False),
        ("0x 00 ff", b"\x01\x00\xff", True),
        ("61 62", b"ab", False),
    ],
)
def test_text_is_found_as_the_list_shows_it(text, data, is_found):
    assert Text(text).is_in(data) == is_found
    assert Text(text).may_be_in(data) >= is_found
