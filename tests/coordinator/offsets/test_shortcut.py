import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from odradek.coordinator.groups.log_format import decode_entry, encode_entry
from odradek.coordinator.groups.records import Entry
from odradek.coordinator.offsets.records import OffsetCommitKey, OffsetCommitValue
from odradek.wire.codec import decode, encode
from odradek.wire.errors import MalformedMessage

INT32, INT64 = st.integers(-(2**31), 2**31 - 1), st.integers(-(2**63), 2**63 - 1)
NAMES = st.text("aé\0", max_size=5)
KEYS = st.builds(OffsetCommitKey, group=NAMES, topic=NAMES, partition=INT32)
VALUES = st.builds(
    OffsetCommitValue,
    offset=INT64,
    leader_epoch=INT32,
    metadata=st.sampled_from(["", "", "as long as an id.."]),
    commit_timestamp=INT64,
    topic_id=st.sampled_from([bytes(16), bytes(range(16))]),
)


@settings(derandomize=True, deadline=None)
@given(KEYS, st.none() | VALUES)
def test_an_offset_has_the_bytes_that_its_declaration_gives(key, value):
    stored = b"\0\1" + encode(key, 0), value and b"\0\4" + encode(value, 4)
    assert encode_entry(Entry(key, value)) == stored
    assert decode_entry(*stored) == Entry(key, value)


@settings(derandomize=True, deadline=None)
@given(KEYS, st.integers(0, 8), st.binary(max_size=6))
def test_a_key_that_is_cut_short_or_goes_on_is_read_as_its_declaration_reads_it(key, cut, more):
    whole = encode(key, 0)
    data = whole[: len(whole) - cut] + more
    try:
        expected = decode(OffsetCommitKey, 0, data)
    except MalformedMessage:
        with pytest.raises(MalformedMessage):
            decode_entry(b"\0\1" + data, None)
    else:
        assert decode_entry(b"\0\1" + data, None) == Entry(expected, None)
