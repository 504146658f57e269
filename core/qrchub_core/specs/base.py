"""What all specs and results have in common."""

from typing import Annotated, Any, ClassVar, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

MAX_STEPS = 20_000_000
MAX_QUBITS = 24
MAX_INPUTS = 256

T = TypeVar("T")


def _auto_or_value(value: Any) -> str:
    return "<auto>" if value == "auto" else "<value>"


# Tagged, so that a bad value gives one error instead of one for each side of the union.
OrAuto: TypeAlias = Annotated[
    Annotated[T, Tag("<value>")] | Annotated[Literal["auto"], Tag("<auto>")],
    Discriminator(_auto_or_value),
]

Name = Annotated[str, Field(min_length=1, max_length=200)]

# Building every model as it is imported would take longer than most commands do.
_COMMON = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Spec(BaseModel):
    """Immutable settings. Unknown fields are refused, so that a typo cannot pass for a default."""

    model_config = _COMMON | ConfigDict(extra="forbid", allow_inf_nan=False)


class Record(BaseModel):
    """A part of a result. In JSON, infinities and NaN are strings such as "-Infinity"."""

    model_config = _COMMON | ConfigDict(ser_json_inf_nan="strings")


class Provenance(Record):
    """What it takes, besides the spec, to repeat a result."""

    version: str
    """The version of qrchub that computed it."""
    data_sha256: str | None = None
    """SHA-256 of the series used, as little-endian float64 in row order."""
    seeds: list[tuple[int, int]] = []
    """For each member, the (seed, member) key of its random stream."""


class HardwareUse(Record):
    """What ran on a quantum device, and what did not."""

    summary: str
    route: Literal["map", "live"]
    devices: list[str]
    remote_jobs: list[int]
    """The numbers, in the job's `remote_jobs`, of those whose counts this result rests on."""
    distance_from_ideal: float | None
    """The mean total variation distance between measured and noiseless outcomes, from 0 to 1.
    Shot noise is part of it."""


class Result(Record):
    """The part of a job's outcome that is not an array."""

    provenance: Provenance
    warnings: list[str] = []
    """What to know before quoting the numbers."""
    hardware: HardwareUse | None = None
    """Null if everything was simulated."""

    def _repr_html_(self) -> str:
        from qrchub_core.summaries.markup import fragment, section_of  # It imports every kind.

        return fragment(section_of(self))


class KindSpec(Spec):
    """The spec of one job kind."""

    result_type: ClassVar[type[Result]]
