"""Prediction intervals from the errors of earlier forecasts (conformal prediction)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.learning.sizes import INTERVAL_LEADS

LEVEL = 0.9
LEADS = np.array(INTERVAL_LEADS)
_MIN_FORECASTS = 24
_FORECAST_STEPS = 2**12
"""The limit on forecasts times lead time, so that fewer forecasts run to the long leads."""
_CHUNK_STEPS = 256
_LONG_LEAD_MEMBERS = 4
"""With the fewest forecasts, sampling errors are larger than the gain from further members."""
_INDEPENDENT, _LEAST_SHARE, _LARGEST_SHARE = 0.85, 0.6, 2.0
_EXPONENTIAL = 1.25
"""The error of a regular signal grows at most linearly. A higher power is taken as exponential."""
_HUGE = 1e150
_MIN_KNOWN = 9
_UPDATES = 16

Advance = Callable[[Floats, int, Ints], tuple[Floats, Floats]]
"""Takes states, a number of steps and each state's member. Returns values and the next states."""


@dataclass(frozen=True)
class LeadErrors:
    """The errors of forecasts at one lead time."""

    lead: int
    starts: Ints
    sizes: Floats
    """The absolute errors, (forecasts, channels)."""

    def quantile(self, before: float = math.inf) -> Floats:
        """Return the 90% quantile, (channels), of the errors known before a row. 0 if too few."""
        known = self.sizes[self.starts + self.lead <= before]
        if len(known) < min(_MIN_KNOWN, len(self.sizes)):
            return np.zeros(self.sizes.shape[1])
        return np.asarray(np.quantile(known, LEVEL, axis=0, method="weibull"))

    def log_quantile(self) -> Floats:
        return np.asarray(np.log(self.quantile().clip(min=1 / _HUGE)))


@dataclass(frozen=True)
class CalibrationForecasts:
    """Forecasts of a known series by the mean of some members, for calibrating intervals."""

    truth: Floats
    """(rows, channels), with NaN where it was not measured."""
    starts: Ints
    lengths: Ints
    """For each start, the rows that are left in its segment."""
    states: Floats
    """(members, starts, S): each member's state when it predicts the row at each start."""
    members: list[int]
    variance: Floats
    """(channels): the variance of the series, or infinity if the series drifts."""

    def errors(
        self, advance: Advance, mean_error: Callable[[Floats, Floats], Floats], horizon: int
    ) -> list[LeadErrors]:
        """Run the forecasts, and return their errors at each of the `LEADS` that fits the series.

        Args:
            advance: Runs the closed loop.
            mean_error: Takes the members' values and the truth. Returns the error of their mean.
            horizon: The longest lead that is needed.
        """
        running, states, done, found = np.arange(len(self.starts)), self.states, 0, []
        last, independent = np.empty((len(self.members), len(running), len(self.variance))), False
        for lead in LEADS[: np.searchsorted(LEADS, horizon) + 1].tolist():
            usable = np.flatnonzero(self.lengths[running] >= lead)
            if len(usable) < min(_MIN_FORECASTS, len(self.starts)) / 3 or not len(usable):
                break
            wanted = _FORECAST_STEPS // lead
            count = min(len(usable), max(_MIN_FORECASTS, wanted))
            usable = usable[np.linspace(0, len(usable) - 1, count).round().astype(np.int64)]
            members = self.members[: _LONG_LEAD_MEMBERS if wanted < _MIN_FORECASTS else None]
            kept = np.s_[: len(members), usable]
            running, states, last = running[usable], states[kept], last[kept]
            flat = states.reshape(len(members) * count, -1)
            # Once the members are independent draws from the attractor, later ones would be no
            # different.
            while done < lead and not independent:
                steps = min(_CHUNK_STEPS, lead - done)
                values, flat = advance(flat, steps, np.repeat(members, count))
                last, done = values[:, -1].reshape(last.shape), done + steps
                independent = self._are_independent(last)
            states = flat.reshape(states.shape)
            truth = self.truth[self.starts[running] + lead - 1]
            errors = mean_error(last, truth)
            if not (measured := np.isfinite(truth).all(axis=1)).any():
                break
            sizes = np.nan_to_num(errors[measured], nan=_HUGE).clip(max=_HUGE)
            found.append(LeadErrors(lead, self.starts[running][measured], sizes))
        return found

    @np.errstate(all="ignore")
    def _are_independent(self, values: Floats) -> bool:
        """Whether the members' values (members, forecasts, channels) vary as much as the series."""
        if len(values) < 2:
            return False
        shares = np.minimum(values.var(axis=0, ddof=1) / self.variance, _LARGEST_SHARE)
        return bool(shares.mean() > _INDEPENDENT and shares.mean(axis=0).min() > _LEAST_SHARE)


