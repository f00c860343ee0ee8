import pytest

from odradek.broker.hosting.grouped_errors import first_raised_as


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_an_expected_error_leaves_plain_however_deep_it_lies(depth):
    error = KeyboardInterrupt("cause")
    for _ in range(depth):
        error = BaseExceptionGroup("", [error])
    with pytest.raises(ValueError, match=r"^cause$"), first_raised_as(KeyboardInterrupt, ValueError):
        raise error


def test_a_bug_beside_it_is_not_hidden():
    with pytest.raises(ExceptionGroup) as raised, first_raised_as(OSError, ValueError):
        raise ExceptionGroup("", [OSError(), KeyError()])
    assert raised.group_contains(KeyError)
