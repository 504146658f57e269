"""What a `stability` job's model and forecasts say about the recorded system."""

import math
from dataclasses import dataclass

import numpy as np

from qrchub_core.analysis.along_data import spectrum_along
from qrchub_core.analysis.dynamics import LONG_LEAD_CYCLES, Findings, judge
from qrchub_core.analysis.estimate import Estimate, combine, model_error
from qrchub_core.analysis.resolution import (
    Resolved,
    contraction_errors,
    of_chaos,
    of_regular_motion,
)
from qrchub_core.arrays import Floats
from qrchub_core.backends.engine import LoopMap
from qrchub_core.learning.intervals import LeadErrors
from qrchub_core.learning.scales import noise_range
from qrchub_core.planning.layout import may_filter
from qrchub_core.planning.sizes import MAX_SEARCH_STEPS
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.reservoirs.scoring import variances
from qrchub_core.runs.contest import Contest
from qrchub_core.runs.learner import Trained
from qrchub_core.runs.state_space_learner import StateSpaceLearner
from qrchub_core.specs import ForecastResult
from qrchub_core.specs.stability import Dynamics, Evidence
from qrchub_core.stability.lyapunov import Spectrum

_MEMBERS = 3
_DRAWS = 4
_DRAW_SIZE = 0.02
_OVERCONFIDENCE = 3.0
"""The posterior takes the circuit's form for granted, and is too narrow by about this factor."""
_THICKNESS = 0.01
"""Of a thin attractor, as a share of its spread."""
_JITTER_SPREADS = 4.0
_THRESHOLD = 0.5
_DECAYED = 0.7
_AT_REST = 0.01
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
    stop = len(trained.states) if trained.model.filter else study.test_start
    rows = np.flatnonzero(study.room(trained.design.span, stop))[-MAX_SEARCH_STEPS:]
    loop, states = (
        trained.model.loop.of_members(members[:_MEMBERS]),
        np.asarray(trained.states[rows]),
    )
    return spectrum_along(loop, states, count, study.spec.seed, study.dt, progress)


def infer(
    contest: Contest,
    trained: Trained,
    forecast: ForecastResult,
    test_errors: list[LeadErrors],
    along: Estimate,
    spectrum: Spectrum | None,
) -> SystemSpectrum:
    """`spectrum` is that of the members that stayed on the attractor, if any did."""
    study, vpt, attractor = contest.study, forecast.vpt, trained.data.attractor
    free = Estimate.of_members(spectrum.members, spectrum.time_errors) if spectrum else None
    if free and 2 * max(free.values[0], along.errors[0]) < along.values[0] and free.zero[0]:
        free = None  # It is on a cycle, though too weakly chaotic data cannot reject it so soon.
    usual = variances(study.truth[study.training_rows])
    nmse = {each.lead: float(np.mean(each.sizes**2 / usual)) for each in test_errors} or {1: 1.0}
    rate = study.dt * max(0.0, min(along.values[0], (free or along).values[0]))
    # Forecasts that the test part cuts short would go on until their error had grown enough.
    spare = math.log(_THRESHOLD) - math.log(max(nmse[max(nmse)], 1e-32)) / 2
    quality = rate * vpt.mean_steps + math.log(_THRESHOLD / vpt.threshold)
    quality = max(quality, rate * max(nmse) + spare) if spare > 1 else quality
    estimate = combine(along, free, model_error(quality))
    envelope = _envelope(study.signal)
    found = Findings(
        exponent=estimate.values[0] * study.dt,
        error=estimate.errors[0] * study.dt,
        valid_steps=vpt.mean_steps,
        horizon_steps=vpt.horizon_steps,
        threshold=vpt.threshold,
        one_step_nmse=nmse[1],
        long_lead_nmse=nmse[
            min(nmse, key=lambda lead: abs(lead - LONG_LEAD_CYCLES * attractor.cycle))
        ],
        cycle_steps=attractor.cycle,
        beats_linear=forecast.baselines[1].vpt_difference.low > 0,
        attractor_matches=free is not None,
        comes_to_rest=envelope < _AT_REST,
    )
    dynamics, evidence = judge(found, study.dt, _remedy(contest, trained))
    DEBUG.update(
        along=along,
        free=free,
        noise=np.zeros(len(along)),
        found=found,
        estimate=estimate,
        q=quality,
        dim=attractor.dimension,
    )
    if dynamics == "regular":
        resolved = of_regular_motion(estimate, attractor.dimension, envelope < _DECAYED)
        if not found.stays_predictable:
            resolved = Resolved(estimate[:0], "the model does not follow the decay", 0.0, 0.0)
    elif evidence.interval:
        estimate = estimate.widened(_noise_errors(contest, trained, estimate.values, nmse[1]))
        DEBUG.update(estimate=estimate)
        model = trained.model
        resolved = of_chaos(estimate, model.observed, model.loop.size, attractor.dimension)
    else:
        resolved = Resolved(estimate[:0], evidence.reason)
    return SystemSpectrum(dynamics, evidence, resolved)


