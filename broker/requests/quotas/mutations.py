"""The quota on partitions created and deleted (KIP-599)."""

from odradek.coordinator.controller.image import MetadataImage
from odradek.wire.declaration import Response
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_partitions import (
    CreatePartitionsRequest,
    CreatePartitionsResponse,
    CreatePartitionsTopicResult,
)
from odradek.wire.messages.create_topics import CreatableTopicResult, CreateTopicsRequest, CreateTopicsResponse
from odradek.wire.messages.delete_topics import DeletableTopicResult, DeleteTopicsRequest, DeleteTopicsResponse
from odradek.wire.uuids import ZERO_UUID

REQUESTS = (CreateTopicsRequest, CreatePartitionsRequest, DeleteTopicsRequest)
Mutation = CreateTopicsRequest | CreatePartitionsRequest | DeleteTopicsRequest

_CODE = ErrorCode.THROTTLING_QUOTA_EXCEEDED
_MESSAGE = "The throttling quota has been exceeded."


def partitions_named(request: Mutation, image: MetadataImage) -> int:
    """The partitions that the request's topics have now. What it did is the difference that it makes to this."""
    topics = (image.topics.get(name) if name else image.topics_by_id.get(id_) for name, id_ in _topics(request))
    return sum({topic.id: len(topic.partitions) for topic in topics if topic}.values())


def refusal(request: Mutation, version: int) -> Response | None:
    """The response that refuses a client in debt.

    None for the older versions, which lack the error code: their clients are served, and then made to wait.
    """
    if isinstance(request, CreateTopicsRequest) and version >= 6:
        return CreateTopicsResponse(
            topics=[CreatableTopicResult(name=t.name, error_code=_CODE, error_message=_MESSAGE) for t in request.topics]
        )
    if isinstance(request, CreatePartitionsRequest) and version >= 3:
        return CreatePartitionsResponse(
            results=[
                CreatePartitionsTopicResult(name=t.name, error_code=_CODE, error_message=_MESSAGE)
                for t in request.topics
            ]
        )
    if isinstance(request, DeleteTopicsRequest) and version >= 5:
        return DeleteTopicsResponse(
            responses=[
                DeletableTopicResult(name=name, topic_id=topic_id, error_code=_CODE, error_message=_MESSAGE)
                for name, topic_id in _topics(request)
            ]
        )
    return None


def _topics(request: Mutation) -> list[tuple[str | None, bytes]]:
    if isinstance(request, DeleteTopicsRequest):
        return [(name, ZERO_UUID) for name in request.topic_names] + [(t.name, t.topic_id) for t in request.topics]
    return [(topic.name, ZERO_UUID) for topic in request.topics]
