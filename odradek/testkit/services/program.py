"""What a service runs, and the name that it goes by."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import PurePath

import msgspec

_INTERPRETERS = re.compile(r"(python[\d.]*|pypy[\d.]*|node|java|ruby|dotnet|sh|bash)(\.exe)?", re.IGNORECASE)
_TAKE_A_VALUE = ("-c", "-e", "-cp", "-classpath", "--class-path", "-r", "--require", "--import", "-W", "-X")


class Program(msgspec.Struct, frozen=True, kw_only=True):
    command: Sequence[str]
    env: Mapping[str, str]
    """The whole environment, but for what Odradek adds."""
    cwd: str
    instances: int = 1
    name: str | None = None
    restart: bool = True
    stop_timeout_s: float = 3
    splits_output: bool = False
    """Whether standard error goes to the service's `errors`, and not to its `output`."""


def name_of(command: Sequence[str]) -> str:
    """The name of the program's file, or of the script, module or class that an interpreter is given."""
    program = _file_name(command[0])
    if _INTERPRETERS.fullmatch(program):
        for before, argument in pairwise(command):
            if before in ("-c", "-e"):
                break
            if not argument.startswith("-") and before not in _TAKE_A_VALUE:
                return _file_name(argument) or program
    return program


def _file_name(path: str) -> str:
    return PurePath(path).name.encode(errors="replace").decode()  # a path need not be UTF-8
