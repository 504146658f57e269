"""The true Lyapunov spectrum and covariant vectors of a system, from its equations."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from qrchub_core.analysis.covariant import Splitting, covariant_vectors, subspace_angles
from qrchub_core.analysis.lyapunov import (
    Spectrum,
    TangentRecord,
    average,
    orthonormalise,
    random_basis,
)
from qrchub_core.arrays import Floats
from qrchub_core.systems.equations import reference as from_text
from qrchub_core.systems.equations.flow import EquationFlow
from qrchub_core.systems.equations.system import ORBITS
from qrchub_core.systems.flow import MAX_ATTEMPTS, AnyFlow, Flow

# Lengths are in intervals, each of 20 typical steps.
_INTERVAL_STEPS = 20
_MAX_INTERVAL_STEPS = 100
_CHUNK = 100
_WORK = 4e7
_TRANSIENT_CHAOS_CHUNKS = 7
_ANGLE_CHUNKS = 25
_MAX_CONTRACTION = 25.0
"""Rounding hides a direction that shrinks by more e-foldings than this in one interval."""
_CONTRACTION_MARGIN = 5.0
_MIN_SPARED_VECTORS = 16


@lru_cache(maxsize=64)
def true_spectrum(flow: AnyFlow) -> Spectrum:
    """Compute the Lyapunov exponents from the equations. Larger systems get shorter orbits.

    The most negative exponents of a stiff system are left out.

    Example:
        true_spectrum(Flow(lorenz63(10, 28, 8 / 3), 0.01)).exponents  # about [0.9, 0, -14.6]
    """
    if isinstance(flow, EquationFlow):
        return from_text.spectrum(flow)
    growth = np.array([record.growth for record in _records(flow, _chunks(flow), frames=False)])
    means = growth.mean(axis=(0, 1))
    lost = np.logical_or.accumulate(np.isfinite(means) & (means < means[0] - _MAX_CONTRACTION))
    return average(growth[..., ~lost], flow.step * _interval(flow))


@lru_cache(maxsize=16)
def true_angles(flow: AnyFlow, splitting: Splitting) -> Floats:
    """Return angles in degrees, (samples, pairs of subspaces). It is empty without convergence."""
    if isinstance(flow, EquationFlow):
        records = from_text.tangent_records(flow, true_spectrum(flow))
    else:
        chunks = min(max(_chunks(flow), 10), _ANGLE_CHUNKS, 1 + 10_000 // flow.dimension**2)
        records = _records(flow, chunks, frames=True)
    vectors = [covariant_vectors(record, splitting.count).vectors for record in records]
    return subspace_angles(np.concatenate(vectors), splitting) if vectors else np.empty(0)


def _interval(flow: Flow) -> int:
    if flow.system.discrete:  # Over several iterations, the smallest exponents would be lost.
        return 1
    steps = round(_INTERVAL_STEPS * flow.system.typical_step / flow.step)
    return int(np.clip(steps, 1, _MAX_INTERVAL_STEPS))


def _chunks(flow: Flow) -> int:
    work = flow.system.step_cost * flow.dimension * _interval(flow) * _CHUNK
    return int(np.clip(_WORK / work, 2, 100))


def _records(flow: Flow, chunks: int, frames: bool) -> Iterator[TangentRecord]:
    """Yield eight orbits of `chunks` chunks, or more and shorter orbits if the chaos is
    transient."""
    transient = flow.system.transient
    each = min(chunks, _TRANSIENT_CHAOS_CHUNKS) if transient else chunks
    return islice(_orbits_that_stay(flow, each, frames), ORBITS * (chunks // each))


def _orbits_that_stay(flow: Flow, chunks: int, frames: bool) -> Iterator[TangentRecord]:
    size, steps = flow.dimension, chunks * _CHUNK
    for attempt in range(MAX_ATTEMPTS):
        state, escaped = flow.after_transient(0, attempt), np.zeros(ORBITS, bool)
        count = _vector_count(flow, state)
        bases = np.array([random_basis(count, size, seed=0, member=lane) for lane in range(ORBITS)])
        records = [TangentRecord.empty(steps, frames * steps, count, size) for _ in bases]
        for chunk in range(-1, chunks):
            # The first chunk only aligns the tangent vectors, and is written over.
            _follow(flow, state, bases, records, max(chunk, 0) * _CHUNK)
            escaped |= flow.escaped(state)
        yield from (record for record, lost in zip(records, escaped, strict=True) if not lost)
    raise flow.escape_error()


def _vector_count(flow: Flow, state: Floats) -> int:
    """Return how many tangent vectors to follow. In a stiff system, rounding hides most of them."""
    if flow.dimension <= _MIN_SPARED_VECTORS:
        return flow.dimension
    stretches = np.linalg.svdvals(flow.jacobians(state.copy(), 1, _interval(flow))[:, 0])
    visible = stretches > stretches[:, :1] * np.exp(-_MAX_CONTRACTION - _CONTRACTION_MARGIN)
    count = int(visible.sum(axis=1).max())
    return count if 0 < count <= flow.dimension - _MIN_SPARED_VECTORS else flow.dimension


def _follow(
    flow: Flow, state: Floats, bases: Floats, records: list[TangentRecord], first: int
) -> None:
    """Advance the orbits and their tangent vectors by a chunk, and record it from step `first`."""
    interval, (orbits, count, size) = _interval(flow), bases.shape
    if count == size:
        for lane, jacobians in enumerate(flow.jacobians(state, _CHUNK, interval)):
            records[lane].follow(jacobians, bases[lane], first)
        return
    triangles, growth = np.empty((orbits, count, count)), np.empty((orbits, count))
    for step in range(first, first + _CHUNK):
        frames, images = (
            bases.copy(),
            flow.system.images(state, bases, flow.step * interval, interval),
        )
        orthonormalise(images, bases, triangles, growth)
        for lane, record in enumerate(records):
            record.growth[step] = growth[lane]
            if len(record.frames):
                record.frames[step], record.triangles[step] = frames[lane], triangles[lane]
