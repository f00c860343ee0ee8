"""Load from frames that were built beforehand, so that the broker is the bottleneck and not the client."""

from collections.abc import Callable
from functools import partial

from benchmarks.loads.commits import Commits
from benchmarks.loads.delivery import Delivery
from benchmarks.loads.load import Load
from benchmarks.loads.one_partition import BulkFetch, Writes
from benchmarks.loads.producers import Producers
from benchmarks.loads.sharing import Sharing
from benchmarks.loads.transactions import Transactions
from benchmarks.servers import Server

REPLICAS = [1, 2, 3]

LOADS: dict[str, Callable[[Server, int], Load]] = {
    "producers": partial(Producers, producers=2, in_flight=5, partitions=6, records=3),
    "many-producers": partial(Producers, producers=50),
    "delivery": Delivery,
    "commits": Commits,
    "transactions": Transactions,
    "share": Sharing,
    "share-partitions": partial(Sharing, partitions=12),
    "share-commits": partial(Sharing, max_records=10, commits=True),
    "lone-producer": partial(Producers, producers=1),
    "large-batches": partial(Writes, records=256, value_bytes=1024),
    "small-batches": partial(Writes, records=150, value_bytes=100),
    "pipelined": partial(Writes, records=1, value_bytes=100),
    "lone-write": partial(Writes, records=1, value_bytes=100, in_flight=1),
    "bulk-fetch": BulkFetch,
    "replicated-lone": partial(Producers, producers=1, replicas=REPLICAS),
    "replicated-pipelined": partial(Producers, producers=1, in_flight=5, replicas=REPLICAS),
    "replicated-batches": partial(Writes, records=256, value_bytes=1024, replicas=REPLICAS),
}
