"""Where a series comes from. Series are (time, channel)."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    PositiveInt,
    Tag,
    field_validator,
    model_validator,
)

from qrchub_core.specs.base import MAX_INPUTS, Name, Spec
from qrchub_core.systems.equations import SYSTEMS

TimeStep = Annotated[float, Field(ge=1e-15, le=1e15)]
Column = Annotated[
    Annotated[Name, Tag("<name>")] | Annotated[int, Tag("<position>")],
    Discriminator(lambda column: "<name>" if isinstance(column, str) else "<position>"),
]


class _Source(Spec):
    columns: Annotated[list[Column], Field(min_length=1, max_length=MAX_INPUTS)] | None = None
    """The channels to use, by name or by position from 0. Default: every signal."""


class SystemData(_Source):
    """A trajectory integrated from built-in equations by fourth-order Runge-Kutta."""

    system: Literal["lorenz63", "lorenz96", "rossler", "shear_flow"]
    """The built-in system: "lorenz63", "lorenz96", "rossler" or "shear_flow"."""
    parameters: dict[str, float] = Field(default={})
    """By system: sigma, rho, beta; dimension, forcing; a, b, c; reynolds."""
    dt: TimeStep = Field(default_factory=lambda fields: SYSTEMS[fields["system"]].dt)
    """Time between samples. Default: 0.01, but 0.05 for rossler and 0.25 for shear_flow."""
    substeps: int = Field(default=1, ge=1, le=1000)
    """Integration steps for each sample."""
    seed: int = Field(default=0, ge=0, lt=2**53)
    """Picks the initial condition, and the noise."""
    noise: float = Field(default=0, ge=0, le=100)
    """Gaussian observation noise, as a share of each variable's standard deviation."""

    @model_validator(mode="after")
    def _fill_parameters(self) -> Self:
        object.__setattr__(self, "parameters", SYSTEMS[self.system].complete(self.parameters))
        return self


class Recording(_Source):
    dt: TimeStep | None = None
    """Time between samples. Default: from the time column, or else one unit a step."""
    lyapunov_exponent: Annotated[float, Field(ge=1e-15, le=1e15)] | None = None
    """The leading exponent per unit time, if known. Forecasts are then timed in Lyapunov times."""
    subsample: int = Field(default=1, ge=1, le=1_000_000)
    """Use every so many rows. `dt` is that of the rows before this."""
    gaps: Literal["mend", "refuse"] = "mend"
    """With "mend", jobs interpolate short gaps and split the series at longer ones."""
    max_gap: int = Field(default=5, ge=0, le=1000)
    """The most rows in a row to interpolate."""
    outliers: Literal["mend", "keep"] = "mend"
    """With "mend", jobs interpolate isolated values that lie far beyond all the others."""
    run_lengths: Annotated[list[PositiveInt], Field(min_length=1, max_length=100_000)] | None = None
    """If the rows are several independent runs, one after another: how many each has."""
    run_column: Column | None = None
    """Or the column whose value changes from one run to the next."""

    @model_validator(mode="after")
    def _runs_named_once(self) -> Self:
        if self.run_lengths and self.run_column is not None:
            raise ValueError("give run_lengths or run_column, not both")
        return self


class DatasetData(Recording):
    """An uploaded dataset."""

    dataset: Name
    """The id that the upload returned, or the built-in "narma10"."""


def _as_rows(values: Any) -> Any:
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, list) and values and not isinstance(values[0], list | tuple):
        return [[value] for value in values]
    return values


class InlineData(Recording):
    """A series written into the spec."""

    values: Annotated[
        list[Annotated[list[float], Field(fail_fast=True)]],
        Field(min_length=1, fail_fast=True),
        BeforeValidator(_as_rows),
    ]
    """One row of finite numbers for each time step; a flat list is one channel."""

    @field_validator("values")
    @classmethod
    def _rectangular(cls, values: list[list[float]]) -> list[list[float]]:
        width = len(values[0])
        for index, row in enumerate(values):
            if not row:
                raise ValueError(f"row {index} is empty")
            if len(row) != width:
                raise ValueError(f"row {index} has {len(row)} values, but row 0 has {width}")
        return values


def _source_tag(data: Any) -> str | None:
    keys = data if isinstance(data, dict) else getattr(data, "__dict__", ())
    return next((f"<{key}>" for key in ("system", "dataset", "values") if key in keys), None)


Data = Annotated[
    Annotated[SystemData, Tag("<system>")]
    | Annotated[DatasetData, Tag("<dataset>")]
    | Annotated[InlineData, Tag("<values>")],
    Discriminator(
        _source_tag,
        custom_error_type="data_source",
        custom_error_message="No source is named",
    ),
    Field(description='Give {"system": "lorenz63"}, {"dataset": ID} or {"values": [[...], ...]}.'),
]
