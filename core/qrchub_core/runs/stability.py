"""Run a `stability` job."""

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.runs import covariant
from qrchub_core.runs.comparison import sit
from qrchub_core.runs.contest import Contest
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.following import kept_members, train_and_follow
from qrchub_core.runs.forecast import score
from qrchub_core.runs.learner import Trained
from qrchub_core.runs.spectrum import follow, shortfall, spurious_by_delays
from qrchub_core.runs.study import Study
from qrchub_core.runs.workspace import Workspace, flow_of
from qrchub_core.specs import StabilityResult, StabilitySpec, SystemData
from qrchub_core.specs.stability import DataSpectrum, ReferenceSpectrum
from qrchub_core.stability import lyapunov, synchronisation
from qrchub_core.stability.along_data import spectrum_along
from qrchub_core.stability.conditional import conditional_exponents, echo_state
from qrchub_core.stability.lyapunov import Spectrum
from qrchub_core.systems.reference import true_spectrum


def run(spec: StabilitySpec, workspace: Workspace) -> Outcome:
    progress = workspace.progress
    contest = Contest(spec, workspace, progress.part(0, 0.2, "choosing settings"))
    tested = train_and_follow(contest, contest.own, progress.part(0.2, 0.4, "training"))
    study, trained = contest.study, tested.trained
    loop, scaling, dt = trained.model.loop, trained.model.scaling, study.dt
    features = loop.engine.features
    count = min(spec.exponent_count or loop.size, features if loop.recurrent else loop.size)

    def respond(part: Progress) -> tuple[Floats, Floats]:
        part = part.part(0, 1, "conditional exponents")
        return conditional_exponents(loop, trained.data.inputs, count, spec.seed, dt, part)

    (orbits, statuses), sitting, (conditional, cle_errors) = progress.part(0.4, 0.9).together(
        lambda part: follow(spec, study, tested, count, part.part(0, 1, "Jacobians")),
        lambda part: sit(spec, contest, tested, part.part(0, 1, "forecasting")),
        respond,
        room=contest.own.learner.room,
    )
    forecast, arrays = score(spec, contest, tested, orbits.points, statuses, sitting)
    max_cle, kept = float(conditional.max()), kept_members(statuses)
    spectrum = orbits.spectrum(kept, dt) if kept else None
    exponents, errors = (spectrum.exponents, spectrum.errors) if spectrum else np.empty((2, 0))
    in_reservoir = exponents
    if not loop.recurrent:
        in_reservoir = synchronisation.reservoir_spectrum(exponents, max_cle, features - loop.size)
    like_conditional = synchronisation.like_conditional(
        in_reservoir, errors, max_cle, cle_errors[0]
    )
    # In reservoir space, no more than D exponents can be the system's.
    spurious = (like_conditional & loop.recurrent) | (np.arange(len(exponents)) >= loop.size)
    if spectrum and trained.design.delays > 1:
        part = progress.part(0.9, 1, "checking the delays")
        spurious |= spurious_by_delays(spec, contest, spectrum, orbits.steps, part)
    # Jitter teaches the model to fall back onto the data, and not how fast the system does.
    steadied = spectrum and trained.design.jitter and not trained.design.span
    if steadied:
        spurious[1 + np.abs(exponents).argmin() :] = True
    genuine, genuine_errors = exponents[~spurious], errors[~spurious]
    genuine = lyapunov.neutral_as_zero(genuine, genuine_errors)
    dimension = lyapunov.kaplan_yorke(genuine)
    # The last genuine exponent stands for λ* only in the whole spectrum of a contracting map.
    whole = count == loop.size and dimension is not None and not loop.recurrent
    reference = _reference(spec)
    lambda_star = _lambda_star(spec, reference, float(genuine[-1]) if whole else None)
    analysis = covariant.analyse(spec, study, trained, orbits, kept, genuine, genuine_errors)
    along_data = None if kept else _along_data(spec, trained, count, dt, progress.part(0.9, 1))
    exact = Driver(loop.engine.exact, loop.alpha[0], loop.leak)

    stored, spread = orbits.jacobians.shape[1], spectrum.spread if spectrum else None
    notes = _warnings(spec, study, spectrum, orbits.steps, has_vectors=analysis is not None)
    if steadied:
        notes.append(
            "Jitter holds the model to the attractor, so its negative exponents may not be the "
            "system's. For those, sample so finely that it needs none."
        )
    if along_data and along_data.may_be_the_models(forecast.one_step_nmse):
        notes.append(
            "A model this precise that leaves the attractor is unstable off the data, so the "
            "leading exponents of along_data may be its own. Raise embedding.jitter."
        )
    if loop.recurrent and features < loop.size:
        notes.append("With fewer features than inputs, the Jacobians are NaN. Raise the qubits.")
    result = StabilityResult(
        **{**dict(forecast), "warnings": forecast.warnings + notes},
        exponents=exponents.tolist(),
        exponent_errors=errors.tolist(),
        exponent_spread=None if spread is None else spread.tolist(),
        spurious=spurious.tolist(),
        kaplan_yorke=dimension,
        kaplan_yorke_error=lyapunov.kaplan_yorke_error(genuine, genuine_errors),
        along_data=along_data,
        reservoir_exponents=in_reservoir.tolist(),
        like_conditional=like_conditional.tolist(),
        conditional_exponents=conditional.tolist(),
        conditional_errors=cle_errors.tolist(),
        max_cle=max_cle,
        echo_state=echo_state(exact, trained.data.inputs, spec.seed, dt),
        verdict=synchronisation.verdict(max_cle, lambda_star),
        covariant=analysis[0] if analysis else None,
        reference=reference,
        orbit_steps=orbits.steps,
        stored_steps=stored,
    )
    steps, convergence = lyapunov.history(orbits.growth, dt)
    orbit = np.ascontiguousarray(orbits.points[:, :stored])
    scaling.undo_jacobians(orbits.jacobians)
    local = lyapunov.finite_time(orbits.growth[:, :stored], spec.finite_time_steps, dt)
    return Outcome(
        result,
        {
            **arrays,
            **(analysis[1] if analysis else {}),
            "orbit": scaling.undo(orbit, out=orbit),
            "orbit_start": orbits.first_states,
            "jacobians": orbits.jacobians,
            "finite_time_exponents": local,
            "member_exponents": convergence[:, -1],
            "convergence": convergence,
            "convergence_steps": steps,
        },
    )


