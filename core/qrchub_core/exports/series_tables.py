"""The tables of jobs on a time series."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Floats, Ints
from qrchub_core.exports.flattening import leaves, row_of
from qrchub_core.exports.source import Arrays, Makers
from qrchub_core.exports.tidy import Tidy, cells
from qrchub_core.specs import (
    DiagnosticsResult,
    FeaturesResult,
    ForecastResult,
    PredictResult,
    RegressionResult,
    StabilityResult,
)
from qrchub_core.specs.fitting import ModelSummary

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class _Part:
    """The part of a prepared series that a job's arrays cover, from its step `first` on."""

    model: ModelSummary
    arrays: Arrays
    first: int = 0

    def at(self, steps: Ints) -> Columns:
        time = _time(self.model, self.first + steps)
        return {"row": _data_rows(self.arrays, steps, self.first), "time": time}

    def channels(self, start: int, count: int) -> Columns:
        """For an array that ends in the axes (time, channel)."""
        names = cells(self.model.targets or self.model.columns)
        return self.at(start + np.arange(count)[:, None]) | {"column": names}

    def beside_truth(self, predictions: Floats) -> Tidy:
        truth = self.arrays.load("truth")
        scored = self.arrays.load("scored")[:, None] if "scored" in self.arrays.names else True
        place = self.channels(0, len(truth))
        return Tidy.of_grid(**place, truth=truth, prediction=predictions, scored=scored)


def of_features(_: FeaturesResult, arrays: Arrays) -> Makers:
    def states(values: Floats) -> Tidy:
        row = _data_rows(arrays, np.arange(len(values))[:, None])
        return Tidy.of_grid(row=row, feature=np.arange(values.shape[1]), state=values)

    return arrays.tables(states=("states", states))


def of_diagnostics(result: DiagnosticsResult, arrays: Arrays) -> Makers:
    def singular(values: Floats) -> Tidy:
        return Tidy.of_grid(number=np.arange(1, len(values) + 1), singular_value=values)

    memory = partial(Tidy.of_grid, delay=np.arange(len(result.memory)), memory=result.memory)
    return {"memory": memory} | arrays.tables(singular_values=("singular_values", singular))


def of_regression(result: RegressionResult, arrays: Arrays) -> Makers:
    model = result.model
    tables: Makers = {
        "members": partial(Tidy.of_grid, **_members(model, 1), ridge=result.ridges),
        "targets": partial(Tidy.of_grid, column=cells(model.targets), nmse=result.target_nmse),
    }
    return tables | arrays.tables(predictions=("predictions", _test(result, arrays).beside_truth))


def of_forecast(result: ForecastResult, arrays: Arrays) -> Makers:
    model, test = result.model, _test(result, arrays)

    def ahead(steps: int) -> Columns:
        start, lead = int(arrays.load("starts")[0]), _time(model, np.arange(1, steps + 1)[:, None])
        truth = arrays.load("truth")[start : start + steps]
        return test.channels(start, steps) | {"lead_time": lead, "truth": truth}

    @np.errstate(invalid="ignore", over="ignore")
    def forecast(each: Floats) -> Tidy:
        low, median, high = arrays.load("forecast_band")
        # With intervals, the band's centre is the mean, which for an angle is a direction.
        mean = median if model.lead else each[model.kept].mean(axis=0)
        return Tidy.of_grid(**ahead(len(mean)), forecast=mean, low=low, median=median, high=high)

    def member_forecasts(each: Floats) -> Tidy:
        return Tidy.of_grid(**_members(model, 3), **ahead(each.shape[1]), forecast=each)

    def valid_times(times: Floats) -> Tidy:
        starts = test.at(arrays.load("starts"))
        return Tidy.of_grid(**_members(model, 2), **starts, vpt=times, unit=result.vpt.unit)

    def baseline_events() -> Tidy:
        return Tidy.of_rows(
            {"baseline": place, "name": baseline.name, **row_of(score)}
            for place, baseline in enumerate(result.baselines)
            for score in baseline.events
        )

    def denoised(values: Floats) -> Tidy:
        steps = np.arange(len(values))[:, None]
        return Tidy.of_grid(time=_time(model, steps), column=cells(model.columns), value=values)

    tables: Makers = {"baseline_events": baseline_events} if result.events else {}
    return tables | arrays.tables(
        forecast=("forecast", forecast),
        member_forecasts=("forecast", member_forecasts),
        one_step=("one_step", test.beside_truth),
        valid_times=("vpt", valid_times),
        denoised=("denoised", denoised),
    )


