"""Given Kafka's flags and a pipe, our commands print what Kafka's tools print. Both run against one Odradek.

The last test fails for any flag of Kafka's that we accept and no test here has used.
"""

import json
import re
import struct
from collections import defaultdict
from contextlib import closing, nullcontext
from pathlib import Path

import click
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from compat_tests.reference.tool_runner import tool_runner
from compat_tests.tool_comparison import TOOLS, Tools
from odradek import Cluster
from odradek.cli import main
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain

SETTINGS = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
    "group.initial.rebalance.delay.ms": 0,
    "group.share.min.heartbeat.interval.ms": 100,
    "group.share.heartbeat.interval.ms": 100,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.num.partitions": 1,
}
SERIALIZATION = "org.apache.kafka.common.serialization"


def in_any_order(text):
    return sorted(line.strip() for line in text.splitlines())


@pytest.fixture(scope="module")
def tools():
    with Cluster(brokers=3, config=SETTINGS) as cluster, tool_runner() as run_kafkas:
        yield Tools(cluster, run_kafkas)


@pytest.fixture
def client_file(tmp_path):
    (path := tmp_path / "client.properties").write_text("client.id=script\n")
    return path


def test_topics(tools, client_file):
    same, odradek = tools.same, tools.odradek
    assert same("topics", "--list") == "\n"
    same("topics", "--create --topic a.b --partitions 2 --replication-factor 3", undo="topics delete a.b")
    settings = "--config retention.ms=600000 --config min.insync.replicas=2 --config cleanup.policy=compact,delete"
    same("topics", f"--create --topic a-b --replica-assignment 1:3,2:3 {settings}", undo="topics delete a-b")
    odradek("topics create zebra mango -p 1 -r 1")
    assert "already exists" in same("topics", "--create --topic zebra", status=1)
    same("topics", "--create --topic zebra --if-not-exists")
    same("topics", "--alter --topic mango --partitions 2", undo=lambda: recreate("mango", odradek))
    same("topics", "--alter --topic absent --partitions 2 --if-exists --delete-config retention.ms")
    same("topics", "--alter --topic absent --partitions 2", status=1)
    odradek("groups reset-offsets creates-the-internal-topic -t zebra --to-latest --execute")
    odradek("groups delete creates-the-internal-topic")
    for flags in ["", "--exclude-internal", "--topic a.b", "--topic 'z.*,m.*'", f"--command-config {client_file}"]:
        assert same("topics", f"--list {flags}").strip()
        assert "Leader: " in same("topics", f"--describe {flags}")
    same("topics", "--describe --topics-with-overrides")
    same("topics", "--describe --topic absent --if-exists")
    same("topics", "--describe --topic absent", status=1)

    odradek("topics create lonely --replica-assignment 3")
    tools.cluster.broker(3).stop()
    try:
        wait_until(lambda: odradek("topics describe lonely --unavailable-partitions --json").json)
        assert "Elr: 3" in same("topics", "--describe --topic a-b")
        for trouble in ("under-replicated", "unavailable", "under-min-isr", "at-min-isr"):
            assert same("topics", f"--describe --{trouble}-partitions")
    finally:
        tools.cluster.broker(3).start()
    wait_until(lambda: odradek("status", status=None).status == 0, 60)
    same("topics", "--delete --topic 'z.*'", undo="topics create zebra")
    same("topics", "--delete --topic zebra --if-exists")
    same("topics", "--delete --topic zebra", status=1)


def recreate(topic, odradek):
    odradek(f"topics delete {topic}")
    odradek(f"topics create {topic} -p 1 -r 1")


