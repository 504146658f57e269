"""Upper estimates of the memory that a job takes, in bytes."""

from qrchub_core.planning import sizes
from qrchub_core.planning.layout import (
    MAX_SEARCHED_INPUTS,
    delay_choices,
    feature_count,
    may_filter,
    sized,
)
from qrchub_core.planning.shape import Shape
from qrchub_core.specs import (
    Backend,
    DiagnosticsSpec,
    Reservoir,
    StabilitySpec,
)
from qrchub_core.specs.fitting import FittedJob, ModelSummary, Split
from qrchub_core.specs.reservoir import ReservoirJob

PROCESS_BYTES = 400 * 2**20
"""Python, the libraries and the compiler."""

_FLOAT = 8
_LANES = 8


def _engine(
    reservoir: Reservoir, backend: Backend, features: int, inputs: int, rows: int, tangents: int
) -> int:
    """States in lanes, the copies that tangents need, a readout a lane, and blocks of features."""
    if reservoir.classical:
        return min(rows, sizes.block_rows(features)) * features * (4 + 3 * tangents)
    is_complex = reservoir.feature_map not in ("fully-connected", "chain")
    rotations = reservoir.upload_count * inputs * (1 + is_complex * inputs)
    copies = 2 + bool(tangents) * (rotations + reservoir.recurrent * features) // 2
    vectors = features * (1 + is_complex) * (copies + 3 * inputs)
    blocks = min(rows, sizes.block_rows(features)) * features * (4 if backend.shots is None else 8)
    if backend.mixed:
        vectors += features**2 * (3 + 2 * tangents)
    if backend.mixed or backend.name != "simulator":
        blocks = 3 * blocks + 8 * sizes.MAX_INTERPOLATION_TABLE
    return _LANES * vectors + blocks


def _on_all_cores(floats: int) -> int:
    """In bytes, for memory of which each core at work takes its own."""
    return _FLOAT * floats + sizes.extra_bytes(_FLOAT * floats)


def loading_bytes(shape: Shape) -> int:
    """A recording is loaded and prepared whole, however few of its rows are used."""
    return _FLOAT * shape.recorded_rows * (2 * shape.width + 3 * len(shape.columns) + 8)


def features_bytes(spec: ReservoirJob, shape: Shape, rows: int) -> int:
    inputs = len(shape.columns)
    features = feature_count(sized(spec, inputs), inputs)
    engine = _engine(spec.reservoir, spec.backend, features, inputs, rows, tangents=0)
    return _FLOAT * rows * (features + 4 * shape.width) + _on_all_cores(engine)


def diagnostics_bytes(spec: DiagnosticsSpec, shape: Shape) -> int:
    outputs = (spec.max_delay + 1) * shape.channels
    size = feature_count(sized(spec, shape.channels), shape.channels) + outputs
    block = sizes.block_rows(size - outputs)
    readouts = 3 * len(sizes.AUTO_RIDGES) * outputs * size
    solver = 8 * size * min(size, spec.steps) + 4 * block * size
    recording = 7 * (shape.rows or spec.steps) * shape.width
    fitting = _FLOAT * (solver + readouts + recording + 4 * block * outputs)
    blocks, summary = spec.steps // (2 * block), sizes.summary_bytes(size - outputs, 1 + size)
    others = min(sizes.extra_bytes(summary), blocks * summary)
    return features_bytes(spec, shape, min(spec.steps, block)) + fitting + others


def trained_bytes(spec: FittedJob, split: Split, shape: Shape) -> int:
    """Baselines are trained one by one, while the job's own ensemble is held."""
    rivals = [_ensemble_bytes(rival, split, shape) for rival in spec.rivals]
    member = max(member_bytes(each, split, shape) for each in [spec, *spec.rivals])
    own = _ensemble_bytes(spec, split, shape)
    return (
        own + max(rivals, default=0) + max(sizes.extra_bytes(member), _filter(spec, split, shape))
    )


def _filter(spec: FittedJob, split: Split, shape: Shape) -> int:
    """The trials of a state-space model, and then its states along the whole series."""
    if not may_filter(spec, shape, split):
        return 0
    rows = split.washout_steps + split.train_steps + split.test_steps
    states = _FLOAT * 5 * rows * max(2 * shape.channels, sizes.MAX_HIDDEN_SIZE)
    return (
        4 * sizes.FILTER_FIT_BYTES * min(rows, sizes.MAX_FILTER_ROWS) // sizes.MAX_FILTER_ROWS
        + states
    )


