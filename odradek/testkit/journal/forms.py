"""How the journal keeps the messages of one version of an API. That is worked out once, from their declarations."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, TypeAlias

import msgspec

from odradek.coordinator.controller.image import Topic
from odradek.testkit.journal.bodies import Packer, packer_of
from odradek.wire.declaration import Api, Struct
from odradek.wire.fields import ArrayOf, declared_fields

Way: TypeAlias = tuple[str, "Way | None"]
"""The field that leads towards structures with a topic id, and the way on. It is empty if the id is right here."""

# Their responses have topics that the requests need not name.
_NAMING_MORE_TOPICS = ("Fetch", "ShareFetch", "ConsumerGroupHeartbeat", "ShareGroupHeartbeat")


class Form(msgspec.Struct, frozen=True):
    pack_request: Packer | None
    pack_response: Packer | None
    ids_in_request: tuple[Way, ...]
    ids_in_response: tuple[Way, ...]


@cache
def form_of(api: Api, version: int) -> Form:
    in_response = tuple(_ways_to_ids(api.response, version)) if api.name in _NAMING_MORE_TOPICS else ()
    return Form(packer_of(api.request), packer_of(api.response), tuple(_ways_to_ids(api.request, version)), in_response)


def _ways_to_ids(shape: type[Struct], version: int) -> Iterator[Way]:
    for field in declared_fields(shape):
        kind = field.type.element if isinstance(field.type, ArrayOf) else field.type
        if not field.exists_in(version) or field.is_detail:
            continue
        if field.name == "topic_id":
            yield "", None
        elif isinstance(kind, type):
            yield from ((field.name, way if way[0] else None) for way in _ways_to_ids(kind, version))


def note_names(node: Any, way: Way, topics: Mapping[bytes, Topic], names: dict[bytes, str]) -> None:
    """Add the names of the topics whose ids lie this way. That cannot wait, as a topic may be deleted."""
    field, rest = way
    below = getattr(node, field) if field else node
    for each in below if type(below) is list else () if below is None else (below,):
        if rest:
            note_names(each, rest, topics, names)
        elif topic := topics.get(each.topic_id):
            names[topic.id] = topic.name
