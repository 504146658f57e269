"""Run a `forecast` job."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Floats, Ints
from qrchub_core.planning.sizes import INTERVAL_LEADS
from qrchub_core.reservoirs.exam import Exam
from qrchub_core.reservoirs.scoring import spread
from qrchub_core.runs.calibration import Calibration, calibrate
from qrchub_core.runs.clock import Clock
from qrchub_core.runs.comparison import Sitting, against_baselines, mark, sit
from qrchub_core.runs.contest import Contest
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.following import Tested, kept_members, train_and_follow
from qrchub_core.runs.learner import Trained
from qrchub_core.runs.study import Study
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import ForecastResult, ForecastSpec
from qrchub_core.specs.forecast import (
    Climate,
    Coverage,
    Ensemble,
    Member,
    MemberStatus,
    TrainedJob,
    ValidTime,
)
from qrchub_core.stability.distributions import wasserstein

_CLIMATE_SAMPLES = 20_000
_POOR_COVERAGE = 0.75
_FAR_BEYOND = 0.1


def run(spec: ForecastSpec, workspace: Workspace) -> Outcome:
    progress = workspace.progress
    contest = Contest(spec, workspace, progress.part(0, 0.3, "choosing settings"))
    tested = train_and_follow(contest, contest.own, progress.part(0.3, 0.7, "training"))
    sitting, (orbits, statuses) = progress.part(0.7, 0.9, "forecasting").together(
        partial(sit, spec, contest, tested),
        lambda _: tested.free_run(),
        room=contest.own.learner.room,
    )
    calibration = calibrate(contest, tested.trained, statuses, progress.part(0.9, 1, "calibrating"))
    return Outcome(*score(spec, contest, tested, orbits, statuses, sitting, calibration))


def score(
    spec: TrainedJob,
    contest: Contest,
    tested: Tested,
    orbits: Floats,
    statuses: list[MemberStatus],
    sitting: Sitting,
    calibration: Calibration | None,
) -> tuple[ForecastResult, Mapping[str, NDArray[Any]]]:
    """Judge a trained ensemble on the test part, given its long free runs."""
    study, exam, forecaster = contest.study, contest.exam, tested.forecaster
    model, marks = tested.trained.model, mark(spec, contest, forecaster, statuses, sitting.valid)
    baselines = against_baselines(spec, contest, marks, sitting.rivals)
    errors, times, kept = marks.errors.mean(axis=1), marks.valid * study.clock.per_step, marks.kept
    members = [
        Member(status=status, ridge=ridge, vpt=vpt, one_step_nmse=error)
        for status, ridge, vpt, error in zip(
            statuses, tested.trained.ridges, times.mean(axis=1), errors, strict=True
        )
    ]
    stride = math.ceil(orbits.shape[0] * orbits.shape[1] / _CLIMATE_SAMPLES)
    summary, shares = contest.own.learner.summary(contest.own.design, kept), []
    if calibration:
        model = replace(model, intervals=calibration.last)
        summary = summary.model_copy(update={"lead": 1})
        shares = calibration.first.coverage(calibration.test_errors)
    result = ForecastResult(
        provenance=provenance(study.source, spec.seed, spec.seeds),
        vpt=_valid_time(marks.valid[kept], study.clock, exam),
        one_step_nmse=errors[kept].mean(),
        one_step_nmse_std=spread(errors[kept]),
        persistence_nmse=baselines[0].nmse,
        coverage=np.mean(shares) if shares else None,
        coverage_by_lead=[
            Coverage(lead_steps=lead, share=share)
            for lead, share in zip(INTERVAL_LEADS, shares, strict=False)
        ],
        baselines=baselines,
        events=marks.events,
        climate=_climate(study, model.decode(orbits[kept_members(statuses), ::stride])),
        split=study.split,
        ensemble=Ensemble(
            size=len(statuses),
            kept=statuses.count("ok"),
            diverged=statuses.count("diverged"),
            left_attractor=statuses.count("left_attractor"),
            members=members,
        ),
        model=summary,
    )
    arrays = {
        "forecast": sitting.paths,
        "forecast_band": _band(model.mean(sitting.paths, kept), calibration),
        **exam.arrays,
        "one_step": model.mean(forecaster.one_step, kept),
        **_denoised(study, tested.trained),
        "vpt": times,
        "starts": exam.starts,
        **study.series.data_rows(study.test_start),
        **model.arrays(state=tested.last_states),
    }
    warnings = study.warnings + _warnings(result)
    if not result.one_step_nmse <= result.persistence_nmse:
        warnings += _beyond_training(study)
    if study.series.last_run <= study.warmup + summary.memory_steps:
        warnings.append(
            f"The last unbroken stretch has {study.series.last_run} rows, too few to warm up on. "
            "Give predict its own data to go on from."
        )
    return result.model_copy(update={"warnings": warnings}), arrays


def _beyond_training(study: Study) -> list[str]:
    """A likely cause of a poor forecast."""
    (low, high), tested = study.extremes, study.signal[study.test_start :]
    excess = np.maximum(tested.max(axis=0) - high, low - tested.min(axis=0))
    far = np.flatnonzero((excess > _FAR_BEYOND * (high - low)) & ~study.differenced)
    return [
        f"In the test part, {study.series.columns[column]!r} leaves the range that it had in "
        "training. If it drifts, set difference to true."
        for column in far[:1]
    ]


def _band(mean: Floats, calibration: Calibration | None) -> Floats:
    """The members' mean between the ends of its interval, which are NaN without any."""
    if calibration is None:
        return np.array([mean * np.nan, mean, mean * np.nan])
    low, high = calibration.first.around(mean, np.arange(1, len(mean) + 1))
    return np.array([low, mean, high])


