"""The two JSON files of kafka-reassign-partitions.sh."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from odradek.broker.settings.text import require_decodable
from odradek.cli.tools.user_files import read_text
from odradek.client.errors import Failure
from odradek.client.log_dirs import Replica
from odradek.client.topic_partition import TopicPartition
from odradek.commands.json_text import explained, parse_json

T = TypeVar("T")

Plan = dict[TopicPartition, list[int]]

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


def read_plan(name: str) -> tuple[Plan, dict[Replica, str]]:
    """Each partition's brokers, and the folders that are named for some replicas."""
    targets: Plan = {}
    folders: dict[Replica, str] = {}
    for move in _read(name, _Plan).partitions:
        tp = TopicPartition(move.topic.strip(), move.partition)  # no legal name has a space
        if tp in targets:
            raise Failure(f"{name}: {tp} is listed twice")
        if len(set(move.replicas)) < len(move.replicas):
            raise Failure(f"{name}: {tp} has the same broker twice")
        if set(move.log_dirs) - {"any"}:
            if len(move.log_dirs) != len(move.replicas):
                raise Failure(f'{name}: {tp} needs one of "log_dirs" for each of its "replicas"')
            pairs = zip(move.replicas, map(str.strip, move.log_dirs), strict=True)
            folders |= {Replica(tp, broker): folder for broker, folder in pairs if folder != "any"}
        targets[tp] = move.replicas
    return targets, folders


def read_topics_to_move(name: str) -> list[str]:
    return list(dict.fromkeys(each.topic.strip() for each in _read(name, _TopicsToMove).topics))


def plan_document(targets: Mapping[TopicPartition, list[int]]) -> dict[str, Any]:
    return {"version": 1, "partitions": [at._asdict() | {"replicas": replicas} for at, replicas in targets.items()]}


def _read(name: str, shape: type[T]) -> T:
    try:
        document = msgspec.convert(parse_json(read_text(name)), shape, strict=False)
        require_decodable(repr(document))
        return document
    except UnicodeError as error:
        raise Failure(f"{name} must be saved as UTF-8: {error}") from None
    except json.JSONDecodeError as error:
        if error.doc.startswith("Current partition replica assignment"):
            raise Failure(
                f"{name} has all that was printed: keep just one plan's line, or generate with --json"
            ) from None
        raise Failure(f"{name} {explained(error)}") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise Failure(f"{name}: {error}") from None
