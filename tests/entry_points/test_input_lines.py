"""How `produce` turns its input into lines, however the reads happen to split it."""

from types import SimpleNamespace

import pytest

from odradek.cli.tools.input_lines import Lines
from odradek.client.errors import Failure

TEXT = "é\r\n\r\n\N{REPLACEMENT CHARACTER} \N{GRINNING FACE}\rlast\r"
EXPECTED = [(1, "é".encode()), (3, "\N{REPLACEMENT CHARACTER} \N{GRINNING FACE}".encode()), (4, b"last")]


def lines(data, read_bytes=1, encoding=None, is_raw=False):
    reads = (data[at : at + read_bytes] for at in range(0, len(data), read_bytes))
    stream = SimpleNamespace(read=lambda _: next(reads, b""))
    return [line for read in Lines(stream, "input", encoding, is_raw) for line in read]


@pytest.mark.parametrize("read_bytes", [1, 2, 3, 100])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_gives_the_encoding(encoding, read_bytes):
    assert lines(f"\N{BYTE ORDER MARK}{TEXT}".encode(encoding), read_bytes) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-32", "gb18030"])
def test_the_user_may_name_the_encoding(encoding):
    assert lines(TEXT.encode(encoding), encoding=encoding) == EXPECTED


@pytest.mark.parametrize("data", [b"a\n\xe9\n", b"a\n\xc3", "a\nb".encode("utf-16")[:-1]])
def test_a_line_that_is_not_text_is_named(data):
    with pytest.raises(Failure, match="input line 2 is not UTF-8 text"):
        lines(data)


def test_raw_input_keeps_every_byte():
    assert lines(b"\xff\xfe\r\n\n\0\xe9", is_raw=True) == [(1, b"\xff\xfe\r"), (2, b""), (3, b"\0\xe9")]


def test_a_typed_line_of_one_letter_does_not_wait_for_the_next():
    reads = iter([b"a\n"])
    assert next(iter(Lines(SimpleNamespace(read=lambda _: next(reads)), "input", None, False))) == [(1, b"a")]
