"""Tells a client that came to the wrong broker where the leader is, which saves it a Metadata request (KIP-951)."""

from typing import NamedTuple

from odradek.broker.requests.context import RequestContext


class Address(NamedTuple):
    host: str
    port: int
    rack: str | None


class LeaderHints:
    """The hints of one response, and the addresses of the brokers that they name."""

    def __init__(self, context: RequestContext) -> None:
        self._context = context
        self.addresses: dict[int, Address] = {}

    def leader_of(self, topic_name: str, topic_id: bytes, index: int) -> tuple[int, int]:
        """The leader and its epoch, for a topic given by either name or id."""
        image = self._context.broker.metadata.image
        topic = image.topics_by_id.get(topic_id)
        state = image.partition(topic.name if topic else topic_name, index)
        if state is None:
            return -1, -1
        if image.is_live(state.leader) and (address := self._context.address_of(image.brokers[state.leader])):
            self.addresses[state.leader] = Address(*address, image.brokers[state.leader].rack)
        return state.leader, state.leader_epoch
