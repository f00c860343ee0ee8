"""A script is a list of steps in plain data. It holds symbols where two brokers would choose different values.

    "@a"       a name of this script's own: a topic, a group, a transactional id
    "#a"       the id of topic @a, and "#a-old" the one it had before it was deleted
    "j7~1"     the member id handed to client j7; "p7" and "s7", the producer id and fetch session from step 7
    timestamps are milliseconds after a base, and record batches are descriptions

A symbol that no answer has bound stands for an id that the broker never handed out.
"""

from dataclasses import dataclass

from odradek.wire.apis import APIS
from odradek.wire.fields import ArrayOf, declared_fields

BY_NAME = {api.name: api for api in APIS.values()}

GROUPS = ("@g", "@h")
POOLS = {f"{kind}GroupHeartbeat": f"@pool-{kind.lower()}" for kind in ("Consumer", "Share", "Streams")}
"""The groups of `moves/assignors.py`, by the API of their heartbeat."""

HUNG_UP = "hung up"
STILL_PARKED = "still parked"
NO_REPLY = "no reply, as acks=0 asks"
TIMED_OUT = "no reply in time"
UNKNOWN_ID = "(id)"
NEVER_ENDS = "the transaction stays half ended"


@dataclass(frozen=True)
class Step:
    number: int
    api: str
    version: int
    body: dict
    user: str | None = None
    """Who sends it, if not the administrator."""
    astray: int = 0
    """How many brokers past the right one it goes to."""

    def __str__(self):
        notes = f" as {self.user}" * bool(self.user) + f" {self.astray} astray" * bool(self.astray)
        return f"{self.number:4} {self.api} v{self.version}{notes} {self.body}"


class Steps(list):
    """The steps played so far, and by step number the two answers to each that is no longer parked."""

    def __init__(self):
        super().__init__()
        self.kafka, self.ours = {}, {}
        self.views = {}
        """For a step that can change a KIP-848 group, how Odradek describes that group afterwards."""
        self.assignments = {}
        """By group, the two brokers' latest views of it."""
        self.other_choices = set()
        """The numbers of the steps after which the assignors had chosen differently, and ours as well as Kafka's."""
        self.created = {}
        """By step number, the topics that neither broker had before it and both had afterwards."""


def fields_of(shape, version):
    return [field for field in declared_fields(shape) if field.exists_in(version)]


def fitted(value, kind, version):
    """Without the fields that this version lacks, and with no null where it allows none."""
    if isinstance(kind, ArrayOf) and value is not None:
        return [fitted(element, kind.element, version) for element in value]
    if not isinstance(kind, type) or value is None:
        return value
    assert set(value) <= set(kind.__struct_fields__), (kind, value)
    return {
        field.name: fitted(value[field.name], field.type, version)
        for field in fields_of(kind, version)
        if field.name in value and (value[field.name] is not None or field.is_nullable_in(version))
    }


def nodes(value):
    """Every structure in a body or an answer, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for element in value:
            if isinstance(element, dict | list):
                yield from nodes(element)


def values_of(value, *names):
    return [node[name] for node in nodes(value) for name in names if name in node]


def topic_of(node):
    """The name of the topic that a structure names or gives the id of. That of an old id ends in "-old"."""
    return node.get("name") or "@" + node.get("topic_id", "")[1:]


def partitions_written(body):
    return [(topic_of(topic), data["index"]) for topic in body["topic_data"] for data in topic["partition_data"]]