DEBUG = {}


def _envelope(signal: Floats) -> float:
    """How much of its first spread a series ends with, if that falls all the way. Or else 1."""
    spread = np.sqrt(variances(signal))
    sizes = np.array([np.mean(part.std(axis=0) / spread) for part in np.array_split(signal, 5)])
    return float(sizes[-1] / sizes[0]) if (sizes[1:] <= 1.2 * sizes[:-1] + 1e-12).all() else 1.0


def _noise_errors(contest: Contest, trained: Trained, values: Floats, nmse: float) -> Floats:
    """What noise adds to the negative exponents. They rest on how thick the attractor is."""
    learner, study, model = contest.own.learner, contest.study, trained.model
    rates = np.maximum(-values, 0)
    if not isinstance(learner, StateSpaceLearner):
        # Regression takes noise on its inputs for a thickness that vanishes in one step.
        recent = study.signal[study.training_rows][-MAX_SEARCH_STEPS:]
        noise = math.sqrt(
            min(nmse, float(np.mean(noise_range(recent)[0] ** 2 / variances(recent))))
        )
        return rates * (noise + _JITTER_SPREADS * trained.design.jitter) / _THICKNESS
    errors, fit = contraction_errors(values, study.dt), learner.fit
    if model.loop.size > model.observed:
        return errors

    def exponents(drawn: tuple[LoopMap, Floats]) -> Floats:
        fitted, states = drawn
        loop = ClosedLoop(fit.engine, 1.0, fitted.constants, Readout(fitted.weights, fitted.bias))
        return spectrum_along(
            loop, states, len(values), study.spec.seed, study.dt, Progress()
        ).values

    found = np.array([exponents(drawn) for drawn in fit.perturbed(_DRAWS, _DRAW_SIZE)])
    if not len(found):
        return rates
    posterior = np.sqrt(np.mean((found[::2] - found[1::2]) ** 2, axis=0)) / (2 * _DRAW_SIZE)
    return np.asarray(np.hypot(errors, np.minimum(_OVERCONFIDENCE * posterior, rates)))


def _remedy(contest: Contest, trained: Trained) -> str:
    study, cycle = contest.study, trained.data.attractor.cycle
    if not may_filter(study.spec, study.shape, study.split):
        return (
            "Leave the reservoir, embedding, ridge and backend at their defaults, with at most 12 "
            "channels and some hundreds of rows, to get the fit that allows for noise."
        )
    steps = ["sample more often"] * (cycle < _COARSE_CYCLE)
    steps += ["record more cycles"] * (len(trained.states) < _FEW_CYCLES * cycle)
    steps += ["add another channel"] * (not study.is_complete)
    return f"It may help to {', '.join(steps or ['record for longer'])}, or to lower the noise."
