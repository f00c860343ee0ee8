"""Every view, on three processes with ZooKeeper and an authorizer: whole, with a process paused, and with it killed.

With ODRADEK_SCREENSHOTS set to a folder, each is also saved there: light and dark, at 1280 px and at a phone's width.
"""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from confluent_kafka import Consumer
from playwright.sync_api import expect

from compat_tests.ports import free_ports
from compat_tests.reference import ZooKeeper
from tests.broker.metadata.processes import Served, start
from tests.http.console.browser.pages import button, confirm, sees, shot
from tests.http.console.test_queries import query, send
from tests.support.raw_transactions import RawTransactions
from tests.support.registry import record_schema
from tests.support.waiting import wait_until
from tests.support.web import Web
from tests.testkit.control.test_client_metrics import as_double, metrics_data, nested, push

pytestmark = [pytest.mark.toolchain, pytest.mark.timeout(900)]

SETTINGS = {
    "offsets.topic.num.partitions": 3,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 3,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}
TOKEN = "0123456789abcdef"
ZOE_READS = {"principal": "User:zoe", "host": "*", "operation": "READ", "permission": "ALLOW"}
NAMES = ("billing", "mailer", "stock")  # of groups and transactions: each has another broker as its coordinator

# Each view, with what it shows of the whole cluster, and what it shows once the third broker is gone.
VIEWS = {
    "brokers": ("Without a leader0", r"Without a leader[1-9]"),
    "topics": (r"orders in sync3131", r"orders 1 without a leader.*unknownunknown"),
    "partitions?topic=orders": (r"High watermark", r"none.*unknown"),
    "partitions?only=offline": ("There are none.", r"orders-\d"),
    "settings?topic=orders": ("cleanup.policy", "cleanup.policy"),
    "records?topic=orders": (r"last stable offset.*31 shown", r"Records of partition \d are missing.*2\d shown"),
    "records?topic=orders&tail=1": ("31 shown · following", r"are missing.*following"),
    "record?topic=orders&partition={lost}&offset=0": ("Header source", "cannot be read: there is no leader"),
    "produce?topic=orders": ("Header name", "Header name"),
    "groups": (r"(?=.*stock)(?=.*billing)(?=.*mailer)", "Some groups may be missing"),
    "group?group={group}": (r"Stable.*worker-1.*joined", r"Lagunknown"),
    "reset?group={group}": ("Preview", "Preview"),
    "transactions": (r"(?=.*stock)(?=.*billing)(?=.*mailer)", "Some transactions may be missing"),
    "journal": (r"Requests are of this process only.*worker-1", "worker-1"),
    "timeline": (r"of this process only.*worker-1", "worker-1"),
    "findings": ("Findings are of this process only", "Findings are of this process only"),
    "faults": ("No faults are in force", "No faults are in force"),
    "subjects": ("users-value", "users-value"),
    "subject?subject=users-value": ("AVRO", "AVRO"),
    "schema?id=1": ("AVRO", "AVRO"),
    "acls": ("User:zoe", "User:zoe"),
    "users": ("No SCRAM users", "No SCRAM users"),
    "tokens": ("No delegation tokens", "No delegation tokens"),
    "telemetry": (r"of this process only.*metrics=a", r"of this process only.*metrics=a"),
    "pushed?instance={instance}": (r"a\.latency.*12\.5", r"a\.latency.*12\.5"),
    "quotas": ("No quotas", "No quotas"),
}


@pytest.fixture
def processes(tmp_path):
    """The three processes, and the address of the first one's console."""
    with ZooKeeper() as zookeeper, ExitStack() as stack:
        servers = [Served(tmp_path / str(n), n, SETTINGS | {"zookeeper.connect": zookeeper.address}) for n in (1, 2, 3)]
        (port,) = free_ports(1)
        (tmp_path / "token").write_text(TOKEN)
        servers[0].flags = ["--http-port", port, "--http-token-file", tmp_path / "token", "--allow-test-controls"]
        for server in servers:
            stack.callback(server.kill)
        start(*servers)
        yield servers, f"http://127.0.0.1:{port}"


