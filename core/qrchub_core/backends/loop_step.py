"""The step of a loop whose features are rows in memory, for the kernels that draw shots."""

from qrchub_core.arrays import Floats, Ints
from qrchub_core.compiled.jit import routine
from qrchub_core.compiled.lanes import dot


@routine
def advance(
    points: Floats,
    leak: float,
    weights: Floats,
    bias: Floats,
    owners: Ints,
    rows: Floats,
    out: Floats,
    step: int,
) -> None:
    """Record each point in `out`, and take it on by s ← (1 − ε) s + ε (Wᵀp + b, p).

    Point i has p in `rows[i]`, and belongs to `owners[i]`. Weights are (members, D, N), or
    (members, 0, N) to leave the prediction as it is.
    """
    size = bias.shape[1]
    for row in range(len(points)):
        for index in range(out.shape[2]):
            out[row, step, index] = points[row, index]
        for index in range(weights.shape[1]):
            target = dot(weights[owners[row], index], rows[row]) + bias[owners[row], index]
            points[row, index] = (1 - leak) * points[row, index] + leak * target
        feedback = points[row, size:]
        for outcome in range(len(feedback)):
            feedback[outcome] = (1 - leak) * feedback[outcome] + leak * rows[row, outcome]
