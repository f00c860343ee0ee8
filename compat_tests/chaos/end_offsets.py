"""Asks for end offsets as the Java client does: naming the newest leader epoch heard of, which librdkafka does not."""

from time import monotonic

from compat_tests.chaos.clients import TOPICS
from odradek.history.events import EndOffset
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic
from tests.broker.metadata.requests import metadata

_LATEST = -1


class EndOffsets:
    def __init__(self, ensemble, history):
        self._ensemble = ensemble
        self._history = history
        self._leaders = {}  # (epoch, broker id) by topic and partition

    def watch(self, finishing, random):
        while not finishing.wait(0.1):
            self.refresh(random.choice(self._ensemble.brokers))
            if self._leaders:
                self.latest(*random.choice(list(self._leaders)), read_committed=random.random() < 0.5)

    def refresh(self, broker):
        reply = broker.ask(metadata(*TOPICS))
        for topic in reply.topics if reply else ():
            for each in topic.partitions:
                place, leader = (topic.name, each.partition_index), (each.leader_epoch, each.leader_id)
                if each.leader_id > 0:
                    self._leaders[place] = max(leader, self._leaders.get(place, leader))

    def latest(self, topic, index, *, read_committed=False):
        """None if the leader has no answer now."""
        epoch, leader = self._leaders[topic, index]
        asked = ListOffsetsPartition(partition_index=index, current_leader_epoch=epoch, timestamp=_LATEST)
        topics = [ListOffsetsTopic(name=topic, partitions=[asked])]
        request = ListOffsetsRequest(replica_id=-1, isolation_level=int(read_committed), topics=topics)
        start = monotonic()
        reply = self._ensemble.broker(leader).ask(request)
        if reply is None or (answer := reply.topics[0].partitions[0]).error_code:
            return None
        place = {"topic": topic, "partition": index, "read_committed": read_committed}
        self._history.add(EndOffset(offset=answer.offset, start=start, end=monotonic(), **place))
        return answer.offset

    def are_stable(self):
        """Whether no transaction is open anywhere."""
        self.refresh(self._ensemble.brokers[0])
        ends = [(self.latest(*place), self.latest(*place, read_committed=True)) for place in self._leaders]
        return bool(ends) and all(high is not None and high == stable for high, stable in ends)
