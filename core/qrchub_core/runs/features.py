"""Run a `features` job."""

import numpy as np

from qrchub_core.compiled.lanes import unset
from qrchub_core.data.encoding import Delays, Scaling
from qrchub_core.data.series import Series
from qrchub_core.planning.layout import sized
from qrchub_core.planning.shape import shape_of
from qrchub_core.planning.split import feature_rows
from qrchub_core.reservoirs.driving import Driver, member_constants
from qrchub_core.reservoirs.embedding import Rows, embed
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.workspace import EnginePlan, Workspace, provenance
from qrchub_core.specs import FeaturesResult, FeaturesSpec
from qrchub_core.specs.reservoir import ReservoirJob


def run(spec: FeaturesSpec, workspace: Workspace) -> Outcome:
    series, angles, driver = driven(spec, workspace, spec.steps, spec.scale)
    values, rows = series.values, len(angles)
    if driver.engine.metered:
        driver.engine.expect(np.asarray(angles), driver.alpha[None], driver.leak)
    progress = workspace.progress.part(0, 1, "driving the reservoir")
    states = unset(rows, driver.features)
    for block, _ in driver.states(angles, np.zeros(driver.features), states):
        progress(block.stop / rows)
    constant = np.flatnonzero(np.ptp(values, axis=0) == 0) if spec.scale else ()
    result = FeaturesResult(
        provenance=provenance(series, spec.seed, members=1),
        warnings=[
            *series.notes,
            *(f"Column {series.columns[i]!r} is constant, and so is its angle." for i in constant),
        ],
        steps=rows,
        qubits=None if spec.reservoir.classical else len(driver.alpha),
        columns=series.columns,
        alpha=[] if spec.reservoir.classical else driver.alpha.tolist(),
        reservoir=spec.reservoir,
    )
    return Outcome(result, {"states": states, **series.data_rows()})


def driven(
    spec: ReservoirJob, workspace: Workspace, steps: int | str, scaled: bool
) -> tuple[Series, Rows, Driver]:
    """At most `steps` rows of a job's series, their angles, and its first member's reservoir."""
    shape = shape_of(spec.data, workspace.context)
    series = workspace.series(spec.data, shape, feature_rows(spec.data, steps, shape))
    series = series.head(steps) if isinstance(steps, int) else series
    values, (rows, inputs) = series.values, series.values.shape
    reservoir = sized(spec, inputs)
    scale = 1.0 if reservoir.input_scale == "auto" else reservoir.input_scale
    start = reservoir.offset_at(scale)
    angles = (
        embed(values, Scaling.fit(values, scale, start), Delays())
        if scaled
        else start + values * scale
    )
    engine = workspace.engine(EnginePlan(reservoir, spec.backend, spec.seed, rows), inputs)
    alpha = member_constants(engine, reservoir, spec.seed, member=0)
    return series, angles, Driver(engine, alpha, reservoir.leak, workspace.memo)
