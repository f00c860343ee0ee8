"""What goes wrong in production, made to happen on demand. `kafka_cluster` comes with Odradek's pytest plugin."""

from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
from shop import GROUP, INVOICES, ORDERS, REJECTED, Billing, Desk

pytestmark = pytest.mark.kafka_cluster(topics={ORDERS: 1, INVOICES: 1, REJECTED: 1})


@pytest.fixture
def hire(kafka_cluster):
    with ExitStack() as workers:
        yield lambda name: workers.enter_context(closing(Billing(kafka_cluster.bootstrap_servers, name)))


def order(order_id):
    return {"id": order_id, "item": "teapot"}


def invoiced(cluster, **options):
    return [record.json()["order"] for record in cluster.records(INVOICES, **options)]


@pytest.mark.parametrize(("idempotent", "copies"), [(False, 2), (True, 1)])
def test_a_lost_reply_makes_a_duplicate_unless_the_desk_is_idempotent(kafka_cluster, idempotent, copies):
    desk = Desk(kafka_cluster.bootstrap_servers, idempotent=idempotent)

    with kafka_cluster.fault(api="Produce", topic=ORDERS, disconnect="after", times=1) as fault:
        desk.place("a", "teapot")

    assert fault.hits == 1
    assert [record.json() for record in kafka_cluster.records(ORDERS)] == [order("a")] * copies


def test_a_rebalance_in_mid_batch_bills_nobody_twice(kafka_cluster, hire):
    kafka_cluster.produce(ORDERS, order("a"), order("b"))
    slow = hire("slow")
    batch = slow.take(2)
    slow.bill(batch)

    with kafka_cluster.silence("slow"):
        kafka_cluster.clock.advance(timedelta(minutes=1))  # its session lasts 45 s
        assert hire("quick").work(2)

    assert not slow.commit(batch)
    assert invoiced(kafka_cluster, committed=False) == ["a", "b", "a", "b"]
    assert invoiced(kafka_cluster) == ["a", "b"]


def test_a_hung_transaction_holds_up_invoices_until_it_times_out(kafka_cluster, hire):
    kafka_cluster.produce(ORDERS, order("a"))
    hung = hire("hung")
    hung.bill(hung.take(1))
    kafka_cluster.produce(INVOICES, {"order": "by phone"})

    kafka_cluster.clock.advance(timedelta(minutes=9))
    assert invoiced(kafka_cluster) == []

    kafka_cluster.clock.advance(timedelta(minutes=2))
    assert invoiced(kafka_cluster) == ["by phone"]
    assert kafka_cluster.lag(GROUP, ORDERS) == 1


def test_an_order_that_waits_for_over_a_week_is_never_billed(kafka_cluster, hire):
    kafka_cluster.produce(ORDERS, order("old"))
    kafka_cluster.clock.advance(timedelta(days=6))
    kafka_cluster.produce(ORDERS, order("new"))
    assert len(kafka_cluster.records(ORDERS)) == 2

    kafka_cluster.clock.advance(timedelta(days=2))

    assert hire("back from holiday").work(1)
    assert invoiced(kafka_cluster) == ["new"]


def test_a_poison_record_is_set_aside_and_holds_up_nothing(kafka_cluster, hire):
    kafka_cluster.produce(ORDERS, order("a"), b"\xff not JSON", order("b"))

    assert hire("worker").work(3)

    assert invoiced(kafka_cluster) == ["a", "b"]
    assert [record.value for record in kafka_cluster.records(REJECTED)] == [b"\xff not JSON"]
    assert kafka_cluster.lag(GROUP, ORDERS) == 0
