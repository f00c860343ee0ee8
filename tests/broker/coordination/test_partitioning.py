import pytest

from odradek.broker.coordination.partitioning import partition_of
from odradek.coordinator.java_hash import java_hash_code


@pytest.mark.parametrize(
    ("text", "code"),
    [("", 0), ("hello", 99162322), ("polygenelubricants", -(2**31)), ("\N{GRINNING FACE}", 0xD83D * 31 + 0xDE00)],
)
def test_the_hash_is_javas(text, code):
    assert java_hash_code(text) == code


def test_a_negative_hash_counts_by_its_size_and_the_lowest_as_zero():
    assert java_hash_code("my-group") == -1906497762
    assert partition_of("my-group", 50) == 12
    assert partition_of("polygenelubricants", 50) == 0
