"""Layouts follow the roles in a declaration, whatever its fields are called."""

from typing import Annotated

from odradek.coordinator.controller.image import MetadataImage
from odradek.testkit.faults.items import items_in, selectable_by
from odradek.testkit.faults.layout import request_layout
from odradek.wire.declaration import (
    Detail,
    GroupId,
    Int8,
    Int16,
    PartitionIndex,
    Request,
    Response,
    Struct,
    TopicName,
    answers,
    message,
)


class Acknowledgement(Struct):
    acknowledge_types: list[Int8]


class Share(Struct):
    which: PartitionIndex
    name: str
    acknowledge_types: list[Int8]
    acknowledgements: Annotated[list[Acknowledgement], Detail()]


@message(key=2000, versions=(0, 0))
class ShareRequest(Request["ShareResponse"]):
    readers: GroupId | None
    source: TopicName
    shares: list[Share]


class ShareResult(Struct):
    which: PartitionIndex
    error_code: Int16


@answers(ShareRequest)
class ShareResponse(Response):
    results: list[ShareResult]


def test_items_are_named_by_roles_and_neither_details_nor_arrays_without_a_role_are_items():
    shares = [Share(index, "no topic", [1, 2], [Acknowledgement([1]), Acknowledgement([2])]) for index in (3, 5)]
    items = items_in(ShareRequest("billing", "orders", shares), request_layout(ShareRequest.api, 0), MetadataImage())
    assert items == [{"group": "billing", "topic": "orders", "partition": index} for index in (3, 5)]
    assert selectable_by(ShareRequest.api) == {"group", "topic", "partition"}
