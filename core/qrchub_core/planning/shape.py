"""What a spec's `data` amounts to, known without loading or generating it."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, Self

from pydantic_core import to_json

from qrchub_core.data import narma
from qrchub_core.data.series import Series
from qrchub_core.data.table import TableInfo
from qrchub_core.errors import SpecError
from qrchub_core.planning.catalog import Catalog
from qrchub_core.specs.base import MAX_INPUTS
from qrchub_core.specs.data import Data, DatasetData, SystemData
from qrchub_core.specs.forecast import Events
from qrchub_core.specs.regression import RegressionSpec
from qrchub_core.specs.reservoir import ReservoirJob
from qrchub_core.systems.equations import SYSTEMS


@dataclass(frozen=True)
class Shape:
    rows: int | None
    """None for a system, which gives as many as are needed. Mending may leave fewer."""
    width: int
    """Columns in the source."""
    positions: list[int]
    columns: list[str]
    dt: float | None
    targets: int = 0
    """How many of the columns, at the end, are a regression's targets."""
    longest_run: int | None = None
    noisy: bool = False
    recorded_rows: int = 0
    """Those that are loaded, before any subsampling."""
    dt_unit: Literal["days", "rows"] | None = None

    @property
    def channels(self) -> int:
        return len(self.columns) - self.targets

    def of_series(self, series: Series) -> Self:
        return replace(self, rows=len(series.values), longest_run=series.longest_run)

    @property
    def whole_state(self) -> bool:
        """Whether the columns are all of a system's variables, with no noise."""
        return self.rows is None and self.channels == self.width and not self.noisy


def shape_of(data: Data, catalog: Catalog, preferred: list[str] | None = None) -> Shape:
    """Raises SpecError. With no columns chosen, those that match `preferred` are taken."""
    info = _without_run_column(data, catalog)
    chosen: list[str | int] = list(data.columns or info.signals)
    if data.columns is None and preferred:
        chosen = _matching(preferred, info)
    return _shape(data, info, [position_of(column, info.columns) for column in chosen])


def job_shape(spec: ReservoirJob, catalog: Catalog) -> Shape:
    """Raises SpecError. A regression's targets follow its inputs."""
    if not isinstance(spec, RegressionSpec):
        return shape_of(spec.data, catalog)
    info = _without_run_column(spec.data, catalog)
    if not spec.targets and info.further_features and info.further_features[-1] == info.columns[-1]:
        doubt = f"The last column, {info.columns[-1]!r}, looks like a flag or has many gaps"
        raise SpecError.at("targets", f"{doubt}. Name the columns to predict.")
    named: list[str | int] = list(spec.targets or info.signals[-1:])
    targets = [position_of(column, info.columns, "targets") for column in named]
    inputs = [position_of(column, info.columns) for column in spec.data.columns or info.signals]
    if spec.data.columns is None:
        inputs = [position for position in inputs if position not in targets]
    if not inputs or not targets or set(inputs) & set(targets):
        raise SpecError.at("targets", "A regression needs input columns, and others as targets.")
    return replace(_shape(spec.data, info, inputs + targets), targets=len(targets))


def _shape(data: Data, info: TableInfo, positions: list[int]) -> Shape:
    if len(set(positions)) < len(positions):
        raise SpecError.at("data.columns", "A column is listed twice.")
    if not 0 < len(positions) <= MAX_INPUTS:
        raise SpecError.at(
            "data.columns",
            f"The data has {len(positions)} signals; choose from 1 to {MAX_INPUTS}. "
            "Series are (time, channel).",
        )
    rows, dt = None, data.dt or info.dt
    unit: Literal["days", "rows"] | None = None if data.dt else info.dt_unit
    if not isinstance(data, SystemData):
        if data.run_lengths and sum(data.run_lengths) != info.rows:
            message = f"They add up to {sum(data.run_lengths):,}, and there are {info.rows:,} rows."
            raise SpecError.at("data.run_lengths", message)
        inserted = min(info.flaws.absent_rows, info.flaws.gaps * data.max_gap, info.rows)
        rows = math.ceil((info.rows + inserted * (data.gaps == "mend")) / data.subsample)
        if data.subsample > 1:
            dt, unit = (dt or 1.0) * data.subsample, unit if dt else "rows"
    columns, noisy = [info.columns[p] for p in positions], getattr(data, "noise", 0) > 0
    shape = Shape(rows, len(info.columns), positions, columns, dt, noisy=noisy)
    return replace(shape, recorded_rows=info.rows, dt_unit=unit)


def source_info(data: Data, catalog: Catalog) -> TableInfo:
    if isinstance(data, DatasetData):
        info = narma.INFO if data.dataset == narma.NAME else catalog.dataset_info(data.dataset)
        if info is None:
            message = f"There is no dataset {data.dataset!r}. Upload it, and give the id."
            raise SpecError.at("data.dataset", message)
        return info
    if isinstance(data, SystemData):
        return _plain_info(0, tuple(SYSTEMS[data.system].build(**data.parameters).variables))
    return _plain_info(len(data.values), tuple(map(str, range(len(data.values[0])))))


@lru_cache(maxsize=1)  # The points of a sweep ask for the same, and it costs half of their check.
def _plain_info(rows: int, names: tuple[str, ...]) -> TableInfo:
    return TableInfo(rows=rows, columns=list(names), signals=list(names))


def run_position(data: Data, info: TableInfo) -> int | None:
    """That of the column which names the runs: the numeric ones count first, then the labels."""
    if isinstance(data, SystemData) or data.run_column is None:
        return None
    names = info.columns + [column.name for column in info.label_columns]
    return position_of(data.run_column, names, "data.run_column")


def event_position(events: Events, columns: list[str]) -> int | None:
    """None for the energy. Raises SpecError."""
    if events.of == "energy" and "energy" not in columns:
        return None
    return position_of(events.of, columns, "events.of")


def _without_run_column(data: Data, catalog: Catalog) -> TableInfo:
    info = source_info(data, catalog)
    if (position := run_position(data, info)) is None:
        return info
    signals = [name for name in info.signals if name not in info.columns[position : position + 1]]
    return info.model_copy(update={"signals": signals})


def _matching(wanted: list[str], info: TableInfo) -> list[str | int]:
    """By name where the names agree, and by position where they have nothing in common."""
    names = {name.casefold() for name in info.columns}
    missing = [name for name in wanted if name.casefold() not in names]
    if not missing:
        return list(wanted)
    unnamed = all(name.isdecimal() for name in wanted)
    if len(missing) < len(wanted) <= len(info.signals) and not unnamed:
        message = f"The model's column {missing[0]!r} is not there, though others are."
        raise SpecError.at("data.columns", f"{message} List the columns in the model's order.")
    return list(info.signals)


def position_of(column: str | int, names: list[str], field: str = "data.columns") -> int:
    if isinstance(column, int):
        matches = [column] if 0 <= column < len(names) else []
    elif column in names:
        matches = [names.index(column)]
    else:
        matches = [i for i, name in enumerate(names) if name.casefold() == column.casefold()]
    if len(matches) != 1:
        # In JSON's quotes, which a spec and a form need around a name that is a number.
        asked, *known = (to_json(name).decode() for name in (column, *names[:20]))
        listing = ", ".join(known) + (", ..." if len(names) > 20 else "")
        message = f"There is no numeric column {asked}. Use {listing}, or a position from 0."
        raise SpecError.at(field, message)
    return matches[0]
