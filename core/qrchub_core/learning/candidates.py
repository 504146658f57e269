"""Fit the rows before the validation set with each ridge that is worth scoring."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Self, TypeVar

import numpy as np
from numpy.linalg import LinAlgError

from qrchub_core.arrays import Floats
from qrchub_core.learning.blocks import copied
from qrchub_core.learning.gram import Gram
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.ridge_path import NOISY_ERROR, promising_ridges
from qrchub_core.learning.scoring import readout_errors, squared_errors
from qrchub_core.learning.sizes import MAX_VALIDATION_STEPS, is_large
from qrchub_core.learning.solving import prepared_gram
from qrchub_core.learning.training_data import FeatureRows
from qrchub_core.numerics.progress import Progress
from qrchub_core.reservoirs.readout import Readout

T = TypeVar("T")

_NOISE_FREE_ERROR = 1e-8
_MAX_LEFT_OUT_ROWS = 5 * MAX_VALIDATION_STEPS


@dataclass(frozen=True)
class Candidates:
    """Ridges worth scoring, with their fits to the rows before the validation set."""

    ridges: tuple[float, ...]
    readouts: list[Readout]
    summary: Factor | Gram
    rest: FeatureRows
    """It continues with the validation set."""

    @classmethod
    def promising(
        cls, summary: Factor | Gram, rest: FeatureRows, ridges: tuple[float, ...]
    ) -> tuple[Self, float]:
        """Return the ridges with nearly the least one-step error, and that error."""
        scaled = {ridge / rest.stride: ridge for ridge in ridges}
        held_out = copied(rest.copy().blocks(len(rest.drive), Progress()))
        fits, error = promising_ridges(summary, list(scaled), held_out, rest.data.variance)
        return cls(tuple(map(scaled.__getitem__, fits)), list(fits.values()), summary, rest), error

    def with_earlier_rows(self, errors: Floats, rough: bool) -> Floats:
        """Add to the one-step errors of the validation set those of earlier rows, left out in turn.

        On noisy data a few rare events dominate the error, and a short validation set may have
        none. A `rough` score includes earlier rows only if the fit has skipped them.
        """
        rest, data = self.rest, self.rest.data
        if errors.min() <= _NOISE_FREE_ERROR or len(data.rows) > _MAX_LEFT_OUT_ROWS:
            return errors
        if rest.stride > 1:
            between = FeatureRows(rest.driver, data, data.inputs).every(
                rest.stride, rest.stride // 2
            )
            blocks = between.blocks(data.first_validated, Progress())
            earlier = readout_errors(self.readouts, blocks, data.variance)
        elif isinstance(self.summary, Factor) and not rough:
            earlier = self._left_out(self.summary)
        else:
            return errors
        share = np.mean(data.rows >= data.first_validated)
        return np.asarray(share * errors + (1 - share) * earlier)

    def _left_out(self, factor: Factor) -> Floats:
        """Return each ridge's leave-one-out error on the rows of the factor."""
        rest, data = self.rest, self.rest.data
        fitted, clean = (
            FeatureRows(rest.driver, data, drive).blocks(data.first_validated, Progress())
            for drive in (rest.drive, data.inputs)
        )
        blocks = (
            ((x, y[:, : len(data.variance)]), x if rest.drive is data.inputs else next(clean)[0])
            for x, y in fitted
        )
        residuals = factor.left_out(self.ridges, blocks)
        errors = [squared_errors(np.zeros(1), each, data.variance) for each in residuals]
        return np.asarray(np.hstack(errors).mean(axis=1))


def with_candidates(
    use: Callable[[Candidates], T],
    rows: FeatureRows,
    ridges: tuple[float, ...],
    progress: Progress,
    rough: bool = False,
) -> T:
    """Call `use` with candidates from the normal equations, if they suit, or from a QR factor.

    Args:
        use: It is called again, with a QR factor, if it raises LinAlgError.
        rows: A pass at its start, which is not advanced.
        ridges: The ridges for all rows, in descending order.
        progress: Receives the fraction that is done.
        rough: Whether the candidates serve only to compare other settings.

    Example:
        ridges = with_candidates(lambda each: each.ridges, rows, AUTO_RIDGES, Progress())
    """
    data, features, is_thinned = rows.data, rows.driver.features, rows.stride > 1
    # With few rows, one decomposition of a QR factor costs less than a solution for each ridge.
    has_many_rows = not is_thinned or (rough and len(rows.indices) >= 2 * features)
    if is_large(features, len(data.rows)) and has_many_rows:
        with suppress(LinAlgError):
            rest = rows.copy()
            gram = prepared_gram(rows, None).extended(rest.blocks(data.first_validated, progress))
            candidates, error = Candidates.promising(gram, rest, ridges)
            leaves_out = not rough and len(data.rows) <= _MAX_LEFT_OUT_ROWS
            if not (leaves_out and _NOISE_FREE_ERROR < error < NOISY_ERROR):
                return use(candidates)
    rest = rows.copy()
    blocks = rest.blocks(data.first_validated, progress)
    first = next(blocks)
    factor = Factor.of(chain([first], blocks), first[0].mean(axis=0))
    if is_thinned:
        return use(Candidates.promising(factor, rest, ridges)[0])
    return use(Candidates(ridges, factor.solve_each(ridges), factor, rest))
