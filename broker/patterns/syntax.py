"""Compiles a pattern to a program, by Thompson's construction.

Jumps are relative, so the programs of two parts are joined by joining their lists, and a count copies a list.
"""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from odradek.broker.patterns.characters import (
    EVERYTHING,
    PERL_CLASSES,
    POSIX_CLASSES,
    CharacterClass,
    Range,
    Ranges,
    unicode_class,
)
from odradek.broker.patterns.work import Work

MAX_LENGTH = 32_767
MAX_COPIED_INSTRUCTIONS = 20_000
_MAX_COUNT = 1000
_MAX_DEPTH = 200
_STEPS_PER_CHARACTER = 10


class BadPattern(Exception):
    """The text is not a pattern, or it is too large. The message is the reason, without the pattern."""


class Op(Enum):
    TAKE = auto()  # one character that is in the argument
    JUMP = auto()  # to each of these distances, the preferred one first
    SAVE = auto()  # the position, into this slot
    ASSERT = auto()  # go on only at such a place: `\A`, `\z`, `\b`, `\B`, or a line's `^` or `$`
    MATCH = auto()


Program = list[tuple[Op, Any]]

_COUNT = re.compile(r"\{(0|[1-9][0-9]{0,7})(,(0|[1-9][0-9]{0,7})?)?\}")
_COUNT_OF = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_NAMED_GROUP = re.compile(r"\?P?<(\w+)>", re.ASCII)
_FLAGS = re.compile(r"\?([imsU]*)(?:-([imsU]+))?([:)])")
_POSIX_CLASS = re.compile(r"\[:(\^?)([^\]]{0,100}?):\]")
_UNICODE_CLASS = re.compile(r"\\([pP])(?:\{(\^?)(\w{0,100})\}|(.))", re.DOTALL)
_CODE = re.compile(r"(0[0-7]{0,2}|[1-7][0-7]{1,2})|x([0-9A-Fa-f]{2})|x\{([0-9A-Fa-f]+)\}")
_CONTROLS = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_NOT_A_NEWLINE = Ranges([("\0", "\t"), ("\v", "\U0010ffff")])


@dataclass
class _Group:
    """A parenthesis that is still open."""

    number: int | None
    flags: frozenset[str]
    alternatives: list[Program] = field(default_factory=list)
    parts: list[Program] = field(default_factory=list)  # of the last alternative

    def end_alternative(self) -> None:
        self.alternatives.append([instruction for part in self.parts for instruction in part])
        self.parts = []

    def close(self) -> Program:
        self.end_alternative()
        *others, last = self.alternatives
        end = sum(len(other) + 2 for other in others) + len(last)
        program: Program = []
        for other in others:
            program += [(Op.JUMP, (1, len(other) + 2)), *other]
            program.append((Op.JUMP, (end - len(program),)))
        program += last
        if self.number is None:
            return program
        return [(Op.SAVE, 2 * self.number), *program, (Op.SAVE, 2 * self.number + 1)]


