"""Lists what a request is about, item by item: `{"group": "billing", "topic": "orders", "partition": 0}`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar

from msgspec.structs import replace

from odradek.broker.apis.helpers.share_requests import ShareRequest
from odradek.broker.requests.context import RequestContext
from odradek.broker.sharing.sessions import CLOSING_EPOCH, OPENING_EPOCH, ShareSession
from odradek.coordinator.controller.image import TOPIC_RESOURCE, MetadataImage
from odradek.testkit.faults.layout import Level, request_layout, roles_in
from odradek.wire.declaration import Api, Request, Struct
from odradek.wire.messages.describe_log_dirs import DescribeLogDirsRequest
from odradek.wire.messages.describe_topic_partitions import DescribeTopicPartitionsRequest
from odradek.wire.messages.fetch import FetchRequest
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.share_fetch import ShareFetchRequest
from odradek.wire.uuids import ZERO_UUID

Item = dict[str, Any]
"""Names by their role."""

StructT = TypeVar("StructT", bound=Struct)

# They name topics only, and are answered for each partition.
DESCRIBING_TOPICS = (MetadataRequest, DescribeTopicPartitionsRequest)

_GROUP_RESOURCE = 32
_ROLE_OF_RESOURCE = {TOPIC_RESOURCE: "topic", _GROUP_RESOURCE: "group"}
_ROLE_OF_KEY = {0: "group", 1: "transactional_id"}


@cache
def selectable_by(api: Api) -> frozenset[str]:
    """The roles that some version of the request can name."""
    roles = set().union(*(roles_in(request_layout(api, version)) for version in api.versions))
    if "topic_id" in roles:
        roles.add("topic")
    if "key" in roles:
        roles.update(_ROLE_OF_KEY.values())
    if "resource_name" in roles:
        roles.update(_ROLE_OF_RESOURCE.values())
    if api.request in DESCRIBING_TOPICS:
        roles.add("partition")
    return frozenset(roles)


def names_of(node: Struct, level: Level, image: MetadataImage, above: Item) -> Item:
    """The names that one structure adds to those `above` it, by role. A topic id also gives its topic's name."""
    names = dict(above)
    for field, role in level.roles.items():
        names[role] = getattr(node, field)
    if "topic_id" in level.roles and names["topic_id"] != ZERO_UUID and not names.get("topic"):
        topic = image.topics_by_id.get(names["topic_id"])
        if topic is not None:
            names["topic"] = topic.name
    elif "resource_name" in level.roles and names["resource_type"] in _ROLE_OF_RESOURCE:
        names[_ROLE_OF_RESOURCE[names["resource_type"]]] = names["resource_name"]
    return _with_key(names)


def _with_key(names: Item) -> Item:
    if "key" in names and (role := _ROLE_OF_KEY.get(names.get("key_type", 0))):
        names[role] = names["key"]
    return names


def items_in(node: Struct, level: Level, image: MetadataImage, above: Item | None = None) -> list[Item]:
    """The leaves of a message. A structure with nothing in its arrays is a leaf itself."""
    names = names_of(node, level, image, above or {})
    items = []
    for field, below in level.arrays.items():
        for element in getattr(node, field) or ():
            if isinstance(below, str):
                items.append(_with_key({**names, below: element}))
            else:
                items += items_in(element, below, image, names)
    return items or [names]


def without(
    node: StructT, level: Level, image: MetadataImage, drop: Callable[[Item], bool], above: Item
) -> StructT | None:
    """A copy that lacks some items, or None if that leaves none."""
    names = names_of(node, level, image, above)
    kept: dict[str, list[Any]] = {}
    for field, below in level.arrays.items():
        if elements := getattr(node, field):
            if isinstance(below, str):
                kept[field] = [one for one in elements if not drop(_with_key({**names, below: one}))]
            else:
                kept[field] = [rest for one in elements if (rest := without(one, below, image, drop, names))]
    if not kept:
        return None if drop(names) else node
    return replace(node, **kept) if any(kept.values()) else None


def items_meant(request: Request[Any], context: RequestContext) -> list[Item]:
    """The items that a request names, and those that it means without naming them."""
    image = context.broker.metadata.image
    items = items_in(request, request_layout(request.api, context.version), image)
    if isinstance(request, FetchRequest):
        return _with_session(request, context, items)
    if isinstance(request, ShareFetchRequest):
        return _with_share_session(request, context, items)
    if isinstance(request, DescribeLogDirsRequest):
        return [{**item, "log_dir": context.services.log_dir.path} for item in items]
    if isinstance(request, DESCRIBING_TOPICS) and not request.topics:
        # Only in Metadata, from v1, can an empty list mean no topics.
        means_none = isinstance(request, MetadataRequest) and request.topics is not None and context.version > 0
        if not means_none and image.topics:
            return [{"topic": name} for name in image.topics]
    return items


def _with_session(request: FetchRequest, context: RequestContext, named: list[Item]) -> list[Item]:
    """An incremental fetch names only the partitions whose position has changed (KIP-227)."""
    session = context.services.replicas.fetch_sessions.get(request.session_id) if request.session_epoch > 0 else None
    if session is None:
        return named
    forgotten = {
        (topic.topic, topic.topic_id, index) for topic in request.forgotten_topics_data for index in topic.partitions
    }
    items = {(item.get("topic"), item["partition"]): item for item in named if "partition" in item}
    for name, topic_id, index in session.cursors:
        topic = context.broker.metadata.image.topics_by_id.get(topic_id)
        if (name or topic) and (name, topic_id, index) not in forgotten:
            item = {"topic": topic.name if topic else name, "topic_id": topic_id, "partition": index}
            items.setdefault((item["topic"], index), item)
    return list(items.values()) or named


def share_session(request: ShareRequest, context: RequestContext) -> ShareSession | None:
    sessions = context.services.share_partitions.sessions.of_connection(context.connection_id)
    return next(
        (one for one in sessions if (one.group_id, one.member_id) == (request.group_id, request.member_id)), None
    )


def _with_share_session(request: ShareFetchRequest, context: RequestContext, named: list[Item]) -> list[Item]:
    """A ShareFetch names only the partitions that it adds to its session, or acknowledges."""
    session = share_session(request, context)
    if session is None or request.is_renew_ack or request.share_session_epoch in (OPENING_EPOCH, CLOSING_EPOCH):
        return named
    forgotten = {(topic.topic_id, index) for topic in request.forgotten_topics_data for index in topic.partitions}
    items = {(item["topic_id"], item["partition"]): item for item in named if "partition" in item}
    for (topic_id, index), partition in session.partitions.items():
        if (topic_id, index) not in forgotten:
            item = {"group": session.group_id, "topic": partition.topic, "topic_id": topic_id, "partition": index}
            items.setdefault((topic_id, index), item)
    return list(items.values()) or named


def each_partition(items: list[Item], image: MetadataImage) -> Iterator[Item]:
    """Expand items that name a topic into one for each of its partitions."""
    for item in items:
        topic = image.topics.get(item.get("topic", ""))
        for index in range(len(topic.partitions) if topic else 0):
            yield {**item, "partition": index}
