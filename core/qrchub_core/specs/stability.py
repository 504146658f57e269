"""The `stability` kind."""

from typing import Annotated, Literal

from pydantic import Field

from qrchub_core.specs.base import MAX_INPUTS, OrAuto, Record
from qrchub_core.specs.forecast import ForecastResult, Steps, TrainedJob


class ReferenceSpectrum(Record):
    """The true spectrum, from the system's equations."""

    exponents: list[float]
    errors: list[float]
    kaplan_yorke: float | None


class Verdict(Record):
    """Generalised synchronisation, by Table 1 of Ahmed, Tennie and Magri (2025)."""

    condition: Literal["i", "ii", "iii"] | None
    """i: none. ii: not differentiable. iii: differentiable. Null when λ* is unknown."""
    summary: str
    lambda_star: float | None
    """The most negative exponent of the driving system."""
    lambda_star_source: Literal["user", "equations", "model"] | None


class StabilityResult(ForecastResult):
    """All of `forecast`, with arrays `orbit`, `jacobians`, `convergence` and `member_exponents`.

    Exponents are per unit time. Lists of them are empty when no member stayed on the attractor.
    """

    exponents: list[float]
    """The system's Lyapunov exponents, from the closed-loop map: the kept members' mean."""
    exponent_errors: list[float]
    """Standard errors: the larger of that over blocks of time and that over members."""
    exponent_spread: list[float] | None
    """Standard deviations over members."""
    spurious: list[bool]
    """For each exponent, whether it is an artefact of delay coordinates."""
    kaplan_yorke: float | None
    """Null while the sum of the genuine exponents is still positive."""
    kaplan_yorke_error: float | None
    reservoir_exponents: list[float]
    """The leading exponents in reservoir space, which the paper reports."""
    conditional_exponents: list[float]
    max_cle: float
    """The largest conditional exponent; minus infinity at leak 1."""
    verdict: Verdict
    reference: ReferenceSpectrum | None
    orbit_steps: int
    """Closed-loop steps that each member's exponents average over."""
    stored_steps: int
    """How many of them `orbit` and `jacobians` hold: all, unless `test_steps` is "auto"."""


class StabilitySettings(TrainedJob):
    """The fields that `stability` and `cle_sweep` share."""

    test_steps: OrAuto[Steps] = "auto"
    """Closed-loop steps to average over; "auto" goes on until `tolerance` is met."""
    tolerance: float = Field(default=0.01, ge=1e-6, le=1)
    """The standard error to reach, as a share of the leading exponent."""
    exponent_count: Annotated[int, Field(ge=1, le=MAX_INPUTS)] | None = None
    """How many leading exponents to compute. Default: all."""
    lambda_star: Annotated[float, Field(lt=0)] | None = None
    """The driving system's most negative exponent, if known, for the verdict."""


class StabilitySpec(StabilitySettings):
    """Infer a series' Jacobians and Lyapunov spectrum, and judge synchronisation."""

    result_type = StabilityResult

    kind: Literal["stability"] = "stability"
