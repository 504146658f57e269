"""The report of a `sweep` job. The report of its points' kind says what to compare."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, starmap

from qrchub_core.data.encoding import Delays
from qrchub_core.kinds.sweep.figures import measure_charts
from qrchub_core.kinds.sweep.spec import SweepResult
from qrchub_core.reporting.chart import Chart
from qrchub_core.reporting.flattening import row_of, settings_row
from qrchub_core.reporting.lazy_array import LazyArrays
from qrchub_core.reporting.listing import Listing
from qrchub_core.reporting.measure import Measure
from qrchub_core.reporting.sweep_layout import SweepLayout
from qrchub_core.reporting.tidy import Row, Tables, Tidy, apart
from qrchub_core.reporting.wording import (
    Named,
    counted,
    digits_to_compare,
    settings,
    shortened,
    text,
    with_unit,
)
from qrchub_core.runs.point_listings import compared_result, error_of, point_listings
from qrchub_core.runs.point_stream import briefs_of, table_names
from qrchub_core.runs.points import Point
from qrchub_core.runs.report import Report, report_of


class SweepReport(Report[SweepResult]):
    def __init__(self, result: SweepResult, arrays: LazyArrays | None = None) -> None:
        super().__init__(result.model_copy(update={"points": []}), arrays)
        # Only the stacked tables read the whole points, which may be a stream from the store.
        self._whole_points, self._points = result.points, briefs_of(result.points)
        self._results = [each for each in map(compared_result, self._points) if each]
        self._of_points = type(report_of(self._results[0])) if self._results else Report

    def sentences(self) -> list[str]:
        points = self._points
        failed = len(points) - len(self._results)
        if not self._results:
            return ["Every point failed.", f"The first says: {shortened(error_of(points[0]), 300)}"]
        ranking = [_extremes(*each) for each in islice(self._rankings(), 1)]
        sentences = [*ranking, *self._of_points.sweep_sentences(self._results)]
        if failed:
            sentences.append(f"{failed:,} of {len(points):,} points failed.")
        return sentences or [f"All {counted(len(points), 'point')} succeeded."]

    def delays(self) -> Delays:
        """Return the delays of the point that the verdict names."""
        for measure, known in self._rankings():
            if result := _best_and_worst(measure, known)[0][1].result:
                return self._of_points(result).delays()
        return Delays()

    def facts(self) -> Named:
        total = len(self._points)
        return {"Sweep": f"{counted(total, 'point')}, {total - len(self._results):,} failed"}

    def listings(self) -> Iterator[Listing]:
        return point_listings(dict(enumerate(self._points)))

    def tables(self) -> Tables:
        """Return `points`, with each point's summary, and the points' other tables, stacked."""
        own = super().tables()

        def parts(name: str) -> Iterator[tuple[Row, Tidy]]:
            for position, point in enumerate(self._whole_points):
                if point.result and (make := report_of(point.result).tables().get(name)):
                    yield _key(position, point), make()
            if name == "warnings" and name in own:
                yield {}, own[name]()

        stacked: Tables = {
            name: partial(Tidy.streamed, partial(parts, name))
            for name in table_names(self._whole_points)
            if name != "summary"
        }
        return (
            own | {"points": lambda: Tidy.of_rows(starmap(_row, enumerate(self._points)))} | stacked
        )

    def charts(self) -> Iterator[Chart]:
        points = self._points
        layout = SweepLayout([p.parameters for p in points], [compared_result(p) for p in points])
        yield from self._of_points.sweep_charts(layout)
        yield from measure_charts(layout, self._measures(), self._of_points.sweep_regions(layout))

    def _measures(self) -> list[Measure]:
        """Return the measures for which at least one point has a value."""
        found = self._of_points.measures(self._results)
        return [each for each in found if any(each.value(r) is not None for r in self._results)]

    def _rankings(self) -> Iterator[tuple[Measure, list[tuple[float, Point]]]]:
        for measure in self._measures():
            values = [(measure.value(p.result), p) for p in self._points if compared_result(p)]
            if known := [(v, point) for v, point in values if v is not None and not math.isnan(v)]:
                yield measure, known


def _key(position: int, point: Point) -> Row:
    return {"point": position, **settings_row(point.parameters)}


def _row(position: int, point: Point) -> Row:
    key, summary = _key(position, point), row_of(compared_result(point) or {})
    return {**key, "error": error_of(point), **{apart(n, key): v for n, v in summary.items()}}


def _best_and_worst(
    measure: Measure, known: Sequence[tuple[float, Point]]
) -> list[tuple[float, Point]]:
    picks = (min, max) if measure.best == "lowest" else (max, min)
    return [pick(known, key=lambda pair: pair[0]) for pick in picks]


def _level_with(
    interval: tuple[float, float], measure: Measure, known: Sequence[tuple[float, Point]]
) -> list[float]:
    """Return the values of the points whose intervals overlap this one."""
    each = ((value, measure.interval(point.result) or (value, value)) for value, point in known)
    return [value for value, (low, high) in each if low <= interval[1] and interval[0] <= high]


def _extremes(measure: Measure, known: Sequence[tuple[float, Point]]) -> str:
    (best, point), (other, worst) = _best_and_worst(measure, known)
    digits = digits_to_compare(best, other)

    def amount(value: float, of: Point) -> str:
        number, unit = text(value, digits), measure.unit
        written = with_unit(number, unit) if len(unit) > 1 else number + unit
        return "at least " * measure.is_cut_off(of.result) + written

    if best == other:
        return f"{measure.label} is {amount(best, point)} wherever it is known."
    own = measure.interval(point.result)
    if own and len(level := _level_with(own, measure, known)) > 1:
        which = "all" if len(level) == len(known) else f"the best {len(level):,} of"
        span = f"{amount(min(level), point)} to {amount(max(level), point)}"
        sentence = (
            f"{measure.label} shows no clear winner: {which} {len(known):,} points, at {span}, "
            f"overlap the top 95% interval ({text(own[0], digits)} to {amount(own[1], point)})"
        )
        if len(level) < len(known):
            sentence += f"; it is worst at {settings(worst.parameters)}, {amount(other, worst)}"
        return f"{sentence}."
    opposite = "highest" if measure.best == "lowest" else "lowest"
    sentence = (
        f"{measure.label} is {measure.best or 'highest'} at {settings(point.parameters)}: "
        f"{amount(best, point)}, against {amount(other, worst)} at its {opposite}"
    )
    spread = measure.spread(point.result) or 0.0
    if caveat := measure.caveat(point.result):
        sentence += f", but {caveat}"
    elif (cut_off := sum(measure.is_cut_off(each.result) for _, each in known)) > 1:
        sentence += f"; {cut_off:,} points reached the horizon, so their order is uncertain"
    elif close := sum(value == best or abs(value - best) <= spread for value, _ in known) - 1:
        others = counted(close, "other point is", "other points are")
        sentence += f"; {others} {'within its spread' if spread else 'equal to it'}"
    return f"{sentence}."
