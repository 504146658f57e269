"""Run a `diagnostics` job."""

import numpy as np
from scipy import linalg

from qrchub_core.arrays import Floats
from qrchub_core.data.encoding import Delays
from qrchub_core.planning.sizes import AUTO_RIDGES, washout_for
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.ridge import Factor
from qrchub_core.reservoirs.training import Trainer, TrainingData
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.features import driven
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import DiagnosticsResult, DiagnosticsSpec
from qrchub_core.streams import Purpose, stream


def run(spec: DiagnosticsSpec, workspace: Workspace) -> Outcome:
    series, angles, driver = driven(spec, workspace, spec.steps, scaled=True)
    washout = min(washout_for(spec.reservoir), len(angles) // 4)
    values = _singular_values(driver, angles, washout)
    memory = _memory(spec, driver, angles, workspace.progress.part(0.3, 1, "memory"))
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


def _singular_values(driver: Driver, angles: Floats, washout: int) -> Floats:
    state = np.zeros(driver.features)
    for _ in driver.states(angles[:washout], state):
        pass
    blocks = ((states, states[:, :0]) for _, states in driver.states(angles[washout:], state))
    return np.asarray(linalg.svdvals(Factor.of(blocks, 0 * state).matrix[:, 1:]))


def _memory(spec: DiagnosticsSpec, driver: Driver, angles: Floats, progress: Progress) -> Floats:
    """Jaeger's memory function, for uniform noise over the data's range, on held-out rows."""
    random, channels = stream(Purpose.MEMORY, spec.seed), angles.shape[1]
    warmup = spec.max_delay + min(washout_for(spec.reservoir), spec.steps)
    noise = random.random((warmup + spec.steps, channels))
    inputs = angles.min(axis=0) + np.ptp(angles, axis=0) * noise
    past, first = Delays(spec.max_delay + 1).apply(noise), warmup + spec.steps // 2
    room = (np.arange(first) >= warmup).astype(np.int64)
    data = TrainingData(inputs[:first], past[:first], room, fed_back=0)
    readout, _ = Trainer(driver, data, data.inputs).fit(AUTO_RIDGES, progress)
    errors = np.square(driver.read(inputs, first, readout) - past[first:]).mean(axis=0)
    shares = 1 - errors / past[first:].var(axis=0)
    return np.asarray(shares.reshape(-1, channels).mean(axis=1).clip(min=0))
