"""The quirks of real recordings, and the options that replace each guess."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from qrchub_core.data.options import ReadOptions
from qrchub_core.data.reader import read_table
from qrchub_core.errors import DataError

ROWS = 240
X = (50 + 10 * np.sin(np.arange(ROWS) * 0.9)).round(2)
WHOLE = np.random.default_rng(0).integers(2, 900, ROWS)


def read(text, **options):
    return read_table(text.encode(), "data.txt", ReadOptions(**options))


def text_of(*columns, header=False, **options):
    return pd.DataFrame(dict(enumerate(columns))).to_csv(index=False, header=header, **options)


def test_weekly_rows_under_prose_with_dates_that_wrap_in_2000():
    days = pd.date_range("1997-03-29", periods=ROWS + 3, freq="7D").delete([20, 21, 90])
    rows = text_of("ABC", days.strftime("%y%m%d"), 2 + WHOLE % 6, 0, X, sep=" ")
    title = "*** Weekly means, 2004 ***\n\nBased on 4 samples\n\nSite Date Days Flag Gas level\n"
    table = read(title + rows)
    info = table.info
    assert (info.rows, info.signals, info.dt, info.dt_unit) == (ROWS, ["4"], 7, "days")
    assert info.time_span == ("1997-03-29", "2001-11-17")
    assert (info.flaws.gaps, info.flaws.absent_rows, info.flaws.restarts) == (2, 3, 0)
    np.testing.assert_array_equal(table.times, (days - days[0]).days)
    assert sum("data.columns" in warning for warning in info.warnings) == 2


def test_monthly_rows_with_date_parts_a_missing_code_and_a_flag():
    month = np.arange(ROWS)
    decimal_year, early = (1800 + (month + 0.5) / 12).round(3), month < 70
    spread, count = np.where(early, -1, X / 7), np.where(early, -1, WHOLE)
    text = text_of(1800 + month // 12, month % 12 + 1, decimal_year, X, spread, count, 1, sep=";")
    info = read(text).info
    assert (info.time_column, info.signals) == ("2", ["3"])
    assert info.dt == pytest.approx(1 / 12, rel=1e-4)
    assert any("set the option missing to -1" in warning for warning in info.warnings)
    info = read(text, missing=[-1]).info
    assert (info.signals, info.flaws.missing_cells) == (["3"], {"4": 70, "5": 70})


@pytest.mark.parametrize("header", [False, ["YR", "MO", "DY", "HR", "x"]])
def test_a_date_is_put_together_from_its_parts(header):
    d = pd.date_range("2023-12-20", periods=ROWS, freq="6h")
    info = read(text_of(d.year, d.month, d.day, d.hour, X, header=header)).info
    assert (info.dt, info.signals, info.time_span[0]) == (0.25, info.columns[-1:], "2023-12-20")


@pytest.mark.parametrize(
    ("spelling", "step", "dt"),
    [("%Y%m", "MS", 30.44), ("%Y%m%d%H", "6h", 0.25), ("%d/%m/%y", "MS", 30.44)],
)
def test_dates_across_1969(spelling, step, dt):
    dates = pd.date_range("1968-12-01", periods=ROWS, freq=step).strftime(spelling)
    info = read(text_of(dates, X)).info
    assert (info.dt, info.signals) == (pytest.approx(dt, rel=1e-3), ["1"])
    assert info.time_span[0] == "1968-12-01"


def test_numbers_that_merely_look_like_dates_stay_numbers():
    assert read(text_of(100_101 + WHOLE % 20, X)).info.signals == ["0", "1"]


@pytest.mark.parametrize("header", [False, ["run", "t", "x"]])
def test_several_runs_in_one_file(header):
    row = np.arange(ROWS)
    info = read(text_of(row // 120, row % 120 * 0.5, X, header=header)).info
    assert (info.dt, info.signals, info.flaws.restarts) == (0.5, info.columns[-1:], 1)


def test_an_outlier_is_named_with_its_line():
    spiked = np.where(np.arange(ROWS) == 99, 7679.5, X)
    info = read(text_of(spiked, header=["p"])).info
    assert info.flaws.outliers == {"p": 1}
    assert "such as 7679.5, on line 101" in info.warnings[0]


def test_whole_numbers_are_signals_unless_something_tells_otherwise():
    t = np.arange(ROWS) * 0.1
    assert read(text_of(t, WHOLE % 5, header=["t", "count"])).info.signals == ["count"]
    info = read(text_of(t, WHOLE, X)).info
    assert (info.signals, "data.columns" in info.warnings[-1]) == (["1", "2"], True)
    # Without a time these may be the features of samples.
    assert read(text_of(WHOLE % 2, X)).info.signals == ["0", "1"]


OVERRIDES = [
    ("a:b\n1:5\n3:2\n2:4\n", {"separator": ":"}, {"columns": ["a", "b"]}),
    ("3,14\n2,72\n", {"separator": ","}, {"first_rows": [[3, 14], [2, 72]]}),
    ("3,14\n2,72\n", {"decimal": ","}, {"first_rows": [[3.14], [2.72]]}),
    ("x\n1,234\n5\n", {"decimal": "."}, {"first_rows": [[1234], [5]]}),
    ("x;y\n1.234;1\n5;0\n", {"decimal": ","}, {"first_rows": [[1234, 1], [5, 0]]}),
    ("450,532\n3,1\n1,2\n", {"header": 1}, {"columns": ["450", "532"], "rows": 2}),
    ("# a b\n# c d\n3 1\n1 2\n", {"header": 1, "separator": "space"}, {"columns": ["a", "b"]}),
    ("a,b\nfoo,bar\n3,1\n1,2\n", {"header": 1, "skip_lines": 2}, {"columns": ["a", "b"]}),
    ("0,1\n3.5,1.5\n1.5,2.5\n", {"header": "none"}, {"rows": 3, "warnings": []}),
    ("5 0.01\n3 1\n1 2\n", {"skip_lines": 1}, {"rows": 2}),
    ("Run;5;b\n3.5;1\n1;2\n", {"names": "a, b"}, {"columns": ["a", "b"]}),
    ("x,u\n3,0\n1,3\n2,4\n5,5\n", {"time_column": "U"}, {"time_column": "u", "signals": ["x"]}),
    ("x,u\n3,0\n1,3\n2,4\n5,5\n", {"time_column": "1"}, {"time_column": "u", "dt": 1}),
    ("T,x\n20,3\n21,1\n22,2\n", {"time_column": "none"}, {"signals": ["T", "x"], "dt": None}),
    ("time,x\n3,3\n2,1\n1,2\n", {"time_column": "none"}, {"signals": ["x"], "dt": None}),
    ("d,x\n01/02/24,3\n02/02/24,1\n", {"date_format": "%m/%d/%y"}, {"dt": 31}),
    ("d,x\n2024_366,3\n2025_001,1\n", {"date_format": "%Y_%j"}, {"dt": 1}),
    ("d,x\n31012024,3\n01022024,1\n", {"date_format": "%d%m%Y"}, {"dt": 1, "signals": ["x"]}),
    ("x\n3\n1\n2\n", {"dt": 0.1}, {"dt": 0.1, "time_column": None}),
    ("time,x\n0,3\n0,1\n0,4\n1,1\n", {"dt": 0.25}, {"dt": 0.25, "warnings": []}),
    ("t,x\n-1,3\n0,-1\n1,2\n", {"missing": [-1]}, {"first_rows": [[-1, 3], [0, None], [1, 2]]}),
]


@pytest.mark.parametrize(("text", "options", "expected"), OVERRIDES)
def test_each_guess_can_be_replaced(text, options, expected):
    assert read(text, **options).info.model_dump(include=set(expected)) == expected


def test_a_given_dt_rescales_the_times_so_that_gaps_stay():
    table = read("time,x\n100,3\n110,1\n120,4\n150,1\n", dt=0.01)
    np.testing.assert_allclose(table.times, [0, 0.01, 0.02, 0.05])
    assert table.info.flaws.absent_rows == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "A"}, "sheet does not apply to text files"),
        ({"names": "a"}, "names has 1 for 2 columns"),
        ({"header": 9}, "no line 9"),
        ({"skip_lines": 9}, "only skipped lines"),
        ({"time_column": "u"}, "The columns are 't', 'x'"),
        ({"date_format": "%d/%m/%Y"}, "No time column fits"),
    ],
)
def test_an_option_that_does_not_suit_the_file_is_refused(options, message):
    with pytest.raises(DataError, match=message):
        read("t,x\n0,3\n1,1\n2,2\n", **options)


@pytest.mark.parametrize(
    "options",
    [
        *({"encoding": name} for name in ("punycode", "zlib", "klingon", "\0")),
        *({"date_format": each} for each in ("mixed", "%Q", "%d%d")),
        *({"separator": each} for each in ("", ".", "ab", '"')),
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


CELLS = ["1", "0", "-1", "2.5", "3,5", "x", "time", "", "1e308", "1/2/24", "9:30", "240131", "2024"]
CHOICES = {
    "separator": [",", "space"],
    "decimal": [","],
    "header": [1, 2, "none"],
    "skip_lines": [1],
    "names": ["t,x"],
    "time_column": ["0", "x", "none"],
    "date_format": ["%d/%m/%y", "%y%m%d", "%H:%M"],
    "dt": [0.5],
    "missing": [[-1, 0, 1]],
}


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=2).map(";".join), max_size=5),
    st.lists(st.sampled_from([(k, v) for k in CHOICES for v in CHOICES[k]]), max_size=3).map(dict),
)
def test_any_options_give_a_consistent_table_or_a_data_error(lines, options):
    with contextlib.suppress(DataError):
        table = read("\n".join(lines), **options)
        assert table.values.shape == (table.info.rows, len(table.info.columns))
        assert (table.times is None) == (table.info.time_column is None)
        assert table.times is None or np.isfinite(table.times).all()
