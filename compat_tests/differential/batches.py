"""Record batches as a script describes them, sound or with one flaw, and as fetched ones are compared."""

from odradek.wire.records.batch import CONTROL, TRANSACTIONAL, has_valid_crc, iter_batches, read_header, seal
from odradek.wire.records.build import build_batch
from odradek.wire.records.compression import Compression
from odradek.wire.records.record import Record, read_records


def _with(**changes):
    def change(batch):
        header = read_header(batch)
        for name, how in changes.items():
            setattr(header, name, how(getattr(header, name)))
        seal(header, changed := bytearray(batch))
        return changed

    return change


FLAWS = {
    "checksum": lambda batch: batch[:-1] + bytes([batch[-1] ^ 1]),
    "cut short": lambda batch: batch[:-1],
    "twice": lambda batch: batch * 2,
    "empty": lambda batch: b"",
    "base offset": _with(base_offset=lambda _: 5),
    "leader epoch": _with(leader_epoch=lambda _: 9),
    "control": _with(attributes=lambda bits: bits | CONTROL),
    "one more offset": _with(last_offset_delta=lambda delta: delta + 1),
    "no records": _with(record_count=lambda _: 0),
    "transactional": _with(attributes=lambda bits: bits | TRANSACTIONAL),
    "part of another": lambda batch: batch + batch[:30],
    "no max timestamp": _with(max_timestamp=lambda _: -1),
}


def build_records(description, symbols):
    records = [
        Record(
            key=key,
            value=value and value * description.get("times", 1),
            timestamp=symbols.time(timestamp),
            headers=headers,
        )
        for key, value, timestamp, *headers in description["records"]
    ]
    producer_id, epoch, sequence = description.get("producer", (-1, -1, -1))
    batch = build_batch(
        records,
        compression=Compression(description.get("codec", 0)),
        producer_id=symbols.number(producer_id),
        producer_epoch=epoch,
        base_sequence=sequence,
        transactional=description.get("transactional", False),
    )
    return FLAWS[description["flaw"]](bytes(batch)) if "flaw" in description else batch


def describe_records(data, symbols):
    """Whole batches only, as a client reads them."""
    return [
        {
            "offsets": (header.base_offset, header.last_offset),
            "leader_epoch": header.leader_epoch,
            "attributes": header.attributes,
            "is_intact": has_valid_crc(batch),
            "max_timestamp": symbols.relative_time(header.max_timestamp),
            "producer": (symbols.numbered("p", header.producer_id), header.producer_epoch, header.base_sequence),
            "content": [
                (record.offset, record.key, record.value, symbols.relative_time(record.timestamp), *record.headers)
                for record in read_records(batch)
            ],
        }
        for header, batch in iter_batches(data)
    ]
