"""A repair whose first step fails."""

from odradek.wire.errors import ErrorCode, Refusal
from tests.support.inside import inside, until
from tests.support.partitions import batch


async def test_a_repair_says_why_it_cannot_begin_and_tries_again(monkeypatch, caplog):
    async def refuse(*_):
        raise Refusal(ErrorCode.REQUEST_TIMED_OUT, "The controller did not answer.")

    async with inside(brokers=2) as cluster:
        (follower,) = set(cluster.state.replicas) - {cluster.state.leader}
        assert not (await cluster.produce(batch(b"a"), acks=-1)).error_code
        log = cluster.partition(follower).log
        with monkeypatch.context() as patch:
            patch.setattr(cluster.node(follower).controller, "submit", refuse)
            log.segments.all[0].check.note_all_from(0, 0)
            await until(lambda: "The repair of t-0 cannot begin" in caplog.text)
        assert "The controller did not answer." in caplog.text
        await until(lambda: not log.segments.damaged() and log.end_offset == 1)
