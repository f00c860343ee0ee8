"""Command lines as Kafka's tutorials spell them.

What Kafka's tools take today is taken as it is. What they no longer take, or what a web page has mangled, is answered
with the corrected command and not run: a guess should not delete a topic.

A command line that has only Kafka's flags may come from a script that was written for Kafka's tool. If its output goes
to a pipe or a file, it gets that tool's output.
"""

import re
import shlex
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import click

from odradek.cli.logs import printable

_SYNONYMS = dict.fromkeys(
    ("--consumer.config", "--producer.config", "--consumer-config", "--producer-config"), "--command-config"
)
_GONE = {"--zookeeper": True, "--new-consumer": False}  # whether each took a value
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-"))
_CURLY_QUOTES = "\u201c\u201d\u2018\u2019"
_SECRET = re.compile(
    r"((?:password|secret|jaas\.config|user\.info|\.key)=(?!(?:true|false)$)).*", re.DOTALL | re.IGNORECASE
)
_OPTIONAL_VALUES = ("--state", "--type")  # which we read as a flag and an argument
_IS_KAFKAS, _FLAGS = "odradek.is_kafkas_command_line", "odradek.flags"


class _Word(NamedTuple):
    """A flag with its value, or an argument."""

    text: str
    value: list[str]


def _flags_of(commands: Iterable[click.Command]) -> dict[str, bool]:
    """Whether each takes a value."""
    flags = {"--help": False, **dict.fromkeys(_SYNONYMS, True), **_GONE}
    for command in commands:
        for option in command.params:
            if isinstance(option, click.Option):
                flags |= dict.fromkeys(option.opts, not option.is_flag)
    return flags


def _mended(text: str, flags: Mapping[str, bool]) -> str:
    name, equals, value = text.partition("=")
    plain = name.translate(_DASHES)
    for candidate in (plain, "--" + plain.lstrip("-")):
        if plain.startswith("-") and candidate in flags:
            return candidate + equals + value
    return text


def _words(arguments: list[str], flags: Mapping[str, bool]) -> Iterator[_Word]:
    rest = iter(arguments)
    for text in rest:
        if text == "--":
            yield _Word(text, list(rest))
        elif flags.get(_mended(text, flags)):
            yield _Word(text, [value] if (value := next(rest, None)) is not None else [])
        elif (name := text.partition("=")[0]) != text and flags.get(_mended(name, flags)):
            yield _Word(name, [text.partition("=")[2]])
        else:
            yield _Word(text, [])


def _checked_words(context: click.Context, arguments: list[str], flags: Mapping[str, bool]) -> list[_Word]:
    words = list(_words(arguments, flags))
    mended = [_Word(_mended(word.text, flags), word.value) for word in words]
    reasons = [
        f"{old.text} should be {new.text}, with plain hyphens: web pages often change them."
        for old, new in zip(words, mended, strict=True)
        if old != new
    ][:1]
    if any(word.text == "--zookeeper" for word in mended):
        reasons.append("--zookeeper is gone, from Kafka's tools too: they talk to a broker.")
    elif any(word.text == "--new-consumer" for word in mended):
        reasons.append("--new-consumer is gone, from Kafka's tools too.")
    if reasons and not context.resilient_parsing:
        command = f"odradek {context.info_name} {shlex.join(_in_todays_form(mended))}"
        raise Misspelt(f"{printable(' '.join(reasons))} Run:\n\n  {printable(command)}\n")
    return [_Word(_SYNONYMS.get(word.text, word.text), word.value) for word in words]


def _in_todays_form(words: list[_Word]) -> Iterator[str]:
    names_a_broker = any(word.text in ("--bootstrap-server", "-b") for word in words)
    for text, value in words:
        value = [_SECRET.sub(_masked, each.strip(_CURLY_QUOTES)) for each in value]
        if text == "--zookeeper" and not names_a_broker:
            hosts = "".join(value).partition("/")[0].split(",")
            brokers = (f"{re.sub(r':[0-9]*$', '', host) or 'localhost'}:9092" for host in hosts)
            yield from ("--bootstrap-server", ",".join(dict.fromkeys(brokers)))
        elif text not in _GONE:
            yield from (text, *value)


