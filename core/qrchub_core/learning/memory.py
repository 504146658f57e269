"""Upper estimates of the memory that a fit takes, in bytes."""

from qrchub_core.data.embedding import MAX_STORED_INPUTS
from qrchub_core.data.shape import Shape
from qrchub_core.learning.settings import ModelSettings, Split
from qrchub_core.learning.sizes import (
    AUTO_RIDGES,
    FILTER_FIT_BYTES,
    FREE_RUN_STEPS,
    MAX_FILTER_ROWS,
    MAX_HIDDEN_SIZE,
    MAX_SEARCHED_INPUTS,
    MAX_VALIDATION_STEPS,
    MIN_SPAN_SCALE,
    fitted_features,
    is_large,
)
from qrchub_core.learning.summary import ModelSummary
from qrchub_core.numerics.sizes import MEMO_BYTES, block_rows, on_all_cores
from qrchub_core.quantum.spec import Backend
from qrchub_core.reservoirs.family import Reservoir


def dimensions(settings: ModelSettings, shape: Shape) -> tuple[Reservoir, int, int]:
    """Return the largest reservoir that the fit may use, and its inputs and tangent vectors."""
    inputs = settings.most_inputs(shape)
    reservoir, asked = settings.sized(inputs), settings.exponents
    tangents = 0 if asked is None else max(inputs, min(asked, reservoir.feature_count(inputs)))
    return reservoir, inputs, tangents


def member_bytes(settings: ModelSettings, split: Split, shape: Shape) -> int:
    """Estimate the peak memory of training one member."""
    reservoir, inputs, tangents = dimensions(settings, shape)
    features = reservoir.feature_count(inputs)
    fitted = fitted_features(features, reservoir.expansion_size(inputs, settings.backend))
    rows, outputs = split.train_steps, max(inputs, shape.targets)
    side = fitted + inputs if 2 * rows >= fitted else rows
    # Under shots, exponents are checked against a twin that chooses its ridge.
    has_twin = tangents and settings.backend.shots
    ridges = len(AUTO_RIDGES) if settings.ridge == "auto" or has_twin else 1
    copies = 6 if ridges > 1 else 4  # Two factors, and what solving or a band form needs.
    svd = (settings.ridge == 0) * side * (2 * fitted + 5 * side)
    solver = (fitted + inputs) * side * copies + svd
    if ridges > 1 and is_large(fitted, rows):
        solver += fitted * min(rows // 5, MAX_VALIDATION_STEPS)
    if settings.denoising_choices(features):
        # Three factors, two SVDs, the whitening, and a dozen candidates.
        solver, ridges = solver + 14 * (features + outputs) ** 2, len(AUTO_RIDGES)
    candidates = ridges * outputs * (3 * features + 4 * MAX_VALIDATION_STEPS)
    scale = reservoir.input_scale
    narrow = settings.ridge == "auto" if scale == "auto" else scale < MIN_SPAN_SCALE
    longest = max(split.train_steps, split.test_steps)
    if fitted < features and narrow:  # The factor of the features themselves has a low rank.
        solver += 2 * fitted * features * copies
    elif fitted < features:  # Circuits run only to make the table.
        solver, longest = solver + 4 * fitted * min(longest, block_rows(fitted)), fitted
    engine = reservoir.work_floats(inputs, settings.backend, longest, tangents)
    return 8 * (engine + solver + candidates + split.train_steps * inputs)


def filter_bytes(settings: ModelSettings, split: Split, shape: Shape) -> int:
    """Estimate the memory of the search for a state-space model, and of its filtered states."""
    if not settings.may_filter(shape, split):
        return 0
    states = 8 * 5 * split.rows * max(2 * shape.channels, MAX_HIDDEN_SIZE)
    return 4 * FILTER_FIT_BYTES * min(split.rows, MAX_FILTER_ROWS) // MAX_FILTER_ROWS + states


def ensemble_bytes(
    settings: ModelSettings, split: Split, shape: Shape, starts: int, differenced: bool
) -> int:
    """Estimate the memory of one member in training, the series, and the ensemble's forecasts."""
    reservoir, inputs, _ = dimensions(settings, shape)
    features, seeds = reservoir.feature_count(inputs), settings.seeds
    readouts = 3 * seeds * features * max(inputs, shape.targets)
    readouts += _table_floats(reservoir, inputs, settings.backend, seeds)
    # The linear baseline takes delays of its own.
    embedded = inputs if shape.whole_state else max(inputs, MAX_SEARCHED_INPUTS)
    # A recording may have gaps, which need index arrays, and trends, which need copies.
    plain = shape.rows is None and not differenced
    per_row = 2 * shape.width + 8 if plain else 5 * shape.width + 12
    series = max(split.skipped_steps + split.rows, shape.rows or 0) * per_row
    if shape.known:
        # The attractor holds a copy of the inputs, and each forecast gathers its known ones.
        series += split.rows * (2 * inputs + 6 * shape.inputs)
        series += 4 * seeds * max(split.test_steps, FREE_RUN_STEPS) * embedded
    series += 5 * min(split.rows * embedded, MAX_STORED_INPUTS)
    # Outside the fused kernels, each forecast has a copy of its readout.
    copied = (not settings.backend.fused) * features * (inputs + 1)
    state = inputs + reservoir.state_size(inputs) + copied
    forecasts = seeds * (split.test_steps * (inputs + 5 * len(shape.columns)) + 6 * starts * state)
    return member_bytes(settings, split, shape) + 8 * (readouts + series + forecasts)


def model_bytes(model: ModelSummary, rows: int, tangents: int) -> int:
    """Estimate the memory of a stored model that runs `rows` steps."""
    engine = model.reservoir.work_floats(model.inputs, model.backend, rows, tangents)
    readouts = 3 * model.members * model.features * model.inputs
    readouts += _table_floats(model.reservoir, model.inputs, model.backend, model.members)
    return on_all_cores(engine + 2 * rows * model.inputs) + 8 * readouts


def _table_floats(reservoir: Reservoir, inputs: int, backend: Backend, members: int) -> int:
    """Count the members' tables. Those of an expansion are cached, and need copies when made."""
    exact = backend.model_copy(update={"shots": None})
    each = reservoir.expansion_size(inputs, exact) * reservoir.feature_count(inputs)
    cached = min(members * each, MEMO_BYTES // 8) + 3 * each
    return cached + members * reservoir.member_floats(inputs, backend)
