"""A table with one observation in each row, as CSV and as a pandas DataFrame."""

import csv
import io
import math
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import zip_longest
from typing import IO, TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrchub_core.atomic_file import atomic_write

if TYPE_CHECKING:
    import pandas as pd

Value = bool | int | float | str | None
Row = Mapping[str, Value]
Part = Mapping[str, NDArray[Any]]

_BLOCK_ROWS = 10_000
# Such text gets a leading apostrophe. So does text that has one, to keep the escape reversible.
_LOOKS_LIKE_A_FORMULA = re.compile(r"\s*[-=+@－＝＋＠]|['\t\r\n]")


@dataclass(frozen=True)
class Tidy:
    """A table made of stacked parts. A part's columns are broadcast, so repeated values cost no
    memory.

    Example:
        Tidy.of_grid(time=times[:, None], column=["x", "y"], value=values).save("series.csv")
    """

    parts: Iterable[Part]
    """It allows any number of passes."""

    @classmethod
    def of_grid(cls, **columns: ArrayLike | None) -> Self:
        """Make a row for each element of the broadcast columns. The last axis changes fastest."""
        return cls([{name: np.asarray(column) for name, column in columns.items()}])

    @classmethod
    def of_rows(cls, rows: Iterable[Row]) -> Self:
        columns: dict[str, list[Value]] = {}
        for count, row in enumerate(rows):
            columns |= {name: [None] * count for name in row if name not in columns}
            for name, column in columns.items():
                column.append(row.get(name))
        # A group that is null in some rows needs no column besides those of its fields.
        groups = {name[:dot] for name in columns for dot, char in enumerate(name) if char == "."}
        for group in groups & columns.keys():
            if all(value is None for value in columns[group]):
                del columns[group]
        return cls([{name: cells(column) for name, column in columns.items()}])

    @classmethod
    def of_lists(cls, counter: str, lists: Mapping[str, Sequence[Value]]) -> Self:
        """Make a column of each list, padding the shorter ones, after a `counter` column from 1."""
        rows = enumerate(zip_longest(*lists.values()), 1)
        return cls.of_rows({counter: n, **dict(zip(lists, row, strict=True))} for n, row in rows)

    @classmethod
    def stacked(cls, tables: Iterable[tuple[Row, "Tidy"]]) -> Self:
        """Stack tables vertically. Each gets leading columns with the cells that identify it."""
        return cls(list(_stacked_parts(tables)))

    @classmethod
    def streamed(cls, tables: Callable[[], Iterable[tuple[Row, "Tidy"]]]) -> Self:
        """Like `stacked`, but hold one table at a time. `tables` is called for each pass."""
        return cls(_StreamedParts(tables))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in part))

    def csv(self) -> Generator[bytes, None, None]:
        """RFC 4180 in UTF-8, a block of rows at a time."""
        names = self.names
        yield _lines([map(_csv_cell, names)])
        for columns in self._broadcast(names):
            for first in range(0, columns[0].size, _BLOCK_ROWS):
                block = (_csv_cells(each.flat[first : first + _BLOCK_ROWS]) for each in columns)
                yield _lines(zip(*block, strict=True))

    def save(self, to: str | os.PathLike[str] | IO[bytes]) -> None:
        with atomic_write(to) if isinstance(to, str | os.PathLike) else nullcontext(to) as file:
            file.writelines(self.csv())

    def frame(self) -> "pd.DataFrame":
        import pandas as pd  # It takes half a second.

        names, columns = self.names, {}
        for name, parts in zip(names, zip(*self._broadcast(names), strict=True), strict=True):
            column = np.concatenate([part.ravel() for part in parts])
            if column.dtype == object:
                column[np.equal(column, np.array(None))] = np.nan
            columns[name] = column
        return pd.DataFrame(columns).infer_objects()

    def _broadcast(self, names: list[str]) -> Iterator[list[NDArray[Any]]]:
        for part in self.parts:
            shape = np.broadcast_shapes(*{column.shape for column in part.values()})
            yield [np.broadcast_to(part.get(name, np.array(None)), shape) for name in names]


@dataclass(frozen=True)
class _StreamedParts:
    tables: Callable[[], Iterable[tuple[Row, Tidy]]]

    def __iter__(self) -> Iterator[Part]:
        return _stacked_parts(self.tables())


def _stacked_parts(tables: Iterable[tuple[Row, Tidy]]) -> Iterator[Part]:
    for keys, table in tables:
        leading = {name: np.array(cell, object) for name, cell in keys.items()}
        for part in table.parts:
            yield leading | {apart(name, keys): each for name, each in part.items()}


Tables: TypeAlias = dict[str, Callable[[], Tidy]]
"""Tables by name. Listing them loads no array."""


def cells(values: Iterable[Value]) -> NDArray[np.object_]:
    """Return a column that keeps each value's type."""
    return np.fromiter(values, object)


def apart(name: str, taken: Row) -> str:
    """Prefix a result's field with "result." if a swept setting has the same name."""
    return f"result.{name}" if name in taken else name


def _lines(rows: Iterable[Iterable[Value]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="replace")


def _csv_cells(column: NDArray[Any]) -> Iterable[Value]:
    values: list[Value] = column.tolist()
    plain = column.dtype.kind in "biuf" and np.isfinite(column).all()
    return values if plain else map(_csv_cell, values)


def _csv_cell(cell: Value) -> Value:
    if isinstance(cell, str):
        return f"'{cell}" if _LOOKS_LIKE_A_FORMULA.match(cell) else cell
    if isinstance(cell, float) and not math.isfinite(cell):
        return "NaN" if math.isnan(cell) else "Inf" if cell > 0 else "-Inf"
    return cell