def of_stability(result: StabilityResult, arrays: Arrays) -> Makers:
    model = result.model

    def exponents() -> Tidy:
        own = {name: value for name, value in result if name not in ForecastResult.model_fields}
        del own["covariant"], own["evidence"]
        lists = {name: value for name, value in leaves(own) if isinstance(value, list)}
        return Tidy.of_lists("number", lists)

    def by_member(values: Floats, **between: NDArray[Any]) -> Tidy:
        number = np.arange(1, values.shape[-1] + 1)
        members = _members(model, values.ndim)
        return Tidy.of_grid(**members, **between, number=number, exponent=values)

    def convergence(values: Floats) -> Tidy:
        steps = arrays.load("convergence_steps")[:, None]
        return by_member(values, steps=steps, time=_time(model, steps))

    def finite_time(values: Floats) -> Tidy:
        return by_member(values, window=np.arange(values.shape[1])[:, None])

    def orbit(points: Floats) -> Tidy:
        time = _time(model, np.arange(points.shape[1])[:, None])
        angles = [angle.column for angle in model.filter.angles] if model.filter else []
        names = [f"cos {name}" if name in angles else name for name in model.columns]
        names += [f"sin {name}" for name in angles]
        column, undelayed = cells(names), points[..., : len(names)]
        return Tidy.of_grid(**_members(model, 3), time=time, column=column, value=undelayed)

    pairs = [each.between for each in result.covariant.angles] if result.covariant else []

    def angle_densities(values: Floats) -> Tidy:
        name = "reference_angle_densities"
        return Tidy.of_grid(
            between=cells(pairs)[:, None],
            degrees=np.arange(values.shape[1]) + 0.5,
            density=values,
            reference_density=arrays.load(name) if name in arrays.names else None,
        )

    tables = arrays.tables(
        member_exponents=("member_exponents", by_member),
        convergence=("convergence", convergence),
        finite_time_exponents=("finite_time_exponents", finite_time),
        orbit=("orbit", orbit),
    )
    densities = arrays.tables(angle_densities=("angle_densities", angle_densities)) if pairs else {}
    return {"exponents": exponents} | tables | densities


def of_predict(result: PredictResult, arrays: Arrays) -> Makers:
    if (model := result.model) is None:
        return {}
    given, steps = result.open_loop_steps, result.open_loop_steps + result.closed_loop_steps

    def predicted() -> Columns:
        """In a forecast, each row of data predicts the next one."""
        index, lead = np.arange(steps)[:, None], int(given > 0 and not model.targets)
        firsts = np.append(0, arrays.load("joins")) if "joins" in arrays.names else np.zeros(1)
        ages = index - firsts[np.searchsorted(firsts, index, side="right") - 1]
        flags = {"closed_loop": index >= given, "warmup": ages < result.warmup_steps}
        columns = _Part(model, arrays).channels(lead, steps) | flags
        if lead and len(firsts) > 1:
            # What follows a run's last row is not the next run's first.
            columns["row"] = np.where(np.isin(index + 1, firsts), np.nan, columns["row"])
        return columns

    def of_members(each: Floats) -> Tidy:
        return Tidy.of_grid(**_members(model, 3), **predicted(), prediction=each)

    def of_mean(mean: Floats) -> Tidy:
        ends = arrays.load("intervals") if "intervals" in arrays.names else np.empty(0)
        interval = dict(zip(("low", "high"), ends, strict=False))
        return Tidy.of_grid(**predicted(), prediction=mean, **interval)

    return arrays.tables(
        predictions=("predictions", of_mean),
        member_predictions=("member_predictions", of_members),
    )


def _time(model: ModelSummary, steps: NDArray[Any]) -> Floats:
    return np.asarray(steps * (model.dt or 1.0))


def _test(result: ForecastResult | RegressionResult, arrays: Arrays) -> _Part:
    return _Part(result.model, arrays, result.split.washout_steps + result.split.train_steps)


def _data_rows(arrays: Arrays, steps: Ints, first: int = 0) -> NDArray[Any]:
    """Where steps lie in the data as it was given. After any preparing, NaN past its end."""
    if "data_rows" not in arrays.names:
        return first + steps
    return np.append(arrays.load("data_rows"), np.nan).take(steps, mode="clip")


def _members(model: ModelSummary, axes: int) -> Columns:
    """For an array whose first axis is the ensemble."""
    member = np.arange(model.members).reshape(-1, *[1] * (axes - 1))
    return {"member": member, "kept": np.isin(member, model.kept)}
