"""Seed files, in all three formats and as people save them."""

import pytest

from odradek import Cluster, ClusterError
from odradek.commands.seed_file import BadSeed, read_seed
from odradek.testkit.control.registry import CommandFailed, parse_command
from tests.entry_points.programs import ODRADEK, run, serving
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
  "records": [{"key": 7, "value": {"item": "théière", "price": 1.10}, "partition": 1, "timestamp": 1.7698608e12},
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


def test_bytes_that_are_not_utf8_matter_only_in_a_value(tmp_path):
    text = "# Zürich\ntopics:\n  t:\n    records:\n      - value: Bern\n"
    assert read_seed(saved(tmp_path, text, encoding="latin-1")) == read_seed(saved(tmp_path, text))
    with pytest.raises(BadSeed, match="line 5 is not UTF-8"):
        read_seed(saved(tmp_path, text.replace("Bern", "Genève"), encoding="latin-1"))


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


def test_anchors_share_settings_and_records(tmp_path):
    text = """\
topics:
  a: &base {partitions: 2, records: [&order {key: k, value: {item: teapot}}, {<<: *order, value: null}]}
  b: {<<: *base, partitions: 3}
"""
    topics = read_seed(saved(tmp_path, text)).topics
    assert [topic.partitions for topic in topics.values()] == [2, 3]
    assert [(one.key, one.value) for one in topics["b"].records] == [("k", '{"item":"teapot"}'), ("k", None)]


def nested_aliases(around, first, levels=9):
    nested = [f"&a{level + 1} " + around.format(",".join([f"*a{level}"] * 10)) for level in range(levels)]
    return f"topics: {{t: {{records: [{{value: [&a0 {first}, {', '.join(nested)}]}}]}}}}"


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
        ('{"topics": {"t": 1,}}', "json", "line 1 .*no comma after the last item"),
        ("```yaml\ntopics: [t]\n```", "yaml", "Markdown"),
        ("topics:\n  t:\u00a0\n    partitions: 1", "yaml", "line 2 has a no-break space"),
        ("topics: {t: {partitions: 1.5}}", "yaml", "topics.t.partitions: Expected `int`"),
        ("[topics\n", "toml", "line 1"),
        ("topics: {t: {records: [{timestamp: 1769860800}]}}", "yaml", "looks like seconds"),
        ("topics: {t: {records: [a, {key: k}]}}", "yaml", r"records\[1\]: it has no value"),
        ('{"topics": {"t": {"records": [{"key": "k", "value_base64": null}]}}}', "json", "it has no value"),
        ("[[topics.t.records]]", "toml", "it has no value"),
        ("topics:\n  t:\n    records:\n    - key: k\n      value:", "yaml", "line 5: it has no value"),
        ("topics:\n  t:\n    records:\n    - a\n    -\n", "yaml", "line 5: it has no value"),
        pytest.param(nested_aliases("[{}]", "[x]"), "yaml", "limit of 1,000,000 values", id="aliases"),
        pytest.param(nested_aliases("{{<<: [{}]}}", "{k: v}"), "yaml", "limit of 1,000,000 values", id="merges"),
        pytest.param(nested_aliases("[{}]", "x" * 20_000, 4), "yaml", "100,000,000 characters", id="long aliases"),
        pytest.param("a." * 50_000 + "a = 1", "toml", "more than 1000 parts", id="long key"),
        pytest.param("[" * 100_000, "json", "nested too deeply", id="nesting"),
        ("topics: {t: {records: [!!bool x]}}", "yaml", "does not fit its tag"),
        ('{"topics": {"\\ud800": 1}}', "json", "half of a surrogate pair"),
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


def test_a_refused_seed_writes_nothing_to_a_topic_that_was_there(cluster):
    cluster.create_topic("t", config={"cleanup.policy": "compact"})
    records = [{"key": "k", "value": "x" * 50_000}] * 3
    with pytest.raises(ClusterError, match=r"records\[3\]: .*without key"):
        cluster.seed({"topics": {"t": {"records": [*records, "no key"]}}})
    cluster.seed({"topics": {"t": {"records": records}}})
    assert cluster.end_offsets("t") == {0: 3}


def test_a_command_refuses_a_record_without_a_value_and_takes_null():
    arguments = '{"seed": {"topics": {"t": {"records": [%s]}}}}'
    with pytest.raises(CommandFailed, match=r"it has no value.*records\[0\]"):
        parse_command("ApplySeed", arguments % '{"key": "k"}')
    assert parse_command("ApplySeed", arguments % '{"value": null}').seed.topics["t"].records[0].value is None


def test_a_seeds_records_stay_unless_it_sets_a_retention(start_cluster):
    records = [{"value": "old", "timestamp": "2020-01-31T12:00:00Z"}]
    topics = {name: {"records": records} for name in ("new", "existing")}
    topics |= {"fresh": {"records": ["a"]}, "brief": {"records": records, "config": {"retention.ms": 60_000}}}
    cluster = start_cluster(topics=["existing", "empty"], seed={"topics": topics}, config={"log.retention.bytes": 1})
    cluster.clock.advance(30 * 86_400)
    assert {name: len(values(cluster, name)) for name in topics} == {"new": 1, "existing": 1, "fresh": 1, "brief": 0}
    assert cluster.topics()["empty"].config == {}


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