def _warnings(
    spec: StabilitySpec, study: Study, spectrum: Spectrum | None, steps: int, has_vectors: bool
) -> list[str]:
    warnings = []
    if spectrum is None:
        warnings.append(
            "With no member on the attractor, the closed loop has no spectrum. See along_data."
        )
    elif spec.test_steps == "auto" and shortfall(spec, spectrum) > 1:
        warnings.append(
            f"After {steps} steps the leading exponent's error is still above the tolerance. "
            "Give test_steps to run for longer."
        )
    if spectrum and spec.covariant_vectors and not has_vectors:
        warnings.append(
            "The covariant vectors did not converge. Raise test_steps, or lower seeds or "
            "exponent_count."
        )
    if study.series.dt is None or study.shape.dt_unit == "rows":
        unit = "step" if study.series.dt is None else "row of the recording"
        warnings.append(f"Exponents are per {unit}. Give data.dt to get them per unit of time.")
    return warnings


def _along_data(
    spec: StabilitySpec, trained: Trained, count: int, dt: float, progress: Progress
) -> DataSpectrum:
    loop, points = trained.model.loop, trained.data.inputs[trained.data.rows]
    spectrum = spectrum_along(loop, points, count, spec.seed, dt, progress)
    with np.errstate(invalid="ignore"):
        # The members share one orbit, so averaging over them does not shrink its error in time.
        errors = np.maximum(spectrum.errors, spectrum.time_errors * np.sqrt(len(loop)))
        return DataSpectrum(exponents=spectrum.exponents.tolist(), errors=errors.tolist())


def _reference(spec: StabilitySpec) -> ReferenceSpectrum | None:
    if not isinstance(spec.data, SystemData):
        return None
    spectrum = true_spectrum(flow_of(spec.data))
    exponents = lyapunov.neutral_as_zero(spectrum.exponents, spectrum.errors)
    return ReferenceSpectrum(
        exponents=spectrum.exponents.tolist(),
        errors=spectrum.errors.tolist(),
        kaplan_yorke=lyapunov.kaplan_yorke(exponents),
    )


def _lambda_star(
    spec: StabilitySpec, reference: ReferenceSpectrum | None, own: float | None
) -> tuple[float, synchronisation.LambdaStarSource] | None:
    if spec.lambda_star is not None:
        return spec.lambda_star, "user"
    if reference is not None:
        return min(reference.exponents), "equations"
    return (own, "model") if own is not None and own < 0 else None
