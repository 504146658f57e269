"""The calls for tables that a library outcome and a job on a server share."""

import os
from abc import ABC, abstractmethod
from typing import IO, TYPE_CHECKING

from qrchub_core.exports.source import Arrays
from qrchub_core.exports.tables import table_names, tidy_table
from qrchub_core.exports.tidy import Tidy
from qrchub_core.specs import Result

if TYPE_CHECKING:
    import pandas as pd


class Tabular(ABC):
    @abstractmethod
    def _table_source(self) -> tuple[Result, Arrays]: ...

    @property
    def tables(self) -> list[str]:
        """The names of the result's tidy tables."""
        return table_names(*self._table_source())

    def table(self, name: str = "summary") -> "pd.DataFrame":
        return self._tidy(name).frame()

    def save_table(self, name: str, to: str | os.PathLike[str] | IO[bytes]) -> None:
        """As CSV, to a path or a binary file."""
        self._tidy(name).save(to)

    def _tidy(self, name: str) -> Tidy:
        return tidy_table(*self._table_source(), name)
