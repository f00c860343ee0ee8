"""FastStream: answers each order with a receipt. Arguments: bootstrap servers, source topic, sink topic, group."""

import asyncio
import sys

from faststream import FastStream
from faststream.kafka import KafkaBroker

bootstrap_servers, source, sink, group = sys.argv[1:]
broker = KafkaBroker(bootstrap_servers.split(","))


@broker.subscriber(source, group_id=group, auto_offset_reset="earliest", auto_commit_interval_ms=200)
@broker.publisher(sink)
async def charge(order: int, quantity: int) -> dict:
    return {"order": order, "total": 3 * quantity}


asyncio.run(FastStream(broker).run())
