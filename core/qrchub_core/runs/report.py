"""The interface of a result's report: its words, tables and figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar, cast

from numpy.typing import NDArray
from pydantic import BaseModel

from qrchub_core.data.encoding import Delays
from qrchub_core.errors import NothingToExport
from qrchub_core.reporting.chart import Chart
from qrchub_core.reporting.finding import Finding
from qrchub_core.reporting.flattening import record_lists, row_of
from qrchub_core.reporting.lazy_array import LazyArrays
from qrchub_core.reporting.listing import Listing
from qrchub_core.reporting.markup import Picture, Section, fragment
from qrchub_core.reporting.measure import Measure
from qrchub_core.reporting.sweep_layout import Regions, SweepLayout
from qrchub_core.reporting.tidy import Tables, Tidy
from qrchub_core.reporting.wording import Named, text
from qrchub_core.runs.hardware import claims
from qrchub_core.runs.kind import Result

R = TypeVar("R", bound=Result, covariant=True)
_MAX_SENTENCES = 3

_COUNTERS = {
    "members": "member",
    "realisations": "realisation",
    "baselines": "baseline",
    "trials": "trial",
}
"""The lists whose tables get a column with each record's index, and that column's name."""


class Report(Generic[R]):
    """Presents a result in words, tables and figures.

    Every method has a default. A kind's subclass may override those from `sentences` to
    `sweep_regions`. Listing the tables and figures must not load any array.

    Args:
        result: The job's result.
        arrays: The job's arrays by name. Each is loaded only when a table or figure needs it.

    Example:
        class MyReport(Report[MyResult]):
            def sentences(self):
                return [f"The error is {self.result.error:.2g}."]
    """

    sweep_lists: ClassVar[frozenset[str]] = frozenset()
    """The result's lists, by dotted name, that `delays`, `headline`, `measures` and the `sweep_`
    methods read. A large sweep gives those methods its points' results without the other lists."""

    def __init__(self, result: R, arrays: LazyArrays | None = None) -> None:
        self.result, self.arrays = result, arrays or {}

    def sentences(self) -> list[str]:
        """Return the sentences of the verdict, the most important first.

        At most three are shown.
        """
        return ["The job succeeded."]

    def finding(self) -> Finding | None:
        """Return a conclusion about the data itself, to show above the verdict."""
        return None

    def delays(self) -> Delays:
        """Return the classical delays that the result rests on. The verdict names them."""
        return Delays()

    def facts(self) -> Named:
        """Return the main numbers, by label."""
        return {name.replace("_", " ").capitalize(): v for name, v in Report.headline(self).items()}

    def headline(self) -> Named:
        """Return the few numbers that represent the result in one row of a sweep."""
        return {name: value for name, value in self.result if isinstance(value, int | float)}

    def listings(self) -> Iterable[Listing]:
        """Return the small tables that the report shows under the facts."""
        return ()

    def tables(self) -> Tables:
        """Return a function for each table, by name. Subclasses add the tables of their arrays."""
        result = self.result
        tables: Tables = {"summary": lambda: Tidy.of_rows([row_of(result)])}
        if result.warnings:
            tables["warnings"] = lambda: Tidy.of_rows({"warning": w} for w in result.warnings)
        for name, records in record_lists(result).items():
            tables[name] = partial(_of_records, _COUNTERS.get(name), records)
        return tables

    def charts(self) -> Iterable[Chart]:
        """Return the figures, the most informative first."""
        return ()

    @classmethod
    def measures(cls, results: Sequence[Any]) -> list[Measure]:
        """Return the quantities by which a sweep compares results. The first ranks its points."""
        return []

    @classmethod
    def sweep_sentences(cls, results: Sequence[Any]) -> list[str]:
        """Return further sentences for the verdict of a sweep of this kind."""
        return []

    @classmethod
    def sweep_charts(cls, layout: SweepLayout) -> Iterable[Chart]:
        """Return further figures for a sweep of this kind."""
        return ()

    @classmethod
    def sweep_regions(cls, layout: SweepLayout) -> Regions | None:
        """Return the regions to shade in a sweep's figures, if any."""
        return None

    def array_tables(self, **makers: tuple[str, Callable[[NDArray[Any]], Tidy]]) -> Tables:
        """Build tables from pairs of an array's name and a function.

        Absent arrays give no table.
        """

        def later(array: str, tidy: Callable[[NDArray[Any]], Tidy]) -> Callable[[], Tidy]:
            return lambda: tidy(self.arrays[array].load())

        return {name: later(*maker) for name, maker in makers.items() if maker[0] in self.arrays}

    def verdict(self) -> str:
        sentences = self.sentences()
        if (delays := self.delays()).count > 1:
            # It joins the first sentence, which is never cut off.
            reads = f"the reservoir reads {delays.count} classical delays at lag {delays.lag}"
            sentences = [f"{sentences[0].removesuffix('.')}; {reads}.", *sentences[1:]]
        if use := self.result.hardware:
            sentences = [claims.division_of_work(use), *sentences]
        return " ".join(sentences[:_MAX_SENTENCES])

    def table(self, name: str) -> Tidy:
        """Return the table with this name. Raises NothingToExport."""
        if name not in (tables := self.tables()):
            raise NothingToExport(f"The job has no table {name!r}. It has: {', '.join(tables)}.")
        return tables[name]()

    def chart(self, name: str | None = None) -> Chart:
        """Return the figure with this name, or by default the first. Raises NothingToExport."""
        if not (found := {each.name: each for each in self.charts()}):
            raise NothingToExport("The job has no figures.")
        if name is not None and name not in found:
            raise NothingToExport(f"The job has no figure {name!r}. It has: {', '.join(found)}.")
        return found[name or next(iter(found))]

    def section(self) -> Section:
        """Return the verdict, the facts, and the listings that are not empty."""
        facts = self.facts()
        if use := self.result.hardware:
            facts |= claims.facts(use)
        return Section(
            verdict=self.verdict(),
            warnings=self.result.warnings,
            finding=self.finding(),
            facts={label: text(value) for label, value in facts.items() if value is not None},
            listings=[listing for listing in self.listings() if listing.rows],
        )

    def illustrated(
        self, svg: Callable[[Chart], bytes], title: str, figures: int | None = None
    ) -> Section:
        """Return `section` with its figures: all of them, or the first `figures`."""
        origin, charts = self.result.provenance, list(self.charts())[:figures]
        data = f" SHA-256 of the data: {origin.data_sha256}." if origin.data_sha256 else ""
        pictures = [Picture(chart.title, chart.caption, svg(chart)) for chart in charts]
        note = f"Computed by qrchub {origin.version}.{data}"
        return replace(self.section(), title=title, pictures=pictures, note=note)

    def html(self) -> str:
        return fragment(self.section())


class FailedCheckReport(Report[Result]):
    """Presents a result of any kind whose counts failed their check. It shows no scores."""

    def __init__(self, result: Result, arrays: LazyArrays | None = None) -> None:
        super().__init__(Result(**{name: getattr(result, name) for name in Result.model_fields}))

    def sentences(self) -> list[str]:
        use = self.result.hardware
        assert use and use.check
        return [claims.failure(use.check), claims.advice(use)]


def report_of(result: Result, arrays: LazyArrays | None = None) -> Report[Result]:
    return cast(Report[Result], result.report_type()(result, arrays))


def _of_records(counter: str | None, records: Sequence[BaseModel]) -> Tidy:
    return Tidy.of_rows(
        ({counter: place} if counter else {}) | row_of(record)
        for place, record in enumerate(records)
    )