def _denoised(study: Study, trained: Trained) -> dict[str, Floats]:
    """Differenced columns stay as they are, since the model knows only their changes."""
    if not trained.model.filter:
        return {}
    values = trained.model.decode(np.asarray(trained.states))
    return {"denoised": np.where(study.differenced, study.series.values, values)}


def _climate(study: Study, orbits: Floats) -> list[Climate]:
    """From the kept members' orbits, (members, steps, channels) in the data's units."""
    if not len(orbits):
        return []
    model, data = orbits.reshape(-1, orbits.shape[2]), study.signal
    distances = wasserstein(model, data)
    return [
        Climate(
            column=column,
            mean=ours.mean(),
            data_mean=theirs.mean(),
            std=ours.std(),
            data_std=theirs.std(),
            distance=distance / (theirs.std() or 1),
        )
        for column, ours, theirs, distance in zip(
            study.series.columns, model.T, data.T, distances, strict=True
        )
    ]


def _valid_time(valid: Ints, clock: Clock, exam: Exam) -> ValidTime:
    times = valid * clock.per_step
    return ValidTime(
        mean=times.mean(),
        median=float(np.median(times)),
        std=times.std(),
        member_std=spread(times.mean(axis=1)),
        unit=clock.unit,
        mean_steps=valid.mean(),
        threshold=exam.threshold,
        lyapunov_exponent=clock.exponent,
        lyapunov_source=clock.source,
        starts=valid.shape[1],
        horizon_steps=exam.horizon,
        reached_horizon=int((valid == exam.horizon).sum()),
    )


def _warnings(result: ForecastResult) -> list[str]:
    ensemble, vpt, warnings = result.ensemble, result.vpt, []
    if not ensemble.kept:
        warnings.append(
            "Every member left the attractor in a long closed-loop run, so trust only short "
            "forecasts. The scores cover all members."
        )
    elif lost := ensemble.size - ensemble.kept:
        warnings.append(
            f"{lost} of {ensemble.size} members diverged or left the attractor, and are left out."
        )
    if vpt.reached_horizon:
        warnings.append(
            f"{vpt.reached_horizon} forecasts were still valid after {vpt.horizon_steps} steps, "
            "so the mean valid time is a lower bound. Raise test_steps or horizon_steps."
        )
    if result.coverage is not None and result.coverage < _POOR_COVERAGE:
        warnings.append(
            f"The 90% intervals held only {result.coverage:.0%} of the test part, which is unlike "
            "the training part. The stored model's are widened to suit it; more rows would help."
        )
    if not result.one_step_nmse <= result.persistence_nmse:
        warnings.append("One step ahead, the model does worse than repeating the last value.")
    for baseline in result.baselines[1:]:
        if baseline.vpt_difference.high < 0:
            warnings.append(f"The {baseline.name} baseline forecasts for longer than the model.")
        elif baseline.nmse_difference.low > 0:
            warnings.append(f"One step ahead, the {baseline.name} baseline does better.")
    return warnings
