"""Changing things: each happens once, what destroys data asks first, and a refusal has its cause."""

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from playwright.sync_api import expect

from odradek.wire.records.partitioner import PARTITIONERS, librdkafka_partition_for_key, partition_for_key
from tests.http.console.browser.pages import button, confirm, sees
from tests.support.raw_transactions import OLDER, RawTransactions
from tests.support.registry import record_schema
from tests.support.waiting import wait_until
from tests.support.web import Web

pytestmark = pytest.mark.toolchain

TOKEN = "0123456789abcdef"


def field(page, label):
    return page.get_by_label(label, exact=True)


def double_click(page, target, until):
    """The second click comes after the page has answered the first."""
    target.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        until()


def test_a_double_click_acts_once(cluster, page, visit):
    cluster.create_topic("t")
    visit(cluster, "produce", topic="t")
    double_click(page, button(page, "Produce"), lambda: sees(page, "at offset 0."))
    button(page, "Produce").dblclick()
    sees(page, "at offset 1.")
    visit(cluster, "faults")
    for count in (1, 2):
        button(page, "Add fault").dblclick()
        expect(page.locator("tbody tr")).to_have_count(count)
    first = page.get_by_role("button", name="Remove fault").first
    double_click(page, first, lambda: expect(page.locator("tbody tr")).to_have_count(1))
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert cluster.end_offsets("t") == {0: 2}


def test_the_fault_form_takes_a_number_and_explains_each_refusal(cluster, page, visit):
    visit(cluster, "faults")
    field(page, "Action").select_option("Delay")
    for seconds, message in [
        ("-1", "Seconds: "),
        ("0", "The delay in seconds must be more than 0."),
        ("-1", "Seconds"),
    ]:
        field(page, "Seconds").fill(seconds)
        button(page, "Add fault").click()
        expect(page.locator("form .notice")).to_contain_text(message)
    field(page, "Action").select_option("Answer an error")
    field(page, "Error").fill("6")
    button(page, "Add fault").click()
    expect(page.locator("tbody")).to_contain_text("NOT_LEADER_OR_FOLLOWER")
    cluster.create_topic("t")
    for offset, message in [(-1, "The offset must be at least 0."), ("x", "The offset must be a whole number.")]:
        visit(cluster, "record", topic="t", partition=0, offset=offset)
        expect(page.get_by_role("alert")).to_have_text(message)


def test_a_tombstone_goes_to_the_partition_that_has_its_key(cluster, page, visit):
    cluster.create_topic("t", partitions=7)
    theirs, javas = librdkafka_partition_for_key(b"ann", 7), partition_for_key(b"ann", 7)
    new = next(
        key
        for key in (b"%d" % n for n in range(99))
        if len({theirs, *(it(key, 7) for it in PARTITIONERS.values())}) == 3
    )
    assert theirs != javas
    producer = Producer({"bootstrap.servers": cluster.bootstrap_servers})
    producer.produce("t", b"x", b"ann")
    assert producer.flush(30) == 0
    producer.close()
    visit(cluster, "produce", topic="t")
    field(page, "Value as").select_option("Tombstone")
    for key in (b"ann", new):
        field(page, "Key").fill(key.decode())
        button(page, "Produce").click()
        sees(page, f"Written to partition {librdkafka_partition_for_key(key, 7)} at")
    sees(page, "as librdkafka clients")
    assert [(one.partition, one.value) for one in cluster.records("t") if one.key == b"ann"][1] == (theirs, None)

    cluster.produce("t", "y", key="ann")
    field(page, "Key").fill("ann")
    button(page, "Produce").click()
    expect(page.get_by_role("dialog")).to_contain_text("This key is in partitions")


def test_a_mistyped_topic_is_a_question_and_a_header_has_a_name_and_a_value(cluster, page, visit):
    cluster.create_topic("orders")
    visit(cluster, "produce", topic="ordres")
    field(page, "Header name").fill("Content-Type: application/json")
    button(page, "Produce").click()
    sees(page, "Did you mean orders?")
    button(page, "Cancel").click()
    sees(page, "Nothing was written.")
    assert list(cluster.topics()) == ["orders"]
    confirm(page, "Produce", "Create and produce")
    (record,) = cluster.wait_for_records("ordres", 1)
    assert list(record.headers) == [("Content-Type", b"application/json")]


def test_a_record_is_edited_and_sent_again_with_all_its_bytes(cluster, page, visit):
    cluster.create_topic("t", partitions=3)
    headers = [("a=b", b"\x00\xff"), ("lines", b"one\r\ntwo"), ("null", None), ("null", b"")]
    cluster.produce("t", "wrong", key=b"\xff\x00", headers=headers, partition=2)
    visit(cluster, "records", topic="t")
    page.locator("summary").click()
    page.get_by_role("link", name="Edit and resend").click()
    field(page, "Value").fill("right")
    button(page, "Produce").click()
    sees(page, "Written to partition 2 at offset 1.")
    copy = cluster.records("t")[1]
    assert (copy.key, copy.value, list(copy.headers)) == (b"\xff\x00", b"right", headers)

    cluster.produce("avro", {"id": 7}, schema=record_schema(id="long"))
    visit(cluster, "produce", topic="avro", partition=0, offset=0)
    sees(page, "a copy of offset 0 of partition 0")
    field(page, "Value as").select_option("json")
    expect(field(page, "Value")).to_have_value('{"id":7}')
    field(page, "Value").fill('{"id": 9007199254740993}')
    button(page, "Produce").click()
    sees(page, "at offset 1.")
    assert cluster.records("avro")[1].decoded_value == {"id": 9007199254740993}


