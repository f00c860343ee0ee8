"""Each target takes any bytes, and raises if a parser fails in any way but its refusal, or accepts wrongly."""

import json
import struct
from array import array
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from random import Random
from typing import NamedTuple

import jwt
from cryptography.hazmat.primitives.asymmetric import ed25519

from odradek.broker.network.framing import FrameReader
from odradek.broker.security.delegation_tokens import DelegationTokens
from odradek.broker.security.sasl.mechanism import Accepted, Rejected
from odradek.broker.security.sasl.oauthbearer import OAuthBearer, Signed, Unsigned
from odradek.broker.security.sasl.plain import Plain
from odradek.broker.security.sasl.scram import Scram
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.image import MetadataImage
from odradek.wire import struct_codec
from odradek.wire.apis import APIS
from odradek.wire.codec import decode, encode
from odradek.wire.errors import MalformedMessage, Refusal, UnencodableMessage
from odradek.wire.frames import read_request, request_frame
from odradek.wire.records.batch import (
    HEADER_SIZE,
    compute_crc,
    has_valid_crc,
    stamp,
    stamp_in_python,
    starts_transactional_in_python,
    starts_with_transactional_batch,
)
from odradek.wire.records.build import build_batch
from odradek.wire.records.compression import Compression
from odradek.wire.records.plain import write_plain, write_plain_in_python
from odradek.wire.records.record import Record, read_records
from odradek.wire.records.scan import scan_in_python, scan_records, survey_batch, survey_in_python
from odradek.wire.records.validation import BatchRules, validate
from tests.wire.samples import FAST_BACK_ENDS, sample
from tests.wire.test_back_ends import decoded, encoded

NOW_MS = 1_700_000_000_000
_SHAPES = [
    (shape, version) for api in APIS.values() for shape in (api.request, api.response) for version in api.versions
]
_RECORDS = [Record(b"key", b"value" * 9, [("name", b"v"), ("", None)], NOW_MS), Record(None, None, [], NOW_MS - 1)]
_CRC_AT = 17


class Target(NamedTuple):
    run: Callable[[bytes], None]
    seeds: Callable[[], Iterable[bytes]]


