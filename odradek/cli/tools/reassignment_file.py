"""The two JSON files of kafka-reassign-partitions.sh."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from odradek.broker.settings.text import decode, require_decodable
from odradek.client.errors import Failure
from odradek.client.topic_partition import TopicPartition
from odradek.commands.json_text import explained, parse_json

T = TypeVar("T")

_MAX_FILE_BYTES = 64 * 1024 * 1024
_Number = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]


class _Move(msgspec.Struct):
    topic: str
    partition: _Number
    replicas: Annotated[list[_Number], msgspec.Meta(min_length=1)]
    log_dirs: list[str] = []


class _Plan(msgspec.Struct):
    partitions: Annotated[list[_Move], msgspec.Meta(min_length=1)]
    version: Literal[1] = 1


class _Named(msgspec.Struct):
    topic: str


class _TopicsToMove(msgspec.Struct):
    topics: Annotated[list[_Named], msgspec.Meta(min_length=1)]
    version: Literal[1] = 1


def read_plan(name: str) -> dict[TopicPartition, list[int]]:
    targets = {}
    for move in _read(name, _Plan).partitions:
        tp = TopicPartition(move.topic.strip(), move.partition)  # no legal name has a space
        if tp in targets:
            raise Failure(f"{name}: {tp} is listed twice")
        if len(set(move.replicas)) < len(move.replicas):
            raise Failure(f"{name}: {tp} has the same broker twice")
        if set(move.log_dirs) - {"any"}:
            raise Failure(f'{name}: {tp} names a log folder, and we move only between brokers: write "any"')
        targets[tp] = move.replicas
    return targets


def read_topics_to_move(name: str) -> list[str]:
    return list(dict.fromkeys(each.topic.strip() for each in _read(name, _TopicsToMove).topics))


def plan_document(targets: Mapping[TopicPartition, list[int]]) -> dict[str, Any]:
    return {"version": 1, "partitions": [at._asdict() | {"replicas": replicas} for at, replicas in targets.items()]}


def _read(name: str, shape: type[T]) -> T:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {_MAX_FILE_BYTES >> 20} MiB")
        text = decode(data).rstrip("\x1a")  # DOS's end of file
        document = msgspec.convert(parse_json(text), shape, strict=False)
        require_decodable(repr(document))
        return document
    except OSError as error:
        raise Failure(f"cannot read {name}: {error.strerror}") from None
    except UnicodeError as error:
        raise Failure(f"{name} must be saved as UTF-8: {error}") from None
    except json.JSONDecodeError as error:
        raise Failure(f"{name} {explained(error)}") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise Failure(f"{name}: {error}") from None
