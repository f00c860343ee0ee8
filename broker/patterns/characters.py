"""Sets of characters: ranges, the named classes, and Unicode's categories and scripts."""

import re
from bisect import bisect_right
from collections.abc import Container, Iterable
from functools import cache, lru_cache

Range = tuple[str, str]

_LAST_CASED = 0x1E943
_POSIX = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\x00\x7f",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}


class Ranges:
    def __init__(self, ranges: Iterable[Range]) -> None:
        self._firsts: list[str] = []
        self._lasts: list[str] = []
        for first, last in sorted(ranges):
            self._firsts.append(first)
            self._lasts.append(max(last, *self._lasts[-1:], first))  # one that began earlier may end later

    def __contains__(self, character: object) -> bool:
        assert isinstance(character, str)
        before = bisect_right(self._firsts, character)
        return before > 0 and character <= self._lasts[before - 1]


def _of_pairs(ends: str) -> Ranges:
    return Ranges(zip(ends[::2], ends[1::2], strict=True))


POSIX_CLASSES = {name: _of_pairs(ends) for name, ends in _POSIX.items()}
PERL_CLASSES = {"d": POSIX_CLASSES["digit"], "s": _of_pairs("\t\n\f\r  "), "w": POSIX_CLASSES["word"]}
EVERYTHING = _of_pairs("\0\U0010ffff")


class _Property:
    def __init__(self, text: str) -> None:
        import regex  # the standard library knows no scripts

        self._compiled = regex.compile(text, cache_pattern=False)

    def __contains__(self, character: object) -> bool:
        return self._compiled.match(str(character)) is not None


@lru_cache(maxsize=512)
def unicode_class(name: str) -> Container[str] | None:
    """The characters of a general category such as `Lu` or a script such as `Greek`, or None for another name."""
    import regex

    if name == "Any":
        return EVERYTHING
    for kind in ("General_Category", "Script") if len(name) <= 2 else ("Script",):
        if re.fullmatch(r"[A-Z][a-z]*(_?[A-Z][a-z]+)*", name):
            try:
                return _Property(rf"\p{{{kind}={name}}}")
            except regex.error:
                continue
    return None


class CharacterClass:
    """The union of some sets and the complements of others, or the complement of that union."""

    def __init__(self, parts: Iterable[tuple[Container[str], bool]], *, negated: bool, ignores_case: bool) -> None:
        """Each of `parts` comes with whether it is negated."""
        self._parts = list(dict.fromkeys(parts))
        self._negated = negated
        self._ignores_case = ignores_case
        self._last: tuple[object, bool] = None, False  # the copies that a count makes all ask about one character

    def __contains__(self, character: object) -> bool:
        last = self._last
        if last[0] != character:
            assert isinstance(character, str)
            forms = _cases().get(character.casefold(), character) if self._ignores_case else character
            found = any(any(form in part for form in forms) != negated for part, negated in self._parts)
            last = self._last = character, found != self._negated
        return last[1]


@cache
def _cases() -> dict[str, str]:
    """The characters that differ only in case, by their folded form: `k`, `K` and the kelvin sign, say."""
    cases: dict[str, str] = {}
    for character in map(chr, range(_LAST_CASED + 1)):
        if (folded := character.casefold()) != character:
            cases[folded] = cases.get(folded, folded if len(folded) == 1 else "") + character
    return cases
