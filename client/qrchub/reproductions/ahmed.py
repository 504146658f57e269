"""Ahmed, Tennie and Magri (2025), doi:10.1098/rspa.2025.0550. Settings are from its Table 3."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from qrchub.reproductions.reproduction import Jobs, Reproduction, Row
from qrchub_core.analysis.dimension import kaplan_yorke, kaplan_yorke_error
from qrchub_core.kinds.cle_sweep.spec import ClePoint
from qrchub_core.kinds.stability.spec import StabilityResult
from qrchub_core.runs.presets import lorenz63, lorenz96

Spec = dict[str, Any]

_LEAKS = [step / 20 for step in range(1, 21)]
_SOME_LEAKS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0]
_FEW_LEAKS = [0.05, 0.2, 0.6, 1.0]
_SHOTS = [1000, 5000, 10_000, 25_000, 50_000]
_STRENGTHS = [0.0, 0.001, 0.01, 0.05, 0.1]
_CHANNELS = ("amplitude_damping", "depolarizing")
_LORENZ63_LEADING = 0.9056
_NO_SPECTRUM = "no member stayed on the attractor"
_ERRORS = "The spread is the standard error, over members and time."


def _tuned_lorenz96(dimension: int, seeds: int) -> Spec:
    """A narrow range of angles, where the features are nearly quadratic, as the equations are."""
    qubits, train_steps = {10: (9, 16_600), 20: (11, 50_000)}[dimension]
    spec = lorenz96(dimension, seeds, qubits=qubits, input_scale=0.01, input_offset=0.5)
    return spec | {"ridge": 1e-19, "train_steps": train_steps, "test_steps": 20_000}


def _sweep(spec: Spec, leaks: list[float], **grid: list[Any]) -> Spec:
    fields = {name.replace("__", "."): values for name, values in grid.items()}
    return spec | {"kind": "cle_sweep", "grid": fields | {"reservoir.leak": leaks}}


def _noise_sweeps(seeds: int, strengths: list[float], leaks: list[float]) -> dict[str, Spec]:
    return {
        channel: _sweep(
            lorenz63(seeds) | {"backend": {"noise": {"channel": channel, "p": 0}}},
            leaks,
            backend__noise__p=strengths,
        )
        for channel in _CHANNELS
    }


def _points(jobs: Jobs) -> Iterator[tuple[str, ClePoint, StabilityResult]]:
    """Each sweep's points, with a label. A point that failed has been warned of."""
    for label, job in jobs.items():
        for point in job.result.points:
            values = (f"{name.split('.')[-1]} {value}" for name, value in point.parameters.items())
            if point.result is not None:
                yield ", ".join([label] * (len(jobs) > 1) + list(values)), point, point.result


def _exponent(what: str, paper: float | str | None, result: StabilityResult, index: int) -> Row:
    """In reservoir space, as the paper reports them."""
    if not result.model_exponents:
        return Row(what, paper, _NO_SPECTRUM)
    value = result.reservoir_exponents[index]
    return Row(
        what, paper, value, 0.0 if value == result.max_cle else result.model_exponent_errors[index]
    )


def _table_4(jobs: Jobs) -> Iterator[Row]:
    result = jobs["Lorenz-63"].result
    for index, paper in enumerate((0.9173, 9.6e-3, -14.65)):
        yield _exponent(f"λ{index + 1}, RF-QRC", paper, result, index)
    true = result.reference
    for index, paper in enumerate((0.9051, 8.5e-3, -14.56)):
        yield Row(f"λ{index + 1}, target", paper, true.exponents[index], true.errors[index])


def _table_5(jobs: Jobs) -> Iterator[Row]:
    papers = {3: (2.06, 2.06), 10: (6.58, 6.52), 20: (13.25, 13.40)}
    for label, job in jobs.items():
        result = job.result
        (inferred, target), kept = papers[len(result.model.columns)], result.ensemble
        # The paper gives the model's dimension, even where it may not be the system's.
        own, errors = np.array(result.model_exponents), np.array(result.model_exponent_errors)
        ours = kaplan_yorke(own) or _NO_SPECTRUM
        paper = None if "tuned" in label else inferred
        yield Row(
            f"{label} ({kept.kept} of {kept.size} kept)",
            paper,
            ours,
            kaplan_yorke_error(own, errors),
        )
        if "tuned" not in label:
            yield Row(f"{label}, target", target, result.reference.kaplan_yorke)


