"""A trained ensemble, and the arrays that store it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.data.angles import Angles
from qrchub_core.data.embedding import Rows, embed
from qrchub_core.data.encoding import Delays, Scaling
from qrchub_core.data.series import Series
from qrchub_core.errors import DataError
from qrchub_core.learning.intervals import Intervals
from qrchub_core.learning.known import KnownInputs
from qrchub_core.learning.scoring import kept_mean
from qrchub_core.learning.sizes import LOOP_CHUNK_STEPS
from qrchub_core.learning.state_filter import StateFilter
from qrchub_core.learning.summary import ModelSummary
from qrchub_core.numerics import cores
from qrchub_core.numerics.kalman_step import FilterSettings
from qrchub_core.numerics.memo import Memo
from qrchub_core.numerics.progress import Progress
from qrchub_core.numerics.reservoir_map import LoopMap, ReservoirMap
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.confinement import Confinement
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.readout import Readout

_DECODED_ROWS = 2**14


@dataclass(frozen=True)
class OpenLoopRun:
    """The members' predictions and states along a series."""

    predictions: Floats
    """(members, time, channels): after each row, the prediction of the next row."""
    states: Floats
    """(members, picks, S): the state after the picked rows."""


@dataclass(frozen=True)
class Model:
    """A trained ensemble, with the scaling and the delays of its inputs.

    Its state has S components: the closed loop's state, and then the last value of each differenced
    channel. `learning.fit.fit` returns a model, and `predict` applies it to arrays.
    """

    scaling: Scaling
    delays: Delays
    differenced: Flags
    loop: ClosedLoop
    angles: Angles
    filter: StateFilter | None = None
    """If present, it estimates the loop's state, and `scaling` covers all state components."""
    intervals: Intervals | None = None
    has_targets: bool = False
    """Whether the model predicts other columns than it reads, so that it cannot forecast."""
    kept: list[int] | None = None
    """The members that `predict` averages. Default: all."""
    known: KnownInputs | None = None
    """The known columns, up to the row before the one that the model's last state predicts."""

    def driven_by(self, known: KnownInputs) -> Self:
        """Return this model with these known inputs in its closed loop."""
        forcing, readout = known.forcing(self.scaling, self.delays), self.loop.readout
        predicted = np.isin(np.arange(self.loop.inputs), forcing.predicted)
        readout = Readout(readout.weights * predicted, readout.bias * predicted)
        return replace(self, known=known, loop=replace(self.loop, readout=readout, forcing=forcing))

    def given(self, series: Series | None, future: Floats) -> Self:
        """Prepare a model with known columns for `continued`.

        Args:
            series: New data with its known columns, or None to go on from the stored state.
            future: (steps, known columns), from the first row after the data on.
        """
        assert self.known
        known = replace(self.known, series=(series and series.known) or self.known.series)
        return self.driven_by(known.with_values(np.vstack([known.series.values, future])))

    @property
    def loop_scaling(self) -> Scaling:
        """The scaling of the closed loop's orbits, which leave out the known inputs."""
        return self.scaling.head(self.channels) if self.known else self.scaling

    @property
    def channels(self) -> int:
        return len(self.differenced)

    @property
    def observed(self) -> int:
        """The number of leading components of the loop's state that represent the channels."""
        return self.channels + int(self.angles.wrapping.sum())

    def observations(self, series: Series) -> Floats:
        """Return the scaled series, (time, observed), with NaN where a value was interpolated."""
        values = self.angles.expand(series.measured(self.differenced))
        return self.scaling.head(self.observed).apply(values)

    def encode(self, series: Series) -> Rows:
        """Return the reservoir's inputs, (time, D). No row depends on a later one."""
        if self.filter:
            return self.filter.filtered(self.observations(series), series.joins)
        signal = series.changes(self.differenced)
        if self.known and series.known:
            signal = np.hstack([signal, series.known.with_changes(self.known.changing)])
        return embed(signal, self.scaling, self.delays)

    def decode(self, points: Floats) -> Floats:
        """Convert points (…, D) to the channels' values or changes, in the data's units."""
        return self.angles.fold(self.scaling.head(self.observed).undo(points[..., : self.observed]))

    @np.errstate(over="ignore", invalid="ignore")
    def mean(self, values: Floats, members: list[int]) -> Floats:
        """Average values (members, …, channels) over `members`. Angles get a circular mean."""
        return self.angles.fold(kept_mean(self.angles.expand(values), members))

    @np.errstate(over="ignore", invalid="ignore")
    def mean_error(self, values: Floats, truth: Floats) -> Floats:
        """Return the absolute error of the mean of all members' values."""
        mean = self.mean(values, list(range(len(values))))
        return np.asarray(np.abs(self.angles.near(mean, truth) - truth))

    def predict(self, values: ArrayLike, steps: int = 0) -> Floats:
        """Return the kept members' mean prediction.

        Args:
            values: (time, channels) of new data.
            steps: Closed-loop steps to add, in a model that forecasts.

        Returns:
            (time + steps, outputs). Row t holds the next row of the series, or row t's targets.
        """
        if self.known:
            raise DataError("This model has known columns. Apply it with a predict job.")
        rows = np.array(values, np.float64, order="C")
        rows = rows.reshape(len(rows), -1)
        if rows.shape[1] != self.channels or (steps and self.has_targets):
            raise DataError(f"Give {self.channels} columns, and steps only to a forecasting model.")
        series, members = Series(rows, [], None), self.kept or list(range(len(self.loop)))
        with cores.running():
            if self.has_targets:
                return kept_mean(self.regress(series, 0, Memo(), Progress()), members)
            return self.mean(self.continued(series, None, steps, Memo(), Progress())[0], members)

    def continued(
        self,
        series: Series | None,
        state: Floats | None,
        steps: int,
        memo: Memo,
        progress: Progress,
    ) -> tuple[Floats, Floats]:
        """Predict along a series, and then forecast in closed loop.

        Args:
            series: New data, or None to start from `state`.
            state: (members, S), a stored state. It is ignored if there is a series.
            steps: The number of closed-loop steps.
            memo: A cache of features.
            progress: Receives the fraction that is done.

        Returns:
            The predictions (members, rows + steps, channels), and the states at the next row.
            With known columns, that is the first row for which they are not given.
        """
        members, rows = np.arange(len(self.loop)), len(series.values) if series else 0
        predictions = np.empty((len(members), rows + steps, self.channels))
        share, first, stop = rows / (rows + steps), rows, rows + steps
        if series is not None:
            part = progress.part(0, share, "following")
            followed = self.follow(series, self.encode(series), 0, [rows - 1], memo, part)
            predictions[:, :rows] = followed.predictions
            state = followed.states[:, 0]
            if self.known:
                first, stop = first - 1, stop - 1
            else:
                _, state = self.forecast(state, 1, members, resumable=True)
        elif self.known and state is not None:
            state = state.copy()
            self.loop_states(state)[:, -1] = len(self.known.signal) - steps
        assert state is not None
        chunks = cores.spans(stop, LOOP_CHUNK_STEPS, first)
        for chunk, _ in progress.part(share, 1, "forecasting").over(chunks):
            length = chunk.stop - chunk.start
            predictions[:, chunk], state = self.forecast(state, length, members, resumable=True)
        if stop < rows + steps:
            # The last row is predicted, but the state cannot pass it without its known values.
            predictions[:, stop:] = self.forecast(state, 1, members, resumable=True)[0]
        return predictions, state

    def driver(self, member: int, memo: Memo) -> Driver:
        return Driver(self.loop.engine, self.loop.constants[member], self.loop.leak, memo, member)

    def follow(
        self,
        series: Series,
        inputs: Rows,
        first: int,
        picks: Sequence[int],
        memo: Memo,
        progress: Progress,
    ) -> OpenLoopRun:
        """Predict one step ahead from row `first` on, and record the states at the rows `picks`.

        `inputs` is the result of `encode` for the series, or its first rows.
        """
        levels = series.values[: len(inputs), self.differenced]
        predictions = np.empty((len(self.loop), len(inputs) - first, self.observed))

        def follow(member: int, _: Progress) -> Floats:
            readout, out = self.loop.member_readout(member), predictions[member]
            states = self.driver(member, memo).follow(inputs, readout, picks, out)
            if self.filter:
                np.clip(out, self.filter.settings.low, self.filter.settings.high, out=out)
            for rows in cores.spans(len(out), _DECODED_ROWS):
                out[rows, : self.channels] = self.decode(out[rows])
            return self._completed(states, series, np.array(picks, np.int64))

        task_bytes = self.loop.engine.task_bytes(len(inputs))
        states = np.array(progress.each(follow, range(len(self.loop)), task_bytes))
        predictions = predictions[..., : self.channels]
        predictions[..., self.differenced] += levels[first:]
        return OpenLoopRun(predictions, states)

    def states(
        self, series: Series, inputs: Rows, picks: Ints, members: list[int], memo: Memo
    ) -> Floats:
        """Return the states, (members, picks, S), after the rows `picks`, which must ascend."""

        def states(member: int) -> Floats:
            readout = self.loop.member_readout(member)
            own = self.driver(member, memo).states_after(inputs, readout, picks)
            return self._completed(own, series, picks)

        return np.array(cores.each(states, members, self.loop.engine.task_bytes(len(inputs))))

    def _completed(self, states: Floats, series: Series, picks: Ints) -> Floats:
        """Turn the closed loop's states after the rows `picks` into the model's states."""
        levels = series.values[picks][:, self.differenced]
        return np.hstack([self.loop.at_rows(states, picks + 1), levels])

    def regress(self, series: Series, first: int, memo: Memo, progress: Progress) -> Floats:
        """Predict the targets, (members, time, targets), from row `first` on."""
        inputs = self.encode(series)

        def read(member: int, _: Progress) -> Floats:
            return self.driver(member, memo).read(inputs, first, self.loop.member_readout(member))

        task_bytes = self.loop.engine.task_bytes(len(inputs))
        return np.array(progress.each(read, range(len(self.loop)), task_bytes))

    def loop_states(self, states: Floats) -> Floats:
        return states[..., : states.shape[-1] - self.differenced.sum()]

    @np.errstate(over="ignore", invalid="ignore")
    def forecast(
        self, states: Floats, steps: int, members: Ints, *, resumable: bool = False
    ) -> tuple[Floats, Floats]:
        """Run in closed loop. Returns values (forecasts, steps, channels) and the next states."""
        orbits, after = self.loop.run(self.loop_states(states), steps, members, resumable=resumable)
        values = self.undo_differencing(self.decode(orbits), states)
        return values, np.hstack([after, values[:, -1, self.differenced]])

    def undo_differencing(self, paths: Floats, states: Floats) -> Floats:
        """Sum the changes in paths (forecasts, steps, channels) to values, in place."""
        if count := self.differenced.sum():
            paths[:, 0, self.differenced] += states[:, -count:]
            paths[..., self.differenced] = paths[..., self.differenced].cumsum(axis=1)
        return paths

    def arrays(self, state: Floats | None) -> dict[str, Floats]:
        """Return the arrays to store.

        `state` predicts the first unseen row; a regression has none.
        """
        arrays = {
            "model.alpha": self.loop.constants,
            "model.weights": self.loop.readout.weights,
            "model.bias": self.loop.readout.bias,
            "model.offset": self.scaling.offset,
            "model.gain": self.scaling.gain,
            "model.state": state,
            "model.known": self.known.last_rows(self.delays.span + 1) if self.known else None,
            "model.intervals": self.intervals.table if self.intervals else None,
        }
        if self.filter:
            arrays["model.filter.error"] = self.filter.settings.model_error
            arrays["model.filter.noise"] = self.filter.settings.noise
            arrays["model.filter.landmarks"] = self.filter.confinement.landmarks
            arrays["model.filter.extremes"] = self.filter.confinement.extremes
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def restore(
        cls, summary: ModelSummary, engine: ReservoirMap, array: Callable[[str], Floats]
    ) -> Self:
        readout = Readout(array("model.weights"), array("model.bias"))
        model = cls(
            Scaling(array("model.offset"), array("model.gain")),
            Delays(summary.delays, summary.lag),
            np.isin(summary.columns, summary.differenced),
            ClosedLoop(engine, summary.leak, array("model.alpha"), readout),
            Angles.none(len(summary.columns)),
            intervals=Intervals(array("model.intervals")) if summary.lead else None,
            has_targets=bool(summary.targets),
            kept=summary.kept,
        )
        if summary.known:
            recent = Series(np.array(array("model.known")), summary.known, summary.dt)
            changing = np.isin(summary.known, summary.known_changes)
            return model.driven_by(KnownInputs(recent, changing))
        if not summary.filter:
            return model
        for angle in summary.filter.angles:
            place = summary.columns.index(angle.column)
            model.angles.periods[place], model.angles.starts[place] = angle.period, angle.start
        error, noise, *bounds = (
            np.array(array(f"model.filter.{name}"))
            for name in ("error", "noise", "landmarks", "extremes")
        )
        # The filter always runs on the simulator, whichever backend runs the members.
        circuit = summary.reservoir.circuit(summary.inputs)
        assert circuit is not None
        state_filter = StateFilter(
            Simulator(circuit),
            LoopMap(1.0, model.loop.constants[:1], readout.weights[:1], readout.bias[:1]),
            FilterSettings.of(error, noise, summary.input_offset, summary.input_scale),
            Confinement(*bounds),
            summary.filter.warmup_steps,
        )
        loop = replace(model.loop, confinement=state_filter.confinement)
        return replace(model, loop=loop, filter=state_filter)
