"""The covariant vectors of a `stability` job, and their angles beside the true system's."""

import math
from dataclasses import replace

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.data.encoding import Scaling
from qrchub_core.specs.stability import Covariant, SubspaceAngle
from qrchub_core.stability.covariant import Splitting, covariant_vectors, subspace_angles
from qrchub_core.stability.distributions import wasserstein
from qrchub_core.stability.lyapunov import finite_time
from qrchub_core.stability.orbits import TangentOrbits
from qrchub_core.systems.flow import Flow
from qrchub_core.systems.reference import true_angles

_ANGLE_WORK = 1_000_000


def analyse(
    orbits: TangentOrbits,
    kept: list[int],
    scaling: Scaling,
    splitting: Splitting,
    truth: Flow | None,
    window: int,
    dt: float,
) -> tuple[Covariant, dict[str, Floats]] | None:
    """For the kept members, in the data's units. None if the vectors have not converged."""
    count = splitting.count
    records = [orbits.record(member) for member in kept]
    found = [
        covariant_vectors(replace(r, frames=scaling.undo_changes(r.frames)), count) for r in records
    ]
    steps = min(len(each.vectors) for each in found)
    if steps < max(2, orbits.frames.shape[1] // 5):
        return None
    vectors = np.array([each.vectors[:steps] for each in found])
    stride, stored = math.ceil(vectors.size / _ANGLE_WORK), orbits.jacobians.shape[1]
    angles = subspace_angles(vectors[:, ::stride].reshape(-1, *vectors.shape[2:]), splitting)
    arrays = {
        "covariant_vectors": vectors[:, :stored],
        "covariant_exponents": finite_time(
            np.array([f.growth[: min(steps, stored)] for f in found]), window, dt
        ),
        "angles": angles.reshape(len(kept), math.ceil(steps / stride), -1),
        "angle_densities": _densities(angles),
    }
    reference = true_angles(truth, splitting) if truth else np.empty(0)
    if len(reference):
        arrays["reference_angle_densities"] = _densities(reference)
    distances = wasserstein(angles, reference) if len(reference) else None
    summaries = [
        SubspaceAngle(
            between=name,
            mean=angles[:, pair].mean(),
            std=angles[:, pair].std(),
            reference_mean=None if distances is None else reference[:, pair].mean(),
            reference_std=None if distances is None else reference[:, pair].std(),
            distance=None if distances is None else distances[pair],
        )
        for pair, name in enumerate(splitting.pairs)
    ]
    return Covariant(steps=steps, angle_stride=stride, angles=summaries, **vars(splitting)), arrays


def _densities(angles: Floats) -> Floats:
    """(pairs, 90): for each whole degree."""
    return np.array(
        [np.histogram(pair, 90, (0, 90), density=True)[0] for pair in angles.T]
    ).reshape(-1, 90)
