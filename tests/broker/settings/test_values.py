from pathlib import Path

import pytest

from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.reference import with_current_tables
from odradek.broker.settings.setting import BadSetting, as_text
from odradek.broker.settings.topic_table import TOPIC_SETTINGS
from odradek.broker.settings.unused import does_not_apply, is_retired
from odradek.broker.settings.values import Settings

ROOT = Path(__file__).parents[3]


def test_the_manual_lists_the_current_tables():
    page = (ROOT / "docs" / "reference" / "settings.md").read_text(encoding="utf-8")
    assert page == with_current_tables(page), "run `make docs`"


def test_every_default_passes_its_own_rule_and_survives_printing():
    for row in (*BROKER_SETTINGS.values(), *TOPIC_SETTINGS.values()):
        if row.default is not None:
            assert row.parse(as_text(row.default)) == row.default


def test_topics_inherit_exactly_their_declared_defaults():
    assert Settings().for_topic({}) == {name: row.default for name, row in TOPIC_SETTINGS.items()}


def test_no_setting_is_both_served_and_called_unused():
    assert [name for name in BROKER_SETTINGS if does_not_apply(name) or is_retired(name)] == []


@pytest.mark.parametrize(
    ("config", "retention_ms"),
    [
        ({"log.retention.hours": "2"}, 7_200_000),
        ({"log.retention.hours": "2", "log.retention.minutes": "1"}, 60_000),
        ({"log.retention.ms": "5", "log.retention.minutes": "1"}, 5),
        ({"log.retention.hours": "-1"}, -1),
    ],
)
def test_the_finest_unit_of_retention_wins(config, retention_ms):
    settings = Settings(config)
    assert settings.is_set("log.retention.ms")
    assert settings.for_topic({})["retention.ms"] == retention_ms


def test_topic_beats_broker_beats_cluster_beats_file():
    settings = Settings({"message.max.bytes": "4"})
    settings.set_dynamic({"message.max.bytes": "3"}, {"message.max.bytes": "2"})
    assert settings.for_topic({"max.message.bytes": "1"})["max.message.bytes"] == 1
    assert settings.for_topic({})["max.message.bytes"] == 2
    settings.set_dynamic({"message.max.bytes": "3"}, {})
    assert settings["message.max.bytes"] == 3
    settings.set_dynamic({}, {})
    assert settings["message.max.bytes"] == 4


def test_a_stored_value_that_this_release_cannot_read_is_passed_over():
    settings = Settings()
    settings.set_dynamic({"compression.type": "brotli", "num.partitions": "9"}, {})
    assert (settings["compression.type"], settings["num.partitions"]) == ("producer", 1)
    assert settings.for_topic({"from.the.future": "1", "segment.ms": "soon"}) == settings.for_topic({})


@pytest.mark.parametrize("text", ["", "1.0", "1_000", "1,000", "0x10", "\u0663", "2147483648", "9" * 5000, "0"])
def test_a_number_is_read_as_strictly_as_java_reads_it(text):
    with pytest.raises(BadSetting, match=r"for configuration num\.partitions"):
        Settings({"num.partitions": text})


@pytest.mark.parametrize(
    ("value", "text"), [(0.5, "0.5"), (1.0, "1.0"), (0.0, "0.0"), (1e-4, "1.0E-4"), (1.25e7, "1.25E7")]
)
def test_doubles_are_printed_as_java_prints_them(value, text):
    assert as_text(value) == text
