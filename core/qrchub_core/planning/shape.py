"""What a spec's `data` amounts to, known without loading or generating it."""

from dataclasses import dataclass

from qrchub_core.data.table import TableInfo
from qrchub_core.errors import SpecError
from qrchub_core.planning.catalog import Catalog
from qrchub_core.specs.base import MAX_INPUTS
from qrchub_core.specs.data import Data, DatasetData, SystemData
from qrchub_core.systems.equations import SYSTEMS


@dataclass(frozen=True)
class Shape:
    rows: int | None
    """None for a system, which gives as many as are needed."""
    width: int
    """Columns in the source."""
    positions: list[int]
    columns: list[str]
    dt: float | None

    @property
    def whole_state(self) -> bool:
        """Whether the columns are all of a system's variables."""
        return self.rows is None and len(self.columns) == self.width


def shape_of(data: Data, catalog: Catalog, preferred: list[str] | None = None) -> Shape:
    """Raises SpecError. With no columns chosen, those that match `preferred` are taken."""
    info = _info(data, catalog)
    chosen: list[str | int] = list(data.columns or info.signals)
    if data.columns is None and preferred:
        chosen = _matching(preferred, info)
    positions = [_position(column, info.columns) for column in chosen]
    if len(set(positions)) < len(positions):
        raise SpecError.at("data.columns", "A column is listed twice.")
    if not 0 < len(positions) <= MAX_INPUTS:
        raise SpecError.at(
            "data.columns",
            f"The data has {len(positions)} signals; choose from 1 to {MAX_INPUTS}. "
            "Series are (time, channel).",
        )
    return Shape(
        rows=None if isinstance(data, SystemData) else info.rows,
        width=len(info.columns),
        positions=positions,
        columns=[info.columns[position] for position in positions],
        dt=data.dt or info.dt,
    )


def _info(data: Data, catalog: Catalog) -> TableInfo:
    if isinstance(data, DatasetData):
        info = catalog.dataset_info(data.dataset)
        if info is None:
            message = f"There is no dataset {data.dataset!r}. Upload it, and give the id."
            raise SpecError.at("data.dataset", message)
        return info
    if isinstance(data, SystemData):
        rows, names = 0, list(SYSTEMS[data.system].build(**data.parameters).variables)
    else:
        rows, names = len(data.values), [str(index) for index in range(len(data.values[0]))]
    return TableInfo(rows=rows, columns=names, signals=names)


def _matching(wanted: list[str], info: TableInfo) -> list[str | int]:
    """By name where the names agree, and by position where they have nothing in common."""
    names = {name.casefold() for name in info.columns}
    missing = [name for name in wanted if name.casefold() not in names]
    if not missing:
        return list(wanted)
    if len(missing) < len(wanted) <= len(info.signals):
        message = f"The model's column {missing[0]!r} is not there, though others are."
        raise SpecError.at("data.columns", f"{message} List the columns in the model's order.")
    return list(info.signals)


def _position(column: str | int, names: list[str]) -> int:
    if isinstance(column, int):
        matches = [column] if 0 <= column < len(names) else []
    elif column in names:
        matches = [names.index(column)]
    else:
        matches = [i for i, name in enumerate(names) if name.casefold() == column.casefold()]
    if len(matches) != 1:
        listing = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
        message = f"There is no numeric column {column!r}. Use {listing}, or a position from 0."
        raise SpecError.at("data.columns", message)
    return matches[0]
