"""The base class of all commands."""

import re
from typing import Any, ClassVar, Generic, TypeVar, get_args

import msgspec

R = TypeVar("R")


class Command(msgspec.Struct, Generic[R], kw_only=True, forbid_unknown_fields=True):
    """Something to do to a cluster, with a result of type R. Its name is the name of its class."""

    test_control: ClassVar[bool] = True
    """Whether it can disturb clients or lose data. A command that cannot must say so."""
    over_http: ClassVar[bool] = True
    """False for one that only the process that started the cluster may give."""


def path_of(shape: type[Command[Any]]) -> str:
    """The command's HTTP route."""
    return "/v1/" + re.sub(r"(?<!^)(?=[A-Z])", "-", shape.__name__).lower()


def result_type(command: Command[Any] | type[Command[Any]]) -> Any:
    (base,) = command.__orig_bases__  # type: ignore[union-attr]
    return get_args(base)[0]
