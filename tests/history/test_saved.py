import msgspec
import pytest
from click.testing import CliRunner

from odradek.history.events import FinalRead, Outcome, Seen, Send
from tests.history.__main__ import main

ACKNOWLEDGED = Send(id="a", producer="p", topic="t", partition=0, start=0, end=1, outcome=Outcome.OK, offset=0)


@pytest.mark.parametrize(
    ("records", "status", "said"), [([Seen(0, "a", None, None)], 0, "0 violations"), ([], 1, "nothing_stays_unseen")]
)
def test_a_saved_history_gets_the_same_verdict(records, status, said):
    saved = msgspec.json.encode([ACKNOWLEDGED, FinalRead(topic="t", partition=0, records=records)])
    result = CliRunner().invoke(main, ["-"], input=saved)
    assert result.exit_code == status
    assert said in result.output
