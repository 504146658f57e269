"""Narrow down the ridges by their one-step errors, where each further ridge is costly."""

import math
from collections.abc import Iterable, Sequence

from numpy.linalg import LinAlgError

from qrchub_core.arrays import Floats
from qrchub_core.learning.blocks import Block
from qrchub_core.learning.gram import Gram, Solution
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.scoring import readout_errors
from qrchub_core.reservoirs.readout import Readout

NOISY_ERROR = 1e-2
"""A larger one-step NMSE is mostly noise, so it has one broad minimum over the ridges."""

_OVERFITTED = 1.12
_IMPROVED = 0.98
_CONVERGED = 0.5
_HOPELESS = 100


def promising_ridges(
    summary: Gram | Factor, ridges: Sequence[float], held_out: list[Block], variance: Floats
) -> tuple[dict[float, Readout], float]:
    """Try descending ridges, until they fit noise or the weights no longer change.

    Args:
        summary: The equations or the factor of the fitted rows.
        ridges: The ridges to choose from, in descending order.
        held_out: The validation rows.
        variance: (outputs), of the leading outputs, which are the ones that are scored.

    Returns:
        The ridges whose errors are near the smallest, with their readouts, and that NMSE. Raises
        LinAlgError if the errors still fall where the equations become too inaccurate.
    """
    if isinstance(summary, Gram):
        # A ridge above the sum of squares damps every direction, so one such ridge is enough.
        ridges = ridges[max(0, sum(ridge > summary.squares for ridge in ridges) - 1) :]
        solutions: Iterable[Solution] = summary.solutions(ridges)
    else:
        solutions = [Solution(readout, math.inf) for readout in summary.solve_each(ridges)]
    errors: list[float] = []
    readouts: list[Readout] = []
    falling = True
    try:
        for readout, damped in solutions:
            errors.append(readout_errors([readout], held_out, variance).item())
            readouts.append(readout)
            falling = errors[-1] < _IMPROVED * min(errors[:-1], default=math.inf)
            # A small error is not noise, and may fall again when weaker directions are resolved.
            overfitted = errors[-1] > _OVERFITTED * min(errors) > NOISY_ERROR
            if overfitted or (damped < _CONVERGED and not falling):
                break
    except LinAlgError:
        if falling:
            raise
    fits = zip(ridges, readouts, errors, strict=False)
    least = min(errors)
    return {ridge: fit for ridge, fit, error in fits if not error > _HOPELESS * least}, least
