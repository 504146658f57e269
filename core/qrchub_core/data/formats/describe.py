"""From the columns of any format to a table with its roles and warnings."""

from dataclasses import replace

import numpy as np

from qrchub_core.data.formats.sheet import TRANSPOSE, Column, Sheet, listed, quoted
from qrchub_core.data.formats.timeline import find_timeline
from qrchub_core.data.table import LabelColumn, Table, TableInfo
from qrchub_core.errors import DataError

_MAX_NAME = 190
"""A spec takes names of 200 characters, and a repeated name needs room for its number."""


def describe(sheet: Sheet) -> Table:
    warnings = list(sheet.warnings)
    columns = []
    for column in _uniquely_named(sheet.columns):
        finite = np.isfinite(column.values)
        if finite.any():
            columns.append(replace(column, values=np.where(finite, column.values, np.nan)))
        else:
            warnings.append(f"Column {quoted(column.name)} has no values and was left out.")
    numeric = [column for column in columns if column.kind == "number"]
    if not numeric:
        raise DataError(" ".join(["The file has no column of numbers.", *warnings[:5]]))

    # Steps between huge values may overflow; such a column is simply no clock.
    with np.errstate(over="ignore", invalid="ignore"):
        timeline = find_timeline(replace(sheet, columns=columns))
    signals = [column for column in numeric if column.name not in timeline.not_signals]
    if not signals:
        names = ", ".join(quoted(column.name) for column in numeric)
        cause = f"The file has only time or index columns ({names}). Rename any that is a signal."
        raise DataError(" ".join([cause, *warnings[:5]]))

    time = timeline.time
    warnings += timeline.warnings
    warnings += [
        f"Column {quoted(column.name)} holds dates or times and was left out."
        for column in columns
        if column.kind == "date" and column.name != (time and time.name)
    ]
    warnings += [warning for column in signals for warning in _flaws(column, sheet)]
    # With a time column, a lost row shows as an uneven step.
    if sheet.empty_lines and time is None:
        lines = listed([f"line {n}" for n in sheet.empty_lines[:5]], len(sheet.empty_lines))
        warnings.append(f"Empty rows were skipped: {lines}. If values are missing, write NaN.")
    values = np.column_stack([column.values for column in numeric])
    if len(signals) > len(values):
        warnings.append(f"There are more channels than rows; is it transposed? {TRANSPOSE}")

    usable = [column for column in columns if column.kind in ("number", "label")]
    labelled = [(i, each.name, each.labels) for i, each in enumerate(usable) if each.labels]
    info = TableInfo(
        rows=len(values),
        columns=[column.name for column in numeric],
        time_column=time.name if time else None,
        signals=[column.name for column in signals],
        dt=timeline.dt,
        label_columns=[
            LabelColumn(name=name, position=position, labels=labels.distinct)
            for position, name, labels in labelled
        ],
        warnings=warnings,
    )
    codes = [labels.codes for _, _, labels in labelled]
    return Table(
        info, values, np.column_stack(codes) if codes else None, time.values if time else None
    )


def _uniquely_named(columns: list[Column]) -> list[Column]:
    """A second x becomes x.1, as in pandas."""
    given = {column.name[:_MAX_NAME] for column in columns}
    unique: dict[str, Column] = {}
    for column in columns:
        name = base = column.name[:_MAX_NAME]
        repeat = 0
        while name in unique or (repeat and name in given):
            repeat += 1
            name = f"{base}.{repeat}"
        unique[name] = replace(column, name=name)
    return list(unique.values())


def _flaws(column: Column, sheet: Sheet) -> list[str]:
    title, missing = f"Column {quoted(column.name)}", np.isnan(column.values)
    flaws = []
    if missing.any():
        flaws.append(
            f"{title} has no finite value on {sheet.places(missing)}. "
            "A job cannot use it until these are filled in."
        )
    if (lowest := np.nanmin(column.values)) == np.nanmax(column.values):
        flaws.append(f"{title} is constant ({lowest:g}).")
    return flaws