def test_reassign(tools, tmp_path, client_file):
    odradek, plan, wanted = tools.odradek, tmp_path / "plan.json", tmp_path / "topics.json"
    file = f"--reassignment-json-file {plan}"

    def same(flags, **options):
        return tools.same("topics reassign", flags, **options)

    def throttles():
        places = ["--topic moved", "--entity-type brokers"]
        return [odradek(f"configs describe {place} --json").json for place in places]

    def note_throttles_and_cancel():
        kafkas.append(throttles())
        odradek(f"topics reassign --cancel --json {file}")

    odradek("topics create moved --replica-assignment 1,2")
    for index in (0, 1):
        odradek(f"produce moved -p {index}", feed=b"tea\n")
    wanted.write_text(json.dumps({"version": 1, "topics": [{"topic": "moved"}]}))
    same(f"--generate --topics-to-move-json-file {wanted} --broker-list 3")
    moves = [
        {"topic": "moved", "partition": 1, "replicas": [3]},
        {"topic": "moved", "partition": 0, "replicas": [1, 3]},
    ]
    plan.write_text(json.dumps({"version": 1, "partitions": moves}))
    same(f"--list --command-config {client_file}")
    same(f"--verify {file}", status=1)
    same(f"--cancel --timeout 10000 {file}")
    tools.cluster.broker(3).stall("moved")
    kafkas = []
    rollback = same(f"--execute --additional --throttle 5000000 {file}", undo=note_throttles_and_cancel).splitlines()[2]
    assert [throttles()] == kafkas != [[[], []]]
    assert "adding: 3" in same("--list")
    assert "Adding Replicas" in tools.same("topics", "--describe --topic moved")
    assert tools.same("topics", "--describe --topic moved --under-replicated-partitions") == ""
    same(f"--verify {file}", status=1)
    same(f"--execute {file}", status=1)
    same(f"--cancel --preserve-throttles {file}", undo=f"topics reassign --execute --json {file}")
    assert [throttles()] == kafkas
    tools.cluster.broker(3).resume("moved")
    odradek(f"topics reassign --execute --wait {file}")
    same(f"--verify --preserve-throttles {file}")
    odradek(f"topics reassign --verify {file}")
    assert throttles() == [[], []]

    plan.write_text(rollback)  # which names folders
    odradek(f"topics reassign --execute --wait {file}")
    assert "moving log directory" in same(f"--execute {file}")
    assert "completed successfully" in same(f"--verify {file}")


def test_produce_and_consume(tools, client_file):
    same, odradek = tools.same, tools.odradek
    odradek("topics create typed read -p 1 -r 1")
    odradek("topics create stamped -p 1 -r 1 --config message.timestamp.type=LogAppendTime")
    parsing = {"parse.key": "true", "key.separator": "=", "parse.headers": "true", "headers.delimiter": "|"}
    parsing |= {"headers.separator": ";", "headers.key.separator": "~", "null.marker": "nil", "ignore.error": "true"}
    feed = "a~1;b~nil;c|k=v=w\nnil|nil=nil\nno separators é\r\n".encode()
    for flag, others in [
        ("--property", f"--producer-property acks=1 --sync --timeout 100 --producer.config {client_file}"),
        ("--reader-property", f"--command-property acks=all --request-required-acks -1 --command-config {client_file}"),
    ]:
        properties = " ".join(f"{flag} '{name}={value}'" for name, value in parsing.items())
        same("produce", f"--topic typed --compression-codec gzip {others} {properties}", feed=feed)
    written = [(one["key"], one["value"], one["headers"]) for one in odradek("consume typed -e --json").records]
    assert written == written[:3] * 4
    same("produce", "--topic blank --timeout 100000", feed=b"a\n\n \r\nb\n")
    assert [one["value"] for one in odradek("consume blank -e --json").records] == ["a", "", " ", "b"] * 2

    odradek("produce read --raw -k é -H h=1 -H none", feed=b"tea\n\n\xff\x1b\\\n")
    odradek("produce read --json", feed=b'{"value": null}\n')
    odradek("produce stamped", feed=b"tea\n")
    parts = ("timestamp", "partition", "offset", "delivery", "epoch", "headers", "key")
    everything = " ".join(f"--formatter-property print.{part}=true" for part in parts)
    separators = (
        r"key.separator='\t' line.separator=';' headers.separator=+ null.literal=- print.key=true print.headers=TRUE"
    )
    start = "--topic read --partition 0 --offset earliest --max-messages 4"
    assert "CreateTime:" in same("consume", f"{start} {everything}")
    assert "LogAppendTime:" in same("consume", f"--topic stamped --from-beginning --max-messages 1 {everything}")
    for flags in [
        "--property print.timestamp=true --property print.value=false",
        "--property print.value=false",
        " ".join(f"--property {pair}" for pair in separators.split()),
        f"{everything} --key-deserializer {SERIALIZATION}.BytesDeserializer",
        f"--value-deserializer {SERIALIZATION}.StringDeserializer",
        f"{everything} --formatter-property headers.deserializer={SERIALIZATION}.BytesDeserializer",
        "--formatter org.apache.kafka.tools.consumer.DefaultMessageFormatter --isolation-level read_committed",
        f"--consumer-property client.id=script --consumer.config {client_file}",
        f"--command-property client.id=script --command-config {client_file} --timeout-ms 60000",
    ]:
        same("consume", f"{start} {flags}")
    same("consume", "--topic read --partition 0 --offset 2 --max-messages 1")
    same("consume", "--include 'rea.' --from-beginning --max-messages 2 --group reader", undo="groups delete reader")

    for _ in range(2):  # neither commits, so each reads the same
        same(
            "consume",
            "--topic read --from-beginning --max-messages 1 --group peek --command-property enable.auto.commit=false",
        )
    assert tools.cluster.offsets("peek") == {}
    odradek("groups delete peek", status=None)

    numbers = {"Short": ("h", [-1]), "Integer": ("i", [2**31 - 1]), "Long": ("q", [-(2**63)])}
    fractions = [0.1, -0.0, 1.0, 1e7, 1234567.9, 1.5e-4, 3.4e38, float("inf"), float("nan")]
    for kind, (code, values) in (numbers | {"Float": ("f", fractions), "Double": ("d", fractions)}).items():
        odradek(f"topics create {kind} -p 1 -r 1")
        for value in values:
            tools.cluster.produce(kind, struct.pack(f">{code}", value))
        flags = f"--value-deserializer {SERIALIZATION}.{kind}Deserializer --max-messages {len(values)}"
        same("consume", f"--topic {kind} --partition 0 --offset 0 {flags}")


