"""Lyapunov exponents from a model's Jacobians at the recorded points (Eckmann et al., 1986).

They need no long closed-loop run, so they exist where every member leaves the attractor.
"""

import numpy as np

from qrchub_core import cores
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.embedding import Rows
from qrchub_core.stability.conditional import driven_growth
from qrchub_core.stability.lyapunov import Spectrum, TangentRecord, average, random_basis

_MAX_STEPS = 20_000
_SIMULATOR_CHUNK_BYTES = 2**23
_CHUNK_BYTES = 2**26
"""Other engines hold all the features' slopes, and their estimates leave room for that."""


def spectrum_along(
    loop: ClosedLoop, inputs: Rows, count: int, seed: int, dt: float, progress: Progress
) -> Spectrum:
    inputs = np.asarray(inputs[:_MAX_STEPS])
    if loop.recurrent:
        growth = driven_growth(loop, inputs, count, seed, progress, closed=True)
    else:
        growth = np.empty((len(loop), len(inputs), count))
        most = _SIMULATOR_CHUNK_BYTES if loop.engine.piecewise else _CHUNK_BYTES
        chunk = min(len(inputs), max(1, most // loop.jacobian_bytes))

        def follow(member: int, _: Progress) -> None:
            record = TangentRecord.empty(len(inputs), 0, count, loop.size)
            basis = random_basis(count, loop.size, seed, member)
            for rows in cores.spans(len(inputs), chunk):
                record.follow(loop.jacobians(member, inputs[rows]), basis, rows.start)
            growth[member] = record.growth

        room = loop.engine.room(chunk, chunk * loop.jacobian_bytes)
        progress.each(follow, range(len(loop)), room)
    with np.errstate(invalid="ignore"):
        return average(growth[:, len(inputs) // 10 :], dt)
