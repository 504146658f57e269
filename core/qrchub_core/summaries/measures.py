"""The quantities that a sweep's points are compared by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from qrchub_core import specs
from qrchub_core.specs.sweep import Point
from qrchub_core.summaries.wording import rate_unit, valid_time_unit


@dataclass(frozen=True)
class Measure:
    name: str
    label: str
    value: Callable[[Any], float | None]
    """From a point's result."""
    spread: Callable[[Any], float | None] = lambda _: None
    unit: str = ""
    best: Literal["highest", "lowest"] | None = None
    logarithmic: bool = False
    is_cut_off: Callable[[Any], bool] = lambda _: False
    """Whether the value is only a lower bound."""


def measures(points: Sequence[Point]) -> list[Measure]:
    """Those that some point has, with the one that ranks the points first."""
    results = [point.result for point in points if point.result]
    of_kind = _of_kind(results) if results else []
    return [each for each in of_kind if any(each.value(result) is not None for result in results)]


def common_rate_unit(results: Sequence[specs.StabilityResult]) -> str:
    return " or ".join(sorted({rate_unit(result.model) for result in results}))


def _of_kind(results: Sequence[Any]) -> list[Measure]:
    match results[0]:
        case specs.StabilityResult():
            unit = common_rate_unit(results)
            return [
                *_of_forecasts(results),
                Measure("max_cle", "Largest CLE", lambda r: r.max_cle, unit=unit),
                Measure(
                    "dimension",
                    "Kaplan-Yorke dimension",
                    lambda r: r.kaplan_yorke,
                    lambda r: r.kaplan_yorke_error,
                ),
            ]
        case specs.ForecastResult():
            return _of_forecasts(results)
        case specs.RegressionResult():
            return [_error("nmse", "NMSE")]
        case specs.ValidateResult():
            score = Measure("score", "Mean log₁₀ error", lambda r: r.score, best="lowest")
            return [score, _error("validation_nmse", "Validation NMSE")]
        case specs.DiagnosticsResult():
            return [
                Measure("memory", "Memory capacity", lambda r: r.memory_capacity, best="highest"),
                Measure("rank", "Independent features", lambda r: r.feature_rank),
            ]
        case specs.QercResult():
            # Choosing by the test accuracy would flatter it.
            return [
                _percent("validation_accuracy", "Validation accuracy"),
                _percent("test_accuracy", "Test accuracy"),
                _percent("gap", "Training minus test accuracy"),
            ]
        case specs.WeightsResult():
            return [
                Measure("tail", "Tail ratio", lambda r: r.tail_ratio, lambda r: r.tail_ratio_std),
                Measure("sigma", "Width σx of the weights", lambda r: r.sigma.x, unit="rad"),
            ]
        case specs.PredictResult():
            accuracy = _percent("accuracy", "Accuracy", lambda r: r.classification)
            return [_error("one_step_nmse", "One-step NMSE"), accuracy]
    return []


def _of_forecasts(results: Sequence[specs.ForecastResult]) -> list[Measure]:
    units = {valid_time_unit(result) for result in results}
    # Points on different data may keep different clocks. The recording's steps are what they share.
    shared = len(units) == 1
    vpt = Measure(
        "vpt",
        "Valid prediction time",
        lambda r: r.vpt.mean if shared else r.vpt.mean_steps * r.model.subsample,
        lambda r: r.vpt.member_std if shared else None,
        units.pop() if shared else "steps",
        "highest",
        is_cut_off=lambda r: r.vpt.reached_horizon > 0,
    )
    return [vpt, _error("one_step_nmse", "One-step NMSE")]


def _error(field: str, label: str) -> Measure:
    return Measure(field, label, lambda r: getattr(r, field), best="lowest", logarithmic=True)


def _percent(field: str, label: str, holder: Callable[[Any], Any] = lambda r: r) -> Measure:
    def of(name: str) -> Callable[[Any], float | None]:
        return lambda r: None if (share := getattr(holder(r), name, None)) is None else 100 * share

    return Measure(field, label, of(field), of(f"{field}_std"), "%", "highest")
