"""A job's series, split into washout, training and test parts."""

import math
from dataclasses import replace

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.data.angles import Angles
from qrchub_core.data.series import LEAST_SCORED, trends, varies
from qrchub_core.errors import DataError, SpecError
from qrchub_core.planning.layout import may_filter
from qrchub_core.planning.shape import event_position, job_shape
from qrchub_core.planning.split import max_span, plan_split
from qrchub_core.reservoirs.design import Design
from qrchub_core.reservoirs.exam import Exam
from qrchub_core.reservoirs.scoring import spread_starts, variances
from qrchub_core.runs.clock import clock_of
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import SystemData
from qrchub_core.specs.fitting import FittedJob, Split
from qrchub_core.specs.forecast import Events, TrainedJob

_HORIZON_LYAPUNOV_TIMES = 50


class Study:
    """`series` holds the inputs, and `truth` what is to be predicted: they, or the targets."""

    def __init__(self, spec: FittedJob, workspace: Workspace, averaged: int = 1) -> None:
        self.spec, self.workspace, self.averaged = spec, workspace, averaged
        self.shape = shape = job_shape(spec, workspace.context)
        planned = sum(dict(plan_split(spec, shape)).values()) if shape.rows is None else 0
        source = workspace.series(spec.data, shape, planned, by_length=True)
        split = plan_split(spec, shape.of_series(source))
        if averaged > 1:
            source = source.averaged(averaged)
            washout, train = split.washout_steps // averaged, split.train_steps // averaged
            test = len(source.values) - washout - train
            split = Split(washout_steps=washout, train_steps=train, test_steps=test)
            unit = shape.dt_unit if shape.dt else "rows"
            self.shape = shape = replace(shape, dt=source.dt, dt_unit=unit)
        self.split = split
        self.test_start = split.washout_steps + split.train_steps
        self.source = source = source.head(self.test_start + split.test_steps)
        self.training_rows = slice(split.washout_steps, self.test_start)
        self.max_span = min(max_span(split), source.longest_run // 3)

        values, targets = np.hsplit(source.values, [shape.channels])
        inputs = replace(source, values=values, columns=source.columns[: shape.channels])
        self.series, constant = inputs.varying(self.training_rows)
        self.targets = source.columns[shape.channels :]
        self.truth = targets if self.targets else self.series.values
        self.differenced = np.zeros(len(self.series.columns), np.bool_)
        if (difference := getattr(spec, "difference", False)) != "auto":
            self.differenced[:] = difference
        elif not isinstance(spec.data, SystemData):
            self.differenced = trends(self.series.values[self.training_rows])
        self.signal = self.series.changes(self.differenced)
        """What the reservoir is fed."""
        training = self.signal[self.training_rows]
        self.extremes = np.array([[column.min(), column.max()] for column in training.T]).T

        self.angles = Angles.none(len(self.differenced))
        if may_filter(spec, shape, split):
            found = Angles.detect(training)
            self.angles = replace(found, periods=found.periods * ~self.differenced)

        self.whole_state = shape.whole_state
        self.is_complete = replace(shape, noisy=False).whole_state
        """Whether the columns are known to be all of the system's variables."""
        self.dt, self.clock = shape.dt or 1.0, clock_of(spec.data, shape.dt)
        self.warnings = list(source.notes)
        self.warnings += [
            f"Column {n!r} is constant in training and is left out." for n in constant
        ]
        moving = varies(targets[self.training_rows])
        self.warnings += [
            f"The target {name!r} is constant in training, so its error means little."
            for name, moves in zip(self.targets, moving, strict=True)
            if not moves
        ]
        if averaged > 1:
            self.warnings.append(
                f"The data is sampled so finely that a step of the model is a mean of {averaged} "
                "rows. Steps and arrays count those; model.dt is their length."
            )
        if difference == "auto" and self.differenced.any():
            self.warnings.append(
                f"The model learns the changes of {', '.join(map(repr, self.trending))}, because "
                "of a trend. Forecasts are summed up again; orbits and Jacobians are not."
            )

    @property
    def trending(self) -> list[str]:
        return [self.series.columns[index] for index in np.flatnonzero(self.differenced)]

    def event_channel(self, events: Events) -> int | None:
        """None for the energy. A position counts the columns that were left out, too."""
        if (position := event_position(events, self.source.columns)) is None:
            return None
        if (name := self.source.columns[position]) not in self.series.columns:
            raise SpecError.at("events.of", f"Column {name!r} is constant in training.")
        return self.series.columns.index(name)

    @property
    def lead(self) -> int:
        """Steps from an input to the row that it predicts."""
        return 0 if self.targets else 1

    @property
    def warmup(self) -> int:
        """The rows that each run spends before its delays begin to fill."""
        return max(self.split.washout_steps, self.lead + bool(self.trending))

    def room(self, span: int, stop: int) -> Ints:
        """`Series.room` before row `stop`, for delays that reach back so far."""
        return self.series.head(stop).room(self.warmup + span, self.lead)

    def untainted(self, room: Ints, first: int, designs: list[Design], least: float) -> Ints:
        """`Series.untainted`, for all of these designs."""
        lags = np.concatenate([design.lag * np.arange(design.delays) for design in designs])
        return self.series.untainted(room, first, lags, 1 + self.lead + bool(self.trending), least)

    def exam(self, designs: list[Design]) -> Exam:
        """One test, on rows that are fair to all the designs."""
        room = self.room(max(design.span for design in designs), len(self.truth))[self.test_start :]
        # On hardware the estimate has counted the starts, and shots drown an interpolation's error.
        if not self.spec.backend.on_hardware:
            room = self.untainted(room, self.test_start, designs, LEAST_SCORED)
        truth, scored = self.truth[self.test_start :], room > 0
        if not scored.any():
            raise DataError(
                "No test row is left after each run's washout and delays. Raise test_steps, or "
                "lower washout_steps or the delays."
            )
        usual = variances(self.truth[self.training_rows])
        fair = truth if scored.all() else truth[scored]
        variance: Floats = np.where(varies(fair), variances(fair), usual)
        filled = np.isin(np.arange(self.test_start, len(self.truth)), self.series.filled)
        if not isinstance(self.spec, TrainedJob):
            return Exam(truth, scored, filled, variance, self.angles, np.empty(0, np.int64), 0, 0)
        horizon = self._horizon(self.spec, int(room.max()))
        starts = spread_starts(room, horizon, self.spec.starts)
        return Exam(
            truth, scored, filled, variance, self.angles, starts, horizon, self.spec.threshold
        )

    def _horizon(self, spec: TrainedJob, longest: int) -> int:
        if spec.horizon_steps == "auto":
            half, most = max(1, longest // 2), _HORIZON_LYAPUNOV_TIMES / self.clock.per_step
            return min(half, math.ceil(most)) if self.clock.exponent else half
        if spec.horizon_steps > longest:
            raise DataError(
                f"The test part's longest unbroken stretch has {longest} rows. Lower horizon_steps."
            )
        return spec.horizon_steps
