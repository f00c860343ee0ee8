"""How an image is laid out as keys and values. Values are MessagePack maps, so later releases can add fields.

| Key                            | Value                       |
|--------------------------------|-----------------------------|
| `controller`                   | `ControllerRecord`          |
| `broker/<id>`                  | `BrokerInfo`                |
| `topic/<topic id>`             | `TopicRecord`               |
| `deleted/<topic id>`           | `DeletedTopic`              |
| `partition/<topic id>/<index>` | `PartitionState`            |
| `config/<type>/<name>`         | the overrides               |
| `advance/<number>`             | `Advance`                   |
| `extra/<section>/<key>`        | bytes                       |
| `history`                      | `History`                   |
| `next-producer-id`             | a number                    |
| `topics-placed`                | a number                    |
"""

from typing import Final

import msgspec

CONTROLLER: Final = "controller"
HISTORY: Final = "history"
NEXT_PRODUCER_ID: Final = "next-producer-id"
TOPICS_PLACED: Final = "topics-placed"

encode: Final = msgspec.msgpack.Encoder().encode


class ControllerRecord(msgspec.Struct, frozen=True):
    id: int
    epoch: int


class TopicRecord(msgspec.Struct, frozen=True):
    """A topic's name and size. Writing it is what makes a topic, or its added partitions, exist."""

    name: str
    partition_count: int


def broker_key(broker_id: int) -> str:
    return f"broker/{broker_id}"


def topic_key(topic_id: bytes) -> str:
    return f"topic/{topic_id.hex()}"


def deleted_topic_key(topic_id: bytes) -> str:
    return f"deleted/{topic_id.hex()}"


def partition_key(topic_id: bytes, index: int) -> str:
    return f"partition/{topic_id.hex()}/{index}"


def config_key(resource_type: int, name: str) -> str:
    return f"config/{resource_type}/{name}"


def advance_key(number: int) -> str:
    return f"advance/{number:010}"


def extra_key(section: str, key: str) -> str:
    assert "/" not in section
    return f"extra/{section}/{key}"
