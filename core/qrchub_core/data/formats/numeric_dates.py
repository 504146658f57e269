"""Dates that are written as numbers: 20240131, 240131, or year, month and day apart."""

import re
from datetime import datetime

import numpy as np
import pandas as pd

from qrchub_core.data.formats.dates import dated, fits, stamps_of
from qrchub_core.data.formats.sheet import Column
from qrchub_core.data.formats.steps import evenness

_COMPACT = ("%Y%m%d", "%Y%m", "%y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_PARTS = {
    "year": (r"year|yr|yyyy|yy", 1000, 2999),
    "month": (r"month|mon?|mm", 1, 12),
    "day": (r"day|dy|dd", 1, 31),
    "hour": (r"hour|hr|hh", 0, 24),
    "minute": (r"minute|min|mn", 0, 59),
    "second": (r"second|sec|ss", 0, 59),
}
_MOSTLY = 0.8


def compact_date(column: Column, date_format: str | None) -> Column | None:
    values = column.values
    if not (column.is_whole and values.min() >= 0 and values.max() < 1e15):
        return None
    if date_format:
        return _read(column, date_format)
    if values.max() < 10_000:
        return None
    for spelling in _COMPACT:
        date = _read(column, spelling)
        if date and spelling == _COMPACT[0] and 16780101 <= values.min() <= values.max() < 22620000:
            return date
        # Other numbers fit by chance, so they must step better as dates: 240131, then 240201.
        if date and _MOSTLY <= evenness(date.values) > evenness(values):
            return date
    return None


def date_of_parts(columns: list[Column]) -> tuple[Column | None, list[Column]]:
    """The date and its parts, which go by their names or else lead the table, from the year on."""
    parts: dict[str, Column] = {}
    for position, (unit, (pattern, low, high)) in enumerate(_PARTS.items()):
        named = [c for c in columns if re.fullmatch(pattern, c.name, re.I)]
        part = next(iter(named or columns[position:]), None)
        if not (part and part.is_whole and low <= part.values.min() <= part.values.max() <= high):
            break
        parts[unit] = part
        if position:
            fields = {"day": 1} | {unit: each.values for unit, each in parts.items()}
            stamps = pd.to_datetime(pd.DataFrame(fields), errors="coerce")
            date = dated("+".join(each.name for each in parts.values()), pd.DatetimeIndex(stamps))
            if evenness(date.values) >= _MOSTLY:
                return date, list(parts.values())
    return None, []


def _read(column: Column, spelling: str) -> Column | None:
    width = len(datetime(2001, 2, 3).strftime(spelling))
    # As a number, 011229 has lost its zero. A few rows rule most columns out at once.
    few = (f"{value:0{width}.0f}" for value in column.values[:: max(1, len(column.values) // 20)])
    if not all(len(cell) == width and fits(cell, spelling) for cell in few):
        return None
    if spelling.startswith("%Y") and column.values.min() < 10 ** (width - 1):
        return None
    cells = np.strings.zfill(column.values.astype(np.int64).astype(str), width)
    stamps = stamps_of(cells.tolist(), spelling)
    return None if stamps.hasnans else dated(column.name, stamps)
