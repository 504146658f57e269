"""Build the simulating engine for a backend's settings."""

from functools import partial

from qrchub_core.numerics.memo import Memo
from qrchub_core.quantum.backends.density.engine import DensityMatrix
from qrchub_core.quantum.backends.engine import Engine
from qrchub_core.quantum.backends.expanded import ExpandedSimulator
from qrchub_core.quantum.backends.interpolation import Interpolated, is_worth_interpolating
from qrchub_core.quantum.backends.observed import observed
from qrchub_core.quantum.backends.sampled import Sampled
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.circuits.degrees import is_expanded
from qrchub_core.quantum.spec import Backend

# Aer needs seconds for a map, and each trial of a search needs the same map.
_AER_TABLES = Memo(32 * 2**20)


def engine_for(
    backend: Backend, feature_map: FeatureMap, *, seed: int, rows: int, memo: Memo
) -> Engine:
    """Return the engine that simulates a feature map on a backend other than hardware.

    Args:
        backend: The simulator, with any noise and shots.
        feature_map: The circuit and its encoder.
        seed: The seed of the shots.
        rows: About how many circuits each member will run. It decides whether to interpolate.
        memo: The cache for interpolation tables.

    Example:
        engine = engine_for(Backend(shots=1000), feature_map, seed=0, rows=5000, memo=Memo())
    """
    assert not backend.on_hardware
    if feature_map.observables:
        engine = observed(
            feature_map, partial(engine_for, backend, seed=seed, rows=rows, memo=memo)
        )
        # The table gives all bases at once, and its closed loop is compiled.
        tabulate = feature_map.bases > 1 and backend.shots is None
        worthwhile = tabulate and is_worth_interpolating(feature_map, rows)
        return Interpolated(engine, memo) if worthwhile else engine

    def exact(circuit: FeatureMap) -> Engine:
        slow: Engine
        tables = memo
        if backend.name == "aer":
            from qrchub_core.quantum.backends.aer.engine import Aer  # Qiskit is slow to import.

            slow, tables = Aer(circuit, backend.noise, backend.device), _AER_TABLES
        elif backend.noise is None or backend.noise.p == 0:
            return ExpandedSimulator(circuit, memo) if is_expanded(circuit) else Simulator(circuit)
        else:
            slow = DensityMatrix(circuit, backend.noise)
        return Interpolated(slow, tables) if is_worth_interpolating(circuit, rows) else slow

    if backend.shots is None:
        return exact(feature_map)
    shifting = backend.jacobians == "parameter-shift"
    by_angle = exact(feature_map.by_angle()) if shifting else None
    return Sampled(exact(feature_map), backend.shots, seed, by_angle)