def test_groups(tools, tmp_path, client_file):
    odradek, file = tools.odradek, tmp_path / "offsets.csv"
    long_group, long_topic = "a group, with a rather long name", "a-topic-with-a-rather-long-name"

    def same(flags, **options):
        return tools.same("groups", flags, **options)

    def commit():
        odradek(f"groups reset-offsets idle -t orders -t {long_topic} --to-offset 1 --execute", long_group)

    def describe_in_every_way(chosen):
        for view in ("", "--offsets", "--members", "--state"):
            for verbose in ("", "--verbose"):
                same(f"--describe {chosen} {view} {verbose}")

    # Kafka's consumer leaves groups with random names, and two that share a hash bucket are listed in any order.
    for name in re.findall(r"console-consumer-\d+", odradek("groups list").data.decode()):
        odradek(f"groups delete {name}")
    odradek("topics create orders -p 3 -r 1")
    odradek(f"topics create {long_topic} -p 1 -r 1")
    for topic, index in [("orders", 0), ("orders", 1), ("orders", 2), (long_topic, 0)]:
        odradek(f"produce {topic} -p {index}", feed=b"1\n2\n3\n")
    commit()
    config = {"bootstrap.servers": odradek.address, "enable.auto.commit": False}
    classic = Consumer(config | {"group.id": "classic", "group.instance.id": "static"})
    modern = Consumer(config | {"group.id": "modern", "group.protocol": "consumer"})
    with closing(classic), closing(modern):
        for consumer in (classic, modern):
            consumer.subscribe(["orders", long_topic])
            wait_until(lambda consumer=consumer: consumer.poll(0.05) is None and len(consumer.assignment()) == 4, 60)
            consumer.commit(offsets=[TopicPartition("orders", 1, 2, leader_epoch=0)], asynchronous=False)
        wait_until(lambda: "modern" in odradek("groups list stable").lines)
        for flags in (
            "",
            "--state",
            "--type",
            "--state Stable,Empty --type consumer",
            f"--command-config {client_file}",
        ):
            assert "modern" in same(f"--list {flags} --timeout 30000")
        describe_in_every_way("--all-groups")
        same("--describe --group absent", status=1)
        same("--reset-offsets --group modern --topic orders --to-latest --execute", status=1)
        same("--delete-offsets --group modern --topic orders:1", status=1)
        same("--delete --group modern --group absent --group idle", undo=commit, status=1)
    commit()
    for target in (
        "--to-earliest",
        "--to-latest",
        "--to-current",
        "--to-offset 9",
        "--shift-by -5",
        "--by-duration PT1H",
    ):
        same(f"--reset-offsets --group idle --all-topics {target} --dry-run")
    same("--reset-offsets --group new --topic orders:2,0 --to-datetime 2020-01-31T12:00:00.000 --execute")
    for chosen in ("--group idle", f"--group idle --group '{long_group}'"):
        file.write_text(same(f"--reset-offsets {chosen} --all-topics --shift-by 1 --export --dry-run"))
        assert " 2\n" in same(f"--reset-offsets {chosen} --from-file {file} --execute", undo=commit)
    same("--delete-offsets --group idle --topic orders", undo=commit)
    same(f"--delete --group idle --group '{long_group}'", undo=commit)


