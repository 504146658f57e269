"""The `forecast` kind, and the training settings that `stability` shares."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from qrchub_core.specs.base import MAX_STEPS, OrAuto, Record, Result, Spec
from qrchub_core.specs.reservoir import (
    Architecture,
    Backend,
    FeatureMapChoice,
    Reservoir,
    ReservoirJob,
)

Steps = Annotated[int, Field(ge=2, le=MAX_STEPS)]
MemberStatus = Literal["ok", "diverged", "left_attractor"]


class Embedding(Spec):
    """Delay coordinates: the input is (x[t], x[t − lag], ...), with `delays` copies of x."""

    delays: OrAuto[Annotated[int, Field(ge=1, le=64)]] = "auto"
    """Copies of each channel, so 1 is no embedding; "auto" is chosen on validation data."""
    lag: OrAuto[Annotated[int, Field(ge=1, le=10_000)]] = "auto"
    """Steps between copies; "auto" is chosen on validation data."""
    jitter: OrAuto[Annotated[float, Field(ge=0, le=1)]] = "auto"
    """Noise on the training inputs, as a share of their range; "auto" is 0 without delays."""


class TrainedJob(ReservoirJob):
    """A job that trains an ensemble and scores its forecasts on the test part."""

    embedding: Embedding = Embedding()
    washout_steps: OrAuto[Annotated[int, Field(ge=0, le=MAX_STEPS)]] = "auto"
    """Leading steps that only warm the reservoir up."""
    train_steps: OrAuto[Annotated[int, Field(ge=10, le=MAX_STEPS)]] = "auto"
    """Steps to train on, after the washout; "auto" ends at 80% of a recording."""
    test_steps: OrAuto[Steps] = "auto"
    """Steps to test on, after training; "auto" is the rest of a recording."""
    ridge: OrAuto[Annotated[float, Field(ge=0, le=1e12)]] = "auto"
    """The Tikhonov factor β, or "auto" to choose it for each member on validation data."""
    seeds: int = Field(default=8, ge=1, le=1000)
    """Members of the ensemble, each with its own mixing angles."""
    starts: int = Field(default=32, ge=1, le=10_000)
    """Forecasts for each member, spread evenly over the test part."""
    horizon_steps: OrAuto[Annotated[int, Field(ge=1, le=MAX_STEPS)]] = "auto"
    """The longest forecast; "auto" is half of the test part, at most 50 Lyapunov times."""
    threshold: float = Field(default=0.5, gt=0, le=100)
    """The normalised error at which a forecast stops being valid."""

    @model_validator(mode="after")
    def _average_shots(self) -> Self:
        if self.backend.shots is not None and "leak" not in self.reservoir.model_fields_set:
            object.__setattr__(self, "reservoir", self.reservoir.model_copy(update={"leak": 0.1}))
        return self


class Split(Record):
    """The steps given to each part of the series, in order."""

    washout_steps: int
    train_steps: int
    test_steps: int


class ModelSummary(Record):
    """The settings of a stored model. Its numbers are the arrays named `model.*`."""

    columns: list[str]
    dt: float | None
    architecture: Architecture
    feature_map: FeatureMapChoice
    qubits: int
    leak: float
    uploads: int
    input_scale: float
    input_offset: float
    feedback_gain: float
    delays: int
    lag: int
    jitter: float
    backend: Backend
    seed: int
    members: int
    kept: list[int]
    """The members that predictions average."""

    @property
    def inputs(self) -> int:
        return len(self.columns) * self.delays

    @property
    def reservoir(self) -> Reservoir:
        return Reservoir(**{name: value for name, value in self if name in Reservoir.model_fields})


class Member(Record):
    """One member of the ensemble."""

    status: MemberStatus
    ridge: float
    vpt: float
    """Its mean over the starts."""
    one_step_nmse: float


class Ensemble(Record):
    """How the members fared. Means and spreads cover the kept ones."""

    size: int
    kept: int
    diverged: int
    left_attractor: int
    members: list[Member]


class ValidTime(Record):
    """Valid prediction time: how long a closed-loop forecast stays under the error threshold."""

    mean: float
    median: float
    std: float
    """Over all forecasts."""
    member_std: float | None
    """The spread of the members' means."""
    unit: Literal["lyapunov_times", "time", "steps"]
    mean_steps: float
    threshold: float
    lyapunov_exponent: float | None
    lyapunov_source: Literal["equations", "user"] | None
    starts: int
    """Forecasts for each member."""
    horizon_steps: int
    reached_horizon: int
    """Forecasts still valid at the horizon; with any, the mean is a lower bound."""


class Climate(Record):
    """One channel's long-run statistics: the kept members' free runs against all of the data."""

    column: str
    mean: float
    data_mean: float
    std: float
    data_std: float
    distance: float
    """The Wasserstein distance between the two distributions, over `data_std`."""


class ForecastResult(Result):
    """Arrays: `forecast`, `truth`, `one_step`, `vpt`, `starts` and the model."""

    vpt: ValidTime
    one_step_nmse: float
    """Mean squared error one step ahead over the test part's variance: the members' mean."""
    one_step_nmse_std: float | None
    """Its spread over members."""
    persistence_nmse: float
    """The same score for repeating the last value."""
    climate: list[Climate]
    split: Split
    ensemble: Ensemble
    model: ModelSummary


class ForecastSpec(TrainedJob):
    """Train on a series, forecast in closed loop from many starts, and store the model."""

    result_type = ForecastResult

    kind: Literal["forecast"] = "forecast"
