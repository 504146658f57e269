"""Follow a trained ensemble's orbits until its Lyapunov spectrum is known."""

import math
from dataclasses import replace

import numpy as np

from qrchub_core.arrays import Flags
from qrchub_core.planning.sizes import auto_orbit_steps, covariant_steps
from qrchub_core.progress import Progress
from qrchub_core.runs.contest import Contest
from qrchub_core.runs.following import Tested, kept_members, train_and_follow
from qrchub_core.runs.learner import Learner
from qrchub_core.runs.study import Study
from qrchub_core.runs.workspace import flow_of
from qrchub_core.specs import StabilitySpec, SystemData
from qrchub_core.specs.forecast import MemberStatus
from qrchub_core.specs.reservoir import QasmCircuit
from qrchub_core.stability.lyapunov import Spectrum
from qrchub_core.stability.orbits import TangentOrbits
from qrchub_core.stability.spurious import flag_spurious

_CONTROL_MEMBERS = 3
_CONTROL_STEPS = 15_000
_CONTROL_JITTER = 1e-2


def _settled(
    tested: Tested, count: int, seed: int, steps: int, stored: int = 0, framed: int = 0
) -> TangentOrbits:
    orbits = TangentOrbits(
        tested.trained.model.loop, tested.orbit_starts, count, seed, stored, framed
    )
    orbits.settle(int(np.clip(steps // 10, 200, 2000)))
    return orbits


def follow(
    spec: StabilitySpec, study: Study, tested: Tested, count: int, progress: Progress
) -> tuple[TangentOrbits, list[MemberStatus]]:
    """Orbits of the length asked for, or as long as the tolerance needs."""
    flow = flow_of(spec.data) if isinstance(spec.data, SystemData) else None
    if spec.test_steps == "auto":
        stored, limit = auto_orbit_steps(spec, *tested.trained.model.loop.readout.weights.shape[1:])
        if flow and flow.equations.transient:
            limit = stored  # A longer orbit would turn laminar, as the true ones do.
    else:
        stored = limit = spec.test_steps
    framed = min(limit, covariant_steps(spec.seeds, count)) if spec.covariant_vectors else 0
    steps = max(stored, framed)
    orbits = _settled(tested, count, spec.seed, steps, stored, framed)
    while True:
        done = orbits.steps / limit
        orbits.extend_to(steps, progress.part(done, steps / limit))
        statuses = orbits.statuses(tested.trained.data.attractor)
        if flow and flow.equations.transient:
            for member in kept_members(statuses):
                if flow.escaped(tested.trained.model.decode(orbits.points[member])).any():
                    statuses[member] = "left_attractor"
        kept = kept_members(statuses)
        ratio = shortfall(spec, orbits.spectrum(kept, study.dt)) if kept else 0.0
        if ratio <= 1 or steps >= limit:
            return orbits, statuses
        steps = min(limit, math.ceil(steps * max(1.5, 1.1 * min(ratio, 100) ** 2)))


def shortfall(spec: StabilitySpec, spectrum: Spectrum) -> float:
    """The leading exponent's error in time, over the error wanted."""
    # Without chaos the leading exponent is 0, and the next one sets the scale.
    scale = np.abs(spectrum.exponents[:2]) * [1, 0.1][: len(spectrum.exponents)]
    return float(spectrum.time_errors[0] / (spec.tolerance * max(scale.max(), 1e-300)))


def spurious_by_delays(
    spec: StabilitySpec,
    contest: Contest,
    spectrum: Spectrum,
    steps: int,
    progress: Progress,
) -> Flags:
    """Compare with a control that has one more delay and more jitter."""
    study, design = contest.study, contest.own.design
    jitter = max(design.jitter, min(10 * design.jitter, _CONTROL_JITTER))
    # A circuit of the user's own, or a measured map, has no room for another delay.
    full = isinstance(spec.reservoir.feature_map, QasmCircuit) or spec.backend.on_hardware
    delays = design.delays + (not full)
    fewer = spec.model_copy(update={"seeds": min(spec.seeds, _CONTROL_MEMBERS)})
    changed = replace(design, delays=delays, jitter=jitter)
    entrant = replace(contest.own, learner=Learner(study, fewer), design=changed)
    control = train_and_follow(contest, entrant, progress.part(0, 0.6))
    steps = min(steps, _CONTROL_STEPS)
    orbits = _settled(control, len(spectrum.exponents), spec.seed, steps)
    orbits.extend_to(steps, progress.part(0.6, 1))
    kept = kept_members(orbits.statuses(control.trained.data.attractor))
    other = orbits.spectrum(kept, study.dt) if kept else None
    return flag_spurious(spectrum, other, len(study.series.columns))
