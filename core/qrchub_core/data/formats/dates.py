"""Dates and times of day as text files spell them."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from qrchub_core.arrays import Floats
from qrchub_core.data.formats.sheet import quoted
from qrchub_core.data.formats.timeline import even_steps
from qrchub_core.errors import DataError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_DAY = (
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}[-/]\d\d?|\d\d?/\d{{4}}"
    rf"|(?:\d\d?\.?[- /]?)?{_MONTH}[- /]?(?:\d\d?,? )?\d{{2,4}}"
)
CLOCK = re.compile(_CLOCK, re.I)
DATE = re.compile(rf"(?:{_DAY})(?:(?:T|,? +){_CLOCK} ?(?:Z|UTC|[+-]\d\d:?\d*)?)?", re.I)

_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%y-%m-%d", "%Y/%m", "%m/%Y"),
    *(
        day.replace("%b", month) + year
        for day in (
            *("%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m."),
            *("%d %b ", "%d. %b ", "%d-%b-", "%d/%b/", "%d%b", "%b %d, ", "%b %d ", "%b ", "%b-"),
        )
        for month in (("%b", "%B") if "%b" in day else ("",))
        for year in ("%Y", "%y")
    ),
]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M %p", "%I:%M:%S %p"]


def to_days(cells: Sequence[str], lines: Sequence[int], examples: Sequence[str]) -> Floats:
    """Days from the first midnight, NaN where a cell does not fit the column's one spelling."""
    readings = [_read(cells, spelling) for spelling in _spellings(examples)]
    if not readings:
        return np.full(len(cells), np.nan)
    fewest = min(np.isnan(days).sum() for days in readings)
    readings = [days for days in readings if np.isnan(days).sum() == fewest]
    # Monthly data read as days would jump at each new year.
    best, *others = [days for days in readings if even_steps(days).all()] or readings
    for other in others:
        differ = np.flatnonzero(np.abs(best - other) > 1e-9)
        if differ.size:
            raise DataError(
                f"The order of day, month and year is ambiguous in {quoted(cells[differ[0]])} on "
                f"line {lines[differ[0]]}, and no other row settles it. Write dates as YYYY-MM-DD."
            )
    return best


def _spellings(examples: Sequence[str]) -> set[str]:
    found = set()
    for cell in examples:
        if re.match(r"\d{4}-\d\d(-\d\d|$)", cell) and not cell.lower().endswith("m"):
            found.add("ISO8601")
        elif CLOCK.fullmatch(cell):
            found.update(clock for clock in _CLOCKS if _fits(cell, clock))
        elif clock := CLOCK.search(cell):
            day = cell[: clock.start()].rstrip("T, ")
            gap, zone = cell[len(day) : clock.start()], cell[clock.end() :]
            tail = zone and (" %Z" if zone == " UTC" else " %z" if zone[0] == " " else "%z")
            clocks = [each for each in _CLOCKS if _fits(clock[0], each)]
            found.update(d + gap + c + tail for d in _DAYS if _fits(day, d) for c in clocks)
        else:
            found.update(day for day in _DAYS if _fits(cell, day))
    return found


def _fits(cell: str, spelling: str) -> bool:
    try:
        datetime.strptime(cell, spelling)
    except ValueError:
        return False
    return True


def _read(cells: Sequence[str], spelling: str) -> Floats:
    stamps = pd.to_datetime(list(cells), format=spelling, errors="coerce", utc=True)
    known = stamps.dropna()
    if known.empty:
        return np.full(len(cells), np.nan)
    # Counting from a near origin keeps fractions of a second in a float.
    return np.asarray((stamps - known[0].normalize()) / pd.Timedelta(days=1), dtype=np.float64)
