import struct

from odradek.coordinator.transactions import log_format
from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import IdExpired, Transaction

KEY = b"\x00\x00\x00\x02tx"


def test_a_record_from_before_tagged_fields_is_read():
    value = (
        struct.pack(">hqhib", 0, 7, 3, 60_000, 1) + struct.pack(">ih1sii", 1, 1, b"t", 1, 4) + struct.pack(">qq", 9, 8)
    )
    assert log_format.decode(KEY, value) == Transaction(
        id="tx",
        producer_id=7,
        epoch=3,
        timeout_ms=60_000,
        state=State.ONGOING,
        partitions=frozenset({("t", 4)}),
        updated_ms=9,
        started_ms=8,
    )


def test_an_expired_id_is_a_tombstone():
    assert log_format.encode(IdExpired("tx")) == (KEY, None)


def test_records_of_a_later_release_are_skipped():
    assert log_format.decode(b"\x00\x09anything", b"\x00\x00") is None
    assert log_format.decode(KEY, b"\x00\x09anything") is None
