from odradek.coordinator.groups.log_format import decode_entry
from odradek.coordinator.offsets import records as offsets


def test_the_oldest_offset_record_is_read_and_other_kinds_of_group_are_skipped():
    entry = decode_entry(b"\0\0\0\1g\0\1t\0\0\0\2", b"\0\0" + (7).to_bytes(8) + b"\0\1m" + (9).to_bytes(8))
    assert entry.key == offsets.OffsetCommitKey(group="g", topic="t", partition=2)
    assert entry.value == offsets.OffsetCommitValue(offset=7, metadata="m", commit_timestamp=9)
    assert decode_entry(b"\0\x63\0\1g", b"\0\0") is None
