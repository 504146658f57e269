"""Run a `features` job."""

import numpy as np

from qrchub_core.data.encoding import Scaling
from qrchub_core.planning.layout import qubits_for
from qrchub_core.planning.shape import shape_of
from qrchub_core.planning.split import feature_rows
from qrchub_core.reservoirs.driving import Driver, mixing_angles
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.workspace import EnginePlan, Workspace, provenance
from qrchub_core.specs import FeaturesResult, FeaturesSpec


def run(spec: FeaturesSpec, workspace: Workspace) -> Outcome:
    shape, reservoir = shape_of(spec.data, workspace.context), spec.reservoir
    series = workspace.series(spec.data, shape, feature_rows(spec, shape))
    values, (rows, inputs) = series.values, series.values.shape
    scale = 1.0 if reservoir.input_scale == "auto" else reservoir.input_scale
    start = reservoir.offset_at(scale)
    scaling = Scaling.fit(values, scale, start)
    angles = scaling.apply(values) if spec.scale else start + values * scale
    qubits = qubits_for(spec, inputs)
    engine = workspace.engine(EnginePlan(reservoir, spec.backend, spec.seed, rows), qubits, inputs)
    alpha = mixing_angles(reservoir, qubits, spec.seed, member=0)
    driver = Driver(engine, alpha, reservoir.leak, workspace.memo)
    progress = workspace.progress.part(0, 1, "driving the reservoir")
    states = np.empty((rows, driver.features))
    for block_rows, block in driver.states(angles, np.zeros(driver.features)):
        states[block_rows] = block
        progress(block_rows.stop / rows)
    constant = np.flatnonzero(np.ptp(values, axis=0) == 0) if spec.scale else ()
    result = FeaturesResult(
        provenance=provenance(series, spec.seed, members=1),
        warnings=[
            f"Column {series.columns[i]!r} is constant, and so is its angle." for i in constant
        ],
        steps=rows,
        qubits=qubits,
        columns=series.columns,
        alpha=alpha.tolist(),
    )
    return Outcome(result, {"states": states})
