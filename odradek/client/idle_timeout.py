"""Telling a topic that has nothing to read from a broker that does not answer."""

import trio

from odradek.client.cluster_client import ClusterClient
from odradek.client.consumer import Consumer, Reading
from odradek.client.errors import Unreachable
from odradek.client.fetcher import Fetcher
from odradek.client.offsets import LATEST, offsets_at

_TIME_TO_ANSWER_S = 5
_LOOK_AGAIN_S = 0.1


async def until_idle(consumer: Consumer, cluster: ClusterClient, reading: Reading, idle_s: float) -> None:
    """Return when `idle_s` have passed and all is known to be read, or raise a Failure. Cancel it when records come.

    Joining a group does not count as idle. Waiting for a topic that never comes does, and is a failure.
    """
    limit_s = min(_TIME_TO_ANSWER_S, cluster.timeout_s)
    while True:
        with trio.move_on_after(idle_s):
            await consumer.is_fetching.wait()
        while (fetcher := consumer.fetcher) is None:
            with trio.move_on_after(limit_s) as asking:
                await cluster.require(reading.topics)
                if not reading.stop_at_end and not await consumer.topic_sizes():
                    return  # no topic matches the pattern
            if asking.cancelled_caught:
                raise Unreachable(f"no broker answered for {limit_s:g} s")
            with trio.move_on_after(_LOOK_AGAIN_S):
                await consumer.is_fetching.wait()
        await trio.sleep(idle_s)
        if await _confirm(consumer, fetcher, cluster, idle_s, limit_s):
            return


async def _confirm(consumer: Consumer, fetcher: Fetcher, cluster: ClusterClient, idle_s: float, limit_s: float) -> bool:
    """Ask the leaders where their logs end. False if a rebalance has replaced the fetcher meanwhile."""
    ends = fetcher.ends
    with trio.move_on_after(limit_s):
        if ends is None and not fetcher.backoff.last_error:
            if not consumer.positions:  # a group may have more members than partitions
                await cluster.existing([])
            ends = await offsets_at(cluster, list(consumer.positions), LATEST, fetcher.committed_only)
        # What has just been written, or is slow on its way, gets the rest of the time.
        while consumer.fetcher is fetcher and ends is not None:
            if not consumer.unread(ends):
                return True
            if fetcher.backoff.last_error:
                break
            await trio.sleep(_LOOK_AGAIN_S)
    if consumer.fetcher is not fetcher:
        return False
    if fetcher.backoff.last_error:
        raise fetcher.backoff.last_error
    waited = f"no record came for {idle_s + limit_s:g} s"
    if ends is None:
        raise Unreachable(f"{waited}, and the brokers do not say whether there are more")
    raise Unreachable(f"stopped before the end: {waited}, and {consumer.unread(ends):,} offsets are unread")
