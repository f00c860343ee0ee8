"""The age of a record, held against its definition."""

from random import Random

from odradek.coordinator.ageing import Advance, Ageing


def test_a_record_ages_by_the_advances_that_found_it_even_if_its_log_was_cut_back():
    random, ageing, made = Random(1), Ageing(), []
    for at_ms in range(200):
        step_ms, end = random.randrange(1000), random.randrange(1, 30)
        made.append((step_ms, end))
        ageing.add(Advance(step_ms, at_ms, {b"topic": {0: end}}))
        for offset in range(-1, 31):
            assert ageing.skew_at(b"topic", 0, offset) == sum(step for step, found in made if offset < found)
    assert ageing.skew_at(b"topic", 1, 0) == ageing.skew_at(b"other", 0, 0) == 0