def member_bytes(spec: FittedJob, split: Split, shape: Shape) -> int:
    """What training one member takes while it lasts, with the largest design."""
    features, inputs, tangents = _dimensions(spec, shape)
    side, outputs = min(split.train_steps, features + inputs), max(inputs, shape.targets)
    ridges = len(sizes.AUTO_RIDGES) if spec.ridge == "auto" else 1
    copies = 6 if ridges > 1 else 3  # A factor, and its band form while that is made.
    solver = (features + inputs) * side * copies + (spec.ridge == 0) * side * (
        2 * features + 5 * side
    )
    candidates = ridges * outputs * (3 * features + 4 * sizes.MAX_VALIDATION_STEPS)
    longest = max(split.train_steps, split.test_steps)
    engine = _engine(spec.reservoir, spec.backend, features, inputs, longest, tangents)
    return _FLOAT * (engine + solver + candidates + split.train_steps * inputs)


def _dimensions(spec: FittedJob, shape: Shape) -> tuple[int, int, int]:
    """The most features, inputs and tangent vectors."""
    inputs = shape.channels * max(delay_choices(spec, shape.channels, shape.whole_state))
    features = feature_count(sized(spec, inputs), inputs)
    if not isinstance(spec, StabilitySpec):
        return features, inputs, 0
    return features, inputs, max(inputs, min(spec.exponent_count or 0, features))


def _ensemble_bytes(spec: FittedJob, split: Split, shape: Shape) -> int:
    (features, inputs, tangents), channels = _dimensions(spec, shape), len(shape.columns)
    rows = split.washout_steps + split.train_steps + split.test_steps
    if isinstance(spec, StabilitySpec):
        orbits = _tangent_orbits(spec, features, inputs, tangents)
    else:
        orbits = spec.seeds * sizes.FREE_RUN_STEPS * inputs * 2
    readouts = 3 * spec.seeds * features * max(inputs, shape.targets)
    # The linear baseline takes delays of its own.
    embedded = inputs if shape.whole_state else max(inputs, MAX_SEARCHED_INPUTS)
    # A recording may have gaps, which take indices, and trends, which take copies.
    plain = shape.rows is None and getattr(spec, "difference", False) is not True
    per_row = 2 * shape.width + 8 if plain else 5 * shape.width + 12
    series = max(rows, shape.rows or 0) * per_row
    series += 5 * min(rows * embedded, sizes.HELD_INPUTS)
    # Outside the fused kernels, each forecast has a copy of its readout.
    fused, starts = spec.backend.fused, getattr(spec, "starts", 0)
    state = inputs + spec.reservoir.recurrent * features + (not fused) * features * (inputs + 1)
    forecasts = spec.seeds * (split.test_steps * (inputs + 5 * channels) + 6 * starts * state)
    return member_bytes(spec, split, shape) + _FLOAT * (readouts + series + forecasts + orbits)


def _tangent_orbits(spec: StabilitySpec, features: int, inputs: int, tangents: int) -> int:
    if spec.test_steps == "auto":
        stored, longest = sizes.auto_orbit_steps(spec, features, inputs)
    else:
        stored = longest = spec.test_steps
    framed = min(longest, sizes.covariant_steps(spec.seeds, tangents)) * spec.covariant_vectors
    matrices = stored * inputs**2 + 5 * framed * tangents**2
    return spec.seeds * (matrices + (longest + 2000) * (2 * inputs + 3 * tangents))


def _model(model: ModelSummary, rows: int, tangents: int) -> int:
    features, inputs = model.features, model.inputs
    engine = _engine(model.reservoir, model.backend, features, inputs, rows, tangents)
    return (
        _on_all_cores(engine + 2 * rows * inputs) + _FLOAT * 3 * model.members * features * inputs
    )


def predict_bytes(model: ModelSummary, rows: int, steps: int, width: int) -> int:
    series = rows * (2 * width + 5 * model.inputs)
    predictions = (2 * model.members + 2) * (rows + steps) * len(model.targets or model.columns)
    return _model(model, rows, tangents=0) + _FLOAT * (series + predictions)


def jacobians_bytes(model: ModelSummary, orbit_steps: int, steps: int) -> int:
    features = model.features
    tangents = model.inputs + model.reservoir.recurrent * features
    orbit = 2 * model.members * orbit_steps * model.inputs
    matrices = (steps + _LANES) * features * (2 * features + 2 * tangents)
    return _model(model, orbit_steps, tangents) + _FLOAT * (orbit + matrices)
