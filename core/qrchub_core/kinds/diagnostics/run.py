"""Run a `diagnostics` job."""

import math

import numpy as np
from scipy import linalg

from qrchub_core.arrays import Floats
from qrchub_core.data.embedding import Rows
from qrchub_core.kinds.diagnostics.plan import DiagnosticsPlan
from qrchub_core.kinds.diagnostics.spec import DiagnosticsResult, DiagnosticsSpec
from qrchub_core.learning.held_out import held_out_errors
from qrchub_core.learning.memory_function import FORGOTTEN, memory_function, past_values
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.sizes import MAX_VALIDATION_STEPS, Parts
from qrchub_core.numerics.statistics import numerical_rank
from qrchub_core.numerics.streams import Purpose, stream
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.forgetting import measured_washout, washout_warnings
from qrchub_core.reservoirs.shot_noise import ShotNoise, outputs, shot_noise
from qrchub_core.reservoirs.span import Span
from qrchub_core.runs.kind import provenance
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.series.fitting import first_member
from qrchub_core.runs.workspace import Workspace


def run(plan: DiagnosticsPlan, workspace: Workspace) -> Outcome:
    spec = plan.spec
    series, angles, driver = first_member(plan, workspace, scaled=True)
    constants = driver.constants[None]
    needed = measured_washout(plan.reservoir, angles.shape[1], driver.engine, constants)
    washout = min(needed, len(angles) // 4)
    noise, inputs = _noise(spec, angles, plan.noise_rows(needed))
    if driver.engine.uses_qpu_time:
        driver.engine.prefetch(np.vstack([np.asarray(angles), inputs]), constants, driver.leak)
    values = _singular_values(Span(driver).driver, angles, washout)
    # Directions that hold only rounding errors are left out.
    values = np.pad(values, (0, min(len(angles) - washout, driver.features) - len(values)))
    rank, capacity = numerical_rank(values, driver.features), None
    if shots := shot_noise(plan.reservoir, spec.backend.shots, driver, angles):
        ratios = _signal_to_noise(shots, driver, angles, washout)
        rank, capacity = len(ratios), (ratios / (1 + ratios)).sum()
    workspace.progress(0.3, "memory")
    memory = _memory(plan, driver, noise, inputs)
    warnings = list(series.notes)
    if driver.engine.memory:
        warnings += washout_warnings(needed, washout)
    if len(angles) - washout <= driver.features:
        warnings.append("There are fewer rows than features, so the rank is a lower bound.")
    if shots and shots.is_bound:
        warnings.append(
            "A device gives only a bound on the shot noise of observables, so the rank and the "
            "expressive capacity are lower bounds."
        )
    if memory[-1] > FORGOTTEN:
        warnings.append("The memory reaches beyond max_delay, so its capacity is a lower bound.")
    result = DiagnosticsResult(
        provenance=provenance(series.values, spec.seed, members=1),
        warnings=warnings,
        features=driver.features,
        feature_rank=rank,
        expressive_capacity=capacity,
        memory_capacity=memory[1:].sum(),
        memory=memory.tolist(),
    )
    return Outcome(result, {"singular_values": values})


def _singular_values(driver: Driver, angles: Rows, washout: int) -> Floats:
    driver.warm_up(angles[:washout], state := driver.engine.initial_state())
    blocks = ((states, states[:, :0]) for _, states in driver.states(angles[washout:], state))
    return np.asarray(linalg.svdvals(Factor.of(blocks, np.zeros(driver.features)).matrix[:, 1:]))


def _signal_to_noise(shots: ShotNoise, driver: Driver, angles: Rows, washout: int) -> Floats:
    blocks = ((block, block[:, :0]) for block in outputs(driver, angles, washout))
    factor = Factor.of(blocks, np.zeros(driver.features))
    rows, means = len(angles) - washout, factor.feature_means
    uncentred = np.vstack([math.sqrt(rows) * means, factor.centred[0]])
    return shots.signal_to_noise(uncentred, means, rows)


def _noise(spec: DiagnosticsSpec, angles: Rows, rows: int) -> tuple[Floats, Floats]:
    """Return uniform noise on [0, 1], and the same noise over the data's range."""
    noise = stream(Purpose.MEMORY, spec.seed).random((rows, angles.shape[1]))
    low, span = np.array([(column.min(), np.ptp(column)) for column in angles.T]).T
    inputs = span * noise
    inputs += low
    return noise, inputs


def _memory(plan: DiagnosticsPlan, driver: Driver, noise: Floats, inputs: Floats) -> Floats:
    """Return Jaeger's memory function.

    The noise is split into rows that train, rows that choose each delay's ridge, and rows that
    score.
    """
    spec, longest = plan.spec, plan.longest_delay
    warmup, channels = len(noise) - spec.steps, noise.shape[1]
    first = warmup + spec.steps // 2
    parts = Parts(warmup, first, first + min(spec.steps // 10, MAX_VALIDATION_STEPS), len(noise))
    errors = held_out_errors(driver, inputs, past_values(noise, longest), parts).test
    return np.pad(memory_function(errors, channels), (0, spec.max_delay - longest))
