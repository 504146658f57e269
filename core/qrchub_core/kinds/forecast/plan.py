"""The plan of a `forecast` job."""

import math
from typing import TypeVar

import numpy as np

from qrchub_core.arrays import Ints
from qrchub_core.data.columns import column_position
from qrchub_core.errors import SpecError
from qrchub_core.kinds.forecast.spec import Events, TrainedJob
from qrchub_core.learning.settings import ModelSettings, Split
from qrchub_core.learning.sizes import CALIBRATION_MEMBERS, FREE_RUN_STEPS, linear_delays
from qrchub_core.numerics.work import Work
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.circuits.degrees import point_count
from qrchub_core.quantum.spec import Backend
from qrchub_core.reporting.wording import counted
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.series.plan import FittedPlan
from qrchub_core.runs.stages import HardwarePlan, Stage
from qrchub_core.schema import Parameters

T = TypeVar("T", bound=TrainedJob, covariant=True)
_AUTO_LIVE_HORIZON = 20
_TYPICAL_HORIZON = 5000
_TYPICAL_VALID_STEPS = 500
"""A forecast stops once it is no longer valid."""
_SCORING = frozenset({"threshold", *(f"events.{name}" for name in Events.model_fields)})


class ForecastPlan(FittedPlan[T]):
    may_filter = True

    def __init__(self, spec: T, catalog: CachingCatalog) -> None:
        super().__init__(spec, catalog)
        self.event_column: str | None = None
        """The column that defines events. It is None for the energy, or if there are no events."""
        columns = self.shape.columns[: self.shape.channels - self.shape.known]
        if spec.events and (spec.events.of != "energy" or "energy" in columns):
            self.event_column = columns[column_position(spec.events.of, columns, "events.of")]
        if spec.horizon_steps != "auto" and spec.horizon_steps > (steps := self.split.test_steps):
            message = f"It exceeds the {steps} test steps. Lower it, or raise test_steps."
            raise SpecError.at("horizon_steps", message)

    def result_bytes(self) -> int:
        spec = self.spec
        return super().result_bytes() + 2**10 * (40 + spec.seeds + 8 * len(spec.baselines))

    def work(self) -> list[Work]:
        """The phases are choosing the settings, training, forecasting and calibrating."""
        choosing, training, forecasting = super().work()
        spec, fits, horizon = self.spec, self.fits(), self.spec.horizon_steps
        if horizon == "auto":
            horizon = min(self.split.test_steps // 2, _TYPICAL_HORIZON)
        for fit in fits:
            loop, seeds = fit.member.closed_loop, fit.settings.seeds
            forecasting += loop(min(horizon, _TYPICAL_VALID_STEPS), seeds * spec.starts)
            forecasting += loop(horizon + FREE_RUN_STEPS, seeds)
        # On the training and the test set, hundreds of forecasts start, and two dozen go on.
        loop, members = fits[0].member.closed_loop, min(spec.seeds, CALIBRATION_MEMBERS)
        calibrating = 2 * (loop(min(horizon, 128), 120 * members) + loop(horizon, 12 * members))
        return [choosing, training, forecasting, calibrating]

    def measurements(self, backend: Backend) -> HardwarePlan:
        spec, split = self.spec, self.exact_split()
        if spec.known:
            raise SpecError.at("known", "A model with known columns can only be simulated.")
        circuit, delays, resolved = self.delayed_circuit()
        if self._takes_map(backend.route, cheaper=(point_count(circuit) or math.inf) <= split.rows):
            self._test_rows_left(split, split.washout_steps)
            return self.measure_map(circuit, spec.seeds, resolved)
        return self._live(circuit, split, delays, resolved)

    def _takes_map(self, route: str, cheaper: bool) -> bool:
        return route == "map" or (route == "auto" and cheaper)

    def _ensemble_bytes(self, settings: ModelSettings, starts: int = 0) -> int:
        return super()._ensemble_bytes(settings, self.spec.starts)

    def _live(
        self, circuit: FeatureMap, split: Split, delays: int, resolved: Parameters
    ) -> HardwarePlan:
        spec, members = self.spec, self.spec.seeds
        resolved |= self.live_settings(delays)
        rows_left = self._test_rows_left(split, self._longest_warmup(split, delays))
        if (horizon := spec.horizon_steps) == "auto":
            horizon = int(np.clip(rows_left.max() // 2, 1, _AUTO_LIVE_HORIZON))
            resolved["horizon_steps"] = horizon
        if (starts := min(spec.starts, int((rows_left >= horizon).sum()))) < spec.starts:
            # Fix the number, because the run may have a shorter warm-up and so more rows than
            # estimated.
            resolved["starts"] = starts
        origin = {name: v for name, v in self.origin().items() if name not in _SCORING}
        for baseline, dumped in zip(spec.baselines, origin.get("baselines", []), strict=True):
            dumped["reservoir"] = baseline.reservoir.identity()
        origin["split"] = split
        of_series = {name: value for name, value in origin.items() if name != "baselines"}
        # The first step of a forecast comes with the series.
        size = members * starts, horizon - 1
        stages = [
            self.measure_series(circuit, split.rows, members, of_series),
            Stage.of("the closed loop", spec.backend, circuit, *size, origin),
        ]
        return HardwarePlan(spec, "live", [s for s in stages if s.rounds], members, resolved)

    def _test_rows_left(self, split: Split, warmup: int) -> Ints:
        rows_left = self.test_rows_left(split, warmup)
        self.check_horizon(int(rows_left.max()))
        return rows_left

    def check_horizon(self, longest: int) -> None:
        if self.spec.horizon_steps != "auto" and self.spec.horizon_steps > longest:
            message = f"The test set's longest segment has {counted(longest, 'row')}. Lower it."
            raise SpecError.at("horizon_steps", message)

    def _longest_warmup(self, split: Split, delays: int) -> int:
        """Return the longest warm-up of a segment in a live job, whatever the baselines choose."""
        shape, lag = self.input.exact_shape(), self.spec.embedding.lag
        searched = min(split.max_span, (shape.longest_segment or 0) // 3)
        spans = [
            (linear_delays(delays, each, shape.channels, shape.whole_state, searched) - 1) * each
            for each in (1, lag if delays > 1 and lag != "auto" else 1)
        ]
        for embedding in (baseline.embedding for baseline in self.baselines):
            copies = 2 if embedding.delays == "auto" else embedding.delays
            spans.append((copies - 1) * (1 if embedding.lag == "auto" else embedding.lag))
            if copies > 1 and "auto" in (embedding.delays, embedding.lag):
                spans.append(searched)
        # A run's first target is its third row, if the series is differenced.
        return max(split.washout_steps, 2) + max(spans)
