"""The result and the arrays that a run returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from numpy.typing import NDArray

from qrchub_core.arrays import Floats
from qrchub_core.reporting.lazy_array import LazyArrays, in_memory
from qrchub_core.runs.hardware import claims
from qrchub_core.runs.kind import HardwareUse, Result
from qrchub_core.runs.points import Point, UnitResult
from qrchub_core.runs.view import ResultView

MAP_ARRAY = "model.map"
"""The array that holds a model's measured map."""


@dataclass(frozen=True)
class Outcome(ResultView):
    """A result and its arrays, with their `verdict`, tables, figures and report."""

    result: Result
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    remark: str = ""
    """What a list of jobs should say beside the success, such as that some points failed."""

    def on_hardware(self, use: HardwareUse | None, measured: Floats | None = None) -> "Outcome":
        """Return a copy that records the use of hardware. A model keeps its measured map."""
        has_map = measured is not None and "model.alpha" in self.arrays
        kept: dict[str, Any] = {MAP_ARRAY: measured} if has_map else {}
        warnings = [*(claims.warnings(use) if use else ()), *self.result.warnings]
        result = self.result.model_copy(update={"hardware": use, "warnings": warnings})
        if use and use.check and use.failed:
            # The other warnings are about scores that mean nothing now.
            result = result.model_copy(update={"warnings": warnings[:1]})
            result = result.undetermined(
                f"the device's check failed, as {use.check.reason}", claims.advice(use)
            )
        return Outcome(result, {**self.arrays, **kept})

    def _source(self) -> tuple[Result, LazyArrays]:
        return self.result, in_memory(self.arrays)


def points_of(units: Iterable[Outcome]) -> Iterator[Point]:
    """Return the points of these work units' outcomes, in order."""
    return (point for unit in units for point in cast(UnitResult, unit.result).points)