def _masked(secret: re.Match[str]) -> str:
    return f"{secret[1]}..." + "]" * secret[0].endswith("]")


def _flat(words: Iterable[_Word]) -> list[str]:
    return [each for word in words for each in (word.text, *word.value)]


class Misspelt(click.ClickException):
    exit_code = 2


def is_kafkas_command_line() -> bool:
    return bool(click.get_current_context().meta.get(_IS_KAFKAS))


def prints_like_kafka() -> bool:
    """Whether the running command is to print what Kafka's tool would."""
    return is_kafkas_command_line() and not sys.stdout.isatty()


def given_flags() -> list[str]:
    """The flags of the running verb in their order, which click does not keep."""
    flags: list[str] = click.get_current_context().meta[_FLAGS]
    return flags


def _are_kafkas(words: list[_Word], own_flags: Collection[str]) -> bool:
    """Kafka's tools have no arguments and no short flags. Which broker is asked makes no difference."""
    return all(
        (word.text.startswith("--") and word.text not in own_flags) or word.text == "-b" or before in _OPTIONAL_VALUES
        for before, word in zip(["", *(word.text for word in words)], words, strict=False)
    )


class Tool(click.Command):
    def __init__(self, *arguments: Any, own_flags: str = "", **options: Any) -> None:
        """`own_flags` lists the long flags that Kafka's tool lacks."""
        super().__init__(*arguments, **options)
        self.own_flags = own_flags.split()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = _checked_words(ctx, args, _flags_of([self]))
        ctx.meta[_IS_KAFKAS] = _are_kafkas(words, self.own_flags)
        return super().parse_args(ctx, _flat(words))


class ToolWithVerbs(click.Group):
    """A command with subcommands.

    A verb may stand anywhere, and as a flag: `topics --topic a --create` is `topics create --topic a`.
    """

    def __init__(
        self, *arguments: Any, implied_by: Mapping[str, str] | None = None, own_flags: str = "", **options: Any
    ) -> None:
        """`implied_by` gives the flags that stand for a verb which is a tool of its own in Kafka.

        `own_flags` lists the long flags that Kafka's tool lacks.
        """
        super().__init__(*arguments, **options)
        self._implied_by = implied_by or {}
        self.own_flags = own_flags.split()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        as_flags = {f"--{verb}": verb for verb in self.commands}
        words = _checked_words(ctx, args, _flags_of(self.commands.values()) | dict.fromkeys(as_flags, False))
        first_argument = next((word for word in words if not word.text.startswith("-")), None)
        flagged = [word for word in words if word.text in as_flags]
        is_kafkas_verb = True
        if first_argument and first_argument.text in self.commands and (first_argument is words[0] or not flagged):
            words.remove(first_argument)
            verb = first_argument.text
            is_kafkas_verb = verb in self._implied_by.values()
        elif implied := [self._implied_by[word.text] for word in words if word.text in self._implied_by]:
            verb = implied[0]
        elif len(flagged) == 1:
            words.remove(flagged[0])
            verb = as_flags[flagged[0].text]
        elif ctx.resilient_parsing or not args or not args[0].startswith("-") or {"-h", "--help"} & set(args):
            return super().parse_args(ctx, args)
        else:
            raise click.UsageError(f"Say what to do, with just one of: {', '.join(self.commands)}.", ctx)
        ctx.meta[_IS_KAFKAS] = is_kafkas_verb and _are_kafkas(words, self.own_flags)
        ctx.meta[_FLAGS] = [word.text for word in words]
        return super().parse_args(ctx, [verb, *_flat(words)])
