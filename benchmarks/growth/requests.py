"""The largest requests that socket.request.max.elements lets in. They name things that do not or cannot exist."""

from typing import Any

from benchmarks import raw_load
from benchmarks.figures import Effort, Readings
from benchmarks.growth.notebook import Notebook
from benchmarks.servers import Odradek
from odradek.wire.declaration import Request
from odradek.wire.frames import request_frame
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from odradek.wire.messages.produce import PartitionProduceData, ProduceRequest, TopicProduceData

_VERSION = 12  # the last in which Produce and Fetch name topics


def at_the_element_cap(elements: int, effort: Effort) -> Readings:
    indexes = range(max(1, elements - 1))  # the topic is an element too
    names = [MetadataRequestTopic(name=str(index)) for index in indexes]
    writes = [PartitionProduceData(index=index, records=b"") for index in indexes]
    reads = [FetchPartition(partition=index) for index in indexes]
    refused = [CreatableTopic(name=str(index), num_partitions=0) for index in indexes]
    requests: list[Request[Any]] = [
        MetadataRequest(topics=names, allow_auto_topic_creation=False),
        ProduceRequest(acks=1, topic_data=[TopicProduceData(name="none", partition_data=writes)]),
        FetchRequest(topics=[FetchTopic(topic="none", partitions=reads)]),
        CreateTopicsRequest(topics=refused),
    ]
    with Odradek() as server, raw_load.Line(server.bootstrap_servers, 32 * raw_load.MIB) as line:
        notes = Notebook("200,000 elements in one request", server, effort)
        for request in requests:
            frame = request_frame(request, min(_VERSION, request.api.max_version), 0)
            with notes.watched(request.api.name):
                line.socket.sendall(frame)
                line.payload()
    return notes.readings
