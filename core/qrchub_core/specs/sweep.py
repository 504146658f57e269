"""The `sweep` kind, and its preset `cle_sweep`."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from qrchub_core.specs.base import KindSpec, Name, Record, Result, Spec
from qrchub_core.specs.diagnostics import DiagnosticsResult, DiagnosticsSpec
from qrchub_core.specs.features import FeaturesResult, FeaturesSpec
from qrchub_core.specs.fitting import FittedJob
from qrchub_core.specs.forecast import ForecastResult, ForecastSpec, ValidTime
from qrchub_core.specs.jacobians import JacobiansResult, JacobiansSpec
from qrchub_core.specs.predict import PredictResult, PredictSpec
from qrchub_core.specs.qerc import QercResult, QercSpec
from qrchub_core.specs.regression import RegressionResult, RegressionSpec
from qrchub_core.specs.reservoir import HARDWARE, Backend, Reservoir
from qrchub_core.specs.stability import StabilityResult, StabilitySettings, StabilitySpec, Verdict
from qrchub_core.specs.validate import ValidateResult, ValidateSpec
from qrchub_core.specs.weights import WeightsResult, WeightsSpec

MAX_POINTS = 10_000

SingleSpec = (
    FeaturesSpec
    | ForecastSpec
    | StabilitySpec
    | PredictSpec
    | JacobiansSpec
    | QercSpec
    | WeightsSpec
    | RegressionSpec
    | ValidateSpec
    | DiagnosticsSpec
)
SingleResult = (
    StabilityResult
    | ForecastResult
    | FeaturesResult
    | JacobiansResult
    | QercResult
    | WeightsResult
    | RegressionResult
    | ValidateResult
    | DiagnosticsResult
    | PredictResult
)
"""PredictResult is last, because its fields all have defaults and any result would pass for it."""

Parameters = dict[str, JsonValue]
"""New values for a spec's fields, by dotted name."""


def _within_point_limit(grid: dict[str, list[JsonValue]]) -> dict[str, list[JsonValue]]:
    points = math.prod(len(values) for values in grid.values())
    if points > MAX_POINTS:
        raise ValueError(f"the grid has {points:,} points, and the limit is {MAX_POINTS:,}")
    return grid


def as_list(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values


Grid = Annotated[
    dict[Name, Annotated[list[JsonValue], Field(min_length=1), BeforeValidator(as_list)]],
    Field(
        min_length=1,
        max_length=16,
        description='Values for dotted field names, such as {"reservoir.leak": [0.1, 0.5]}.',
    ),
    AfterValidator(_within_point_limit),
]


def _reservoir_for(base: FittedJob, grid: dict[str, list[JsonValue]]) -> Reservoir:
    """The default leak follows the shots, which a grid may bring in after the base is stored."""
    backends = [backend for backend in grid.get("backend", []) if isinstance(backend, dict)]
    shots, names = (
        [*grid.get(f"backend.{field}", []), *(backend.get(field) for backend in backends)]
        for field in ("shots", "name")
    )
    if not any(shots) and not any(name in HARDWARE for name in names):
        return base.reservoir
    return type(base)(data=base.data, reservoir=base.reservoir, backend=Backend(shots=1)).reservoir


class Unit(Spec):
    """The points of a sweep that one worker computes together."""

    points: list[Parameters]


class Point(Record):
    """One combination of the grid's values. It has a result or an error."""

    parameters: Parameters
    result: Annotated[SingleResult | None, Field(union_mode="left_to_right")] = None
    error: str | None = None


class SweepResult(Result):
    """The points in grid order, the last field changing fastest. Their arrays are not kept."""

    points: list[Point]
    failed: int


class SweepSpec(KindSpec):
    """Run a spec of any kind over a grid of values for its fields."""

    result_type = SweepResult

    kind: Literal["sweep"] = "sweep"
    base: Annotated[SingleSpec, Field(discriminator="kind")]
    """The spec that each point changes, with its kind."""
    grid: Grid

    @model_validator(mode="after")
    def _follow_swept_shots(self) -> Self:
        if isinstance(self.base, FittedJob):
            reservoir = _reservoir_for(self.base, self.grid)
            object.__setattr__(self, "base", self.base.model_copy(update={"reservoir": reservoir}))
        return self


class ClePoint(Point):
    """A point with the headline figures of its `stability` result beside it."""

    max_cle: float | None = None
    exponents: list[float] | None = None
    """The closed loop's own, since the sweep compares reservoirs: its `model_exponents`."""
    reservoir_exponents: list[float] | None = None
    kaplan_yorke: float | None = None
    verdict: Verdict | None = None
    vpt: ValidTime | None = None


class CleSweepResult(Result):
    """The points in grid order, the last field changing fastest."""

    points: list[ClePoint]
    failed: int


class CleSweepSpec(StabilitySettings):
    """Sweep `stability` to see where the reservoir synchronises and how well it forecasts."""

    result_type = CleSweepResult

    kind: Literal["cle_sweep"] = "cle_sweep"
    covariant_vectors: bool = False
    """Also give each point's angles between covariant subspaces."""
    grid: Grid = Field(default={"reservoir.leak": [step / 20 for step in range(1, 21)]})

    @model_validator(mode="after")
    def _follow_swept_shots(self) -> Self:
        object.__setattr__(self, "reservoir", _reservoir_for(self.base, self.grid))
        return self

    @property
    def base(self) -> StabilitySpec:
        fields = {name: getattr(self, name) for name in StabilitySettings.model_fields}
        return StabilitySpec(**fields)
