"""Reads the settings that a service's own command gives its broker. The command is never run."""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise, takewhile

from odradek.broker.settings.review import Entry
from odradek.broker.settings.setting import BadSetting
from odradek.cli.compose.interpolation import Interpolator
from odradek.cli.compose.roles import repository_of
from odradek.cli.compose.service import Service
from odradek.cli.images.container import Start

_SCRIPT = re.compile(r"(.*/)?kafka-server-start(\.sh)?")
_END_OF_COMMAND = re.compile(r"[;&|<>\n]+")
_MAX_SHELLS = 3


def read_start(service: Service) -> Start:
    """Read `kafka-server-start FILE --override KEY=VALUE`, or the flags of our own image. Raises BadSetting."""
    words = [*service.words("entrypoint"), *service.words("command")]
    if repository_of(service).rpartition("/")[2] == "odradek":
        return _of_our_image(service, _split(service, words[0]) if len(words) == 1 else words)
    is_in_shell = False
    for _ in range(_MAX_SHELLS):
        at = next((at for at, word in enumerate(words) if "kafka-server-start" in word), None)
        if at is None:
            break
        if _SCRIPT.fullmatch(words[at]) and len(words[at].split()) == 1:
            arguments = list(takewhile(lambda word: not _END_OF_COMMAND.fullmatch(word), words[at + 1 :]))
            return _of_kafkas_script(service, arguments, is_in_shell=is_in_shell)
        words, is_in_shell = _split(service, words[at]), is_in_shell or at > 0
    return Start()


def _of_kafkas_script(service: Service, arguments: list[str], *, is_in_shell: bool) -> Start:
    if is_in_shell:
        if any("$(" in word or "`" in word for word in arguments):
            raise BadSetting(
                f"{service.place}, command: an argument of kafka-server-start comes from another command, "
                "and Odradek runs none. Write its value in its place"
            )
        arguments = list(map(Interpolator(service.variables), arguments))
    file = next((word for word in arguments if not word.startswith("-")), "")
    return Start(file, list(_settings(service, arguments, "--override")))


def _of_our_image(service: Service, arguments: list[str]) -> Start:
    for flag in ("--security", "--jaas-file"):
        if any(word.partition("=")[0] == flag for word in arguments):
            raise BadSetting(
                f"{service.place}, command: it has {flag}, which is not read from a compose file. "
                "Give `odradek serve` those flags in place of the file"
            )
    return Start(overrides=list(_settings(service, arguments, "--set")))


def _settings(service: Service, arguments: list[str], flag: str) -> Iterator[Entry]:
    for before, word in pairwise(["", *arguments]):
        if before == flag or word.startswith(f"{flag}="):
            name, _, text = word.removeprefix(f"{flag}=").partition("=")
            yield Entry(name, text, f"{service.place}, command")


def _split(service: Service, line: str) -> list[str]:
    words = shlex.shlex(line.replace("\\\n", " "), posix=True, punctuation_chars=";&|<>\n")
    words.whitespace, words.whitespace_split = " \t\r", True
    try:
        return list(words)
    except ValueError:
        raise BadSetting(f"{service.place}, command: a quote is not closed") from None
