import pytest

from odradek.coordinator.java_hash import winner


@pytest.mark.parametrize(
    ("names", "kafkas_choice"),
    [(("range", "sticky"), "sticky"), (("range", "uniform"), "uniform"), (("a", "b"), "a")],
)
def test_a_tie_goes_the_way_of_kafkas_hash_table_whoever_voted_first(names, kafkas_choice):
    assert winner(dict.fromkeys(names, 1)) == winner(dict.fromkeys(reversed(names), 1)) == kafkas_choice


def test_a_majority_wins():
    assert winner({"sticky": 1, "range": 2}) == "range"
