"""Run a `forecast` job."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Floats, Ints
from qrchub_core.planning.sizes import FREE_RUN_STEPS
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.scoring import nmse
from qrchub_core.runs.clock import Clock
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.study import Study, Trained
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import ForecastResult, ForecastSpec
from qrchub_core.specs.forecast import (
    Climate,
    Ensemble,
    Member,
    MemberStatus,
    ModelSummary,
    ValidTime,
)
from qrchub_core.stability.distributions import wasserstein

_CLIMATE_SAMPLES = 20_000


def run(spec: ForecastSpec, workspace: Workspace) -> Outcome:
    progress, study = workspace.progress, Study(spec, workspace)
    design = study.choose_design(progress.part(0, 0.3, "choosing settings"))
    trained = study.train(design, spec.seeds, progress.part(0.3, 0.8, "training"))
    orbits, _ = trained.model.loop.run(trained.orbit_starts, FREE_RUN_STEPS)
    statuses = [trained.attractor.status(orbit) for orbit in orbits]
    return Outcome(*score(study, trained, orbits, statuses, progress.part(0.8, 1, "forecasting")))


def kept_members(statuses: list[MemberStatus]) -> list[int]:
    return [member for member, status in enumerate(statuses) if status == "ok"]


def score(
    study: Study, trained: Trained, orbits: Floats, statuses: list[MemberStatus], progress: Progress
) -> tuple[ForecastResult, Mapping[str, NDArray[Any]]]:
    """Judge a trained ensemble on the test part, given its long free runs."""
    spec, model, truth = study.spec, trained.model, study.test
    # Short-term skill is still worth knowing when no member is right in the long run.
    scored = kept_members(statuses) or list(range(len(statuses)))
    variance = np.where(np.ptp(truth, axis=0) > 0, truth.var(axis=0), study.training.var(axis=0))
    one_step = model.decode(trained.one_step)
    errors = np.array([nmse(truth, prediction, variance) for prediction in one_step])
    persistence = nmse(truth, study.series.values[study.test_start - 1 : -1], variance)

    clock, horizon, starts = study.clock, study.horizon, study.starts
    valid = model.loop.valid_steps(
        trained.forecast_starts,
        model.scaling.apply(truth),
        starts,
        horizon,
        variance * model.scaling.gain**2,
        spec.threshold,
        progress,
    )
    times = valid * clock.per_step
    members = [
        Member(status=status, ridge=ridge, vpt=vpt, one_step_nmse=error)
        for status, ridge, vpt, error in zip(
            statuses, trained.ridges, times.mean(axis=1), errors, strict=True
        )
    ]
    stride = math.ceil(orbits.shape[0] * orbits.shape[1] / _CLIMATE_SAMPLES)
    result = ForecastResult(
        provenance=provenance(study.source, spec.seed, spec.seeds),
        vpt=_valid_time(valid[scored], clock, spec.threshold, horizon),
        one_step_nmse=errors[scored].mean(),
        one_step_nmse_std=_spread(errors[scored]),
        persistence_nmse=persistence,
        climate=_climate(study, model.decode(orbits[kept_members(statuses), ::stride])),
        split=study.split,
        ensemble=Ensemble(
            size=len(statuses),
            kept=statuses.count("ok"),
            diverged=statuses.count("diverged"),
            left_attractor=statuses.count("left_attractor"),
            members=members,
        ),
        model=_summary(study, trained, scored),
    )
    arrays = {
        "forecast": model.decode(model.loop.run(trained.forecast_starts[:, 0], horizon)[0]),
        "truth": truth,
        "one_step": one_step[scored].mean(axis=0),
        "vpt": times,
        "starts": starts,
        **model.arrays(state=trained.last_states),
    }
    return result.model_copy(update={"warnings": study.warnings + _warnings(result)}), arrays


def _climate(study: Study, orbits: Floats) -> list[Climate]:
    """From the kept members' orbits, (members, steps, channels) in the data's units."""
    if not len(orbits):
        return []
    model, data = orbits.reshape(-1, orbits.shape[2]), study.series.values
    distances = wasserstein(model, data)
    return [
        Climate(
            column=column,
            mean=ours.mean(),
            data_mean=theirs.mean(),
            std=ours.std(),
            data_std=theirs.std(),
            distance=distance / theirs.std(),
        )
        for column, ours, theirs, distance in zip(
            study.series.columns, model.T, data.T, distances, strict=True
        )
    ]


def _valid_time(valid: Ints, clock: Clock, threshold: float, horizon: int) -> ValidTime:
    times = valid * clock.per_step
    return ValidTime(
        mean=times.mean(),
        median=float(np.median(times)),
        std=times.std(),
        member_std=_spread(times.mean(axis=1)),
        unit=clock.unit,
        mean_steps=valid.mean(),
        threshold=threshold,
        lyapunov_exponent=clock.exponent,
        lyapunov_source=clock.source,
        starts=valid.shape[1],
        horizon_steps=horizon,
        reached_horizon=int((valid == horizon).sum()),
    )


def _spread(values: Floats) -> float | None:
    return float(values.std(ddof=1)) if len(values) > 1 else None


def _summary(study: Study, trained: Trained, kept: list[int]) -> ModelSummary:
    design, reservoir = trained.design, study.spec.reservoir
    return ModelSummary(
        columns=study.series.columns,
        dt=study.series.dt,
        qubits=trained.model.loop.engine.feature_map.circuit.qubits,
        leak=reservoir.leak,
        architecture=reservoir.architecture,
        feature_map=reservoir.feature_map,
        feedback_gain=reservoir.feedback_gain,
        uploads=reservoir.upload_count,
        input_scale=design.input_scale,
        input_offset=reservoir.offset_at(design.input_scale),
        delays=design.delays,
        lag=design.lag,
        jitter=design.jitter,
        backend=study.spec.backend,
        seed=study.spec.seed,
        members=study.spec.seeds,
        kept=kept,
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
    if not result.one_step_nmse <= result.persistence_nmse:
        warnings.append("One step ahead, the model does worse than repeating the last value.")
    return warnings
