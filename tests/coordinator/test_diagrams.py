import pytest

from tests.conformance.pages import is_current
from tests.coordinator.diagrams import DIAGRAMS


@pytest.mark.parametrize("page", DIAGRAMS)
def test_the_manual_draws_the_state_table_as_it_is(page):
    assert is_current(page, DIAGRAMS[page]), "run `make docs`"
