"""Spreading the leaders again when a whole cluster starts at once.

However its brokers went down, they went one after another, and the last was left leading everything.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Final

import trio

from odradek.coordinator.controller.commands import ElectLeaders
from odradek.coordinator.controller.image import MetadataImage
from odradek.wire.errors import Refusal

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node

_TIMEOUT_S: Final = 5  # a replica that needs longer to catch up is left to the periodic election


async def restore_preferred_leaders(node: "Node") -> None:
    image = node.metadata.image
    if not image.topics or not node.settings["auto.leader.rebalance.enable"]:
        return
    with trio.move_on_after(_TIMEOUT_S):
        await node.metadata.until(lambda: _are_preferred_in_sync(image))
    with suppress(Refusal):
        await node.controller.submit(ElectLeaders(None), _TIMEOUT_S)


def _are_preferred_in_sync(image: MetadataImage) -> bool:
    states = (state for topic in image.topics.values() for state in topic.partitions)
    return all(state.replicas[0] in state.isr or state.is_reassigning for state in states)
