"""An explanation takes the difference that its row describes, and none that only looks like it."""

from dataclasses import replace
from pathlib import Path

import pytest

from compat_tests.differential.examples import EXAMPLES, Script
from compat_tests.differential.explained import EXPLANATIONS, explanation_of
from compat_tests.differential.explained.fields import WHOLE_ANSWER
from compat_tests.differential.script import BY_NAME
from odradek.wire.errors import ErrorCode
from odradek.wire.fields import ArrayOf, declared_fields

pytestmark = pytest.mark.parametrize("explanation", EXPLANATIONS, ids=lambda each: each.name)

_DOCUMENTED = (Path(__file__).parents[2] / "docs" / "compatibility.md").read_text(encoding="utf-8")
_NEVER_EXCUSED = ("throttle_time_ms", "heartbeat_interval_ms", "committed_offset", "records", "producer_epoch")


def played(explanation, **arguments):
    script = Script()
    EXAMPLES[explanation.name][0](script, **arguments)
    assert script.found
    return script


def paths_of(shape, above=""):
    for each in declared_fields(shape):
        yield above + each.name
        if isinstance(inner := each.type.element if isinstance(each.type, ArrayOf) else each.type, type):
            yield from paths_of(inner, f"{above}{each.name}.")


def test_it_quotes_its_row(explanation):
    assert explanation.documented in _DOCUMENTED


def test_it_names_fields_that_exist(explanation):
    assert explanation.fields
    for each in explanation.fields:
        assert each.path in (WHOLE_ANSWER, *paths_of(BY_NAME[each.api].response))
        assert not each.path.endswith(_NEVER_EXCUSED)


def test_it_takes_its_example(explanation):
    script = played(explanation)
    assert [explanation_of(each, script.steps) for each in script.found] == [explanation] * len(script.found)


def test_it_takes_no_near_miss(explanation):
    _, near_misses = EXAMPLES[explanation.name]
    assert near_misses
    for arguments in near_misses:
        script = played(explanation, **arguments)
        assert not any(explanation.takes(each, script.steps) for each in script.found), arguments


def test_it_takes_no_other_field_or_value_with_the_same_cause(explanation):
    script = played(explanation)
    found = script.found[0]
    named = {each.path for each in explanation.fields if each.api == found.step.api}
    others = [replace(found, path=path) for path in set(paths_of(BY_NAME[found.step.api].response)) - named]
    strange = [0.5, -7, *[ErrorCode.NETWORK_EXCEPTION.value] * found.path.endswith("error_code")]
    others += [replace(found, **{side: value}) for side in ("kafka", "ours") for value in strange]
    assert [(each.path, each.kafka, each.ours) for each in others if explanation.takes(each, script.steps)] == []