def test_the_life_of_a_topic(cluster, page, visit):
    visit(cluster, "topics")
    confirm(page, "Create a topic", "Create", Name="t ", Partitions=2, Settings="retention.ms = 5000000\n\n")
    confirm(page, "Grow", "Grow", Partitions=3)
    page.get_by_role("link", name="Settings").click()
    confirm(page, "Edit max.message.bytes", "Save", Value=5000)
    assert cluster.topics()["t"].config == {"retention.ms": "5000000", "max.message.bytes": "5000"}
    confirm(page, "Put back retention.ms", "Put back")
    button(page, "Edit segment.ms").click()
    field(page, "Value").fill("soon")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("soon")
    button(page, "Cancel").click()
    assert cluster.topics()["t"].config == {"max.message.bytes": "5000"}

    cluster.produce("t", "a", "b", partition=2)
    button(page, "Empty").press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    assert len(cluster.records("t")) == 2
    confirm(page, "Empty", "Delete the records")
    assert cluster.start_offsets("t") == {0: 0, 1: 0, 2: 2}
    confirm(page, "Delete", "Delete the topic")
    sees(page, "Deleted t.")
    assert not cluster.topics()


def test_a_folder_that_lasts_is_not_offered_what_loses_data(start_cluster, tmp_path, page, visit):
    cluster = start_cluster(data_dir=tmp_path)
    cluster.create_topic("t")
    visit(cluster, "records", topic="t")
    button(page, "Delete").click()
    sees(page, "--allow-test-controls")
    expect(button(page, "Delete the topic")).to_have_count(0)
    visit(cluster, "brokers")
    sees(page, "running")
    expect(button(page, "Stop broker 1")).to_have_count(0)


def test_offsets_are_reset_after_a_preview_and_a_group_is_deleted(cluster, page, visit):
    cluster.produce("t", *"x" * 20)
    cluster.set_offsets("billing", {"t": 15})
    visit(cluster, "group", group="billing")
    button(page, "Reset offsets").click()
    field(page, "Move to").select_option("shift")
    field(page, "Value").fill("-10")
    button(page, "Preview").click()
    expect(page.locator("td")).to_have_text(["t-0", "15", "5", "reads 10 again"])
    assert cluster.offsets("billing") == {"t": {0: 15}}
    confirm(page, "Apply", "Move the offsets")
    expect(page.get_by_role("img", name="Lag: 15")).to_be_visible()
    confirm(page, "Delete", "Delete the group")
    sees(page, "No groups.")


def test_an_open_and_a_hanging_transaction_are_aborted(cluster, page, visit):
    cluster.create_topic("t")
    hanging, stuck = (RawTransactions(cluster.bootstrap_servers, name, OLDER) for name in ("late", "stuck"))
    for producer in (hanging, stuck):
        producer.init()
    assert not hanging.produce("t", b"no coordinator knows of this")
    stuck.write("t", b"its producer is stuck")
    cluster.produce("t", "behind both")
    visit(cluster, "transactions")
    sees(page, "Hanging: 1")
    answer = Web(cluster.http_url).send(
        "POST",
        "/console/api/abort-hanging",
        '{"topic": "t", "partition": 0, "first_offset": 1}',
        {"Content-Type": "application/json"},
    )
    assert answer.json["error"] == "That transaction does not hang."
    confirm(page, "Abort in t-0 from 0", "Abort")
    confirm(page, "Abort stuck", "Abort")
    sees(page, "No transaction is open.")
    wait_until(lambda: [one.value for one in cluster.records("t")] == [b"behind both"])


def test_acls_users_and_quotas_on_a_secured_cluster(start_cluster, page, visit):
    authorizer = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": False,
    }
    cluster = start_cluster(brokers=2, security="SASL_PLAINTEXT", config=authorizer)
    cluster.create_topic("salaries")
    visit(cluster.serve_http(token=TOKEN), "topics")
    field(page, "Token").fill("not the token")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The token is wrong.", exact=True)).to_be_visible()
    assert "salaries" not in page.content()
    field(page, "Token").fill(TOKEN)
    page.keyboard.press("Enter")
    sees(page, "salaries")

    page.keyboard.press("9")
    confirm(page, "Add an ACL", "Add", Principal="User:zoe", Name="salaries")
    page.get_by_role("link", name="Users").click()
    confirm(page, "Add a user", "Save", User="zoe", Password="pässword")
    login = {"sasl.mechanism": "SCRAM-SHA-256", "sasl.username": "zoe", "sasl.password": "pässword"}
    admin = AdminClient(cluster.client_config() | login)
    assert list(admin.list_topics(timeout=30).topics) == ["salaries"]
    page.get_by_role("link", name="ACLs").click()
    confirm(page, "Delete ALLOW User:zoe to READ TOPIC salaries", "Delete")
    assert not admin.list_topics(timeout=30).topics

    page.get_by_role("link", name="Quotas").click()
    confirm(page, "Add a quota", "Save", User="zoe", Client_id="<default>", Value=1024)
    whose = "producer_byte_rate of user 'zoe' with the default client-id"
    confirm(page, f"Edit {whose}", "Save", Value=2048)
    sees(page, "2,048")
    confirm(page, f"Delete {whose}", "Delete")
    sees(page, "No quotas.")
    page.get_by_role("link", name="Users").click()
    confirm(page, "Delete the SCRAM-SHA-256 password of zoe", "Delete")
    expect(page.get_by_role("cell", name="zoe", exact=True)).to_have_count(0)
