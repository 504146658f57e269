"""The interface of a job kind, and the registry of kinds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, Union

from pydantic import Field, JsonValue

from qrchub_core import __version__
from qrchub_core.registry import Deferred, Registry
from qrchub_core.schema import Record, Spec, field_names

if TYPE_CHECKING:
    from qrchub_core.arrays import Floats


class Provenance(Record):
    """The information that is needed, besides the spec, to repeat a result."""

    version: str
    """The version of qrchub that computed it."""
    data_sha256: str | None = None
    """The SHA-256 of the series used, as little-endian float64 in row order."""
    seeds: list[tuple[int, int]] = Field(default=[])
    """For each member, the (seed, member) key of its random stream."""


class MeasuredCircuits(Record):
    """The circuits that were measured for one purpose."""

    purpose: str
    circuits: int
    reused_circuits: int
    least_shots: int
    most_shots: int
    """The range of the shots per circuit, as found in the counts."""
    key: str
    """Results with the same key and purpose, such as points of a sweep, ran the same circuits."""


class DeviceCheck(Record):
    """Whether the counts carry the circuits' signal, in the worst member. Each `ideal_` figure is
    that of the noiseless circuit, with the same shots."""

    passed: bool | None
    """Null if there are too few circuits or shots to tell."""
    reason: str | None
    """Why the device failed."""
    directions: int
    """The number of directions in which the outcomes vary with the input, above shot noise."""
    ideal_directions: int
    error: float | None
    """The NMSE on fresh circuits of a test readout, which is trained to recover the noiseless
    probabilities from these directions. 1 is no better than their mean."""
    ideal_error: float | None
    model_error: float | None = None
    """On the route "map": the NMSE of the model's own readout if a fresh circuit replaces the
    interpolant, before any leak. It is the median over the members."""
    ideal_model_error: float | None = None


class HardwareUse(Record):
    """What ran on a quantum device, and what did not."""

    summary: str
    route: Literal["map", "live"]
    devices: list[str]
    remote_jobs: list[int]
    """The numbers, in the job's `remote_jobs`, of the remote jobs whose counts this result uses."""
    distance_from_ideal: float | None
    """The mean total variation distance between measured and noiseless outcomes, from 0 to 1. It
    includes shot noise."""
    measured: list[MeasuredCircuits] = Field(default=[])
    check: DeviceCheck | None = None
    """It is null in older results."""

    @property
    def failed(self) -> bool:
        return self.check is not None and self.check.passed is False

    @property
    def relies_on_noise(self) -> bool:
        """Whether the model's readout works only on the very counts that it was trained on."""
        return self.check is not None and (self.check.model_error or 0) >= 1


class Result(Record):
    """The part of a job's outcome that is not an array."""

    provenance: Provenance
    warnings: list[str] = Field(default=[])
    """The cautions to read before the numbers are quoted."""
    hardware: HardwareUse | None = None
    """Null if everything was simulated."""

    @property
    def device_failed(self) -> bool:
        """Whether it rests on a device that failed its check, and so makes no claim."""
        return self.hardware is not None and self.hardware.failed

    def undetermined(self, reason: str, advice: str) -> Self:
        """Return this result without its statements about the system that the data came from."""
        return self

    def report_type(self) -> Any:
        """Return the subclass of `Report` that presents this result."""
        if self.device_failed:
            return _imported("qrchub_core.runs.report:FailedCheckReport")
        return KINDS[kind_name(type(self))].load("report")

    def _repr_html_(self) -> str:
        html: str = self.report_type()(self).html()
        return html


class KindSpec(Spec):
    """The spec of one job kind."""

    result_type: ClassVar[type[Result]]
    other_result_types: ClassVar[tuple[type[Result], ...]] = ()
    """Further result classes. Stored results are told apart by their fields, which must differ."""

    kind: str
    data_forms: ClassVar[frozenset[str]] = frozenset()
    """The forms of its `data`: "series", "samples" or both. The SDK uploads arrays in that form."""
    shared_fields: ClassVar[frozenset[str]] = frozenset()
    """The dotted fields that do not affect the circuits. A sweep over them runs the circuits
    once."""
    base_prefix: ClassVar[str] = ""
    """What precedes the dotted name of a point's field in this spec."""

    @property
    def point_count(self) -> int:
        """The number of jobs that this one counts as in the queue."""
        return 1

    def for_grid(self, grid: Mapping[str, list[JsonValue]]) -> Self:
        """Return this spec as the base of a sweep, with any defaults that all points must share."""
        return self


@dataclass(frozen=True)
class Kind:
    """One kind of job: its spec, plan, run function and report.

    A kind has its own folder in `kinds`, and a line in `REGISTERED`. Each part is an object, or its
    location as "module:name". A module name without dots is in the spec's folder. Parts are
    imported on first use, so that specs load without kernels or figures.

    Example:
        KIND = Kind(ForecastSpec, "plan:ForecastPlan", "run:run", "report:ForecastReport")
    """

    spec: type[KindSpec]
    plan: str | Callable[..., Any] | None
    """A subclass of `Plan`, which checks the spec and derives its sizes before the run."""
    run: str | Callable[..., Any] | None
    """The function `run(plan, workspace) -> Outcome`. None if the kind cannot be submitted."""
    report: str | type
    """A subclass of `Report`, which presents the result in words, tables and figures."""
    sweepable: bool = True
    """Whether the kind can be the base of a sweep."""
    offer: str | None = None
    """The label of the page's button that starts such a job on a new dataset."""

    @property
    def result_types(self) -> tuple[type[Result], ...]:
        return self.spec.result_type, *self.spec.other_result_types

    def parse_result(self, document: Any) -> Result:
        """Restore a stored result, as the class that matches most fields. The first wins a tie."""
        names = set(field_names(document))
        closest = min(self.result_types, key=lambda each: len(names - each.model_fields.keys()))
        return closest.model_validate(document)

    def load(self, part: Literal["plan", "run", "report"]) -> Any:
        place, package = getattr(self, part), self.spec.__module__.rpartition(".")[0]
        if not isinstance(place, str):
            return place
        return _imported(place if "." in place else f"{package}.{place}")


_imported = cache(resolve_name)
KINDS: Registry[Kind] = Registry("qrchub_core.kinds")


def submittable(in_sweep: bool = False) -> dict[str, type[KindSpec]]:
    """Return the spec class of each kind that can be submitted, or that can be swept."""
    kinds = ((name, kind) for name, kind in KINDS.items() if kind.run)
    return {name: kind.spec for name, kind in kinds if kind.sweepable or not in_sweep}


def _spec_union(in_sweep: bool) -> Any:
    return Annotated[Union[*submittable(in_sweep).values()], Field(discriminator="kind")]


JobSpec = Annotated[KindSpec, Deferred(partial(_spec_union, False))]
SingleSpec = Annotated[KindSpec, Deferred(partial(_spec_union, True))]


@cache
def kind_name(result_type: type[Result]) -> str:
    return next(name for name, kind in KINDS.items() if result_type in kind.result_types)


def provenance(values: "Floats | None" = None, seed: int = 0, members: int = 0) -> Provenance:
    from qrchub_core.numerics.memo import digest  # It would load NumPy into every command.

    return Provenance(
        version=__version__,
        data_sha256=None if values is None else digest(values),
        seeds=[(seed, member) for member in range(members)],
    )