def _finish(coroutine):
    """Nothing here ever waits, so it needs no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value
    raise AssertionError("it waits for something")


class _Pieces:
    def __init__(self, data, size):
        self._data, self._size = data, size

    async def receive_some(self, max_bytes):
        size = min(self._size, max_bytes)
        piece, self._data = self._data[:size], self._data[size:]
        return piece


def frames(data):
    """The first byte says how the stream is cut up, which must make no difference."""
    outcomes = []
    for size in (1 + (data[0] if data else 0), 1 << 20):
        reader, payloads = FrameReader(_Pieces(data[1:], size)), []
        try:
            while (payload := _finish(reader.next_payload(100_000))) is not None:
                payloads.append(bytes(payload))
        except MalformedMessage:
            payloads.append(None)
        outcomes.append(payloads)
    assert outcomes[0] == outcomes[1]
    for payload in filter(None, outcomes[0]):
        with suppress(MalformedMessage):
            read_request(payload, 1000)


def _frame_seeds():
    random = Random(0)
    for api in APIS.values():
        yield b"\x02" + request_frame(sample(api.request, api.max_version, random), api.max_version, 1, "id")


def messages(data):
    """Two bytes choose the message. What can be read can be written, and reads the same in C and Python."""
    shape, version = _SHAPES[int.from_bytes(data[:2]) % len(_SHAPES)]
    assert len({decoded(back_end, shape, version, data[2:], 1000) for back_end in FAST_BACK_ENDS}) == 1
    try:
        message = decode(shape, version, data[2:], 1000)
        written = encode(message, version)
    except (MalformedMessage, UnencodableMessage):  # bad UTF-8 grows when it is replaced, perhaps past a limit
        return
    assert {encoded(back_end, message, version) for back_end in FAST_BACK_ENDS} == {written}
    assert encode(struct_codec.decode(shape, version, written, len(written))[0], version) == written


def _message_seeds():
    random = Random(0)
    for number, (shape, version) in enumerate(_SHAPES):
        if version in (shape.api.min_version, shape.api.max_version):
            yield number.to_bytes(2) + encode(sample(shape, version, random), version)


def batches(data):
    """The length and the CRC are put right, or no mutation would get past them. What is stored must be readable.

    The compiled functions must agree with their Python twins.
    """
    if not data:
        return
    choice, batch = data[0], bytearray(data[1:])
    if len(batch) >= HEADER_SIZE and not choice & 0x80:
        struct.pack_into(">i", batch, 8, len(batch) - 12)
        struct.pack_into(">I", batch, _CRC_AT, compute_crc(batch))
    exact = memoryview(_without_slack(batch))
    limits = (1000, NOW_MS, *[(100, 2**63 - 1)[choice >> bit & 1] for bit in (4, 5)], bool(choice & 1))
    assert survey_batch(exact, *limits) == survey_in_python(exact, *limits)
    assert starts_with_transactional_batch(exact) is starts_transactional_in_python(exact)
    rules = BatchRules(
        max_inflated_bytes=1 << 20,
        compacted=bool(choice & 1),
        log_append_time=bool(choice & 2),
        compression=(None, None, Compression.NONE, Compression.GZIP)[choice >> 2 & 3],
    )
    try:
        header, stored = validate(exact, rules, NOW_MS)
    except Refusal:
        return
    assert has_valid_crc(stored)
    assert [record.offset for record in read_records(stored)] == list(range(header.record_count))
    expected = stamp_in_python(bytes(stored), NOW_MS, choice)
    assert stamp(memoryview(stored).toreadonly(), NOW_MS, choice) == stamp(stored, NOW_MS, choice) == expected


def _batch_seeds():
    return [b"\0" + build_batch(_RECORDS, compression=codec) for codec in Compression]


def records(data):
    """The compiled loops against their Python twins, whose coverage guides the search."""
    if len(data) < 2:
        return
    rest = (data[0] % 8, NOW_MS, NOW_MS - 100, NOW_MS + 100, bool(data[1] & 1), data[1] >> 1 & 3, data[1] >> 3)
    outcomes = []
    for scan in (scan_in_python, scan_records):
        try:
            outcomes.append(scan(memoryview(_without_slack(data[2:])), *rest))
        except (ValueError, OverflowError) as error:
            outcomes.append(repr(error))
    assert outcomes[0] == outcomes[1]
    pairs = [
        (key, value if found else None) for key, found, value in (each.partition(b"=") for each in data.split(b","))
    ]
    assert write_plain(pairs) == write_plain_in_python(pairs)


def _record_seeds():
    return [b"\x02\xfe" + build_batch(_RECORDS)[HEADER_SIZE:]]


def _without_slack(data):
    """`bytes` keeps a NUL after its end, where AddressSanitizer would not notice a read."""
    exact = array("B", [0]) * len(data)
    memoryview(exact)[:] = data
    return exact


class _Fixed:
    """The clock, and the key set."""

    public_key = ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32)).public_key()

    def now_ms(self):
        return NOW_MS

    async def find(self, key_id, algorithm):
        return [self.public_key] if algorithm == "EdDSA" else []


@cache
def _mechanisms():
    users = {"alice": "never-in-a-seed-so-never-guessed"}
    expected = {"sasl.oauthbearer.expected.audience": "kafka", "sasl.oauthbearer.expected.issuer": "provider"}
    unsigned = OAuthBearer(Unsigned({"unsecuredValidatorRequiredScope": "kafka"}), _Fixed())
    tokens = DelegationTokens(Settings({"delegation.token.secret.key": "key"}), MetadataImage(), _Fixed())
    return (
        Plain(users),
        Scram("SCRAM-SHA-256", MetadataImage(), users, tokens),
        OAuthBearer(Signed(Settings(expected), _Fixed()), _Fixed()),
        unsigned,
    )


def sasl(data):
    """One byte chooses the mechanism, and 0xff parts the tokens. Only an unsigned token may get anybody in."""
    if not data:
        return
    mechanism, tokens = _mechanisms()[data[0] % 4], data[1:].split(b"\xff")
    if data[0] & 4 and len(tokens) > 1:  # a header and claims, encoded here so that mutations reach the JSON
        parts = b".".join(jwt.utils.base64url_encode(part) for part in tokens[:2])
        tokens = [b"n,,\x01auth=Bearer " + parts + b"." + b"A" * (0 if data[0] % 4 == 3 else 86) + b"\x01\x01", b"\x01"]
    step, nonce = mechanism.begin, b""
    with suppress(Rejected):
        for token in tokens:
            outcome = _finish(step(token.replace(b"NONCE", nonce)))
            if isinstance(outcome, Accepted):
                assert mechanism is _mechanisms()[3]
                assert 0 < outcome.expires_at_ms < 2**63
                outcome.user.encode()
                return
            step, nonce = outcome.then, outcome.reply.partition(b",")[0][2:]


def _sasl_seeds():
    claims = json.dumps({"sub": "alice", "exp": 1_800_000_000, "iat": 1.5, "scope": ["kafka"], "aud": "a"}).encode()
    return [
        b"\x00\0alice\0wrong",
        b"\x01n,a=alice,n=alice,r=abc,x=y\xffc=biws,r=NONCE,p=" + b"A" * 43 + b"=",
        b"\x02n,,\x01auth=Bearer a.b.c\x01name=value\x01\x01\xff\x01",
        b'\x06{"alg":"EdDSA","kid":"a","crit":["b64"],"b64":true}\xff' + claims,
        b'\x07{"alg":"none"}\xff' + claims,
    ]


TARGETS = {
    "frames": Target(frames, _frame_seeds),
    "messages": Target(messages, _message_seeds),
    "batches": Target(batches, _batch_seeds),
    "records": Target(records, _record_seeds),
    "sasl": Target(sasl, _sasl_seeds),
}
