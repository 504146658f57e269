"""From the columns of any format to a table with its roles and warnings."""

from dataclasses import replace

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.data.formats.dates import spelled
from qrchub_core.data.formats.flaws import column_flaws, time_flaws
from qrchub_core.data.formats.sheet import TRANSPOSE, Column, Sheet, listed, quoted
from qrchub_core.data.formats.signals import find_signals
from qrchub_core.data.formats.steps import time_step
from qrchub_core.data.formats.timeline import find_timeline
from qrchub_core.data.options import ReadOptions
from qrchub_core.data.table import LabelColumn, Table, TableInfo
from qrchub_core.errors import DataError

_PREVIEW_ROWS = 5


# Steps between huge values may overflow; such a column is simply no clock.
@np.errstate(over="ignore", invalid="ignore")
def describe(sheet: Sheet, options: ReadOptions) -> Table:
    warnings = list(sheet.warnings)
    columns = _filled([_without(column, [np.inf, -np.inf]) for column in sheet.columns], warnings)
    timeline = find_timeline(columns, options)
    time = timeline.time
    # -1 is a time like any other. A code saved as float32 is no longer quite -99.9.
    codes = [*options.missing, *np.array(options.missing, np.float32)]
    columns = [c if c.name in timeline.not_signals else _without(c, codes) for c in columns]
    columns = _filled(columns, warnings)

    numeric = [column for column in columns if column.kind == "number"]
    if not numeric:
        raise DataError(" ".join(["The file has no column of numbers.", *warnings[:5]]))
    candidates = [column for column in numeric if column.name not in timeline.not_signals]
    if not candidates:
        names = listed([quoted(column.name) for column in numeric[:8]], len(numeric))
        cause = f"The file has only time or index columns ({names})."
        remedy = "Rename any that is a signal, with the option names."
        raise DataError(" ".join([cause, remedy, *warnings[:5]]))

    signals, doubts = find_signals(candidates, timed=time is not None)
    flaws, faults = column_flaws(candidates, sheet)
    warnings += [*timeline.warnings, *doubts, *faults]
    times, dt = None, options.dt
    if time:
        times, dt = _in_unit_of(options.dt, time, time_step(time, sheet))
        flaws, faults = time_flaws(flaws, time.name, times, dt, sheet)
        warnings += faults
    # With a time column, a lost row shows as a gap.
    elif sheet.empty_lines:
        lines = listed([f"line {n}" for n in sheet.empty_lines[:5]], len(sheet.empty_lines))
        warnings.append(f"Empty rows were skipped: {lines}. If values are missing, write NaN.")
    warnings += [
        f"Column {quoted(column.name)} holds dates or times and was left out."
        for column in columns
        if column.kind == "date" and column.name != (time and time.name)
    ]
    values = np.column_stack([column.values for column in numeric])
    if len(signals) > len(values):
        warnings.append(f"There are more channels than rows; is it transposed? {TRANSPOSE}")

    usable = [column for column in columns if column.kind in ("number", "label")]
    labelled = [(i, each.name, each.labels) for i, each in enumerate(usable) if each.labels]
    info = TableInfo(
        rows=len(values),
        columns=[column.name for column in numeric],
        time_column=time.name if time else None,
        time_span=(spelled(time, 0), spelled(time, -1)) if time else None,
        signals=[column.name for column in signals],
        dt=dt,
        dt_unit="days" if time and time.kind != "number" and dt and not options.dt else None,
        first_rows=[[v if v == v else None for v in r] for r in values[:_PREVIEW_ROWS].tolist()],
        flaws=flaws,
        label_columns=[
            LabelColumn(name=name, position=position, labels=labels.distinct)
            for position, name, labels in labelled
        ],
        warnings=warnings,
    )
    classes = [labels.codes for _, _, labels in labelled]
    return Table(info, values, np.column_stack(classes) if classes else None, times)


def _without(column: Column, codes: list[float]) -> Column:
    if column.kind != "number" or not (coded := np.isin(column.values, codes)).any():
        return column
    return replace(column, values=np.where(coded, np.nan, column.values))


def _filled(columns: list[Column], warnings: list[str]) -> list[Column]:
    empty = [column.name for column in columns if not column.present.size]
    warnings += [f"Column {quoted(name)} has no values and was left out." for name in empty]
    return [column for column in columns if column.present.size]


def _in_unit_of(dt: float | None, time: Column, step: float | None) -> tuple[Floats, float | None]:
    """The times, scaled so that their usual step is a given dt; and that step."""
    if dt is None:
        return time.values, step
    if step is None:
        return np.arange(len(time.values), dtype=np.float64) * dt, dt
    return (time.values - time.values[0]) / step * dt, dt
