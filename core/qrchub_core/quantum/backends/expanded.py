"""The state-vector simulator for circuits whose features span few dimensions."""

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.memo import Memo
from qrchub_core.numerics.reservoir_map import LoopMap, ReservoirMap
from qrchub_core.quantum.backends.interpolation import Interpolated
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.quantum.circuits.circuit import FeatureMap


class ExpandedSimulator(Simulator):
    """Runs circuits for the features, and interpolates wherever only a readout of them is needed.

    The cost of a readout then does not grow with the qubits.
    """

    def __init__(self, feature_map: FeatureMap, shared: Memo) -> None:
        super().__init__(feature_map)
        self._expansion = Interpolated(Simulator(feature_map), shared)

    def closed_loop(self, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
        self._expansion.closed_loop(loop, states, members, out)

    def readout_slopes(self, inputs: Floats, constants: Floats, weights: Floats) -> Floats:
        return self._expansion.readout_slopes(inputs, constants, weights)

    def with_readout(self, constants: Floats, weights: Floats) -> ReservoirMap | None:
        return self._expansion.with_readout(constants, weights)

    def span(self, constants: Floats) -> Floats | None:
        return self._expansion.span(constants)
