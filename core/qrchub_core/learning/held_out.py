"""Fit many targets to one driven reservoir, each with its own ridge, and score them on new rows."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from qrchub_core.arrays import Floats
from qrchub_core.data.embedding import Rows
from qrchub_core.learning.blocks import Block
from qrchub_core.learning.gram import Gram
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.sizes import AUTO_RIDGES, Parts, is_large
from qrchub_core.numerics import cores
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.readout import Readout
from qrchub_core.reservoirs.span import Span

Targets = Callable[[slice], Floats]
"""Returns the desired outputs, (rows, outputs), after the inputs in these rows."""

_VARIANCE_ROWS = 4000
_EMPTY_DIRECTIONS, _SETTLED = 10, 0.05


class Errors(NamedTuple):
    """The NMSE of each output on the validation rows, and on the test rows if there are any."""

    validation: Floats
    test: Floats


def held_out_errors(
    driver: Driver,
    inputs: Rows,
    targets: Targets,
    parts: Parts,
    ridges: Sequence[float] = AUTO_RIDGES,
) -> Errors:
    """Fit each output on the training rows, choose its ridge by validation, and test it.

    Args:
        driver: The reservoir. The rows before `parts.train` are its washout.
        inputs: (time, D), scaled.
        targets: The outputs to learn.
        parts: The division of the rows.
        ridges: The ridges to choose from, in descending order.

    Example:
        held_out_errors(driver, u, lambda rows: u[rows] ** 2, Parts(100, 2000, 2500, 3000)).test
    """
    driver = Span(driver).driver
    state = driver.engine.initial_state()

    def blocks(start: int, stop: int) -> Iterator[Block]:
        for rows, states in driver.states(inputs[start:stop], state):
            yield states, targets(slice(start + rows.start, start + rows.stop))

    def errors(start: int, stop: int, readouts: list[Readout]) -> Floats:
        return _squared_errors(blocks(start, stop), readouts) / _variation(targets, start, stop)

    def training() -> Iterator[Block]:
        state[:] = driver.engine.initial_state()
        driver.warm_up(inputs[: parts.train], state)
        return blocks(parts.train, parts.validation)

    fits, rows = None, parts.validation - parts.train
    if is_large(driver.features, rows) and len(ridges) > 1:
        with suppress(LinAlgError):
            fits = _until_settled(training(), rows, ridges)
    fits = fits or Factor.of(training(), np.zeros(driver.features)).solve_each(ridges)
    validation = errors(parts.validation, parts.test, fits)
    if parts.test == parts.stop:
        return Errors(validation.min(axis=0), np.empty(0))
    best, each = validation.argmin(axis=0), Readout.stack(fits)
    outputs = np.arange(len(best))
    readout = Readout(each.weights[best, :, outputs].T, each.bias[best, outputs])
    return Errors(validation.min(axis=0), errors(parts.test, parts.stop, [readout])[0])


def _until_settled(blocks: Iterator[Block], rows: int, ridges: Sequence[float]) -> list[Readout]:
    """Solve the normal equations for descending ridges, until the weights no longer change."""
    first, readouts, before = next(blocks), [], math.inf
    gram = Gram.prepared(first, rows, None).extended(chain([first], blocks))
    for readout, damped in gram.solutions(ridges):
        readouts.append(readout)
        # A few directions may be empty, as when the features sum to 1.
        if damped < _EMPTY_DIRECTIONS and before - damped < _SETTLED:
            break
        before = damped
    return readouts


def _squared_errors(blocks: Iterable[Block], readouts: list[Readout]) -> Floats:
    """Return the squared errors, (readouts, outputs), summed over the rows."""
    sums = np.zeros((len(readouts), len(readouts[0].bias)))
    for states, wanted in blocks:
        for total, readout in zip(sums, readouts, strict=True):
            residuals = states @ readout.weights
            residuals += readout.bias
            residuals -= wanted
            total += np.einsum("to,to->o", residuals, residuals)
    return sums


def _variation(targets: Targets, start: int, stop: int) -> Floats:
    """Return each output's sum of squared deviations from its mean over these rows."""
    spans = cores.spans(stop, _VARIANCE_ROWS, start)
    mean = sum(targets(rows).sum(axis=0) for rows in spans) / (stop - start)
    return np.asarray(sum(np.square(targets(rows) - mean).sum(axis=0) for rows in spans))
