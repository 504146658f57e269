"""Choose the exponents that the data determines, and compute the dimension from them."""

import math
from dataclasses import dataclass

import numpy as np

from qrchub_core.analysis.dimension import kaplan_yorke, kaplan_yorke_error
from qrchub_core.analysis.exponents import Exponents
from qrchub_core.arrays import Floats

_LARGEST_ERROR = 0.5
"""The largest error of a reported exponent, relative to its size or to the leading exponent."""
_LARGEST_TRANSVERSE_ERROR = 0.1
"""The same, beyond the attractor's dimension. There a loosely determined exponent may not exist at
all, as when one column is a function of the others."""
_HIDDEN_ERROR = 0.7
"""The relative error of a negative exponent in a model with more hidden variables than it needs."""
_HIDDEN_DIMENSION_ERROR = 0.05
_NEUTRAL_ERROR = 0.3
"""The largest error per oscillation of an exponent that counts as 0."""
_UNRESOLVED = 1.5
_DIMENSION_TOLERANCE = 0.75


@dataclass(frozen=True)
class Resolved:
    exponents: Exponents
    """The leading exponents that the data determines."""
    omitted: str | None = None
    """Why the other exponents are left out."""
    dimension: float | None = None
    dimension_error: float | None = None


def resolve_chaotic(
    estimate: Exponents, observed: int, size: int, measured_dimension: float
) -> Resolved:
    """Select the exponents of chaotic motion that the data determines.

    Args:
        estimate: The model's leading exponents.
        observed: How many components of the model's state are observed.
        size: How many independent components the model's state has.
        measured_dimension: The attractor's dimension, from the distances between neighbours.

    Example:
        resolve_chaotic(estimate, observed=1, size=4, measured_dimension=2.0).exponents.values
    """
    own = estimate[:size]
    if size > observed:
        own = _without_unexplored(own, measured_dimension)
        own = own[: max(observed, math.ceil(_dimension(own)))]
    # With surplus hidden variables, models with different negative exponents fit equally well.
    hidden = size > observed and len(own) < size
    if hidden:
        neutral = own.zero & (np.abs(own.values) == np.abs(own.values).min())
        own = own.widened(_HIDDEN_ERROR * np.where(neutral, 0, np.minimum(own.values, 0)))
    scale = np.maximum(np.abs(own.values), own.values[0])
    # A model whose whole state expands cannot be right about an attractor of fewer dimensions.
    overfull = _dimension(own) == size > measured_dimension + _DIMENSION_TOLERANCE
    directions = round(measured_dimension) if overfull else math.ceil(_dimension(own))
    spanned = np.arange(len(own)) < directions
    largest = np.where(spanned, _LARGEST_ERROR, _LARGEST_TRANSVERSE_ERROR) * scale
    count = max(1, int(np.logical_and.accumulate(own.errors <= largest).sum()))
    omitted = None
    if count < len(own):
        omitted = "the data is too close to the attractor to show the rates of contraction"
    elif count < len(estimate):
        omitted = "the attractor has no further directions, so further exponents are spurious"
    dimension, error = kaplan_yorke(own.values), kaplan_yorke_error(own.values, own.errors)
    if dimension is None or error is None or error > _LARGEST_ERROR:
        return Resolved(own[:count], omitted)
    if hidden:
        # A weak spurious exponent would add a whole dimension that the data does not have.
        error = math.hypot(error, _HIDDEN_DIMENSION_ERROR, (dimension - measured_dimension) / 2)
    return Resolved(own[:count], omitted, dimension, error)


def resolve_regular(
    estimate: Exponents, measured_dimension: float, cycle: float, decays: bool
) -> Resolved:
    """Select the exponents of periodic, quasiperiodic or decaying motion that the data determines.

    The data shows only the directions in which it moves: those along the orbit, or the slowest ones
    if it `decays`. `cycle` is the time of one oscillation. The other arguments are as in
    `resolve_chaotic`.
    """
    values, errors = estimate.values, estimate.errors
    dimension: int | None
    if decays and not estimate.zero[0]:
        count, dimension = int((values[0] - values <= 3 * errors[0]).sum()), 0
    else:
        neutral = estimate.zero & (errors * cycle < _NEUTRAL_ERROR)
        count = min(int(np.logical_and.accumulate(neutral).sum()), round(measured_dimension))
        dimension = count if count or not round(measured_dimension) else None
    omitted = "regular motion stays on its orbit, so it does not show the rates of contraction"
    error = None if dimension is None else 0.0
    return Resolved(estimate[:count], omitted if count < len(estimate) else None, dimension, error)


def contraction_errors(values: Floats, dt: float) -> Floats:
    """Return the errors of negative exponents under noise, which hides contraction within a step.

    Example:
        contraction_errors(np.array([0.9, 0, -14.6]), dt=0.01)  # [0, 0, 0.7]
    """
    rates = np.maximum(-values, 0)
    return np.asarray(rates * np.minimum((_UNRESOLVED * rates * dt) ** 2, 1))


def _dimension(estimate: Exponents) -> float:
    dimension = kaplan_yorke(estimate.values)
    return len(estimate) if dimension is None else dimension


def _without_unexplored(own: Exponents, measured_dimension: float) -> Exponents:
    """Drop the weakly damped directions of the model in which the data never moves.

    An example is the amplitude of a steady forcing. Such a direction makes the Kaplan-Yorke
    dimension exceed the measured dimension.
    """
    while _dimension(own) > measured_dimension + _DIMENSION_TOLERANCE:
        weak = np.flatnonzero((own.zero | (own.values < 0)) & (np.abs(own.values) < own.values[0]))
        if len(weak) < 2:
            break
        own = own[np.arange(len(own)) != weak[np.abs(own.values[weak]).argmax()]]
    return own