class Compiler:
    """Reads one pattern."""

    def __init__(self, text: str, *, captures: bool) -> None:
        self.groups = 0
        self.group_numbers: dict[str, int] = {}
        self._text, self._at = text, 0
        self._captures = captures
        self._copied = 0
        self._open = [_Group(0 if captures else None, frozenset())]

    def run(self) -> Work[Program]:
        """Raises BadPattern."""
        if len(self._text) > MAX_LENGTH:
            raise BadPattern(f"it has more than {MAX_LENGTH:,} characters")
        while self._at < len(self._text):
            start = self._at
            if not self._repetition():
                self._item()
            parts = self._open[-1].parts
            yield _STEPS_PER_CHARACTER * (self._at - start) + (len(parts[-1]) // 4 if parts else 0)
        if len(self._open) > 1:
            raise BadPattern("missing )")
        return [*self._open[0].close(), (Op.MATCH, None)]

    def _read(self, form: re.Pattern[str]) -> re.Match[str] | None:
        if found := form.match(self._text, self._at):
            self._at = found.end()
        return found

    def _skip(self, text: str) -> bool:
        found = self._text.startswith(text, self._at)
        self._at += len(text) * found
        return found

    def _next(self, if_missing: str) -> str:
        if self._at == len(self._text):
            raise BadPattern(if_missing)
        self._at += 1
        return self._text[self._at - 1]

    def _count(self) -> tuple[int, int | None] | None:
        """Read the least and the most of a repetition, if one is here."""
        sign = self._text[self._at : self._at + 1]
        if sign in _COUNT_OF:
            self._at += 1
            return _COUNT_OF[sign]
        if sign == "{" and (count := self._read(_COUNT)):
            return int(count[1]), int(count[3]) if count[3] else None if count[2] else int(count[1])
        return None

    def _repetition(self) -> bool:
        if (count := self._count()) is None:
            return False
        (least, most), group = count, self._open[-1]
        is_greedy = self._skip("?") == ("U" in group.flags)
        if not group.parts:
            raise BadPattern("no argument for repetition operator")
        if self._count():
            raise BadPattern("bad repetition operator")
        if not least <= (least if most is None else most) <= _MAX_COUNT:
            raise BadPattern("invalid repetition size")
        part = group.parts.pop()
        self._copied += (len(part) + (least != most)) * (max(least, most or 1) - 1)
        if self._copied > MAX_COPIED_INSTRUCTIONS:
            raise BadPattern(f"its counts make more than {MAX_COPIED_INSTRUCTIONS:,} instructions")
        group.parts.append(_repeated(part, least, most, is_greedy))
        return True

    def _item(self) -> None:
        group = self._open[-1]
        if self._text[self._at] == "\\" and (named := self._named_class()):
            self._take(CharacterClass([named], negated=False, ignores_case="i" in group.flags))
            return
        match character := self._next(""):
            case "(":
                self._begin_group()
            case ")" if len(self._open) == 1:
                raise BadPattern("unexpected )")
            case ")":
                self._open[-2].parts.append(self._open.pop().close())
            case "|":
                group.end_alternative()
            case "^" | "$":
                place = character if "m" in group.flags else "A" if character == "^" else "z"
                group.parts.append([(Op.ASSERT, place)])
            case ".":
                self._take(EVERYTHING if "s" in group.flags else _NOT_A_NEWLINE)
            case "[":
                self._take(self._bracketed())
            case "\\":
                self._after_backslash()
            case _:
                self._literal(character)

    def _take(self, characters: Container[str]) -> None:
        self._open[-1].parts.append([(Op.TAKE, characters)])

    def _literal(self, character: str) -> None:
        if "i" in self._open[-1].flags:
            self._take(CharacterClass([(character, False)], negated=False, ignores_case=True))
        else:
            self._take(character)

    def _begin_group(self) -> None:
        flags, number = self._open[-1].flags, None
        if change := self._read(_FLAGS):
            flags = flags.union(change[1]).difference(change[2] or "")
            if change[3] == ")":
                self._open[-1].flags = flags
                return
        else:
            self.groups += 1
            number = self.groups if self._captures else None
            if name := self._read(_NAMED_GROUP):
                if self.group_numbers.setdefault(name[1], self.groups) != self.groups:
                    raise BadPattern("duplicate capture group name")
            elif self._skip("?"):
                raise BadPattern("invalid perl operator")
        if len(self._open) > _MAX_DEPTH:
            raise BadPattern(f"it is nested more than {_MAX_DEPTH} deep")
        self._open.append(_Group(number, flags))

    def _after_backslash(self) -> None:
        if self._text.startswith(("A", "z", "b", "B"), self._at):
            self._open[-1].parts.append([(Op.ASSERT, self._next(""))])
        elif self._skip("Q"):
            while self._at < len(self._text) and not self._skip("\\E"):
                self._literal(self._next(""))
        else:
            self._literal(self._escaped())

    def _escaped(self) -> str:
        if code := self._read(_CODE):
            number = int(code[1], 8) if code[1] else int(code[2] or code[3], 16)
            if number <= 0x10FFFF:
                return chr(number)
        elif (character := self._next("trailing \\")) in _CONTROLS:
            return _CONTROLS[character]
        elif character.isascii() and not character.isalnum():
            return character
        raise BadPattern("invalid escape sequence")

    def _named_class(self) -> tuple[Container[str], bool] | None:
        """Read a class such as `\\d` or `\\p{Lu}`, if one is here. It comes with whether it is negated."""
        if named := self._read(_UNICODE_CLASS):
            if (characters := unicode_class(named[4] or named[3])) is None:
                raise BadPattern("invalid character class range")
            return characters, (named[1] == "P") != bool(named[2])
        if self._text.startswith(("\\d", "\\s", "\\w", "\\D", "\\S", "\\W"), self._at) and self._skip("\\"):
            letter = self._next("")
            return PERL_CLASSES[letter.lower()], letter.isupper()
        return None

    def _bracketed(self) -> CharacterClass:
        negated = self._skip("^")
        ranges: list[Range] = []
        parts: list[tuple[Container[str], bool]] = []
        while not ((ranges or parts) and self._skip("]")):
            if posix := self._read(_POSIX_CLASS):
                if posix[2] not in POSIX_CLASSES:
                    raise BadPattern("invalid character class range")
                parts.append((POSIX_CLASSES[posix[2]], bool(posix[1])))
            elif named := self._named_class():
                parts.append(named)
            else:
                first = last = self._in_brackets()
                if not self._text.startswith("-]", self._at) and self._skip("-"):
                    last = self._in_brackets()
                if last < first:
                    raise BadPattern("invalid character class range")
                ranges.append((first, last))
        ignores_case = "i" in self._open[-1].flags
        return CharacterClass([(Ranges(ranges), False), *parts], negated=negated, ignores_case=ignores_case)

    def _in_brackets(self) -> str:
        character = self._next("missing ]")
        return self._escaped() if character == "\\" else character


def _repeated(part: Program, least: int, most: int | None, is_greedy: bool) -> Program:
    def choice(more: int, done: int) -> tuple[Op, Any]:
        return Op.JUMP, (more, done) if is_greedy else (done, more)

    if most is None:
        once_or_more = [*part, choice(-len(part), 1)]
        return part * (least - 1) + once_or_more if least else [choice(1, len(once_or_more) + 1), *once_or_more]
    program = part * least
    for left in range(most - least, 0, -1):
        program += [choice(1, left * (len(part) + 1)), *part]
    return program
