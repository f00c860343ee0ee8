import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import raw_load, report, results
from benchmarks.figures import KAFKA, ODRADEK, PURE, Figure, Measure

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


@pytest.mark.parametrize(
    "sections",
    [
        ["one_broker"],
        pytest.param(
            ["start", "three_brokers", "synced", "real_clients", "in_tests", "growth"], marks=pytest.mark.soak
        ),
    ],
)
def test_a_quick_run_saves_its_samples(tmp_path, sections):
    file = tmp_path / "results.json"
    command = [sys.executable, "-m", "benchmarks", "--quick", "--without-kafka", "--save", file, *sections]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    saved = results.load(file)
    assert list(saved) == sections
    for figure in saved[sections[0]].figures:
        assert figure.samples[ODRADEK][0] > 0
        assert figure.samples[PURE][0] > 0
        assert figure.measure.name in done.stdout


def test_a_run_fails_unless_what_was_written_is_read_back(cluster):
    cluster.create_topic("t")
    address, batch = cluster.bootstrap_servers, raw_load.make_batch(3, 10)
    assert raw_load.produce(address, "t", batch, in_flight=2, seconds=60, max_batches=4).batches == 4
    assert raw_load.read_back(address, "t", batch, 4) == [0]
    with pytest.raises(raw_load.WrongAnswer, match="holds 4 batches"):
        raw_load.read_back(address, "t", batch, 3)
    with pytest.raises(raw_load.WrongAnswer, match="something else"):
        raw_load.read_back(address, "t", raw_load.make_batch(3, 11), 4)
    with pytest.raises(raw_load.WrongAnswer, match="error_code=3"):
        raw_load.produce(address, "none", batch, in_flight=1, seconds=60, max_batches=1)


@pytest.mark.parametrize(
    ("lower_is_better", "verdict"), [(False, "1.5 or more: met"), (True, "1.5 or less: **missed**")]
)
def test_a_row_gives_medians_spread_and_verdict(lower_is_better, verdict):
    figure = Figure(Measure("work", "s", 1.5, lower_is_better), {ODRADEK: [1, 4, 9000], KAFKA: [2]})
    assert report.table([figure]).splitlines()[-1] == f"| work | s | 4 (1 to 9,000) | 2 | 2.00 | {verdict} |"


def test_the_page_and_its_chart_show_the_saved_results():
    page, chart = (path.read_text(encoding="utf-8") for path in (report.PAGE, report.CHART))
    assert report.render(results.load(results.PUBLISHED), page) == (page, chart), "run python -m benchmarks.report"