def fill(web, address):
    wait_until(lambda: [one["state"] for one in query(web, "brokers")["brokers"]] == ["running"] * 3)
    query(web, "create-topic", topic="orders", partitions=3, replicas=1)
    query(web, "create-topic", topic="payments", partitions=3, replicas=3)
    orders = [
        {"key": f"customer-{n % 4}", "value": {"order": n, "item": "lantern"}, "headers": {"source": "web"}}
        for n in range(30)
    ]
    web.do("produce", topic="orders", records=[order | {"partition": n % 3} for n, order in enumerate(orders)])
    schema = {"schema": {"schema": record_schema(id="int")}}
    web.do("produce", topic="users", records=[{"value": {"id": 7}}], value_schema=schema)
    for name in NAMES:
        query(web, "reset-offsets", group=name, offsets=[["orders", index, 4] for index in range(3)])
    for name, topic in zip(NAMES, ("orders", "payments", "payments"), strict=True):
        producer = RawTransactions(address, name)
        producer.init(timeout_ms=900_000)
        producer.write(topic, b"not yet committed")
    query(web, "create-topic", topic="salaries", partitions=3, replicas=1)
    web.do("produce", topic="salaries", records=[{"value": "x", "partition": index} for index in range(3)])
    query(web, "create-acl", resource_type="TOPIC", name="salaries", pattern_type="LITERAL", **ZOE_READS)
    web.do("subscribe-to-client-metrics", metrics=["a."])
    gauge = nested(5, nested(1, as_double(12.5)))
    push(SimpleNamespace(bootstrap_servers=address), metrics_data((b"a.latency", gauge)))


def check_rights(web):
    """The token reads all. Another process lets this broker's user change only what its ACLs allow."""
    assert len(query(web, "records", topic="salaries")["rows"]) == 3
    answer = send(web, "empty-topic", topic="salaries", partition=led_by(web, "salaries", 2))
    assert answer.status == 422
    assert len(query(web, "records", topic="salaries")["rows"]) == 3


def check_paused(web, group, lost):
    """Each query is answered while the third process is paused, and says what it lacks."""
    asked = {name: {} for name in ("brokers", "topics", "groups", "transactions", "acls", "users", "subjects")}
    asked |= {"records": {"topic": "orders"}, "partitions": {"topic": "orders"}, "group": {"group": group}}
    with ThreadPoolExecutor(len(asked)) as pool:
        told = dict(zip(asked, pool.map(lambda name: query(web, name, **asked[name]), asked), strict=True))
    assert told["brokers"]["brokers"][2]["state"] in ("not answering", "fenced")
    assert [one["partitions"] for one in told["records"]["missing"]] == [[lost]]
    assert told["partitions"]["rows"][lost]["leader"] is None
    assert told["groups"]["missing"]
    assert told["transactions"]["missing"]
    assert told["group"]["lag"] is None


def led_by(web, topic, broker):
    return next(row["index"] for row in query(web, "partitions", topic=topic)["rows"] if row["leader"] == broker)


def look_at(page, url, state, **names):
    for view, texts in VIEWS.items():
        page.goto(f"{url}/#/{view.format(**names)}")
        expect(page.locator("main")).to_contain_text(re.compile(texts[state == "down"]))
        expect(page.locator("main")).not_to_contain_text(re.compile(r"undefined|NaN|\[object|internal error|Loading…"))
        shot(page, f"{state}-{list(VIEWS).index(view):02}-{view.partition('?')[0]}")


def test_every_view_shows_the_whole_cluster_and_then_what_it_lacks(processes, page):
    (first, _, third), url = processes
    web = Web(url, TOKEN)
    fill(web, first.address)
    (pushed,) = query(web, "telemetry")["rows"]
    group = next(name for name in NAMES if web.do("find-coordinator", kind="group", key=name) == 2)
    settings = {"group.id": group, "client.id": "worker-1", "group.protocol": "consumer", "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": first.address} | settings)
    try:
        consumer.subscribe(["orders"])
        wait_until(lambda: consumer.poll(0.1))
        names = {"group": group, "lost": led_by(web, "orders", 3), "instance": pushed["instance"]}
        check_rights(web)
        page.goto(url)
        page.get_by_label("Token", exact=True).fill(TOKEN)
        page.keyboard.press("Enter")
        look_at(page, url, "whole", **names)

        page.goto(f"{url}/#/transactions")
        elsewhere = next(name for name in NAMES if web.do("find-coordinator", kind="transaction", key=name) == 2)
        confirm(page, f"Abort {elsewhere}", "Abort")
        expect(button(page, f"Abort {elsewhere}")).to_have_count(0)
        sees(page, "Aborted the transaction")

        os.kill(third.process.pid, signal.SIGSTOP)
        check_paused(web, group, names["lost"])
        third.kill()
        wait_until(lambda: query(web, "brokers")["brokers"][2]["state"] == "fenced")
        look_at(page, url, "down", **names)
    finally:
        consumer.close()
