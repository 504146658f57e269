"""The short tables that a person reads. Those for programs are in `exports/`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from itertools import chain, zip_longest
from typing import Self

from qrchub_core import specs
from qrchub_core.specs.fitting import Difference
from qrchub_core.specs.qerc import Scores
from qrchub_core.specs.sweep import Point
from qrchub_core.summaries.facts import Named, described, plain_numbers, sigmas
from qrchub_core.summaries.wording import (
    Cell,
    rate_unit,
    setting,
    text,
    valid_time_unit,
    with_error,
)


@dataclass(frozen=True)
class Listing:
    headings: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Self:
        """Columns with nothing in them are left out."""
        cells = [[text(cell) for cell in row] for row in rows]
        used = [index for index in range(len(headings)) if any(row[index] for row in cells)]
        return cls([text(headings[i]) for i in used], [[row[i] for i in used] for row in cells])

    @classmethod
    def of_named(cls, rows: Sequence[Mapping[str, Cell]]) -> Self:
        # The fullest row gives the order.
        fullest = sorted(rows, key=len)[-1:]
        headings = list(dict.fromkeys(chain(*fullest, *rows)))
        return cls.of(headings, ([row.get(name) for name in headings] for row in rows))


def listings(result: specs.Result) -> list[Listing]:
    return [listing for listing in _listings(result) if listing.rows]


@singledispatch
def _listings(result: specs.Result) -> Iterator[Listing]:
    yield from ()


def _interval(difference: Difference) -> str:
    mean, low, high = (f"{'+' * (value > 0)}{text(value, 3)}" for _, value in difference)
    return f"{mean} ({low} to {high})"


@_listings.register
def _of_forecast(result: specs.ForecastResult) -> Iterator[Listing]:
    yield Listing.of(
        ["Baseline", f"VPT, {valid_time_unit(result)}", "Ours − its (95%)", "One-step NMSE"],
        ([b.name, b.vpt, _interval(b.vpt_difference), b.nmse] for b in result.baselines),
    )
    yield Listing.of(
        ["Lead, steps", "Events", "Alarms", "Precision", "Recall"],
        ([e.lead_steps, e.events, e.alarms, e.precision, e.recall] for e in result.events),
    )


@_listings.register
def _(result: specs.StabilityResult) -> Iterator[Listing]:
    reference, exponent = result.reference, f"Exponent, {rate_unit(result.model)}"
    inferred = map(with_error, result.exponents, result.exponent_errors)
    true = map(with_error, reference.exponents, reference.errors) if reference else ()
    notes = ["spurious" if spurious else None for spurious in result.spurious]
    in_reservoir = [
        f"{text(value)} (conditional?)" if doubtful else value
        for value, doubtful in zip(result.reservoir_exponents, result.like_conditional, strict=True)
    ]
    rows = zip_longest(inferred, true, in_reservoir, notes)
    yield Listing.of(
        [exponent, "Inferred", "From the equations", "In reservoir space", "Note"],
        ([f"λ{n}", *row] for n, row in enumerate(rows, 1)),
    )
    if not result.exponents and (along := result.along_data):
        each = enumerate(map(with_error, along.exponents, along.errors), 1)
        yield Listing.of(
            [exponent, "The model's, along the data"], ([f"λ{n}", cell] for n, cell in each)
        )
    if result.covariant:
        yield Listing.of(
            ["Angle between subspaces", "Mean, °", "From the equations", "Distance, °"],
            ([a.between, a.mean, a.reference_mean, a.distance] for a in result.covariant.angles),
        )
    yield from _of_forecast(result)


@_listings.register
def _(result: specs.RegressionResult) -> Iterator[Listing]:
    yield Listing.of(
        ["Baseline", "NMSE", "Ours − its (95%)"],
        ([b.name, b.nmse, _interval(b.nmse_difference)] for b in result.baselines),
    )


def _classes(scores: Scores) -> Listing:
    return Listing.of(
        ["Class", "Samples", "Precision", "Recall", "F1"],
        ([str(c.label), c.samples, c.precision, c.recall, c.f1] for c in scores.per_class),
    )


@_listings.register
def _(result: specs.QercResult) -> Iterator[Listing]:
    own = _headline(result)
    rows: list[list[Cell]] = [[described(result.model), *own.values()]]
    for name, each in result.controls or ():
        accuracies = [each.validation_accuracy, each.test_accuracy, each.train_accuracy]
        gap = each.train_accuracy - each.test_accuracy
        rows.append([f"control: {name.replace('_', ' ')}", *accuracies, gap])
    yield Listing.of(["Accuracy", *own], rows)
    yield _classes(result)


@_listings.register
def _(result: specs.WeightsResult) -> Iterator[Listing]:
    rows = ((each.periods, each.weights) for each in result.by_periods)
    yield Listing.of(
        ["Periods", "σx", "σy", "σz", "Tail ratio"],
        ([n, w.x.sigma, w.y.sigma, w.z.sigma, w.tail_ratio] for n, w in rows),
    )


@_listings.register
def _(result: specs.PredictResult) -> Iterator[Listing]:
    if (sorting := result.classification) and sorting.scores:
        yield _classes(sorting.scores)
    elif sorting:
        counts = zip(map(str, sorting.classes), sorting.counts, strict=True)
        yield Listing.of(["Class", "Predicted"], counts)


@_listings.register
def _(result: specs.SweepResult | specs.CleSweepResult) -> Iterator[Listing]:
    points: Sequence[Point] = result.points
    rows, failures = [], []
    for point in points:
        key: Named = {name: setting(value) for name, value in point.parameters.items()}
        # A result's field may be named like a swept setting, which must keep its column.
        rows.append(key | (_headline(point.result) if point.result else {"Note": "failed"}) | key)
        if point.error:
            failures.append(key | {"Error": point.error})
    yield from map(Listing.of_named, (rows, failures))


def _valid_time(result: specs.ForecastResult) -> Named:
    ensemble, vpt = result.ensemble, result.vpt
    return {
        f"VPT, {valid_time_unit(result)}": f"{'≥ ' * bool(vpt.reached_horizon)}{text(vpt.mean)}",
        "Kept": f"{ensemble.kept}/{ensemble.size}",
    }


def _headline(result: specs.Result) -> Named:
    """The few figures that stand for a result in a row."""
    match result:
        case specs.StabilityResult():
            return {
                "Dynamics": result.dynamics,
                **{f"λ{n}": value for n, value in enumerate(result.exponents[:3], 1)},
                "Dimension": result.kaplan_yorke,
                "Max CLE": result.max_cle,
                **_valid_time(result),
                "Sync": result.verdict.condition,
            }
        case specs.ForecastResult():
            return {**_valid_time(result), "One-step NMSE": result.one_step_nmse}
        case specs.QercResult():
            return {
                "Validation": result.validation_accuracy,
                "Test": with_error(result.test_accuracy, result.test_accuracy_std),
                "Train": result.train_accuracy,
                "Gap": result.gap,
            }
        case specs.WeightsResult():
            return sigmas(result)
        case specs.PredictResult(classification=sorting) if sorting:
            return {"samples": sorting.samples, "accuracy": sorting.accuracy}
    return plain_numbers(result)
