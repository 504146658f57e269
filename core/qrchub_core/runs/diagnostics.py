"""Run a `diagnostics` job."""

import numpy as np
from scipy import linalg

from qrchub_core.arrays import Floats
from qrchub_core.data.encoding import Delays
from qrchub_core.planning.sizes import AUTO_RIDGES, MAX_VALIDATION_STEPS, washout_for
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.ridge import Factor, Readout
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.features import driven
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import DiagnosticsResult, DiagnosticsSpec
from qrchub_core.streams import Purpose, stream


def run(spec: DiagnosticsSpec, workspace: Workspace) -> Outcome:
    series, angles, driver = driven(spec, workspace, spec.steps, scaled=True)
    washout = min(washout_for(spec.reservoir), len(angles) // 4)
    values = linalg.svdvals(_factor(driver, angles, angles[:, :0], washout).matrix[:, 1:])
    workspace.progress(0.3, "memory")
    memory = _memory(spec, driver, angles)
    warnings = list(series.notes)
    if len(angles) - washout <= driver.features:
        warnings.append("There are fewer rows than features, so the rank is a lower bound.")
    if memory[-1] > 0.01:
        warnings.append("The memory reaches beyond max_delay, so its capacity is a lower bound.")
    result = DiagnosticsResult(
        provenance=provenance(series, spec.seed, members=1),
        warnings=warnings,
        features=driver.features,
        feature_rank=(values > values[0] * driver.features * np.finfo(float).eps).sum(),
        memory_capacity=memory[1:].sum(),
        memory=memory.tolist(),
    )
    return Outcome(result, {"singular_values": values})


def _factor(driver: Driver, inputs: Floats, targets: Floats, washout: int) -> Factor:
    state = np.zeros(driver.features)
    driver.warm_up(inputs[:washout], state)
    blocks = driver.states(inputs[washout:], state)
    return Factor.of(((states, targets[washout:][rows]) for rows, states in blocks), 0 * state)


def _memory(spec: DiagnosticsSpec, driver: Driver, angles: Floats) -> Floats:
    """Jaeger's memory function, for uniform noise over the data's range.

    After the training rows, some choose each delay's ridge, and the last ones score it.
    """
    random, channels = stream(Purpose.MEMORY, spec.seed), angles.shape[1]
    warmup = spec.max_delay + min(washout_for(spec.reservoir), spec.steps)
    noise = random.random((warmup + spec.steps, channels))
    inputs = angles.min(axis=0) + np.ptp(angles, axis=0) * noise
    past = Delays(spec.max_delay + 1).apply(noise)
    first = warmup + spec.steps // 2
    held_out = first + min(spec.steps // 10, MAX_VALIDATION_STEPS)
    each = Readout.stack(_factor(driver, inputs[:first], past, warmup).solve_each(AUTO_RIDGES))
    errors = np.square(driver.read(inputs[:held_out], first, each) - past[first:held_out])
    best, outputs = errors.mean(axis=1).argmin(axis=0), np.arange(past.shape[1])
    readout = Readout(each.weights[best, :, outputs].T, each.bias[best, outputs])
    errors = np.square(driver.read(inputs, held_out, readout) - past[held_out:])
    shares = 1 - errors.mean(axis=0) / past[held_out:].var(axis=0)
    return np.asarray(shares.reshape(-1, channels).mean(axis=1).clip(min=0))
