"""Whether rows are evenly spaced, and what a job says when that is in doubt."""

import numpy as np
import pandas as pd
import pytest

from qrchub_core.data.reader import read_table
from qrchub_core.runs.local import run

ROWS = np.arange(2000)
WAVES = pd.DataFrame({"x": np.sin(ROWS / 5), "y": np.cos(ROWS / 7)})


def saved(frame, **options):
    return read_table(frame.to_csv(**{"index": False} | options).encode(), "a.csv")


def warnings_of_a_job(table, **data):
    spec = {"kind": "features", "data": {"dataset": "d", **data}, "reservoir": {"qubits": 2}}
    return " ".join(run(spec, datasets={"d": table}).result.warnings)


@pytest.mark.parametrize("start", [0, 1.7e9])
@pytest.mark.parametrize(
    ("rate", "digits"), [(80, 2), (60, 2), (30, 2), (97, 2), (750, 3), (256, 3)]
)
def test_times_saved_with_too_few_digits_give_the_true_step(rate, digits, start):
    info = saved(WAVES.assign(t=[f"{start + row / rate:.{digits}f}" for row in ROWS])).info
    assert info.dt == pytest.approx(1 / rate, rel=1e-4)
    assert info.flaws.gaps == 0 and "rounded" in info.flaws.doubts[""]


@pytest.mark.parametrize(
    "lost",
    [
        [1000],
        ROWS[100::100],
        ROWS[5::10],
        ROWS[ROWS % 7 > 4][:-2],
        2 + 2 * np.random.default_rng(0).permutation(990)[:200],
    ],
    ids=["one", "at the ends of blocks", "every tenth", "weekends", "at random"],
)
def test_lost_rows_are_not_taken_for_rounding(lost):
    info = saved(WAVES.assign(t=ROWS / 100).drop(lost)).info
    assert info.dt == pytest.approx(0.01)
    assert info.flaws.absent_rows == len(lost)


def test_dates_without_sundays_keep_their_gaps_however_rough_the_signal():
    days = pd.date_range("2020-01-01", periods=700)
    noise = pd.DataFrame({"date": days, "x": np.random.default_rng(0).random(700)})
    info = saved(noise[days.day_of_week < 6]).info
    assert (info.dt, info.flaws.absent_rows) == (1, 100)


def test_a_job_says_that_the_row_index_skips():
    assert "skips" in warnings_of_a_job(saved(WAVES.drop([50, 700]), index=True))
    for whole in (WAVES, WAVES[::3]):
        assert warnings_of_a_job(saved(whole, index=True)) == ""


def test_a_job_repeats_the_doubts_about_its_own_columns():
    coded = saved(WAVES.assign(y=WAVES.y.mask(ROWS % 40 == 7, -999)))
    assert "set the option missing to -999" in warnings_of_a_job(coded)
    assert warnings_of_a_job(coded, columns=["x"]) == ""
    jittery = ROWS + np.random.default_rng(0).uniform(-0.2, 0.2, len(ROWS))
    assert "unevenly" in warnings_of_a_job(saved(WAVES.assign(time=jittery)))
