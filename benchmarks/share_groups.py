"""Share consumers that work through a backlog, on one broker that does not sync."""

from math import inf

from benchmarks.figures import ODRADEK, PURE, WATCHED, Figures, Measure
from benchmarks.loads.sharing import Sharing
from benchmarks.machine import memory_mb
from benchmarks.rates import Rate
from benchmarks.rival import Rival, twice
from benchmarks.servers import Odradek

_RUNS = (
    Rate(Measure("4 workers on one partition, 500 records a fetch", "records/s", 0.8), "share", 5000, 500),
    Rate(Measure("4 workers on 12 partitions, 500 records a fetch", "records/s", 0.8), "share-partitions", 5000, 500),
    Rate(Measure("4 workers on one partition, 10 records and a commit", "records/s", 0.8), "share-commits", 8000, 10),
)


def measure(figures: Figures, rival: Rival) -> None:
    kafka = rival.warmed(_RUNS, 45)
    with Odradek() as plain, Odradek(watched=True) as watched, Odradek(pure_python=True) as pure:
        figures.alternate({ODRADEK: plain, WATCHED: watched, PURE: pure, **twice(kafka)}, _RUNS, round_s=25)
    _measure_memory(figures)


def _measure_memory(figures: Figures) -> None:
    """It should follow the records in flight, which are as many for a long log as for a short one."""
    for records in (200_000, 2_000_000):
        with Odradek() as server, Sharing(server, figures.effort.scaled(records // 500)) as load:
            load.run(inf)
            load.verify()
            peak = Measure(f"peak memory for a backlog of {records:,} records", "MB")
            figures.add(ODRADEK, {peak: memory_mb(server.pids, peak=True)})