@dataclass(frozen=True)
class Intervals:
    """The half widths of the 90% prediction intervals around the members' mean."""

    table: Floats
    """(leads, channels), at the `LEADS`."""

    @classmethod
    def calibrated(cls, errors: list[LeadErrors], widest: Floats, drifting: Flags) -> Self:
        """Calibrate on the errors at each lead time, and extrapolate beyond the last one.

        Args:
            errors: The errors at the first `LEADS`.
            widest: (channels), the half width for a forecast without skill.
            drifting: (channels), true where there is no such limit.

        Example:
            Intervals.calibrated(errors, spread, trends).around(forecast, leads)
        """
        logs = np.array([each.log_quantile() for each in errors])
        last, earlier = len(logs) - 1, max(0, len(logs) - 5)
        ratio, reach = LEADS[last] / LEADS[earlier], LEADS[last + 1 :, None] / LEADS[last]
        power = (logs[last] - logs[earlier]) / math.log(ratio) if last else np.ones(len(widest))
        growth = np.maximum(power, 0.5 * drifting) * np.log(reach)
        rate = power * math.log(ratio) / (1 - 1 / ratio) if last else 0.0
        growth = np.where(~drifting & (power > _EXPONENTIAL), rate * (reach - 1), growth)
        saturated = np.maximum(np.log(widest), logs[last])
        limit = np.where(drifting, logs[last] + np.log(reach), saturated)
        return cls(np.exp(np.vstack([logs, np.minimum(logs[last] + growth, limit)])))

    def half_widths(self, leads: Ints) -> Floats:
        """Return the half widths, (rows, channels), at the lead times `leads`."""
        logs = [np.interp(leads, LEADS, column) for column in np.log(self.table).T]
        return np.asarray(np.exp(np.column_stack(logs)))

    def around(self, forecast: Floats, leads: Ints) -> Floats:
        """Return the lower and upper ends, (2, rows, channels)."""
        reach = self.half_widths(leads)
        return np.array([forecast - reach, forecast + reach])

    def for_new_data(self, new: list[LeadErrors], fitted: list[LeadErrors], widest: Floats) -> Self:
        """Widen intervals from fitted rows by as much as errors grow on rows that are not fitted.

        Args:
            new: The errors of a model on rows that were left out of its fit.
            fitted: The errors of the same forecasts, after a fit that includes those rows.
            widest: (leads, channels), the half widths beyond which nothing is widened.
        """
        growth = np.zeros(len(self.table))
        for lead, (outside, inside) in enumerate(zip(new, fitted, strict=True)):
            growth[lead] = np.mean(outside.log_quantile() - inside.log_quantile())
        logs = np.log(self.table) + np.maximum.accumulate(growth)[:, None]
        return self.at_least(type(self)(np.exp(np.minimum(logs, np.log(widest)))))

    def at_least(self, other: Self) -> Self:
        return type(self)(np.maximum(self.table, other.table))

    def coverage(self, later: list[LeadErrors]) -> list[float]:
        """Return, for each lead time, the share of later forecasts whose interval holds the truth.

        The series may change. So each interval is widened, if necessary, to cover the later errors
        that were known when its forecast began.
        """
        shares = []
        for errors, row in zip(later, self.table, strict=False):
            count = len(errors.starts)
            blocks = np.array_split(np.arange(count), min(_UPDATES, count))
            inside = [
                errors.sizes[block] <= np.maximum(row, errors.quantile(errors.starts[block[0]]))
                for block in blocks
            ]
            shares.append(float(np.concatenate(inside).mean()))
        return shares
