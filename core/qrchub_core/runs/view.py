"""The methods for tables and figures that a local outcome and a job on a server share."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import IO, TYPE_CHECKING

from qrchub_core.atomic_file import atomic_write
from qrchub_core.reporting.chart import MEDIA_TYPES, Chart, Format
from qrchub_core.reporting.markup import Section, document, fragment
from qrchub_core.runs.kind import Result, kind_name

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from qrchub_core.reporting.lazy_array import LazyArrays
    from qrchub_core.reporting.tidy import Tidy
    from qrchub_core.runs.report import Report


class ResultView(ABC):
    @abstractmethod
    def _source(self) -> "tuple[Result, LazyArrays]": ...

    @property
    def verdict(self) -> str:
        """What the result says, in one to three sentences."""
        return self._kind_report().verdict()

    @property
    def tables(self) -> list[str]:
        """The names of the result's tidy tables."""
        return list(self._kind_report().tables())

    def table(self, name: str = "summary") -> "pd.DataFrame":
        return self._tidy(name).frame()

    def save_table(self, name: str, to: str | os.PathLike[str] | IO[bytes]) -> None:
        """Save a table as CSV, to a path or a binary file."""
        self._tidy(name).save(to)

    def figures(self) -> list[str]:
        """Return the names of the result's figures, the most informative first."""
        return [each.name for each in self._kind_report().charts()]

    def plot(self, name: str | None = None) -> "Figure":
        """Return a Matplotlib figure to show or to change; by default the first."""
        return self._chart(name).figure()

    def save_figure(self, name: str, path: str | os.PathLike[str]) -> None:
        """Save a figure as SVG, PNG or PDF, according to the path's suffix."""
        file_format = Path(path).suffix[1:].lower()
        if file_format not in MEDIA_TYPES:
            raise ValueError(f"{os.fspath(path)!r} must end in .svg, .png or .pdf.")
        with atomic_write(path) as file:
            file.write(self._render(self._chart(name), file_format))

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Save the verdict, numbers and figures as one self-contained HTML file."""
        with atomic_write(path) as file:
            file.write(self._report())
        return Path(path)

    def section(self, figures: int | None = None) -> Section:
        """Return this result's part of a longer report, with all figures or the first `figures`."""
        return self._kind_report().illustrated(self._render, self._title(), figures)

    def _repr_html_(self) -> str:
        return fragment(self.section(figures=1))

    def _render(self, chart: Chart, file_format: Format = "svg") -> bytes:
        return chart.render(file_format)

    def _report(self) -> bytes:
        return document([self.section()]).encode()

    def _kind_report(self) -> "Report[Result]":
        from qrchub_core.runs.report import report_of  # It would slow `import qrchub`.

        return report_of(*self._source())

    def _title(self) -> str:
        return f"Result of {kind_name(type(self._source()[0]))}"

    def _tidy(self, name: str) -> "Tidy":
        return self._kind_report().table(name)

    def _chart(self, name: str | None) -> Chart:
        return self._kind_report().chart(name)
