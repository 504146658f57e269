"""The `tune` kind."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, JsonValue, Tag, model_validator

from qrchub_core.specs.base import Name, Record, Spec
from qrchub_core.specs.fitting import Baseline
from qrchub_core.specs.forecast import ForecastResult, ForecastSpec, TrainedJob
from qrchub_core.specs.reservoir import HARDWARE, QasmCircuit
from qrchub_core.specs.sweep import Parameters, as_list
from qrchub_core.specs.validate import ValidateSpec

MAX_TRIALS = 2000

_CIRCUIT = ("leak", "input_scale", "input_offset", "uploads", "qubits")
_TUNED = {
    "recurrence-free": _CIRCUIT,
    "recurrent": (*_CIRCUIT, "feedback_gain"),
    "esn": ("leak", "input_scale", "feedback_gain"),
    "ngrc": ("degree",),
}


class Span(Spec):
    """All values between two. If both are integers, only the integers."""

    low: int | float
    high: int | float
    log: bool = False
    """Search evenly in the logarithm."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not -1e15 < self.low < self.high < 1e15 or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and with log above 0")
        return self


def _axis_tag(axis: Any) -> str:
    return "<auto>" if isinstance(axis, str) else "<low>" if isinstance(axis, dict | Span) else "<>"


Axis = Annotated[
    Annotated[Literal["auto"], Tag("<auto>")]
    | Annotated[Span, Tag("<low>")]
    | Annotated[
        list[JsonValue], Field(min_length=1, max_length=1000), BeforeValidator(as_list), Tag("<>")
    ],
    Discriminator(_axis_tag),
]


def open_fields(model: Baseline) -> dict[str, Axis]:
    """The fields that are worth searching and that were left out, or left on "auto"."""
    reservoir = model.reservoir
    names = [
        name
        for name in _TUNED[reservoir.architecture]
        if getattr(reservoir, name) == "auto" or name not in reservoir.model_fields_set
    ]
    fixed: tuple[str, ...] = ("qubits",) if reservoir.alpha else ()
    if isinstance(reservoir.feature_map, QasmCircuit):
        fixed = ("qubits", "uploads", "delays")
    found = [f"reservoir.{name}" for name in names]
    found += [f"embedding.{name}" for name, value in model.embedding if value == "auto"]
    return {name: "auto" for name in found if name.split(".")[1] not in fixed}


class Trial(Record):
    """One setting, scored by a `validate` job. It has a score, or a reason why not."""

    model: int
    """0 for the reservoir; its baselines count from 1."""
    parameters: Parameters
    score: float | None = None
    validation_nmse: float | None = None
    ridge: float | None = None
    max_cle: float | None = None
    rejected: str | None = None


class TuneResult(ForecastResult):
    """All of `forecast`, for the best settings."""

    best: ForecastSpec
    trials: list[Trial]


class TuneSpec(TrainedJob):
    """Search settings on validation data, then train with the best and test once."""

    result_type = TuneResult

    kind: Literal["tune"] = "tune"
    search: dict[Name, Axis] = Field(default={}, max_length=16)
    """For dotted field names: a list, {"low": A, "high": B, "log": true}, or "auto" for a range
    that suits the data. Default: the reservoir's and the embedding's fields that are not given."""
    method: Literal["guided", "grid"] = "guided"
    """A "guided" search learns from its trials; a "grid" tries every combination of lists."""
    trials: int = Field(default=96, ge=1, le=MAX_TRIALS)
    """How many settings a guided search tries, unless there are fewer. So does each baseline."""

    def model_post_init(self, _context: object, /) -> None:
        # Before the validators: the leak that they fill in under shots would pass for a given one.
        if not self.search:
            found = open_fields(Baseline(reservoir=self.reservoir, embedding=self.embedding))
            object.__setattr__(self, "search", found)
            self.model_fields_set.add("search")

    @model_validator(mode="after")
    def _simulated(self) -> Self:
        lists = {name: axis for name, axis in self.search.items() if isinstance(axis, list)}
        names = [each.get("name") for each in lists.get("backend", []) if isinstance(each, dict)]
        names += [self.backend.name, *lists.get("backend.name", [])]
        if any(name in HARDWARE for name in names):
            raise ValueError("tune on a simulator with the same shots, then run `best` on hardware")
        return self

    @property
    def base(self) -> ValidateSpec:
        shared = ValidateSpec.model_fields.keys() - {"kind", "seeds"}
        return ValidateSpec(**{name: getattr(self, name) for name in shared})

    @property
    def forecast(self) -> ForecastSpec:
        return ForecastSpec(**{name: getattr(self, name) for name in TrainedJob.model_fields})
