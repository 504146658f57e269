"""The simulator of a fitted state-space model."""

from qrchub_core.arrays import Floats
from qrchub_core.numerics.memo import Memo
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.quantum.circuits.circuit import FeatureMap

_TABLE_BYTES = 2**24


class StateSpaceSimulator(Simulator):
    """Takes the Jacobians of long orbits from each member's polynomial, if that is faster."""

    def __init__(self, feature_map: FeatureMap) -> None:
        super().__init__(feature_map)
        self._polynomials = Memo(_TABLE_BYTES)

    def readout_slopes(self, inputs: Floats, constants: Floats, weights: Floats) -> Floats:
        if not self.prefers_polynomial:
            return super().readout_slopes(inputs, constants, weights)
        given = constants, weights
        return self._polynomials.get(lambda: self.polynomial(*given), *given).jacobians(inputs)
