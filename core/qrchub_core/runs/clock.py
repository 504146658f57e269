"""The unit that a job's forecasts are timed in."""

from dataclasses import dataclass
from typing import Literal

from qrchub_core.runs.workspace import flow_of
from qrchub_core.specs.data import Data, SystemData
from qrchub_core.systems.reference import true_spectrum

_LEAST_GROWTH_PER_STEP = 1e-4


@dataclass(frozen=True)
class Clock:
    per_step: float
    unit: Literal["lyapunov_times", "time", "steps"]
    exponent: float | None = None
    source: Literal["equations", "user"] | None = None


def clock_of(data: Data, dt: float | None) -> Clock:
    """Lyapunov times where the data is known to be chaotic; else its time, or else steps."""
    step = dt or 1.0
    if isinstance(data, SystemData):
        flow = flow_of(data)
        spectrum = true_spectrum(flow)
        exponent, least = (
            spectrum.exponents[0],
            _LEAST_GROWTH_PER_STEP / flow.equations.typical_step,
        )
        if exponent > max(5 * spectrum.errors[0], least):
            return Clock(step * exponent, "lyapunov_times", float(exponent), "equations")
    elif (given := data.lyapunov_exponent) is not None:
        return Clock(step * given, "lyapunov_times", given, "user")
    return Clock(step, "steps" if dt is None else "time")
