"""Our engine for RE2's syntax, held to RE2 itself."""

from random import Random

import pytest
import trio

from odradek.broker.coordination.patterns import WholeNameMatcher
from odradek.broker.patterns.pattern import Pattern
from odradek.broker.patterns.syntax import BadPattern
from odradek.broker.patterns.work import finish

SYNTAX = r"""
\d \W \s \b \B \A \z \. \n \x61 \x{e9} \141 \0 \1 \Z \e \pL \p{Lu} \P{Greek} \p{^Ll} \p{Any} \p{None}
[ab] [^a] [a-k] [k-a] []a] [^]] [a-] [\d-z] [[:upper:]] [[:^alpha:]] [[:no:]] [\PL] [^\W] [a \Qa.\E
{2} {0} {1,2} {2,} {,2} {2,1} {1001} (?: (?i) (?s) (?m) (?U) (?i: (?-i: (?-) (?= (?P=n) (a|ab) (a*) (|a)
"""
PIECES = [*"aabbKé.||(())**++??^$-_ \n]{}", *SYNTAX.split()]
LETTERS = "aaabbAkK\N{KELVIN SIGN}éÉλ1._- \n"


@pytest.mark.parametrize("count", [1500, pytest.param(100_000, marks=pytest.mark.soak)])
def test_it_accepts_and_matches_what_re2_does(count):
    re2 = pytest.importorskip("re2")
    options = re2.Options()
    options.log_errors = False
    random, matches = Random(count), 0
    for _ in range(count):
        text = "".join(random.choices(PIECES, k=random.randint(0, 6)))
        try:
            theirs = re2.compile(text, options)
        except re2.error:
            with pytest.raises(BadPattern):
                Pattern(text)
                pytest.fail(f"{text!r} was accepted")
            continue
        whole, anywhere = Pattern(text, whole=True), Pattern(text, captures=True)
        for _ in range(8):
            # RE2 finds a \B between the bytes of one character.
            name = "".join(random.choices(LETTERS if r"\B" not in text else "ab -", k=random.randint(0, 4)))
            found = theirs.search(name)
            spans = found and tuple(end for group in range(theirs.groups + 1) for end in found.span(group))
            assert finish(whole.test(name)) == bool(theirs.fullmatch(name)), (text, name)
            assert (finish(anywhere.test(name)), finish(anywhere.search(name))) == (bool(found), spans), (text, name)
            matches += bool(found)
    assert matches > count / 2


def test_a_list_of_a_thousand_names_fits():
    names = [f"billing.invoices.{number}" for number in range(1000)]
    pattern = Pattern("|".join(name.replace(".", r"\.") for name in names), whole=True)
    assert [finish(pattern.test(name)) for name in (names[0], names[-1], names[-1] + "0")] == [True, True, False]


@pytest.mark.parametrize("text", ["a" * 32_768, "((a{1000}){1000}){1000}", "(" * 201 + ")" * 201, "(?<n>a)(?P<n>b)"])
def test_a_pattern_past_a_limit_is_refused(text):
    with pytest.raises(BadPattern):
        Pattern(text)


def test_the_steps_grow_with_the_text_and_no_faster():
    steps = []
    for length in (1000, 2000):
        assert finish(Pattern("(a+)+b", captures=True).search("a" * length), steps.append) is None
    assert sum(steps) < 3000 * 30


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("(?:[ab]?){1000}" * 2, "a" * 20),
        ("(?:" + "a" * 10_000 + "){0}", ""),
        ("(?:(?:a?){1000}){9}" + "b?" * 100, "aaa"),
    ],
    ids=["many characters", "compiling", "large states"],
)
async def test_other_tasks_run_within_the_work_for_one_name(text, name):
    turns = 0

    async def count():
        nonlocal turns
        while True:
            await trio.lowlevel.checkpoint()
            turns += 1

    async with trio.open_nursery() as nursery:
        nursery.start_soon(count)
        assert await (await WholeNameMatcher.of(text))(name)
        nursery.cancel_scope.cancel()
    assert turns >= 15
