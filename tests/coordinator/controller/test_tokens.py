"""A broker checks a renewal before it sends it, so the controller must refuse one that has been overtaken."""

import pytest

from odradek.coordinator.controller import records
from odradek.coordinator.controller.commands import SetExtras, SetTokenExpiry
from odradek.coordinator.controller.tokens import SECTION, Token
from odradek.wire.errors import ErrorCode, Refusal
from tests.coordinator.controller.machine import Machine


@pytest.mark.parametrize(
    ("overtaking", "code"),
    [
        (SetTokenExpiry("id", 1000), ErrorCode.DELEGATION_TOKEN_EXPIRED),
        (SetExtras(SECTION, {"id": None}), ErrorCode.DELEGATION_TOKEN_NOT_FOUND),
    ],
)
def test_a_renewal_brings_no_token_back(overtaking, code):
    machine = Machine()
    token = Token("User:bob", "User:bob", (), issued_ms=1000, expiry_ms=5000, max_ms=9000)
    machine.submit(SetExtras(SECTION, {"id": records.encode(token)}))
    machine.submit(overtaking)
    machine.now_ms = 1001
    with pytest.raises(Refusal) as refused:
        machine.submit(SetTokenExpiry("id", 9000))
    assert refused.value.code == code
