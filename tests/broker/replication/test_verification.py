import pytest

from odradek.broker.replication.verification import MOST_PER_PRODUCER, VerificationGuards
from odradek.storage.producers import MOST_AWAITED
from odradek.wire.errors import ErrorCode


@pytest.mark.parametrize(
    ("ids", "epochs"), [(MOST_AWAITED + 1, 1), (1, MOST_PER_PRODUCER + 1)], ids=["producer ids", "epochs"]
)
def test_a_flood_of_refused_writes_voids_the_oldest_guard_with_a_code_that_is_retried(ids, epochs):
    guards = VerificationGuards()
    oldest, *others = (guards.begin(id_, epoch, False, 0) for id_ in range(ids) for epoch in range(epochs))
    assert oldest.voided_by == ErrorCode.NOT_ENOUGH_REPLICAS
    assert {guard.voided_by for guard in others} == {ErrorCode.NONE}