def _figure_3(jobs: Jobs) -> Iterator[Row]:
    for angle in jobs["Lorenz-63"].result.covariant.angles:
        yield Row(f"{angle.between}: mean, RF-QRC", None, angle.mean, angle.std)
        yield Row(f"{angle.between}: mean, target", None, angle.reference_mean, angle.reference_std)
        yield Row(f"{angle.between}: Wasserstein distance", "the curves overlap", angle.distance)


def _figure_4(jobs: Jobs) -> Iterator[Row]:
    job = jobs["Lorenz-63"]
    covariant, angles = job.result.covariant, job.array("angles")
    orbit = job.array("orbit")[covariant.members, : covariant.steps : covariant.angle_stride]
    ours, true = job.array("angle_densities"), job.array("reference_angle_densities")
    for pair, angle in enumerate(covariant.angles):
        for name, region in (("z < 15", orbit[..., 2] < 15), ("z > 35", orbit[..., 2] > 35)):
            there = angles[..., pair][region]
            yield Row(f"{angle.between}: mean at {name}", None, there.mean(), there.std())
        for name, density in (("RF-QRC", ours), ("target", true)):
            yield Row(f"{angle.between}: share under 20°, {name}", None, density[pair, :20].sum())


def _figure_5(jobs: Jobs) -> Iterator[Row]:
    for label, job in jobs.items():
        for index, true in enumerate(job.result.reference.exponents):
            paper = f"on the target, {true:.2f}"
            yield _exponent(f"{label}: λ{index + 1}", paper, job.result, index)


def _figure_6(jobs: Jobs) -> Iterator[Row]:
    for label, point, result in _points(jobs):
        slow = result.model.leak < 0.2
        yield Row(f"{label}: max CLE", None, point.max_cle)
        for index, paper in enumerate(("right", "right", "too large" if slow else "right")):
            yield _exponent(f"{label}: λ{index + 1}", paper, result, index)
        if result.model_exponents:
            yield Row(
                f"{label}: λ3 of the map",
                None,
                result.model_exponents[2],
                result.model_exponent_errors[2],
            )


def _figure_7(jobs: Jobs) -> Iterator[Row]:
    for label, point, result in _points(jobs):
        leak, recurrent = result.model.leak, result.model.architecture == "recurrent"
        good = 0.25 < leak < 0.6 if recurrent else leak > 0.2
        yield Row(f"{label}: max CLE", "negative", point.max_cle, result.conditional_errors[0])
        yield Row(
            f"{label}: VPT", "good" if good else "poor", result.vpt.mean, result.vpt.member_std
        )


def _figure_8(jobs: Jobs) -> Iterator[Row]:
    for label, point, result in _points(jobs):
        paper = "right" if 0.2 <= result.model.leak <= 0.3 else None
        for index in range(3 if point.parameters["backend.shots"] == _SHOTS[0] else 1):
            yield _exponent(f"{label}: λ{index + 1}", paper, result, index)


def _figure_10(jobs: Jobs) -> Iterator[Row]:
    worst = {"amplitude_damping": "at most 0.04", "depolarizing": "at most 0.2"}
    for label, _, result in _points(jobs):
        noise, what = result.model.backend.noise, f"{label}: error in λ1"
        paper = worst[noise.channel] if noise else None
        if result.model_exponents:
            error = math.fabs(result.model_exponents[0] - _LORENZ63_LEADING)
            yield Row(what, paper, error, result.model_exponent_errors[0])
        else:
            yield Row(what, paper, _NO_SPECTRUM)


def _figure_11(jobs: Jobs) -> Iterator[Row]:
    for label, point, result in _points(jobs):
        fast = result.model.leak >= 0.8
        yield Row(f"{label}: max CLE", None, point.max_cle)
        yield _exponent(f"{label}: λ1", "too large" if fast else None, result, 0)
        yield _exponent(f"{label}: λ10", "too small" if fast else None, result, 9)


def _figure_12(jobs: Jobs) -> Iterator[Row]:
    for label, point, result in _points(jobs):
        leak = result.model.leak
        paper = "inaccurate" if leak > 0.6 else "best" if 0.35 <= leak <= 0.5 else None
        yield Row(f"{label}: max CLE", None, point.max_cle, result.conditional_errors[0])
        for index in range(3):
            yield _exponent(f"{label}: λ{index + 1}", paper, result, index)


