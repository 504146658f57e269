"""Load the columns that a spec chooses from a recording, and prepare them."""

from dataclasses import replace
from functools import partial

import numpy as np

from qrchub_core.arrays import Ints
from qrchub_core.data import narma
from qrchub_core.data.preparation import Rows, prepare
from qrchub_core.data.series import Series
from qrchub_core.data.table import Table
from qrchub_core.planning.catalog import Catalog, Remembered
from qrchub_core.planning.shape import Shape, run_position, source_info
from qrchub_core.specs.data import Data, DatasetData, InlineData, SystemData


def load_recording(
    data: DatasetData | InlineData, shape: Shape, catalog: Catalog, *, by_length: bool
) -> Series:
    """Raises DataError."""
    load = partial(_load, data, shape, catalog, by_length)
    if isinstance(catalog, Remembered):
        return catalog.series((data, shape, by_length), load)
    return load()


def _load(
    data: DatasetData | InlineData, shape: Shape, catalog: Catalog, by_length: bool
) -> Series:
    if isinstance(data, InlineData):
        table = Table(source_info(data, catalog), np.array(data.values))
    else:
        table = narma.narma10() if data.dataset == narma.NAME else catalog.dataset(data.dataset)
    values = np.ascontiguousarray(table.values[:, shape.positions], np.float64)
    # The time column shows where rows are absent, also when the spec gives dt in another unit.
    rows = Rows(values, shape.columns, table.info.dt, table.times, _run_starts(data, table))
    series, doubts = prepare(rows, data, by_length=by_length), table.info.flaws.doubts
    repeated = (f"From the upload: {doubts[n]}" for n in ("", *shape.columns) if n in doubts)
    return replace(series, dt=shape.dt, notes=(*repeated, *series.notes))


def as_prepared(data: Data, shape: Shape, catalog: Catalog) -> Shape:
    """The shape with its exact rows, for which the data has to be read."""
    if isinstance(data, SystemData):
        return shape
    return shape.of_series(load_recording(data, shape, catalog, by_length=False))


def _run_starts(data: DatasetData | InlineData, table: Table) -> Ints:
    if (position := run_position(data, table.info)) is None:
        return np.cumsum((data.run_lengths or [])[:-1], dtype=np.int64)
    width = len(table.info.columns)
    if position < width or table.codes is None:
        names = table.values[:, position]
    else:
        names = table.codes[:, position - width]
    # A run may be named in its first row alone.
    named = np.flatnonzero(~np.isnan(names) if position < width else names)
    return named[1 + np.flatnonzero(np.diff(names[named]))]
