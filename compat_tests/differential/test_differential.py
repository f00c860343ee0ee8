"""Odradek against the reference Kafka, and the comparison against itself: it must notice a wrong answer."""

from pathlib import Path

import pytest

import odradek
from compat_tests.differential import duel
from compat_tests.differential.campaign import ODRADEK_SETTINGS, Campaign
from compat_tests.differential.explained import EXPLANATIONS
from compat_tests.differential.side import Side
from compat_tests.reference import ReferenceKafka

# Seeds that meet none of the open differences. Not groups: whether a request is parked is judged
# by waiting, which a busy machine can upset.
SHORT_RUN = {"records": (1, 2), "transactions": (1, 5)}


@pytest.fixture(scope="module")
def kafka():
    with ReferenceKafka(quick_start=True) as kafka:
        yield kafka.bootstrap_servers


def compare(kafka, requests, theme=None, **options):
    with odradek.Cluster(config=ODRADEK_SETTINGS) as cluster:
        campaign = Campaign(kafka, cluster.bootstrap_servers, theme=theme)
        campaign.run(requests, **options)
        campaign.shrink_all()
    assert campaign.sent
    assert not campaign.unexplained, campaign.report()


@pytest.mark.toolchain
@pytest.mark.parametrize("theme", SHORT_RUN)
def test_a_short_run_has_no_unexplained_difference(kafka, theme):
    compare(kafka, 100_000, theme, seeds=SHORT_RUN[theme], threads=1)


@pytest.mark.soak
def test_a_long_run_has_no_unexplained_difference(kafka):
    compare(kafka, 100_000)


def test_a_wrong_answer_is_found_and_shrunk(monkeypatch):
    monkeypatch.setattr(duel, "KafkaSide", Side)
    with (
        odradek.Cluster(config=ODRADEK_SETTINGS) as right,
        odradek.Cluster(config=ODRADEK_SETTINGS | {"offset.metadata.max.bytes": 3}) as wrong,
    ):
        campaign = Campaign(right.bootstrap_servers, wrong.bootstrap_servers, length=100, theme="consumer groups")
        campaign.run(100, threads=1)
        campaign.shrink_all()
    found = campaign.unexplained["OffsetCommit topics.partitions.error_code 0 12"]
    assert found.steps[0].api == "CreateTopics"
    assert found.steps[-1].api == "OffsetCommit"
    assert len(found.steps) <= 4


@pytest.mark.soak
def test_every_explanation_quotes_the_documented_differences():
    documented = (Path(__file__).parents[2] / "docs" / "compatibility.md").read_text()
    assert [each.name for each in EXPLANATIONS if each.documented not in documented] == []
