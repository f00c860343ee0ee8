"""Seed files, in all three formats and as people save them."""

import pytest

from odradek import Cluster, ClusterError
from odradek.broker.control.seed_file import BadSeed, read_seed
from tests.front_door.programs import ODRADEK, run, serving
from tests.support.controls import values

SEEDS = {
    "yaml": """\
topics:
  orders:
    partitions: 2
    config: {cleanup.policy: compact, min.cleanable.dirty.ratio: 0.10}
    records:
      - {key: 7, value: {item: théière, price: 1.10}, partition: 1, timestamp: 2026-01-31T12:00:00Z}
      - {key: a, value_base64: /wA=, partition: 0, headers: {try: 2}}
  notes:
    records: [one teapot]
offsets:
  billing:
    orders: {1: latest}
    notes: 0
""",
    "json": """\
{"topics": {"orders": {"partitions": "2", "config": {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0.10},
  "records": [{"key": 7, "value": {"item": "théière", "price": 1.10}, "partition": 1, "timestamp": 1769860800000},
              {"key": "a", "value_base64": "/wA=", "partition": 0, "headers": [{"name": "try", "value": "2"}]}]},
  "notes": {"records": ["one teapot"]}},
 "offsets": {"billing": {"orders": {"1": "latest"}, "notes": 0}}}
""",
    "toml": """\
[topics.orders]
partitions = 2
config = { cleanup.policy = "compact", "min.cleanable.dirty.ratio" = 0.10 }
records = [
  { key = 7, value = { item = "théière", price = 1.10 }, partition = 1, timestamp = 2026-01-31T12:00:00Z },
  { key = "a", value_base64 = "/wA=", partition = 0, headers = { try = 2 } },
]

[topics.notes]
records = ["one teapot"]

[offsets.billing]
orders = { 1 = "latest" }
notes = 0
""",
}


def saved(folder, text, suffix="yaml", encoding="utf-8"):
    path = folder / f"seed.{suffix}"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("suffix", SEEDS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", " \r\n\r\n")])
def test_the_formats_agree_however_they_are_saved(tmp_path, suffix, encoding, newline):
    clean = read_seed(saved(tmp_path, SEEDS["json"], "json"))
    assert read_seed(saved(tmp_path, SEEDS[suffix].replace("\n", newline), suffix.upper(), encoding)) == clean


def test_a_cluster_starts_with_its_seed(tmp_path, start_cluster):
    cluster = start_cluster(seed=saved(tmp_path, SEEDS["yaml"]))
    binary, order = cluster.records("orders")
    assert (binary.value, binary.headers) == (b"\xff\x00", [("try", b"2")])
    assert (order.key, order.value.decode()) == (b"7", '{"item":"théière","price":1.10}')
    assert (order.partition, order.timestamp) == (1, 1769860800000)
    assert cluster.topics()["orders"].config["cleanup.policy"] == "compact"
    assert cluster.offsets("billing") == {"notes": {0: 0}, "orders": {1: 1}}


def test_yaml_scalars_are_written_as_they_were_typed(tmp_path):
    typed = [
        "007",
        "no",
        "12:30",
        "1.10",
        "1e3",
        "2026-01-31",
        "0x1F",
        "1_000",
        "True",
        "-0",
        "12345678901234567890123",
    ]
    seed = read_seed(saved(tmp_path, f"topics:\n  2026:\n    records: [{', '.join(typed)}, null]\n  no:\n"))
    assert [record.value for record in seed.topics["2026"].records] == [*typed, None]
    assert list(seed.topics) == ["2026", "no"]


@pytest.mark.parametrize(
    ("text", "suffix", "complaint"),
    [
        ("topic: {}", "yaml", "unknown section 'topic'"),
        ("topics: {t: {partition: 2}}", "yaml", "topics.t: .*unknown field `partition`, where there can be partitions"),
        ("topics: {t: {partitions: many}}", "yaml", "topics.t.partitions: Expected `int`"),
        ("topics: {t: {records: [{id: 1}]}}", "yaml", r"topics.t.records\[0\]: .*unknown field `id`"),
        ("topics: {t: {records: [{value: a, value_base64: YQ==}]}}", "yaml", "not both"),
        ("topics: {t: {records: [{timestamp: 2026-01-31}]}}", "yaml", r"\[0\].timestamp: .*with a zone"),
        ("topics:\n  t: 1\n  t: 2", "yaml", "line 3: 't' is given twice"),
        ("topics:\n\tt: 1", "yaml", "line 2: "),
        ("topics: !!python/object/apply:os.getcwd []", "yaml", "line 1: .*constructor"),
        ("topics: {t: {records: [{value: &a [*a]}]}}", "yaml", "refers to itself"),
        ("offsets: {g: {t: first}}", "yaml", "offsets.g.t: expected an offset"),
        ('{"topics": {"t": 1, "t": 2}}', "json", "'t' is given twice"),
        ('{"topics": {"t": 1,}}', "json", "line 1"),
        ("[topics\n", "toml", "line 1"),
        ("topics: {t: {records: [{timestamp: 1769860800}]}}", "yaml", "looks like seconds"),
        ("\n", "toml", "it is empty"),
        ("", "csv", "must end in .yaml"),
    ],
)
def test_a_bad_seed_names_the_file_and_the_place(tmp_path, text, suffix, complaint):
    with pytest.raises(BadSeed, match=f"seed.{suffix}.*{complaint}"):
        read_seed(saved(tmp_path, text, suffix))


def test_a_seed_that_the_broker_refuses_leaves_no_topic_behind(cluster):
    seed = {"topics": {"fine": {"records": ["a"]}, "t": {"config": {"cleanup.policy": "compact"}, "records": ["a"]}}}
    with pytest.raises(ClusterError, match=r"'topics.t': .*without key"):
        cluster.seed(seed)
    assert cluster.topics() == {}
    with pytest.raises(ClusterError, match=r"'offsets.g': there is no topic 't'"):
        Cluster(seed={"offsets": {"g": {"t": 0}}}).start()


def test_serve_applies_a_seed_once_however_often_it_starts(tmp_path):
    seed = saved(tmp_path, SEEDS["toml"], "toml")
    with serving(tmp_path, "--port", 0, "--seed", seed.name):
        pass
    with Cluster(data_dir=tmp_path / "odradek-data") as cluster:
        assert values(cluster, "notes") == [b"one teapot"]
        cluster.set_offsets("billing", {"notes": 1})
        cluster.seed(seed)
        assert (values(cluster, "notes"), cluster.offsets("billing")["notes"]) == ([b"one teapot"], {0: 1})
    refused = run(*ODRADEK, "serve", "--port", 0, "--seed", "missing.yaml", cwd=tmp_path)
    assert (refused.returncode, "cannot read the seed file missing.yaml" in refused.stderr) == (1, True)
