"""A trained ensemble, and the arrays that store it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from qrchub_core import cores
from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.backends.engine import Expansion
from qrchub_core.data.encoding import Delays, Scaling
from qrchub_core.data.series import Series
from qrchub_core.memo import Memo
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.embedding import Rows, embed
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.specs.fitting import ModelSummary

_DECODED_ROWS = 2**14


@dataclass(frozen=True)
class Followed:
    """How the members followed a series."""

    predictions: Floats
    """(members, time, channels): after each row, the guess at the next."""
    states: Floats
    """(members, picks, S): the state after the picked rows."""


@dataclass(frozen=True)
class Model:
    """Its state is the loop's, followed by the last value of each differenced channel."""

    scaling: Scaling
    delays: Delays
    differenced: Flags
    loop: ClosedLoop

    @property
    def channels(self) -> int:
        return len(self.scaling.gain)

    def encode(self, series: Series) -> Rows:
        return embed(series.changes(self.differenced), self.scaling, self.delays)

    def decode(self, points: Floats) -> Floats:
        """The undelayed channels of points (…, D): values or changes, in the data's units."""
        return self.scaling.undo(points[..., : self.channels])

    def driver(self, member: int, memo: Memo) -> Driver:
        return Driver(self.loop.engine, self.loop.alpha[member], self.loop.leak, memo, member)

    def follow(
        self, series: Series, first: int, picks: Sequence[int], memo: Memo, progress: Progress
    ) -> Followed:
        """Each member's guess at the next value from row `first` on, and its picked states."""
        inputs, levels = self.encode(series), series.values[:, self.differenced]
        predictions = np.empty((len(self.loop), len(inputs) - first, self.channels))

        def follow(member: int, _: Progress) -> Floats:
            readout, out = self.loop.member_readout(member), predictions[member]
            states = self.driver(member, memo).follow(inputs, readout, picks, out)
            for rows in cores.spans(len(out), _DECODED_ROWS):
                out[rows] = self.decode(out[rows])
            return np.hstack([states, levels[list(picks)]])

        room = self.loop.engine.room(len(inputs))
        states = np.array(progress.each(follow, range(len(self.loop)), room))
        predictions[..., self.differenced] += levels[first:]
        return Followed(predictions, states)

    def regress(self, series: Series, first: int, memo: Memo, progress: Progress) -> Floats:
        """(members, time, targets), from row `first` on."""
        inputs = self.encode(series)

        def read(member: int, _: Progress) -> Floats:
            return self.driver(member, memo).read(inputs, first, self.loop.member_readout(member))

        return np.array(
            progress.each(read, range(len(self.loop)), self.loop.engine.room(len(inputs)))
        )

    def loop_states(self, states: Floats) -> Floats:
        return states[..., : states.shape[-1] - self.differenced.sum()]

    @np.errstate(over="ignore", invalid="ignore")
    def forecast(
        self, states: Floats, steps: int, members: Ints, *, resumable: bool = False
    ) -> tuple[Floats, Floats]:
        """Values (forecasts, steps, channels) in closed loop, and the states that follow them."""
        orbits, after = self.loop.run(self.loop_states(states), steps, members, resumable=resumable)
        values = self.levelled(self.decode(orbits), states)
        return values, np.hstack([after, values[:, -1, self.differenced]])

    def levelled(self, paths: Floats, states: Floats) -> Floats:
        """Sums the changes in paths (forecasts, steps, channels) up, in place."""
        if count := self.differenced.sum():
            paths[:, 0, self.differenced] += states[:, -count:]
            paths[..., self.differenced] = paths[..., self.differenced].cumsum(axis=1)
        return paths

    def arrays(self, state: Floats | None) -> dict[str, Floats]:
        """`state` is where each member predicts the first row not yet seen, if it forecasts."""
        return {
            "model.alpha": self.loop.alpha,
            "model.weights": self.loop.readout.weights,
            "model.bias": self.loop.readout.bias,
            "model.offset": self.scaling.offset,
            "model.gain": self.scaling.gain,
        } | ({} if state is None else {"model.state": state})

    @classmethod
    def restore(
        cls, summary: ModelSummary, engine: Expansion, array: Callable[[str], Floats]
    ) -> Self:
        readout = Readout(array("model.weights"), array("model.bias"))
        return cls(
            Scaling(array("model.offset"), array("model.gain")),
            Delays(summary.delays, summary.lag),
            np.isin(summary.columns, summary.differenced),
            ClosedLoop(engine, summary.leak, array("model.alpha"), readout),
        )
