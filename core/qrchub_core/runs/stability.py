"""Run a `stability` job."""

import math
from dataclasses import replace

import numpy as np

from qrchub_core.arrays import Flags
from qrchub_core.planning.sizes import auto_orbit_steps
from qrchub_core.progress import Progress
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.forecast import kept_members, score
from qrchub_core.runs.study import Study, Trained
from qrchub_core.runs.workspace import Workspace, flow_of
from qrchub_core.specs import StabilityResult, StabilitySpec, SystemData
from qrchub_core.specs.forecast import MemberStatus
from qrchub_core.specs.stability import ReferenceSpectrum
from qrchub_core.stability import lyapunov, synchronisation
from qrchub_core.stability.lyapunov import Spectrum
from qrchub_core.stability.orbits import TangentOrbits
from qrchub_core.stability.spurious import flag_spurious
from qrchub_core.systems.reference import true_spectrum

_CONTROL_MEMBERS = 3
_CONTROL_STEPS = 15_000
_CONTROL_JITTER = 1e-2


def run(spec: StabilitySpec, workspace: Workspace) -> Outcome:
    progress, study = workspace.progress, Study(spec, workspace)
    design = study.choose_design(progress.part(0, 0.2, "choosing settings"))
    trained = study.train(design, spec.seeds, progress.part(0.2, 0.45, "training"))
    size = trained.one_step.shape[2]
    count = min(spec.exponent_count or size, size)
    orbits, statuses = _follow(spec, study, trained, count, progress.part(0.45, 0.8, "Jacobians"))
    forecast, arrays = score(study, trained, statuses, progress.part(0.8, 0.9, "forecasting"))

    kept, warnings = kept_members(statuses), list(forecast.warnings)
    spectrum = orbits.spectrum(kept, study.dt) if kept else None
    exponents = spectrum.exponents if spectrum else np.empty(0)
    errors = spectrum.errors if spectrum else np.empty(0)
    spurious = np.zeros(len(exponents), bool)
    if spectrum is None:
        warnings.append("With no member on the attractor, there is no spectrum. Train for longer.")
    else:
        if design.delays > 1:
            part = progress.part(0.9, 1, "checking the delays")
            spurious = _spurious(spec, study, trained, spectrum, orbits.steps, part)
        if spec.test_steps == "auto" and _shortfall(spec, spectrum) > 1:
            warnings.append(
                f"After {orbits.steps} steps the leading exponent's error is still above the "
                "tolerance. Give test_steps to run for longer."
            )
    if study.series.dt is None:
        warnings.append("Exponents are per step. Give data.dt to get them per unit of time.")

    conditional = synchronisation.leak_exponent(spec.reservoir.leak, study.dt)
    repeats = trained.model.loop.engine.feature_map.features - size
    reference = _reference(spec)
    dimension = lyapunov.kaplan_yorke(exponents[~spurious])
    # The last genuine exponent stands for λ* only in a whole spectrum of a contracting map.
    own = float(exponents[~spurious][-1]) if count == size and dimension is not None else None
    stored = orbits.jacobians.shape[1]
    steps, convergence = lyapunov.history(orbits.growth, study.dt)
    result = StabilityResult(
        **{**dict(forecast), "warnings": warnings},
        exponents=exponents.tolist(),
        exponent_errors=errors.tolist(),
        exponent_spread=spectrum.spread.tolist()
        if spectrum and spectrum.spread is not None
        else None,
        spurious=spurious.tolist(),
        kaplan_yorke=dimension,
        kaplan_yorke_error=lyapunov.kaplan_yorke_error(exponents[~spurious], errors[~spurious]),
        reservoir_exponents=synchronisation.reservoir_spectrum(
            exponents, conditional, repeats
        ).tolist(),
        conditional_exponents=[conditional] * count,
        max_cle=conditional,
        verdict=synchronisation.verdict(conditional, _lambda_star(spec, reference, own)),
        reference=reference,
        orbit_steps=orbits.steps,
        stored_steps=stored,
    )
    scaling = trained.model.scaling
    scaling.undo_jacobians(orbits.jacobians)
    return Outcome(
        result,
        {
            **arrays,
            "orbit": scaling.undo(orbits.points[:, :stored]),
            "jacobians": orbits.jacobians,
            "member_exponents": convergence[:, -1],
            "convergence": convergence,
            "convergence_steps": steps,
        },
    )


