"""A series in memory, ready to drive a reservoir."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.errors import DataError

_LARGEST = 1e100
_RESOLUTION = 1e-13


@dataclass(frozen=True)
class Series:
    values: Floats
    """(time, channel)."""
    columns: list[str]
    dt: float | None

    def __post_init__(self) -> None:
        if not np.abs(self.values).max() < _LARGEST:
            row, column = np.argwhere(~(np.abs(self.values) < _LARGEST))[0]
            value = self.values[row, column]
            fault = "a missing value" if np.isnan(value) else f"the value {value:g}"
            raise DataError(
                f"Column {self.columns[column]!r} has {fault} in data row {row + 1}. "
                "Mend or remove such rows, or leave the column out with data.columns."
            )

    def varying(self, rows: slice) -> tuple[Self, list[str]]:
        """The series without the channels that are constant over `rows`, and their names."""
        part = self.values[rows]
        floor = np.maximum(_RESOLUTION * np.abs(part).max(axis=0), 1 / _LARGEST)
        moves = np.ptp(part, axis=0) > floor
        kept = [name for name, keep in zip(self.columns, moves, strict=True) if keep]
        dropped = [name for name in self.columns if name not in kept]
        if not kept:
            names = ", ".join(map(repr, dropped))
            raise DataError(f"There is nothing to learn: every column is constant ({names}).")
        if not dropped:
            return self, []
        return replace(
            self, values=np.ascontiguousarray(self.values[:, moves]), columns=kept
        ), dropped