def test_share_groups(tools, tmp_path):
    odradek, file = tools.odradek, tmp_path / "offsets.csv"
    rewind = "groups reset-offsets --share workers -t jobs --to-earliest --execute"

    def same(flags, **options):
        return tools.same("groups --share", flags, **options)

    odradek("topics create jobs -p 2 -r 1")
    odradek("produce jobs -p 1", feed=b"1\n2\n3\n")
    same("--reset-offsets --group workers --topic jobs --to-earliest --execute", undo="groups delete workers")
    printing = "--formatter-property print.delivery=true --formatter-property print.offset=true"
    for outcome, lag in [("--release", 3), ("--reject", 1), ("", 1)]:
        odradek(rewind)
        tools.same(
            "consume --share", f"--topic jobs --group workers --max-messages 2 {printing} {outcome}", undo=rewind
        )
        wait_until(lambda lag=lag: odradek("groups describe workers --json").json[0]["lag"] == lag)
    for is_active in (False, True):
        with odradek.started("consume jobs --share -g workers") if is_active else nullcontext() as member:
            if member:
                wait_until(lambda: odradek("groups describe workers --json").json[0]["lag"] == 0, 60)
            for view in ("", "--offsets", "--members", "--state"):
                same(f"--describe --group workers {view}")
                same(f"--describe --all-groups {view} --verbose")
            assert "workers" in same("--list") + same("--list --state")
            if member:
                member.terminate()
                member.wait(30)
    assert "workers" not in tools.same("groups", "--list")
    for target in ("--to-latest", "--to-current", "--to-offset 2", "--to-datetime 2020-01-31T12:00:00.000"):
        same(f"--reset-offsets --group workers --all-topics {target} --dry-run")
    file.write_text(same("--reset-offsets --group workers --topic jobs:1 --to-offset 1 --export --dry-run"))
    same(f"--reset-offsets --group workers --from-file {file} --execute")
    same("--delete-offsets --group workers --topic jobs", undo=rewind)
    same("--describe --group workers")
    same("--delete --group workers", undo=rewind)


def test_acls(tools, client_file):
    def same(flags, **options):
        return tools.same("acls", flags, seen_as=in_any_order, **options)

    def rules():
        return tools.odradek("acls list --json").json

    def note_rules_and(command):
        def undo():
            kafkas.append(rules())
            tools.odradek(command)

        return undo

    grants = [
        "--allow-principal User:ada --producer --idempotent --topic a --transactional-id tx",
        "--allow-principal User:bob --consumer --topic a --topic b --group g --resource-pattern-type prefixed",
        "--allow-principal User:eve --allow-host 192.0.2.1 --deny-principal User:eve --deny-host 192.0.2.2 --cluster",
        "--allow-principal User:ada --operation Describe --operation All --delegation-token t",
        "--allow-principal User:ada --operation CreateTokens --user-principal User:bob",
    ]
    for grant in grants:
        kafkas = []
        assert "Adding ACLs" in same(f"--add {grant}", undo=note_rules_and(f"acls remove {grant}"))
        assert [rules()] == kafkas
    assert "already exists" in same(f"--add {grants[0]}")
    for flags in ("", "--topic a", "--topic ab --resource-pattern-type match", "--cluster", "--principal User:ada"):
        assert "Current ACLs" in same(f"--list {flags} --command-config {client_file}")
    for removal, grant in [(grants[0], grants[0]), ("--cluster", grants[2])]:
        kafkas = []
        same(f"--remove --force {removal}", undo=note_rules_and(f"acls add {grant}"))
        assert [rules()] == kafkas


def test_configs(tools, tmp_path, client_file):
    def same(flags, **options):
        return tools.same("configs", flags, **options)

    tools.odradek("topics create tuned -p 1 -r 1")
    (file := tmp_path / "topic.properties").write_text("retention.bytes = 1000000\n")
    rates = "producer_byte_rate=10485760,consumer_byte_rate=2048,request_percentage=12.5"
    for entity, settings in [
        ("--topic tuned", "retention.ms=600000,cleanup.policy=[compact,delete]"),
        ("--broker 1", "max.connections=5000"),
        ("--broker-defaults", "log.retention.ms=800000"),
        ("--entity-type brokers --entity-default", "log.retention.bytes=900000"),
        ("--group tuned", "consumer.session.timeout.ms=50000"),
        ("--client-metrics tuned", "interval.ms=60000"),
        ("--user ada", rates),
        ("--entity-type users --entity-name ada", "SCRAM-SHA-256=[iterations=8192,password=a-b]"),
        ("--user ada", "SCRAM-SHA-512=[password=c]"),
        ("--user-defaults", rates),
        ("--client shop", rates),
        ("--client-defaults", rates),
        ("--user ada --client shop", rates),
        ("--entity-type users --entity-default --entity-type clients --entity-name shop", rates),
        ("--ip 192.0.2.1", "connection_creation_rate=10"),
        ("--ip-defaults", "connection_creation_rate=100000"),
    ]:
        names = ",".join(re.findall(r"(?:^|,)([\w.-]+)=", re.sub(r"\[.*?\]", "", settings)))
        described = []

        def undo(entity=entity, settings=settings, names=names, described=described):
            described.append(same(f"--describe {entity}"))
            same(f"--alter {entity} --delete-config {names}", undo=f"configs alter {entity} --add-config {settings}")

        same(f"--alter {entity} --add-config {settings}", undo=undo)
        assert [tools.odradek(f"configs --describe {entity}").text] == described
        assert names.split(",")[0] in described[0]
    same(f"--alter --topic tuned --add-config-file {file} --command-config {client_file}")
    for kind in ("topics", "brokers", "groups", "client-metrics", "users", "clients", "ips"):
        assert same(f"--describe --entity-type {kind}", seen_as=in_any_order)
    assert "DEFAULT_CONFIG" in same("--describe --all --broker 1") + same("--describe --all --topic tuned")
    same("--describe --topic absent")


