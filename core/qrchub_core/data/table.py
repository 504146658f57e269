"""A dataset as the reader understood it."""

from dataclasses import dataclass

from pydantic import Field

from qrchub_core.arrays import Floats
from qrchub_core.specs.base import Record


class TableInfo(Record):
    """All that is known of a table apart from its numbers."""

    rows: int
    columns: list[str]
    """The numeric columns in file order, with unique names."""
    time_column: str | None = None
    """The column that gives each row's time. It is in `columns` only if it is numeric."""
    signals: list[str]
    """The columns that a job uses by default: neither time nor a row index."""
    dt: float | None = None
    """Time between rows, from the time column."""
    warnings: list[str] = Field(default=[])


@dataclass(frozen=True)
class Table:
    info: TableInfo
    values: Floats
    """(rows, columns). A missing cell is NaN."""