def _both(seeds: int, leaks: list[float]) -> dict[str, Spec]:
    return {
        "RF-QRC": _sweep(lorenz63(seeds), leaks),
        "QRC": _sweep(lorenz63(seeds, architecture="recurrent"), leaks),
    }


_QUICK, _FULL = {"Lorenz-63": lorenz63(3)}, {"Lorenz-63": lorenz63()}
_DEGREES = "Angles are in degrees, in the data's units. The spread is their standard deviation."

REPRODUCTIONS = [
    Reproduction("ahmed-table-4", "Lorenz-63 spectrum", _QUICK, _FULL, _table_4, _ERRORS),
    Reproduction(
        "ahmed-table-5",
        "Kaplan-Yorke dimensions",
        _QUICK
        | {"Lorenz-96, D=10": lorenz96(10, 3), "Lorenz-96, D=10, tuned": _tuned_lorenz96(10, 2)},
        _FULL
        | {f"Lorenz-96, D={size}": lorenz96(size) for size in (10, 20)}
        | {f"Lorenz-96, D={size}, tuned": _tuned_lorenz96(size, 4) for size in (10, 20)},
        _table_5,
        f"{_ERRORS} The quick size leaves out D=20.",
    ),
    Reproduction("ahmed-figure-3", "Angles between subspaces", _QUICK, _FULL, _figure_3, _DEGREES),
    Reproduction(
        "ahmed-figure-4",
        "Angles across the attractor",
        _QUICK,
        _FULL,
        _figure_4,
        f"{_DEGREES} To draw the figure, colour the job's `orbit` by its `angles`.",
    ),
    Reproduction(
        "ahmed-figure-5",
        "Lorenz-96 spectrum at D=20",
        {"tuned": _tuned_lorenz96(20, 1) | {"train_steps": 13_200, "test_steps": 4000}},
        {"paper's settings": lorenz96(20), "tuned": _tuned_lorenz96(20, 4)},
        _figure_5,
        f"{_ERRORS} The quick size leaves out the paper's 13 qubits.",
    ),
    Reproduction(
        "ahmed-figure-6",
        "Lorenz-63 spectrum against the leak",
        {"RF-QRC": _sweep(lorenz63(3), _FEW_LEAKS)},
        {"RF-QRC": _sweep(lorenz63(), _LEAKS)},
        _figure_6,
        _ERRORS,
    ),
    Reproduction(
        "ahmed-figure-7",
        "Conditional exponents and valid time, with and without recurrence",
        _both(2, _FEW_LEAKS),
        _both(10, _LEAKS),
        _figure_7,
        "VPT is in Lyapunov times; its spread is over members.",
    ),
    Reproduction(
        "ahmed-figure-8",
        "Lorenz-63 spectrum with finite shots",
        {"shots": _sweep(lorenz63(2, qubits=8), [0.1, 0.3], backend__shots=_SHOTS[::4])},
        {"shots": _sweep(lorenz63(5, qubits=8), _SOME_LEAKS, backend__shots=_SHOTS)},
        _figure_8,
        _ERRORS,
    ),
    Reproduction(
        "ahmed-figure-10",
        "Error in λ1 under gate noise",
        _noise_sweeps(1, [0.01, 0.1], [0.1, 0.6]),
        _noise_sweeps(3, _STRENGTHS, _SOME_LEAKS),
        _figure_10,
        _ERRORS,
    ),
    Reproduction(
        "ahmed-figure-11",
        "Lorenz-96 spectrum at D=10 against the leak",
        {"RF-QRC": _sweep(lorenz96(10, 2, qubits=10), [0.02, 0.2, 1.0])},
        {"RF-QRC": _sweep(lorenz96(10, qubits=10), [0.001, 0.02, *_SOME_LEAKS])},
        _figure_11,
        _ERRORS,
    ),
    Reproduction(
        "ahmed-figure-12",
        "Lorenz-63 spectrum of a recurrent reservoir against the leak",
        {"QRC": _both(2, _FEW_LEAKS)["QRC"]},
        {"QRC": _both(10, _LEAKS)["QRC"]},
        _figure_12,
        _ERRORS,
    ),
]
