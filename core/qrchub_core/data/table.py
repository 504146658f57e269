"""A dataset as the reader understood it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from qrchub_core.data.time_units import TimeUnit
from qrchub_core.schema import Record

if TYPE_CHECKING:  # Every command loads this file, and few need NumPy.
    import numpy as np
    from numpy.typing import NDArray


class LabelColumn(Record):
    """A column that can hold classes but is not a signal: text with few values, or an array's y."""

    name: str
    position: int
    """Its position among the numeric and label columns together, in file order."""
    labels: list[int | float | str]

    @property
    def truths(self) -> list[bool] | None:
        """The labels as booleans, if all are True or False. Such a column can also be a feature."""
        words = [str(label).casefold() for label in self.labels]
        return [word == "true" for word in words] if set(words) <= {"true", "false"} else None


class Flaws(Record):
    """The defects of a recording. The warnings give their line numbers."""

    missing_cells: dict[str, int] = Field(default={})
    """The number of missing cells in each column that has any."""
    outliers: dict[str, int] = Field(default={})
    """The number of outliers in each column that has any."""
    gaps: int = 0
    """The number of steps at which the time skips rows."""
    absent_rows: int = 0
    """The total number of rows that the gaps skip."""
    restarts: int = 0
    """The number of steps at which the time goes back."""
    doubts: dict[str, str] = Field(default={})
    """The reader's guesses that can change a result, which jobs repeat. The key is a column,
    which may be the time column, or "" for all columns."""


class TableInfo(Record):
    """All that is known of a table apart from its numbers."""

    rows: int
    columns: list[str]
    """The numeric columns in file order, with unique names."""
    units: dict[str, str] = Field(default={})
    """The unit of each column for which the file states one, in the file's spelling."""
    time_column: str | None = None
    """The column that gives each row's time. It is in `columns` only if it is numeric."""
    time_span: tuple[str, str] | None = None
    """The first and the last time, as they were understood."""
    run_column: str | None = None
    """The column that names the series in a long table. Jobs take them as independent runs."""
    signals: list[str]
    """The columns that a job uses by default: all except times, row indices, counts and flags."""
    further_features: list[str] = Field(default=[])
    """Flag and count columns of a table with a time column. They are default features for
    classification, but not signals."""
    dt: float | None = None
    """Time between rows, from the time column."""
    dt_unit: TimeUnit | None = None
    """The unit of `dt`. It is days for dates, and null if the file does not state it."""
    resampled_rows: int | None = None
    """If the time steps are uneven, the number of rows once a job has resampled them to `dt`."""
    kept_codes: list[float] = Field(default=[])
    """The numbers that the option `keep` declared to be data."""
    first_rows: list[list[float | None]] = Field(default=[])
    """Up to five rows of `columns`. A missing cell is null."""
    first_texts: dict[str, list[str | None]] = Field(default={})
    """The same rows of the columns that hold dates, times of day or labels, by name."""
    flaws: Flaws = Flaws()
    label_columns: list[LabelColumn] = Field(default=[])
    test_rows: int = 0
    """How many rows, at the end, the file itself sets aside as a test set."""
    complex_matrix: bool = False
    """Whether the file is a square complex matrix, such as a unitary, and so has no columns."""
    warnings: list[str] = Field(default=[])

    def doubts_about(self, columns: Collection[str], *, by_default: bool, timed: bool) -> list[str]:
        """Return the warnings that a job repeats.

        Args:
            columns: The columns that it uses.
            by_default: Whether the reader chose them, so that those left out matter too.
            timed: Whether it takes the rows as a series.
        """
        used = {*columns} & {*self.signals} | {"", self.time_column if timed else ""}
        unused = self.flaws.doubts.keys() - {*self.signals, self.time_column}
        doubts = (
            doubt
            for name, doubt in self.flaws.doubts.items()
            if name in used or (by_default and name in unused)
        )
        return [f"From the upload: {doubt}" for doubt in dict.fromkeys(doubts)]


@dataclass(frozen=True)
class Table:
    info: TableInfo
    values: "NDArray[Any]"
    """(rows, columns). A missing cell is NaN. Float64, but arrays of samples keep their type."""
    codes: "NDArray[np.uint8] | None" = None
    """(rows, label columns): each label's position in its column's list, from 1, or 0 if
    missing."""
    times: "NDArray[np.float64] | None" = None
    """(rows): the time column in the unit of `dt`, if there is one. It has no NaN."""

    def packed(self) -> "NDArray[Any]":
        """Return the values, the codes and the times as one array."""
        import numpy as np

        extras = [each for each in (self.codes, self.times) if each is not None]
        return np.column_stack([self.values, *extras]) if extras else self.values

    @classmethod
    def unpack(cls, info: TableInfo, packed: "NDArray[Any]") -> Self:
        times = codes = None
        if info.time_column is not None:
            packed, times = packed[:, :-1], packed[:, -1]
        if labelled := len(info.label_columns):
            packed, codes = packed[:, :-labelled], packed[:, -labelled:].astype("uint8")
        return cls(info, packed, codes, times)
