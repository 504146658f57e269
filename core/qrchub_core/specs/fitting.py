"""What the kinds that fit a readout have in common."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from qrchub_core.specs.base import MAX_INPUTS, MAX_QUBITS, MAX_STEPS, OrAuto, Record, Spec
from qrchub_core.specs.reservoir import (
    Architecture,
    Backend,
    FeatureMapChoice,
    Reservoir,
    ReservoirJob,
)

Steps = Annotated[int, Field(ge=2, le=MAX_STEPS)]
Ridge = OrAuto[Annotated[float, Field(ge=0, le=1e12)]]

MAX_WARMUP_STEPS = 2000


class Embedding(Spec):
    """Delay coordinates: the input is (x[t], x[t − lag], ...), with `delays` copies of x."""

    delays: OrAuto[Annotated[int, Field(ge=1, le=64)]] = "auto"
    """Copies of each channel, so 1 is no embedding; "auto" is chosen on validation data."""
    lag: OrAuto[Annotated[int, Field(ge=1, le=10_000)]] = "auto"
    """Steps between copies; "auto" is chosen on validation data."""
    jitter: OrAuto[Annotated[float, Field(ge=0, le=1)]] = "auto"
    """Noise on the training inputs, as a share of their range; "auto" is 0 without delays."""


class Baseline(Spec):
    """Another simulated model, to train and score on the same rows."""

    reservoir: Reservoir
    embedding: Embedding = Embedding()
    ridge: Ridge = "auto"


def _by_architecture(baseline: Any) -> Any:
    return {"reservoir": {"architecture": baseline}} if isinstance(baseline, str) else baseline


BaselineChoice = Annotated[
    Baseline, BeforeValidator(_by_architecture, json_schema_input_type=Baseline | Architecture)
]


class FittedJob(ReservoirJob):
    """A job that fits an ensemble's readouts to the training part of a series."""

    embedding: Embedding = Embedding()
    washout_steps: OrAuto[Annotated[int, Field(ge=0, le=MAX_STEPS)]] = "auto"
    """Leading steps of each run that only warm the reservoir up."""
    train_steps: OrAuto[Annotated[int, Field(ge=10, le=MAX_STEPS)]] = "auto"
    """Steps to train on, after the washout; "auto" ends at 80% of a recording."""
    test_steps: OrAuto[Steps] = "auto"
    """Steps to test on, after training; "auto" is the rest of a recording."""
    ridge: Ridge = "auto"
    """The Tikhonov factor β, or "auto" to choose it for each member on validation data."""
    seeds: int = Field(default=8, ge=1, le=1000)
    """Members of the ensemble, each with its own mixing angles."""

    @model_validator(mode="after")
    def _average_shots(self) -> Self:
        if self.backend.shots is not None and "leak" not in self.reservoir.model_fields_set:
            object.__setattr__(self, "reservoir", self.reservoir.model_copy(update={"leak": 0.1}))
        return self

    @property
    def rivals(self) -> list[Self]:
        """This job with each of its baselines' settings."""
        return []


class ComparedJob(FittedJob):
    """A job that scores its ensemble on the test part, beside baselines."""

    baselines: list[BaselineChoice] = Field(default=[], max_length=8)
    """More models to compare with, such as ["esn", "ngrc"]. A linear one is always there."""

    @property
    def rivals(self) -> list[Self]:
        return [self.with_model(baseline) for baseline in self.baselines]

    def with_model(self, baseline: Baseline) -> Self:
        # An ngrc has nothing random, so its members would all be alike.
        seeds = 1 if baseline.reservoir.architecture == "ngrc" else self.seeds
        others = {"backend": Backend(), "baselines": [], "seeds": seeds}
        return self.model_copy(update=dict(baseline) | others)


class Split(Record):
    """The steps given to each part of the series, in order."""

    washout_steps: int
    train_steps: int
    test_steps: int


class AngleColumn(Record):
    """A column that wraps around. The model follows its cosine and sine."""

    column: str
    period: float = Field(gt=0, allow_inf_nan=False)
    start: float = Field(allow_inf_nan=False)
    """Where its range begins."""


class FilterSummary(Record):
    """The Kalman filter that estimates a model's state from noisy or partial observations."""

    states: int = Field(ge=1, le=MAX_INPUTS)
    """The components of the state: the columns, the sine of each angle, and then hidden ones."""
    noise: list[float]
    """The standard deviation of each column's observation noise, in its units."""
    angles: list[AngleColumn]
    warmup_steps: int = Field(ge=1, le=MAX_WARMUP_STEPS)
    """The rows that it takes to find the state."""


class ModelSummary(Record):
    """The settings of a stored model. Its numbers are the arrays named `model.*`."""

    columns: list[str] = Field(min_length=1, max_length=MAX_INPUTS)
    differenced: list[str] = Field(default=[])
    """The columns whose changes it models, instead of their values."""
    targets: list[str] = Field(default=[], max_length=MAX_INPUTS)
    """What a regression gives. Without any, the model forecasts its columns."""
    dt: float | None
    dt_unit: Literal["days", "rows"] | None = Field(default=None, exclude_if=lambda u: u is None)
    """Days for a column of dates or times of day, and rows for thinned data with no `dt`."""
    subsample: int = Field(default=1, ge=1)
    """It was trained on every so many rows, which `dt` already counts."""
    averaged: int = Field(default=1, ge=1, le=MAX_STEPS, exclude_if=lambda count: count == 1)
    """One of its steps is the mean of so many rows, which `dt` counts too."""
    architecture: Architecture
    features: int = Field(ge=1, le=1 << MAX_QUBITS)
    feature_map: FeatureMapChoice
    qubits: int | None
    uploads: int | None
    """Both null in a classical reservoir."""
    degree: int | None = None
    leak: float
    input_scale: float
    input_offset: float
    feedback_gain: float
    delays: int = Field(ge=1, le=MAX_INPUTS)
    lag: int = Field(ge=1, le=10_000)
    jitter: float
    backend: Backend
    seed: int
    members: int = Field(ge=1, le=1000)
    kept: list[int]
    """The members that predictions average."""
    filter: FilterSummary | None = Field(default=None, exclude_if=lambda value: value is None)
    """Absent if the reservoir reads the data itself."""
    lead: int | None = Field(default=None, ge=1, le=2**60, exclude_if=lambda value: value is None)
    """How many steps past the last data its next prediction lies. Absent with no intervals."""

    @property
    def inputs(self) -> int:
        return self.filter.states if self.filter else len(self.columns) * self.delays

    @property
    def memory_steps(self) -> int:
        """The rows that it takes to fill the delays, or for the filter to find the state."""
        return self.filter.warmup_steps if self.filter else (self.delays - 1) * self.lag

    @property
    def reservoir(self) -> Reservoir:
        fields = {name: v for name, v in self if name in Reservoir.model_fields and v is not None}
        return Reservoir(**fields, **{"units": self.features} if self.architecture == "esn" else {})


class Difference(Record):
    """Ours minus the baseline's, on the same rows, with a 95% interval from blocks of time."""

    mean: float
    low: float
    high: float


class BaselineScore(Record):
    name: Literal["persistence", "linear"] | Architecture
    nmse: float
    """In a forecast, one step ahead."""
    nmse_difference: Difference
    model: ModelSummary | None
    """Its settings. Its arrays are not kept."""
