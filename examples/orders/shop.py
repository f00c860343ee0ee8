"""A small order service. The desk takes orders, and billing turns each into exactly one invoice."""

import json
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition

ORDERS, INVOICES, REJECTED = "orders", "invoices", "orders.rejected"
GROUP = "billing"
PRICES = {"teapot": 30, "cup": 4}
TRANSACTION_TIMEOUT_MS = 10 * 60 * 1000
PATIENCE_S = 30


class Desk:
    def __init__(self, bootstrap_servers: str, *, idempotent: bool = True) -> None:
        self._producer = Producer({"bootstrap.servers": bootstrap_servers, "enable.idempotence": idempotent})

    def place(self, order_id: str, item: str) -> None:
        """Returns when Kafka has the order."""
        errors = []
        order = json.dumps({"id": order_id, "item": item})
        self._producer.produce(ORDERS, order, order_id, on_delivery=lambda error, _: errors.append(error))
        self._producer.flush()
        if errors[0]:
            raise KafkaException(errors[0])


@dataclass
class Batch:
    orders: list[Message]
    membership: object
    """Who we were in the group when we took them. Kafka refuses the commit if the partitions have moved since."""


class Billing:
    """One worker. Its invoices and its place in `orders` are committed together, or not at all.

    Its loop is `take`, `bill`, `commit`.
    """

    def __init__(self, bootstrap_servers: str, name: str) -> None:
        common = {"bootstrap.servers": bootstrap_servers, "client.id": name}
        self._producer = Producer(common | {"transactional.id": name, "transaction.timeout.ms": TRANSACTION_TIMEOUT_MS})
        self._producer.init_transactions(PATIENCE_S)
        self._consumer = Consumer(
            common | {"group.id": GROUP, "auto.offset.reset": "earliest", "enable.auto.commit": False}
        )
        self._consumer.subscribe([ORDERS])

    def take(self, count: int) -> Batch:
        """Waits a while for `count` orders."""
        orders = self._consumer.consume(count, PATIENCE_S)
        for order in orders:
            if order.error():
                raise KafkaException(order.error())
        return Batch(orders, self._consumer.consumer_group_metadata())

    def bill(self, batch: Batch) -> None:
        self._producer.begin_transaction()
        for message in batch.orders:
            try:
                order = json.loads(message.value())
                invoice = {"order": order["id"], "amount": PRICES[order["item"]]}
            except (ValueError, KeyError, TypeError) as error:
                # It would fail again at each retry, and hold up every order behind it.
                self._producer.produce(REJECTED, message.value(), message.key(), headers={"reason": repr(error)})
            else:
                self._producer.produce(INVOICES, json.dumps(invoice), message.key())
        self._producer.flush()

    def commit(self, batch: Batch) -> bool:
        """False if the batch has been dropped, and whoever has its partitions now will take it again."""
        ends = {order.partition(): order.offset() + 1 for order in batch.orders}
        try:
            offsets = [TopicPartition(ORDERS, partition, end) for partition, end in ends.items()]
            self._producer.send_offsets_to_transaction(offsets, batch.membership, PATIENCE_S)
            self._producer.commit_transaction(PATIENCE_S)
        except KafkaException as error:
            if not error.args[0].txn_requires_abort():
                raise
            self._producer.abort_transaction(PATIENCE_S)
            starts = {order.partition(): order.offset() for order in reversed(batch.orders)}
            for partition, start in starts.items():  # in case that is us
                self._consumer.seek(TopicPartition(ORDERS, partition, start))
            return False
        return True

    def work(self, count: int) -> bool:
        batch = self.take(count)
        self.bill(batch)
        return self.commit(batch)

    def close(self) -> None:
        self._consumer.close()
