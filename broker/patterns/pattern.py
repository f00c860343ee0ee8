"""Runs a pattern's program over a text, following all its ways at once, so that no character is read twice."""

from collections.abc import Callable, Iterable

from odradek.broker.patterns.characters import PERL_CLASSES
from odradek.broker.patterns.syntax import Compiler, Op, Program
from odradek.broker.patterns.work import Work, finish

Slots = tuple[int, ...]
"""Where each group begins and ends, or -1."""
_Thread = tuple[int, Slots]

_CHARACTERS_PER_YIELD = 4096
_INSTRUCTIONS_PER_YIELD = 1024
_MOST_REMEMBERED = 200_000
_STEPS_PER_CHARACTER = 8


class _State:
    """The instructions that have been reached, the kind of the last character, and where each next one leads."""

    __slots__ = ("before", "following", "reached", "verdict")

    def __init__(self, reached: frozenset[int], before: str, verdict: bool | None = None) -> None:
        self.reached, self.before, self.verdict = reached, before, verdict
        self.following: dict[str, _State] = {}


_MATCHED, _FAILED = _State(frozenset(), "", True), _State(frozenset(), "", False)


class Pattern:
    def __init__(
        self, text: str, *, whole: bool = False, captures: bool = False, program: Program | None = None
    ) -> None:
        """With `whole`, `test` asks whether all of a text matches. `search` needs `captures`. Raises BadPattern.

        The text is compiled at once, unless `compiling` has made its `program`.
        """
        compiler = Compiler(text, captures=captures)
        self._program = program or finish(compiler.run())
        self.groups, self.group_numbers = compiler.groups, compiler.group_numbers
        self._steps_in_classes = len(text) // 20  # one instruction can name hundreds of classes
        self._whole = whole
        self._states: dict[tuple[frozenset[int], str], _State] = {}
        self._remembered = 0

    def test(self, text: str) -> Work[bool]:
        """Whether it matches. The states that it meets are remembered, so most characters cost one look-up."""
        state = self._state(frozenset([0]), "")
        for first in range(0, len(text), _CHARACTERS_PER_YIELD):
            part = text[first : first + _CHARACTERS_PER_YIELD]
            yield len(part) // 2
            for character in part:
                state = state.following.get(character) or (yield from self._advance(state, character))
                if state.verdict is not None:
                    return state.verdict
        return (state.following.get("") or (yield from self._advance(state, ""))) is _MATCHED

    def search(self, text: str, start: int = 0) -> Work[Slots | None]:
        """The first match from `start` on, and of those there the one that a backtracking engine would find."""
        found, unset = None, (-1,) * (2 * self.groups + 2)
        threads: list[_Thread] = []
        for at in range(start, len(text) + 1):
            if found is None:
                threads.append((0, unset))
            elif not threads:
                break
            character = text[at : at + 1]
            waiting = yield from self._follow(threads, text[at - 1 : at], character, at)
            threads = []
            for index, slots in waiting:
                op, characters = self._program[index]
                if op is Op.MATCH:
                    found = slots
                    break
                if character and character in characters:
                    threads.append((index + 1, slots))
        return found

    def _advance(self, state: _State, character: str) -> Work[_State]:
        """Work out where a character leads. The empty text stands for the end."""
        program = self._program
        waiting = yield from self._follow([(index, ()) for index in state.reached], state.before, character, 0)
        takers = [index for index, _ in waiting if program[index][0] is Op.TAKE]
        if len(takers) < len(waiting) and not (self._whole and character):
            following = _MATCHED
        elif not character:
            following = _FAILED
        else:
            reached = [index + 1 for index in takers if character in program[index][1]] + [0] * (not self._whole)
            kind = character if character == "\n" else "a" if _is_word(character) else " "
            following = self._state(frozenset(reached), kind) if reached else _FAILED
        state.following[character] = following
        self._remembered += 1
        yield _STEPS_PER_CHARACTER + self._steps_in_classes + len(waiting)
        return following

    def _state(self, reached: frozenset[int], before: str) -> _State:
        if self._remembered > _MOST_REMEMBERED:
            for state in self._states.values():
                state.following.clear()
            self._states, self._remembered = {}, 0
        if (reached, before) not in self._states:
            self._states[reached, before] = _State(reached, before)
            self._remembered += len(reached) + 10
        return self._states[reached, before]

    def _follow(self, threads: Iterable[_Thread], before: str, after: str, at: int) -> Work[list[_Thread]]:
        """Run threads until each needs a character or has matched. Returns them by preference."""
        waiting: list[_Thread] = []
        seen: set[int] = set()
        stack = list(threads)[::-1]
        while stack:
            index, slots = thread = stack.pop()
            if index in seen:
                continue
            seen.add(index)
            if not len(seen) % _INSTRUCTIONS_PER_YIELD:
                yield _INSTRUCTIONS_PER_YIELD
            op, argument = self._program[index]
            if op is Op.JUMP:
                for distance in argument[::-1]:
                    stack.append((index + distance, slots))
            elif op is Op.SAVE:
                stack.append((index + 1, slots and (*slots[:argument], at, *slots[argument + 1 :])))
            elif op is not Op.ASSERT:
                waiting.append(thread)
            elif _PLACES[argument](before, after):
                stack.append((index + 1, slots))
        yield _STEPS_PER_CHARACTER + self._steps_in_classes + len(seen) % _INSTRUCTIONS_PER_YIELD
        return waiting


def compiling(text: str) -> Work[Pattern]:
    """Make a pattern for whole texts. A large one takes some tenths of a second. Raises BadPattern."""
    return Pattern(text, whole=True, program=(yield from Compiler(text, captures=False).run()))


def _is_word(character: str) -> bool:
    return character in PERL_CLASSES["w"]


_PLACES: dict[str, Callable[[str, str], bool]] = {
    "A": lambda before, _: before == "",
    "z": lambda _, after: after == "",
    "^": lambda before, _: before in ("", "\n"),
    "$": lambda _, after: after in ("", "\n"),
    "b": lambda before, after: _is_word(before) != _is_word(after),
    "B": lambda before, after: _is_word(before) == _is_word(after),
}
