"""A reservoir's response to a known input: conditional exponents and the echo state property."""

import math

import numpy as np

from qrchub_core import cores
from qrchub_core.arrays import Floats
from qrchub_core.planning.sizes import forgetting_steps
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.embedding import Rows
from qrchub_core.specs.stability import EchoState
from qrchub_core.stability.lyapunov import average
from qrchub_core.stability.reservoir_tangents import ReservoirTangents
from qrchub_core.stability.synchronisation import leak_exponent
from qrchub_core.streams import Purpose, stream

_CHUNK = 256
_MAX_STEPS = 5000
_TRIALS = 4
_FLOOR = 1e-11
_STEADY_FALL = 0.5


def conditional_exponents(
    loop: ClosedLoop, inputs: Rows, count: int, seed: int, dt: float, progress: Progress
) -> tuple[Floats, Floats]:
    """The members' mean of the leading ones, and their errors, by the paper's Algorithm 1."""
    if not loop.recurrent:
        return np.full(count, leak_exponent(loop.leak, dt)), np.zeros(count)
    inputs = np.asarray(inputs[:_MAX_STEPS])
    growth = driven_growth(loop, inputs, count, seed, progress, closed=False)
    # A tangent vector that is wiped out leaves NaN behind it.
    growth = np.nan_to_num(growth[:, len(inputs) // 5 :], nan=-np.inf, neginf=-np.inf)
    with np.errstate(invalid="ignore"):
        spectrum = average(growth, dt)
        return spectrum.exponents, np.nan_to_num(spectrum.errors)


def driven_growth(
    loop: ClosedLoop, inputs: Floats, count: int, seed: int, progress: Progress, *, closed: bool
) -> Floats:
    """(members, steps, count): of `ReservoirTangents`, while the inputs drive the reservoir."""
    tangents, engine = ReservoirTangents(loop, count, seed, closed), loop.engine.keyed(inputs)
    members = len(loop)
    state, growth = np.zeros((members, engine.features)), np.empty((members, len(inputs), count))

    def driven(steps: slice) -> Floats:
        rows = inputs[steps]
        states = np.empty((members, len(rows), rows.shape[1] + state.shape[1]))
        states[..., : loop.size], states[:, 0, loop.size :] = rows, state

        def drive(member: int) -> None:
            after = engine.drive(rows, loop.alpha[member], loop.leak, state[member])
            states[member, 1:, loop.size :] = after[:-1]

        # Under shots, the members draw from one stream.
        cores.each(
            drive, range(members), engine.room(_CHUNK) if engine.piecewise else cores.IN_TURN
        )
        return states

    for steps, _ in progress.over(cores.spans(len(inputs), _CHUNK)):
        growth[:, steps] = tangents.follow(driven(steps)).growth
    return growth


def echo_state(driver: Driver, inputs: Rows, seed: int, dt: float) -> EchoState:
    """Drive two random states with the same stretch of input, several times over."""
    steps = min(len(inputs) // 2, 2 * forgetting_steps(driver.leak) + 300, _MAX_STEPS)
    random, rates, shares, settled = stream(Purpose.ECHO_STATES, seed), [], [], []
    for first in np.linspace(0, len(inputs) - steps, _TRIALS).astype(int):
        pair = random.dirichlet(np.ones(driver.features), 2)
        shares.append(_shares(driver, inputs[first : first + steps], pair))
        above = np.log(shares[-1][np.logical_and.accumulate(shares[-1] > _FLOOR)])
        # The early steps show the faster directions, or the fall onto a lasting separation.
        late = above[len(above) // 3 :]
        slope = np.polyfit(np.arange(len(late)), late, 1)[0] if len(late) > 1 else -math.inf
        rates.append(slope / dt)
        fall = -slope * len(late)
        settled.append(len(above) <= steps or fall > max(_STEADY_FALL, 10 * _wobble(late, slope)))
    remaining = max(share[-1] for share in shares)
    return EchoState(rate=float(np.mean(rates)), converges=all(settled), remaining=remaining)


def _shares(driver: Driver, inputs: Rows, pair: Floats) -> Floats:
    """The distance between the two states at the start and after each input, over the first."""
    distances = [np.linalg.norm(pair[:1] - pair[1:], axis=1)]
    for (_, one), (_, other) in zip(*(driver.states(inputs, state) for state in pair), strict=True):
        distances.append(np.linalg.norm(one - other, axis=1))
    return np.asarray(np.concatenate(distances) / distances[0])


def _wobble(logs: Floats, slope: float) -> float:
    return float(np.std(logs - slope * np.arange(len(logs))))
