"""The Kaplan-Yorke dimension of a Lyapunov spectrum."""

import math

import numpy as np

from qrchub_core.arrays import Floats


def neutral_as_zero(exponents: Floats, errors: Floats) -> Floats:
    """Set a slightly negative leading exponent to 0, or a periodic orbit would get dimension 0."""
    if len(exponents) and -3 * errors[0] <= exponents[0] < 0:
        return np.concatenate([[0.0], exponents[1:]])
    return exponents


def kaplan_yorke(exponents: Floats) -> float | None:
    """Return l + (λ1 + … + λl) / |λ(l+1)|, or None if the partial sums never become negative.

    Example:
        kaplan_yorke(np.array([0.9, 0.0, -14.6]))  # 2.06
    """
    ordered = np.sort(exponents)[::-1]
    sums = np.cumsum(ordered)
    if not len(sums) or sums[-1] >= 0:
        return None
    whole = int(np.argmax(sums < 0))
    return whole + float(sums[whole - 1] / -ordered[whole]) if whole else 0.0


def kaplan_yorke_error(exponents: Floats, errors: Floats) -> float | None:
    """Return the dimension's error if the exponents' errors are independent."""
    centre = kaplan_yorke(exponents)
    if centre is None:
        return None
    lowered = (kaplan_yorke(neutral_as_zero(exponents - step, errors)) for step in np.diag(errors))
    return math.hypot(*(centre - value for value in lowered if value is not None))
