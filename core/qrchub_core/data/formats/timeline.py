"""Which columns tell the time or count the rows, and the time step."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from qrchub_core.arrays import Flags, Floats
from qrchub_core.data.formats.sheet import Column, Sheet, quoted
from qrchub_core.errors import DataError

_TIME = re.compile(r"(time|time_?stamp|date|date_?time|zeit) *(\(.*\)|\[.*\]|[_/][mun]?s)?", re.I)
# These may name a signal too (T for temperature), so the values must agree.
_MAYBE_TIME = re.compile(r"(t|time|date|elapsed|sec|second|day|year|unnamed)s?([\W_].*)?", re.I)
_CALENDAR = re.compile(r"year|month|week|day|hour|minute|second", re.I)
_INDEX = re.compile(r"index|idx|id|i|k|n|no\.?|nr\.?|row|step|sample|frame|unnamed: 0.*", re.I)


@dataclass(frozen=True)
class Timeline:
    time: Column | None
    dt: float | None
    not_signals: set[str]
    warnings: list[str]


def even_steps(times: Floats) -> Flags:
    """Which steps are near the usual one. The margin covers rounding and the lengths of months."""
    steps = np.diff(times[~np.isnan(times)])
    usual = np.median(steps) if steps.size else 0.0
    return (np.abs(steps - usual) <= 0.11 * abs(usual)) & (usual != 0)


def find_timeline(sheet: Sheet) -> Timeline:
    numeric = [_compact_dates(c) for c in sheet.columns if c.kind == "number"]
    indexes = {c.name for c in numeric if _is_named_index(c)}
    named = [c for c in numeric if c.name not in indexes and _is_named_time(c)]
    known = indexes | {c.name for c in named}
    candidates = _dates(sheet) + named

    rest = [c for c in numeric if c.name not in known]
    rising = [c for c in rest if _rises_evenly(c.values)]
    warnings = []
    # If every column rises evenly, nothing sets a clock apart from the signals.
    for column in rising if len(rising) < len(rest) else []:
        counts = column.values[0] in (0, 1) and (np.diff(column.values) == 1).all()
        if counts or not candidates:
            known.add(column.name)
            candidates += [] if counts else [column]
            warnings.append(
                f"Column {quoted(column.name)} rises evenly, so it was taken for "
                f"{'a row index' if counts else 'the time'}. Choose it by name if it is a signal."
            )
    warnings += [
        f"Column {quoted(c.name)} hardly ever falls. If it is a date or a counter and no signal, "
        "choose the job's columns by name."
        for c in rest
        if c.name not in known and _hardly_falls(c.values) and len(numeric) > 1
    ]
    if not candidates:
        return Timeline(None, None, known, warnings)
    time = next((c for c in candidates if _rises(c.values)), candidates[0])
    # A year or month that repeats from row to row is only a part of the time.
    if _CALENDAR.fullmatch(time.name) and not even_steps(time.values).any():
        return Timeline(None, None, known, warnings)
    return Timeline(time, _time_step(time, sheet, warnings), known, warnings)


def _dates(sheet: Sheet) -> list[Column]:
    dates = [c for c in sheet.columns if c.kind == "date"]
    clocks = [c for c in sheet.columns if c.kind == "clock"]
    if dates and clocks and not (dates[0].values % 1 > 0).any():
        return [replace(dates[0], values=dates[0].values + clocks[0].values)]
    return dates + clocks


def _compact_dates(column: Column) -> Column:
    """20240131 is followed by 20240201, one day later."""
    values = column.values
    if not ((values >= 16780101) & (values <= 22611231)).all() or (values % 1).any():
        return column
    dates = pd.to_datetime(values.astype(np.int64).astype(str), format="%Y%m%d", errors="coerce")
    if dates.hasnans:
        return column
    return replace(column, values=np.asarray((dates - dates[0]).days, dtype=np.float64))


def _rises(values: Floats) -> bool:
    return bool((np.diff(values) > 0).all())


def _rises_evenly(values: Floats) -> bool:
    return len(values) > 2 and _rises(values) and even_steps(values).mean() >= 0.9


def _hardly_falls(values: Floats) -> bool:
    steps = np.diff(values)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return rises > 20 and 100 * falls < rises


def _is_named_time(column: Column) -> bool:
    values = column.values
    if _TIME.fullmatch(column.name):
        return True
    if _CALENDAR.fullmatch(column.name) and not (values % 1 > 0).any():
        return True
    return bool(_MAYBE_TIME.fullmatch(column.name)) and (
        _rises(values) or 2 * even_steps(values).sum() > len(values) - 1 > 1
    )


def _is_named_index(column: Column) -> bool:
    values = column.values
    return bool(_INDEX.fullmatch(column.name)) and _rises(values) and not (values % 1).any()


def _time_step(time: Column, sheet: Sheet, warnings: list[str]) -> float | None:
    title = f"The time column {quoted(time.name)}"
    if np.isnan(time.values).any():
        raise DataError(
            f"{title} has no readable time on {sheet.places(np.isnan(time.values))}. "
            "Write each time in the same way, or remove the row."
        )
    steps = np.diff(time.values)
    if not steps.size:
        return None

    def places(flags: Flags) -> str:
        return sheet.places(np.concatenate([[False], flags]))

    if (steps < 0).mean() > 0.25:
        raise DataError(
            f"{title} runs backwards on {places(steps < 0)}. Sort the rows with the earliest "
            "first, or rename the column if it is not the time."
        )
    usual = float(np.quantile(steps, 0.5, method="lower"))
    if usual <= 0:
        warnings.append(f"{title} repeats on {places(steps == 0)}, so it gives no dt.")
        return None
    # A mean, since times are often rounded; without the gaps; and rounded to shed float noise.
    dt = float(f"{steps[np.abs(steps - usual) <= usual / 2].mean():.12g}")
    if (steps <= 0).any():
        warnings.append(
            f"{title} repeats or goes back on {places(steps <= 0)}. Rows are used in file order."
        )
    if (uneven := ~even_steps(time.values) & (steps > 0)).any():
        warnings.append(
            f"{title} steps unevenly on {places(uneven)}: by up to {steps.max():.6g}, where the "
            f"usual step is {dt:.6g}. Rows are treated as evenly spaced; resample if that matters."
        )
    return dt