def _settled(trained: Trained, count: int, seed: int, steps: int, stored: int) -> TangentOrbits:
    orbits = TangentOrbits(trained.model.loop, trained.orbit_starts, count, seed, stored)
    orbits.settle(int(np.clip(steps // 10, 200, 2000)))
    return orbits


def _follow(
    spec: StabilitySpec, study: Study, trained: Trained, count: int, progress: Progress
) -> tuple[TangentOrbits, list[MemberStatus]]:
    """Orbits of the length asked for, or as long as the tolerance needs."""
    if spec.test_steps == "auto":
        steps, limit = auto_orbit_steps(*trained.model.loop.readout.weights.shape)
    else:
        steps = limit = spec.test_steps
    orbits = _settled(trained, count, spec.seed, steps, stored=steps)
    while True:
        done = orbits.steps / limit
        orbits.extend_to(steps, progress.part(done, steps / limit))
        statuses = orbits.statuses(trained.attractor)
        kept = kept_members(statuses)
        shortfall = _shortfall(spec, orbits.spectrum(kept, study.dt)) if kept else 0.0
        if shortfall <= 1 or steps >= limit:
            return orbits, statuses
        steps = min(limit, math.ceil(steps * max(1.5, 1.1 * min(shortfall, 100) ** 2)))


def _shortfall(spec: StabilitySpec, spectrum: Spectrum) -> float:
    """The leading exponent's error in time, over the error wanted."""
    # Without chaos the leading exponent is 0, and the next one sets the scale.
    scale = np.abs(spectrum.exponents[:2]) * [1, 0.1][: len(spectrum.exponents)]
    return float(spectrum.time_errors[0] / (spec.tolerance * max(scale.max(), 1e-300)))


def _spurious(
    spec: StabilitySpec,
    study: Study,
    trained: Trained,
    spectrum: Spectrum,
    steps: int,
    progress: Progress,
) -> Flags:
    """Compare with a control that has one more delay and more jitter."""
    design = trained.design
    jitter = max(design.jitter, min(10 * design.jitter, _CONTROL_JITTER))
    qubits = trained.model.loop.engine.feature_map.circuit.qubits
    changed = replace(design, delays=design.delays + 1, jitter=jitter, qubits=qubits)
    control = study.train(changed, min(spec.seeds, _CONTROL_MEMBERS), progress.part(0, 0.6))
    steps = min(steps, _CONTROL_STEPS)
    orbits = _settled(control, len(spectrum.exponents), spec.seed, steps, stored=0)
    orbits.extend_to(steps, progress.part(0.6, 1))
    kept = kept_members(orbits.statuses(control.attractor))
    other = orbits.spectrum(kept, study.dt) if kept else None
    return flag_spurious(spectrum, other, trained.model.channels)


def _reference(spec: StabilitySpec) -> ReferenceSpectrum | None:
    if not isinstance(spec.data, SystemData):
        return None
    spectrum = true_spectrum(flow_of(spec.data))
    return ReferenceSpectrum(
        exponents=spectrum.exponents.tolist(),
        errors=spectrum.errors.tolist(),
        kaplan_yorke=lyapunov.kaplan_yorke(spectrum.exponents),
    )


def _lambda_star(
    spec: StabilitySpec, reference: ReferenceSpectrum | None, own: float | None
) -> tuple[float, synchronisation.LambdaStarSource] | None:
    if spec.lambda_star is not None:
        return spec.lambda_star, "user"
    if reference is not None:
        return min(reference.exponents), "equations"
    return (own, "model") if own is not None and own < 0 else None
