"""An independent codec reads our bytes as the same values, and writes the same bytes."""

from random import Random

import pytest
from kafka.protocol import admin, consumer, metadata, producer, sasl
from kafka.protocol.api_message import ApiMessage

from odradek.wire import decode, encode
from odradek.wire.declaration import Struct
from odradek.wire.fields import declared_fields
from tests.wire.samples import MESSAGES, sample

THEIRS = {name: shape for module in (admin, consumer, metadata, producer, sasl) for name, shape in vars(module).items()}
SHARED = [shape for shape in MESSAGES if shape.__name__ in THEIRS]


def assert_same_values(ours, theirs, version):
    if isinstance(ours, Struct):
        # By position, since kafka-python renames a few fields.
        our_fields = [field for field in declared_fields(type(ours)) if field.exists_in(version)]
        their_names = [name for name, field in theirs.fields.items() if field.for_version_q(version)]
        for field, their_name in zip(our_fields, their_names, strict=True):
            value = getattr(ours, field.name)
            is_bit_field = field.name.endswith("authorized_operations")  # a set there, or None
            if not is_bit_field and not (field.tag is not None and value == field.default):
                assert_same_values(value, getattr(theirs, their_name), version)
    elif isinstance(ours, list):
        for our_member, their_member in zip(ours, theirs, strict=True):
            assert_same_values(our_member, their_member, version)
    else:
        assert ours == getattr(theirs, "bytes", theirs)  # a uuid is an object there


def test_most_messages_are_compared():
    assert len(SHARED) > 80


@pytest.mark.parametrize("shape", SHARED, ids=lambda shape: shape.__name__)
def test_kafka_python_agrees(shape):
    random = Random(shape.__name__)
    their_shape = THEIRS[shape.__name__]
    oldest, newest = their_shape.valid_versions
    for version in shape.api.versions:
        if oldest <= version <= newest:
            message = sample(shape, version, random)
            if shape.__name__ == "ApiVersionsResponse":
                message.error_code = 0  # or a client takes it for v0
            theirs = their_shape.decode(encode(message, version), version=version)
            assert_same_values(message, theirs, version)
            assert decode(shape, version, ApiMessage.encode(theirs)) == message
