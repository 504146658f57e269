"""Upper estimates of the memory that a job takes, in bytes."""

from qrchub_core.planning import sizes
from qrchub_core.planning.shape import Shape
from qrchub_core.specs import ForecastSpec, StabilitySpec
from qrchub_core.specs.forecast import ModelSummary, Split

PROCESS_BYTES = 400 * 2**20
"""Python, the libraries and the compiler."""

_FLOAT = 8
_LANES = 8


def _simulator(features: int, inputs: int, rows: int) -> int:
    """States and snapshots in lanes, a readout for each lane, and blocks of features."""
    return features * (_LANES * (8 + 3 * inputs) + 4 * min(rows, sizes.block_rows(features)))


def features_bytes(rows: int, width: int, qubits: int) -> int:
    features = 1 << qubits
    return _FLOAT * (rows * (features + 4 * width) + _simulator(features, 0, rows))


def trained_bytes(spec: ForecastSpec | StabilitySpec, split: Split, shape: Shape) -> int:
    width, channels = shape.width, len(shape.columns)
    delays = max(sizes.delay_choices(spec.embedding.delays, channels, shape.whole_state))
    is_stability = isinstance(spec, StabilitySpec)
    # A stability job checks its delays against a model with one more.
    inputs = channels * (delays + (is_stability and delays > 1))
    features = 1 << spec.reservoir.qubits_for(channels * delays)
    ensemble = (spec.seeds, features, inputs)
    ridges = len(sizes.AUTO_RIDGES) if spec.ridge == "auto" else 1
    rows = split.washout_steps + split.train_steps + split.test_steps

    side = min(split.train_steps, features + inputs)
    by_svd = ridges > 1 or spec.ridge == 0 or split.train_steps <= features + inputs
    solver = (features + inputs) * side * (5 if by_svd else 3) + by_svd * 5 * side**2
    readouts = 3 * (spec.seeds + ridges) * features * inputs
    validation = 4 * ridges * sizes.MAX_VALIDATION_STEPS * inputs
    series = rows * (2 * width + 5 * inputs)
    forecasts = spec.seeds * (split.test_steps * (inputs + 5 * channels) + 6 * spec.starts * inputs)
    if not is_stability:
        orbits = spec.seeds * sizes.FREE_RUN_STEPS * inputs
    else:
        steps = spec.test_steps
        stored, longest = (steps, steps) if steps != "auto" else sizes.auto_orbit_steps(*ensemble)
        orbits = spec.seeds * inputs * (stored * inputs + 5 * (longest + 2000))
    working = (
        _simulator(features, inputs, max(split.train_steps, split.test_steps))
        + solver
        + readouts
        + validation
    )
    return _FLOAT * (working + series + forecasts + orbits)


def _model(model: ModelSummary, rows: int) -> int:
    features, inputs = 1 << model.qubits, len(model.columns) * model.delays
    return _simulator(features, inputs, rows) + 3 * model.members * features * inputs


def predict_bytes(model: ModelSummary, rows: int, steps: int, width: int) -> int:
    channels = len(model.columns)
    series = rows * (2 * width + 5 * channels * model.delays)
    predictions = (2 * model.members + 2) * (rows + steps) * channels
    return _FLOAT * (_model(model, rows) + series + predictions)


def jacobians_bytes(model: ModelSummary, orbit_steps: int, steps: int) -> int:
    features, inputs = 1 << model.qubits, len(model.columns) * model.delays
    orbit = 2 * model.members * orbit_steps * inputs
    matrices = steps * features * (2 * features + inputs)
    return _FLOAT * (_model(model, 0) + orbit + matrices)
