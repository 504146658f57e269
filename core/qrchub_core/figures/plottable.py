"""The calls for figures that a library outcome and a job on a server share.

The figures themselves load on first use, which keeps `import qrchub` quick.
"""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from qrchub_core.figures.chart import MEDIA_TYPES, Chart, Format
from qrchub_core.figures.source import LazyArrays
from qrchub_core.specs import RESULTS, Result
from qrchub_core.summaries.markup import Section, document, fragment
from qrchub_core.summaries.verdicts import verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Plottable(ABC):
    @abstractmethod
    def _figure_source(self) -> tuple[Result, LazyArrays]: ...

    @property
    def verdict(self) -> str:
        """What the result says, in one to three sentences."""
        return verdict(self._figure_source()[0])

    def figures(self) -> list[str]:
        """The names of the result's figures, the most telling first."""
        from qrchub_core.figures.catalog import charts

        return [each.name for each in charts(*self._figure_source())]

    def plot(self, name: str | None = None) -> "Figure":
        """A Matplotlib figure to show or to change; by default the first."""
        return self._chart(name).figure()

    def save_figure(self, name: str, path: str | os.PathLike[str]) -> None:
        """As SVG, PNG or PDF, by the path's suffix."""
        file_format = Path(path).suffix[1:].lower()
        if file_format not in MEDIA_TYPES:
            raise ValueError(f"{os.fspath(path)!r} must end in .svg, .png or .pdf.")
        Path(path).write_bytes(self._render(self._chart(name), file_format))

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Save the verdict, numbers and figures as one HTML file that needs no other."""
        Path(path).write_bytes(self._report())
        return Path(path)

    def section(self, figures: int | None = None) -> Section:
        """Its part of a longer report, with all of its figures or the first few."""
        from qrchub_core.figures.catalog import charts
        from qrchub_core.figures.overview import illustrated

        result, arrays = self._figure_source()
        return illustrated(result, charts(result, arrays)[:figures], self._render, self._title())

    def _repr_html_(self) -> str:
        return fragment(self.section(figures=1))

    def _title(self) -> str:
        result = self._figure_source()[0]
        kind = next(kind for kind, model in RESULTS.items() if model is type(result))
        return f"Result of {kind}"

    def _chart(self, name: str | None) -> Chart:
        from qrchub_core.figures.catalog import chart

        return chart(*self._figure_source(), name)

    def _render(self, chart: Chart, file_format: Format = "svg") -> bytes:
        return chart.render(file_format)

    def _report(self) -> bytes:
        return document([self.section()]).encode()
