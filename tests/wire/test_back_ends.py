"""The construct and struct back ends are interchangeable, for every declaration in every version."""

from random import Random

import msgspec
import pytest

from odradek.wire import construct_codec, struct_codec
from odradek.wire.declaration import Struct
from odradek.wire.fields import declared_fields
from odradek.wire.lengths import TooManyElements
from tests.wire.samples import MESSAGES, STORED, damaged, sample, versions_of

ROUNDS = [pytest.param(1, id="short"), pytest.param(40, id="long", marks=pytest.mark.soak)]
MISFITS = (None, 2**63, -(2**63) - 1, 2**15, -1, "x" * 2**15, "\ud800", b"short", [None])


def encoded(back_end, message, version):
    try:
        return b"".join(back_end.encode(message, version, bytearray()))
    except ValueError:
        return "refused"


def decoded(back_end, shape, version, data, max_elements):
    try:
        # As JSON, since a damaged float may be NaN, which does not equal itself.
        return msgspec.json.encode(back_end.decode(shape, version, data, max_elements))
    except (ValueError, TooManyElements):
        return "refused"


def structures_in(value):
    if isinstance(value, list):
        for member in value:
            yield from structures_in(member)
    elif isinstance(value, Struct):
        yield value
        yield from structures_in(list(msgspec.structs.astuple(value)))


def spoil(message, random):
    """Put a value that may not fit into one field, at any depth. Defaults are shared, so they are left alone."""
    fields = [(part, field) for part in structures_in(message) for field in declared_fields(type(part))]
    fields = [(part, field) for part, field in fields if not part.__struct_config__.frozen]
    if fields:
        part, field = random.choice(fields)
        kinds = (type(None), type(getattr(part, field.name)))
        setattr(part, field.name, random.choice([misfit for misfit in MISFITS if type(misfit) in kinds]))
    return message


@pytest.mark.parametrize("rounds", ROUNDS)
@pytest.mark.parametrize("shape", MESSAGES + STORED, ids=lambda shape: shape.__name__)
def test_both_back_ends_round_trip_and_refuse_alike(shape, rounds):
    random = Random(shape.__name__)
    for version in list(versions_of(shape)) * rounds:
        message = sample(shape, version, random)
        data = encoded(construct_codec, message, version)
        assert data != "refused"
        assert encoded(struct_codec, message, version) == data
        for back_end in (construct_codec, struct_codec):
            assert back_end.decode(shape, version, data, len(data)) == (message, len(data))

        for _ in range(5):
            case = (shape, version, damaged(data, random), random.choice((2, 6, 1000, 1000)))
            assert decoded(struct_codec, *case) == decoded(construct_codec, *case), case

        spoilt = spoil(sample(shape, version, random), random)
        assert encoded(struct_codec, spoilt, version) == encoded(construct_codec, spoilt, version), spoilt
