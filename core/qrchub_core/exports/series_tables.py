"""The tables of jobs on a time series. Rows count from 0, and `time` is in the data's units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Floats
from qrchub_core.exports.flattening import leaves
from qrchub_core.exports.source import Arrays, Makers
from qrchub_core.exports.tidy import Tidy, cells
from qrchub_core.specs import FeaturesResult, ForecastResult, PredictResult, StabilityResult
from qrchub_core.specs.forecast import ModelSummary

Columns = dict[str, NDArray[Any]]


def of_features(_: FeaturesResult, arrays: Arrays) -> Makers:
    def states(values: Floats) -> Tidy:
        row, outcome = np.arange(len(values))[:, None], np.arange(values.shape[1])
        return Tidy.of_grid(row=row, outcome=outcome, state=values)

    return arrays.tables(states=("states", states))


def of_forecast(result: ForecastResult, arrays: Arrays) -> Makers:
    model, first = result.model, result.split.washout_steps + result.split.train_steps

    def against_truth(steps: int) -> Columns:
        return _series(model, first, steps) | {"truth": arrays.load("truth")[:steps]}

    def ahead(steps: int) -> Columns:
        return {"lead_time": _time(model, np.arange(1, steps + 1))[:, None]} | against_truth(steps)

    def forecast(each: Floats) -> Tidy:
        return Tidy.of_grid(**ahead(each.shape[1]), forecast=each[model.kept].mean(axis=0))

    def member_forecasts(each: Floats) -> Tidy:
        return Tidy.of_grid(**_members(model, 3), **ahead(each.shape[1]), forecast=each)

    def one_step(values: Floats) -> Tidy:
        return Tidy.of_grid(**against_truth(len(values)), prediction=values)

    def valid_times(times: Floats) -> Tidy:
        starts = _rows(model, first + arrays.load("starts"))
        return Tidy.of_grid(**_members(model, 2), **starts, vpt=times, unit=result.vpt.unit)

    return arrays.tables(
        forecast=("forecast", forecast),
        member_forecasts=("forecast", member_forecasts),
        one_step=("one_step", one_step),
        valid_times=("vpt", valid_times),
    )


def of_stability(result: StabilityResult, arrays: Arrays) -> Makers:
    model = result.model

    def exponents() -> Tidy:
        own = {name: value for name, value in result if name not in ForecastResult.model_fields}
        own.pop("covariant")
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
        undelayed = points[..., : len(model.columns)]
        return Tidy.of_grid(
            **_members(model, 3), **_series(model, 0, points.shape[1]), value=undelayed
        )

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
        """Each row of data predicts the next. Without data, the first prediction is row 0."""
        index = np.arange(steps)[:, None]
        flags = {"closed_loop": index >= given, "warmup": index < result.warmup_steps}
        return _series(model, min(given, 1), steps) | flags

    def of_members(each: Floats) -> Tidy:
        return Tidy.of_grid(**_members(model, 3), **predicted(), prediction=each)

    return arrays.tables(
        predictions=("predictions", lambda mean: Tidy.of_grid(**predicted(), prediction=mean)),
        member_predictions=("member_predictions", of_members),
    )


def _time(model: ModelSummary, steps: NDArray[Any]) -> Floats:
    return np.asarray(steps * (model.dt or 1.0))


def _rows(model: ModelSummary, rows: NDArray[Any]) -> Columns:
    return {"row": rows, "time": _time(model, rows)}


def _series(model: ModelSummary, first: int, steps: int) -> Columns:
    """For an array that ends in the axes (time, channel)."""
    return _rows(model, first + np.arange(steps)[:, None]) | {"column": cells(model.columns)}


def _members(model: ModelSummary, axes: int) -> Columns:
    """For an array whose first axis is the ensemble."""
    member = np.arange(model.members).reshape(-1, *[1] * (axes - 1))
    return {"member": member, "kept": np.isin(member, model.kept)}
