"""A trained ensemble, and the arrays that store it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from qrchub_core.arrays import Floats
from qrchub_core.backends.engine import Engine
from qrchub_core.data.encoding import Delays, Scaling
from qrchub_core.memo import Memo
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver, Followed
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.specs.forecast import ModelSummary


@dataclass(frozen=True)
class Model:
    scaling: Scaling
    delays: Delays
    loop: ClosedLoop

    @property
    def channels(self) -> int:
        return len(self.scaling.gain)

    def encode(self, values: Floats) -> Floats:
        return self.delays.apply(self.scaling.apply(values))

    def decode(self, points: Floats) -> Floats:
        """The undelayed channels of points (…, D), in the data's units."""
        return self.scaling.undo(points[..., : self.channels])

    def driver(self, member: int, memo: Memo) -> Driver:
        return Driver(self.loop.engine, self.loop.alpha[member], self.loop.leak, memo, member)

    def follow(
        self, member: int, inputs: Floats, first: int, picks: Sequence[int], memo: Memo
    ) -> Followed:
        readout = self.loop.member_readout(member)
        return self.driver(member, memo).follow(inputs, first, readout, picks)

    def arrays(self, state: Floats) -> dict[str, Floats]:
        """`state`, (members, S), is where each member predicts the first row not yet seen."""
        return {
            "model.alpha": self.loop.alpha,
            "model.weights": self.loop.readout.weights,
            "model.bias": self.loop.readout.bias,
            "model.offset": self.scaling.offset,
            "model.gain": self.scaling.gain,
            "model.state": state,
        }

    @classmethod
    def restore(cls, summary: ModelSummary, engine: Engine, array: Callable[[str], Floats]) -> Self:
        readout = Readout(array("model.weights"), array("model.bias"))
        return cls(
            Scaling(array("model.offset"), array("model.gain")),
            Delays(summary.delays, summary.lag),
            ClosedLoop(engine, summary.leak, array("model.alpha"), readout),
        )
