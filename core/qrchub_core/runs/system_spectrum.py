"""What a `stability` job's model and forecasts say about the recorded system."""

import math
from dataclasses import dataclass

import numpy as np

from qrchub_core.analysis.along_data import spectrum_along
from qrchub_core.analysis.decay import comes_to_rest, remaining_spread
from qrchub_core.analysis.dynamics import LONG_LEAD_CYCLES, Findings, judge
from qrchub_core.analysis.estimate import Estimate, combine, model_error
from qrchub_core.analysis.resolution import (
    Resolved,
    of_chaos,
    of_regular_motion,
)
from qrchub_core.arrays import Floats
from qrchub_core.learning.intervals import LeadErrors
from qrchub_core.planning.layout import may_filter
from qrchub_core.planning.sizes import MAX_SEARCH_STEPS
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.exam import Exam
from qrchub_core.reservoirs.scoring import variances
from qrchub_core.runs.contest import Contest
from qrchub_core.runs.learner import Trained
from qrchub_core.runs.noise_errors import noise_errors
from qrchub_core.runs.study import Study
from qrchub_core.specs import ForecastResult
from qrchub_core.specs.forecast import ValidTime
from qrchub_core.specs.stability import Dynamics, Evidence
from qrchub_core.stability.attractor import Attractor
from qrchub_core.stability.lyapunov import Spectrum

_MEMBERS = 3
_FAR_LONGER = 3.0
_LOST = 1.5
_THRESHOLD = 0.5
_DECAYED = 0.7
_COARSE_CYCLE = 8
_FEW_CYCLES = 100


@dataclass(frozen=True)
class SystemSpectrum:
    dynamics: Dynamics
    evidence: Evidence
    resolved: Resolved


def along_data(
    contest: Contest, trained: Trained, members: list[int], count: int, progress: Progress
) -> Estimate:
    """Over the training part, and over the test part too where that is denoised."""
    study = contest.study
    stop = _tracked_rows(study, trained) if trained.model.filter else study.test_start
    loop = trained.model.loop.of_members(members[:_MEMBERS])
    states = _recorded_states(study, trained, stop)
    return spectrum_along(loop, states, count, study.spec.seed, study.dt, progress)


def _tracked_rows(study: Study, trained: Trained) -> int:
    """Up to where the test part goes beyond what the model learned, and the filter loses it."""
    model = trained.model
    gaps = np.abs(
        model.observations(study.series) - np.asarray(trained.states)[:, : model.observed]
    )
    fitted = np.nanmax(gaps[trained.data.rows + 1], axis=0)
    lost = np.flatnonzero((gaps[study.test_start :] > _LOST * fitted).any(axis=1))
    return study.test_start + int(lost[0]) if len(lost) else len(gaps)


def infer(
    contest: Contest,
    trained: Trained,
    forecast: ForecastResult,
    test_errors: list[LeadErrors],
    along: Estimate,
    spectrum: Spectrum | None,
) -> SystemSpectrum:
    """`spectrum` is that of the members that stayed on the attractor, if any did."""
    study, model, vpt = contest.study, trained.model, forecast.vpt
    attractor = Attractor(_recorded_states(study, trained, len(study.truth)))
    free = _free(spectrum, along)
    usual = _test_variances(study, contest.exam)
    nmse = {each.lead: float(np.mean(each.sizes**2 / usual)) for each in test_errors} or {1: 1.0}
    rate = study.dt * max(0.0, min(along.values[0], (free or along).values[0]))
    estimate = combine(along, free, model_error(_lyapunov_times(rate, vpt, nmse)))
    linear = forecast.baselines[1]
    long_lead = min(nmse, key=lambda lead: abs(lead - LONG_LEAD_CYCLES * attractor.cycle))
    found = Findings(
        exponent=estimate.values[0] * study.dt,
        error=estimate.errors[0] * study.dt,
        valid_steps=vpt.mean_steps,
        horizon_steps=vpt.horizon_steps,
        threshold=vpt.threshold,
        one_step_nmse=nmse[1],
        long_lead_nmse=nmse[long_lead],
        last_nmse=nmse[max(nmse)],
        cycle_steps=attractor.cycle,
        # A few starts give no interval to speak of.
        beats_linear=linear.vpt_difference.low > 0 or vpt.mean > _FAR_LONGER * linear.vpt,
        attractor_matches=free is not None,
        comes_to_rest=comes_to_rest(study.truth),
        repeats=attractor.repeats,
    )
    dynamics, evidence = judge(found, study.dt, _remedy(study, attractor.cycle))
    if not evidence.interval:
        omitted = evidence.reason or "the model does not keep to the data's orbit"
        return SystemSpectrum(dynamics, evidence, Resolved(estimate[:0], omitted))
    if dynamics == "regular":
        decays, cycle = remaining_spread(study.truth) < _DECAYED, attractor.cycle * study.dt
        resolved = of_regular_motion(estimate, attractor.dimension, cycle, decays)
    else:
        estimate = estimate.widened(noise_errors(contest, trained, estimate.values, nmse[1]))
        resolved = of_chaos(estimate, model.observed, model.loop.size, attractor.dimension)
    return SystemSpectrum(dynamics, evidence, resolved)


def _recorded_states(study: Study, trained: Trained, stop: int) -> Floats:
    rows = np.flatnonzero(study.room(trained.design.span, stop))[-MAX_SEARCH_STEPS:]
    return np.asarray(trained.states[rows])


def _free(spectrum: Spectrum | None, along: Estimate) -> Estimate | None:
    if spectrum is None:
        return None
    each = spectrum.time_errors * math.sqrt(len(spectrum.members))
    free = Estimate.of_members(spectrum.members, each, independent=True)
    # Under weak chaos, an orbit that has fallen onto a cycle is too short to be rejected.
    on_a_cycle = free.zero[0] and 2 * max(free.values[0], along.errors[0]) < along.values[0]
    return None if on_a_cycle else free


def _lyapunov_times(rate: float, vpt: ValidTime, nmse: dict[int, float]) -> float:
    """How long forecasts last at the usual threshold, or would if the test part were longer."""
    times, last = rate * vpt.mean_steps + math.log(_THRESHOLD / vpt.threshold), max(nmse)
    spare = math.log(_THRESHOLD) - math.log(max(nmse[last], 1e-32)) / 2
    return max(times, rate * last + spare) if spare > 1 else times


def _test_variances(study: Study, exam: Exam) -> Floats:
    """What the errors of forecasts are judged by. A trend is easy to follow, so it is taken out."""
    time = np.linspace(-1, 1, len(exam.truth))[:, None]
    level = exam.truth - time * (time.T @ exam.truth) / (time.T @ time)
    return np.where(study.differenced, variances(level), exam.variance)


def _remedy(study: Study, cycle: float) -> str:
    if not may_filter(study.spec, study.shape, study.split):
        return (
            "Leave the reservoir, embedding, ridge and backend at their defaults, with at most 12 "
            "channels and some hundreds of rows, to get the fit that allows for noise."
        )
    steps = ["sample more often"] * (cycle < _COARSE_CYCLE)
    steps += ["record more cycles"] * (len(study.truth) < _FEW_CYCLES * cycle)
    steps += ["add another channel"] * (not study.is_complete)
    return f"It may help to {', '.join(steps or ['record for longer'])}, or to lower the noise."