def test_dump_log_and_the_formatters(tools):
    odradek, cluster = tools.odradek, tools.cluster
    odradek("topics create dumped --replica-assignment 1 --config index.interval.bytes=100")
    odradek("produce dumped -z zstd -k é -H a=1 -H b --raw", feed=b"tea\n\n\xff\x1b\n")
    producer = Producer({"bootstrap.servers": odradek.address, "transactional.id": "writer"})
    producer.init_transactions(30)
    producer.list_topics("dumped")
    for end in (producer.abort_transaction, producer.commit_transaction):
        producer.begin_transaction()
        producer.produce("dumped", None, b"key")
        producer.flush(30)
        end(30)
    odradek("consume dumped -e -g dumper")
    odradek("groups reset-offsets --share sharer -t dumped --to-earliest --execute")
    cluster.run_cleaner()  # which rolls the logs, so that there are snapshots
    folder = Path(cluster.broker(1).log_dir)
    files = sorted(path for path in (folder / "dumped-0").iterdir() if path.stem.isdecimal())
    assert {path.suffix for path in files} == {".log", ".index", ".timeindex", ".txnindex", ".snapshot"}
    for flags in ("", "--deep-iteration", "--print-data-log", "--print-data-log --skip-record-metadata"):
        tools.same("dump-log", f"--files {','.join(map(str, files))} {flags}")
    for flags in ("--verify-index-only", "--index-sanity-check"):
        tools.same("dump-log", f"--files {','.join(map(str, files))} {flags}")
    for topic, decoder, formatters in [
        ("__consumer_offsets", "offsets", ["Offsets", "GroupMetadata", "ShareGroup"]),
        ("__transaction_state", "transaction-log", ["TransactionLog"]),
        ("__share_group_state", "share-group-state", ["group.share.ShareGroupState"]),
    ]:
        logs = ",".join(
            map(str, sorted(Path(cluster.broker(cluster.partition(topic).leader).log_dir).glob(f"{topic}-0/*.log")))
        )
        assert "payload: {" in tools.same("dump-log", f"--files {logs} --{decoder}-decoder")
        count = len(odradek(f"consume {topic} -e --json").records)
        flags = f"--topic {topic} --partition 0 --offset earliest --max-messages {count}"
        tools.same("consume", flags)
        for name in formatters:
            assert tools.same("consume", f"{flags} --formatter org.apache.kafka.tools.consumer.{name}MessageFormatter")


def test_every_flag_of_kafkas_that_we_accept_is_compared(tools):
    if tools.flags_used.keys() != {tool.split(" --")[0] for tool in TOOLS}:
        pytest.skip("it needs the other tests of this file to run first")
    kafkas = defaultdict(set)
    for tool, main_class in TOOLS.items():
        printed = tools.run_kafkas(main_class, "--help")
        flags = re.findall(r"(?m)^(?:\* )?(--[\w.-]+)", printed.data.decode() + printed.errors)
        kafkas[tool.split(" --")[0]].update(flags)
    for tool, theirs in kafkas.items():
        command = main.get_command(click.Context(main), tool.split()[0])
        verbs = {
            name: verb
            for name, verb in getattr(command, "commands", {}).items()
            if (name == "reassign") == (" " in tool)
        }
        ours = {flag for each in verbs.values() or [command] for option in each.params for flag in option.opts}
        ours = {flag for flag in ours if flag.startswith("--")} | {f"--{name}" for name in verbs}
        assert len(ours & theirs) > 5
        assert ours & theirs <= tools.flags_used[tool]
        assert not theirs & set(command.own_flags)
