"""The simulator's Numba kernels.

Every buffer is a flat array of lane vectors, and each lane is a separate circuit: another time
step, start, seed or readout. A single circuit runs in *solo* mode, which gives the same bits.
`program.py` explains rotations, passes, places and solo states.
"""

from typing import TypeAlias

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.numerics.jit import ZERO, helper, kernel, routine
from qrchub_core.numerics.kalman_step import FilterPass, observe, propagate
from qrchub_core.numerics.lane_math import cos_sin_up_to_sign
from qrchub_core.numerics.lanes import (
    LANE_BITS,
    WIDTH,
    Lanes,
    fma,
    load,
    parity,
    splat,
    store,
    swap,
    transpose,
    vectors,
)
from qrchub_core.numerics.loop_step import advance, read_known, seed_from_points
from qrchub_core.quantum.backends.multinomial import draw
from qrchub_core.quantum.backends.simulator.program import PASS_QUBITS, Program

OUTPUT_GROUP = 4
"""Readouts are padded to a multiple of this many outputs."""

Vectors: TypeAlias = tuple[Lanes, ...]


@helper
def _reset(values: Floats, last: float) -> None:
    """Zero the inputs and the constants, and set the final value to `last`."""
    for index in range(len(values) // WIDTH):
        store(values, index * WIDTH, splat(0.0))
    store(values, len(values) - WIDTH, splat(last))


@routine
def _gather(rows: Floats, first: int, values: Floats, position: int) -> None:
    """Put eight rows into the lanes, from a position on. Past the end, the last row repeats."""
    for lane in range(WIDTH):
        row = min(first + lane, len(rows) - 1)
        for column in range(rows.shape[1]):
            values[(position + column) * WIDTH + lane] = rows[row, column]


@routine
def _set_trig(program: Program, values: Floats, trig: Floats, constants_changed: bool) -> None:
    """Store the cosine and the tangent of half of each rotation's angle."""
    starts, factors = program.term_starts, program.factors
    for index in range(len(starts) - 1 if constants_changed else len(program.varying)):
        rotation = index if constants_changed else program.varying[index]
        half = splat(0.0)
        for term in range(starts[rotation], starts[rotation + 1]):
            scaled = splat(0.5 * program.coefficients[term]) * load(values, factors[term, 1])
            half = fma(scaled, load(values, factors[term, 0]), half)
        # A half angle off by π only flips the sign of the whole state: no quadrants are needed.
        cos, sin = cos_sin_up_to_sign(half)
        cos = cos + splat(1e-40)  # keeps the tangent finite
        store(trig, 2 * WIDTH * rotation, cos)
        store(trig, 2 * WIDTH * rotation + WIDTH, sin / cos)


@helper
def _trig_of(trig: Floats, rotation: int) -> tuple[Lanes, Lanes]:
    return load(trig, 2 * WIDTH * rotation), load(trig, 2 * WIDTH * rotation + WIDTH)


@helper
def _signed(value: Lanes, signs: Floats, step: int, stage: int) -> Vectors:
    low, high = splat(signs[step, stage, 1]), splat(signs[step, stage, 2])
    return value, value * low, value * high, value * (low * high)


@helper
def _pass_factors(
    program: Program, trig: Floats, step: int
) -> tuple[Vectors, Vectors, Vectors, Lanes]:
    """Return each stage's tangents, and the product of the cosines that `_rotate` leaves out."""
    first = program.qubits + PASS_QUBITS * step
    cos0, tan0 = _trig_of(trig, first)
    cos1, tan1 = _trig_of(trig, first + 1)
    cos2, tan2 = _trig_of(trig, first + 2)
    return (
        _signed(tan0, program.signs, step, 0),
        _signed(tan1, program.signs, step, 1),
        _signed(tan2, program.signs, step, 2),
        cos0 * cos1 * cos2,
    )


@helper
def _rotate(a: Vectors, b: Vectors, by: Vectors) -> Vectors:
    """a + by · RY(π) b on neighbouring pairs. With b = a and a tangent, it is RY / cosine."""
    zero = splat(-0.0)
    return (
        fma(zero - by[0], b[1], a[0]),
        fma(by[0], b[0], a[1]),
        fma(zero - by[1], b[3], a[2]),
        fma(by[1], b[2], a[3]),
        fma(zero - by[2], b[5], a[4]),
        fma(by[2], b[4], a[5]),
        fma(zero - by[3], b[7], a[6]),
        fma(by[3], b[6], a[7]),
    )


@helper
def _stage(a: Vectors, tan: Vectors) -> Vectors:
    """Rotate the pairs, then reorder them for the next rotation. Three stages restore the order."""
    a = _rotate(a, a, tan)
    return a[0], a[2], a[4], a[6], a[1], a[3], a[5], a[7]


@helper
def _group(at: int, x: int, y: int, z: int) -> tuple[int, ...]:
    return at, at ^ x, at ^ y, at ^ x ^ y, at ^ z, at ^ x ^ z, at ^ y ^ z, at ^ x ^ y ^ z


@helper
def _load_group(state: Floats, at: tuple[int, ...]) -> Vectors:
    return (
        load(state, at[0]),
        load(state, at[1]),
        load(state, at[2]),
        load(state, at[3]),
        load(state, at[4]),
        load(state, at[5]),
        load(state, at[6]),
        load(state, at[7]),
    )


@helper
def _store_group(state: Floats, at: tuple[int, ...], a: Vectors, scale: Lanes) -> None:
    for index in range(8):
        store(state, at[index], a[index] * scale)


@helper
def _in_lanes(tan: Vectors, signs: Floats, rotation: int) -> Vectors:
    sign = load(signs, 2 * WIDTH * rotation)
    return tan[0] * sign, tan[1] * sign, tan[2] * sign, tan[3] * sign


@routine
def _apply_pass(
    program: Program, trig: Floats, step: int, source: Floats, state: Floats, solo: bool
) -> None:
    """Give `solo` as a literal. A choice at run time costs a fifth of the speed."""
    tan0, tan1, tan2, scale = _pass_factors(program, trig, step)
    walks, start = program.walks, 0
    if solo:
        walks, first = program.solo_walks, program.qubits + PASS_QUBITS * step
        tan0 = _in_lanes(tan0, program.lane_signs, first)
        tan1 = _in_lanes(tan1, program.lane_signs, first + 1)
        tan2 = _in_lanes(tan2, program.lane_signs, first + 2)
    x, y, z = walks[step, 0], walks[step, 1], walks[step, 2]
    for count in range(len(state) // WIDTH >> PASS_QUBITS):
        if count:
            start ^= walks[step, PASS_QUBITS + trailing_zeros(count)]  # Gray code
        at = _group(start, x, y, z)
        _store_group(
            state, at, _stage(_stage(_stage(_load_group(source, at), tan0), tan1), tan2), scale
        )


@routine
def _apply_tangent_pass(
    program: Program, trig: Floats, rates: Floats, step: int, before: Floats, tangent: Floats
) -> None:
    """Apply a pass whose angles change. The tangent is 2 d/dθ, since 2 RY′(θ) = RY(θ) RY(π)."""
    tan0, tan1, tan2, scale = _pass_factors(program, trig, step)
    first, signs = (program.qubits + PASS_QUBITS * step) * WIDTH, program.signs
    rate0 = _signed(load(rates, first), signs, step, 0)
    rate1 = _signed(load(rates, first + WIDTH), signs, step, 1)
    rate2 = _signed(load(rates, first + 2 * WIDTH), signs, step, 2)
    walks, start = program.walks, 0
    x, y, z = walks[step, 0], walks[step, 1], walks[step, 2]
    for count in range(1 << (program.qubits - PASS_QUBITS)):
        if count:
            start ^= walks[step, PASS_QUBITS + trailing_zeros(count)]
        at = _group(start, x, y, z)
        a, t = _load_group(before, at), _load_group(tangent, at)
        a, t = _stage(a, tan0), _stage(_rotate(t, a, rate0), tan0)
        a, t = _stage(a, tan1), _stage(_rotate(t, a, rate1), tan1)
        _store_group(tangent, at, _stage(_rotate(t, a, rate2), tan2), scale)


@routine
def _rotate_across_lanes(
    program: Program, trig: Floats, rotation: int, scale: float, state: Floats
) -> None:
    """Apply one rotation to a solo state, without its cosine. A vector may pair with itself."""
    mask, role = program.solo_masks[rotation], program.solo_roles[rotation]
    tan, apart = _trig_of(trig, rotation)[1], mask & -WIDTH
    above = -(apart & -apart)
    for index in range(len(state) // (2 * WIDTH if apart else WIDTH)):
        at = index * WIDTH + (index * WIDTH & above)  # One of the mask's bits stays clear.
        by = tan * load(program.lane_signs, (2 * rotation + parity(at & role)) * WIDTH)
        a, b = load(state, at), swap(load(state, at ^ apart), mask)
        store(state, at, fma(splat(-0.0) - by, b, a) * splat(scale))
        store(state, at ^ apart, swap(fma(by, a, b) * splat(scale), mask))


@helper
def _apply_solo_pass(program: Program, trig: Floats, step: int, state: Floats) -> None:
    if program.solo_walks[step, 0]:
        _apply_pass(program, trig, step, state, state, True)
        return
    first, scale = program.qubits + PASS_QUBITS * step, 1.0
    for rotation in range(first, first + PASS_QUBITS):
        scale *= trig[2 * WIDTH * rotation]
        last = rotation == first + PASS_QUBITS - 1 or not program.solo_roles[rotation + 1]
        _rotate_across_lanes(program, trig, rotation, scale if last else 1.0, state)
        if last:
            break


@helper
def _add_qubit(trig: Floats, qubit: int, filled: int, state: Floats) -> None:
    """Extend a product state of the lower qubits, `filled` numbers long, by this one."""
    cos, tan = _trig_of(trig, qubit)
    sin = cos * tan
    for index in range(filled // WIDTH):
        amplitude = load(state, index * WIDTH)
        store(state, index * WIDTH, amplitude * cos)
        store(state, index * WIDTH + filled, amplitude * sin)


@helper
def _evolve(program: Program, trig: Floats, states: Floats) -> None:
    """Run the circuit into the last of `states`. Any earlier ones keep what the tangents need."""
    last = len(states) - 1
    store(states, 0, splat(1.0))
    for qubit in range(program.qubits):
        _add_qubit(trig, qubit, WIDTH << qubit, states)
    for step in range(len(program.walks)):
        source, target = min(program.slots[step], last), min(program.slots[step + 1], last)
        _apply_pass(program, trig, step, states[source], states[target], False)


@helper
def _evolve_solo(program: Program, trig: Floats, state: Floats) -> None:
    for lane in range(WIDTH):
        state[lane] = 1.0
        for qubit in range(LANE_BITS):
            cos, tan = trig[2 * WIDTH * qubit], trig[2 * WIDTH * qubit + WIDTH]
            state[lane] *= cos * tan if lane >> qubit & 1 else cos
    for qubit in range(LANE_BITS, program.qubits):
        _add_qubit(trig, qubit, 1 << qubit, state)
    for step in range(len(program.walks)):
        _apply_solo_pass(program, trig, step, state)


@helper
def _set_rates(
    program: Program, values: Floats, changes: Floats, moved: Flags, rates: Floats, active: Flags
) -> None:
    """Store how fast each angle changes with the values, and whether it changes at all."""
    starts, factors = program.term_starts, program.factors
    for rotation in program.varying:
        rate, active[rotation] = splat(0.0), False
        for term in range(starts[rotation], starts[rotation + 1]):
            first, second = factors[term, 0], factors[term, 1]
            product = load(changes, first) * load(values, second)
            product = fma(load(values, first), load(changes, second), product)
            rate = fma(splat(program.coefficients[term]), product, rate)
            active[rotation] |= moved[first // WIDTH] or moved[second // WIDTH]
        store(rates, rotation * WIDTH, rate)


@helper
def _differentiate(
    program: Program, trig: Floats, rates: Floats, active: Flags, states: Floats, tangent: Floats
) -> None:
    """Compute twice the derivative of the final state, from the `states` that `_evolve` kept."""
    product = states[0]
    for index in range(len(tangent) // WIDTH):
        store(tangent, index * WIDTH, splat(0.0))
    started = False
    for qubit in range(program.qubits):
        if active[qubit]:
            started, rate, flip = True, load(rates, qubit * WIDTH), WIDTH << qubit
            for index in range(len(tangent) // WIDTH):
                at = index * WIDTH
                signed = rate if at & flip else splat(-0.0) - rate
                store(tangent, at, fma(signed, load(product, at ^ flip), load(tangent, at)))
    for step in range(len(program.walks)):
        first = program.qubits + PASS_QUBITS * step
        if active[first] or active[first + 1] or active[first + 2]:
            started = True
            _apply_tangent_pass(program, trig, rates, step, states[program.slots[step]], tangent)
        elif started:
            _apply_pass(program, trig, step, tangent, tangent, False)


@routine
def _write_products(
    places: Ints, a: Floats, b: Floats, out: Floats, at: int, stride: int, rows: int
) -> None:
    """Write a · b in outcome order: lane l goes to the flat index `at + l * stride` of `out`.

    Lanes from `rows` on repeat the last row, and go where it does.
    """
    for k in range(0, len(places), WIDTH):
        group = _group(places[k], places[1], places[2], places[4])
        x, y = _load_group(a, group), _load_group(b, group)
        low = x[0] * y[0], x[1] * y[1], x[2] * y[2], x[3] * y[3]
        high = x[4] * y[4], x[5] * y[5], x[6] * y[6], x[7] * y[7]
        columns = transpose(low + high)
        for lane in range(WIDTH):
            store(out, at + min(lane, rows - 1) * stride + k, columns[lane])


@kernel
def pack(places: Ints, weights: Floats, owners: Ints, packed: Floats) -> None:
    """Arrange weights (members, N, outputs) as (group, place, output, lane), padded with zeros."""
    (_, features, outputs), (groups, _, group, lanes) = weights.shape, packed.shape
    for outcome in range(len(places)):
        place, feature = places[outcome] // WIDTH, outcome % features
        for part in range(groups):
            for within in range(group):
                output = part * group + within
                for lane in range(lanes):
                    weight = weights[owners[lane], feature, output] if output < outputs else 0.0
                    packed[part, place, within, lane] = weight


@helper
def _weight(weights: Floats, index: int, shared: bool) -> Lanes:
    return splat(weights[index]) if shared else load(weights, index * WIDTH)


@helper
def _accumulate(sums: Vectors, value: Lanes, weights: Floats, index: int, shared: bool) -> Vectors:
    return (
        fma(value, _weight(weights, index, shared), sums[0]),
        fma(value, _weight(weights, index + 1, shared), sums[1]),
        fma(value, _weight(weights, index + 2, shared), sums[2]),
        fma(value, _weight(weights, index + 3, shared), sums[3]),
    )


@routine
def _project(a: Floats, b: Floats, weights: Floats, outputs: Floats) -> None:
    """outputs = Wᵀ (a · b). Weights are (group, place, output), then lane unless all share them."""
    size = len(a) // WIDTH
    shared = len(weights) * WIDTH == size * len(outputs)
    zero = splat(0.0)
    for group in range(len(outputs) // (OUTPUT_GROUP * WIDTH)):
        # Two sets of sums keep both multipliers busy.
        even: Vectors = (zero, zero, zero, zero)
        odd = even
        for pair in range(size // 2):
            at, index = 2 * pair * WIDTH, (group * size + 2 * pair) * OUTPUT_GROUP
            even = _accumulate(even, load(a, at) * load(b, at), weights, index, shared)
            at, index = at + WIDTH, index + OUTPUT_GROUP
            odd = _accumulate(odd, load(a, at) * load(b, at), weights, index, shared)
        for output in range(OUTPUT_GROUP):
            store(outputs, (group * OUTPUT_GROUP + output) * WIDTH, even[output] + odd[output])


@helper
def _project_solo(state: Floats, weights: Floats, outputs: Floats) -> None:
    """Like `_project`, but with outputs in the lanes. Weights are (group, place, output)."""
    for group in range(len(weights) // (len(state) * WIDTH)):
        even = odd = splat(0.0)
        for pair in range(len(state) // 2):
            a, b = splat(state[2 * pair]), splat(state[2 * pair + 1])
            at = (group * len(state) + 2 * pair) * WIDTH
            even = fma(a * a, load(weights, at), even)
            odd = fma(b * b, load(weights, at + WIDTH), odd)
        store(outputs, group * WIDTH, even + odd)


@helper
def _run_rows(
    program: Program,
    inputs: Floats,
    constants: Floats,
    first: int,
    values: Floats,
    trig: Floats,
    states: Floats,
) -> None:
    constants_changed = first == 0 or len(constants) > 1
    _gather(inputs, first, values, ZERO)
    if constants_changed:
        _gather(constants, first, values, program.inputs)
    _set_trig(program, values, trig, constants_changed)
    _evolve(program, trig, states)


@kernel
def probabilities(program: Program, inputs: Floats, constants: Floats, out: Floats) -> None:
    """Fill `out`, (rows, places), with squared amplitudes. Constants are (rows or 1, constants)."""
    size, values = len(program.places), vectors(program.inputs + program.constants + 1)
    trig, states = vectors(2 * len(program.term_starts)), vectors(size).reshape(1, size * WIDTH)
    _reset(values, 1.0)
    for first in range(0, len(inputs), WIDTH):
        _run_rows(program, inputs, constants, first, values, trig, states)
        rows = len(inputs) - first
        _write_products(program.places, states[0], states[0], out, first * size, size, rows)


@kernel
def tangents(
    program: Program,
    inputs: Floats,
    constants: Floats,
    directions: Floats,
    moved: Flags,
    weights: Floats,
    out: Floats,
) -> None:
    """Fill `out`, (rows, k, width), with the change of Wᵀp along directions (k, rows or 1, inputs).

    With no weights, it is that of the squared amplitudes. `moved`, (k, values), says which values
    a direction changes in any row.
    """
    (_, count, width), size, rotations = out.shape, len(program.places), len(program.term_starts)
    values, changes, trig = vectors(moved.shape[1]), vectors(moved.shape[1]), vectors(2 * rotations)
    copies = program.slots[-1] + 1
    states, tangent = vectors(copies * size).reshape(copies, size * WIDTH), vectors(size)
    rates, active = vectors(rotations), np.empty(rotations, np.bool_)
    outputs = vectors(-(-width // OUTPUT_GROUP) * OUTPUT_GROUP if len(weights) else ZERO)
    _reset(values, 1.0)
    _reset(changes, 0.0)
    _reset(rates, 0.0)
    for rotation in range(rotations):
        active[rotation] = False
    for first in range(0, len(inputs), WIDTH):
        _run_rows(program, inputs, constants, first, values, trig, states)
        rows = min(WIDTH, len(inputs) - first)
        for k in range(count):
            _gather(directions[k], first, changes, ZERO)
            _set_rates(program, values, changes, moved[k], rates, active)
            _differentiate(program, trig, rates, active, states, tangent)
            if not len(weights):
                at, stride = (first * count + k) * width, count * width
                _write_products(program.places, states[-1], tangent, out, at, stride, rows)
                continue
            _project(states[-1], tangent, weights, outputs)
            for lane in range(rows):
                for output in range(width):
                    out[first + lane, k, output] = outputs[output * WIDTH + lane]


@helper
def _leak_into(values: Floats, index: int, leak: float, target: Lanes) -> None:
    kept = splat(1 - leak) * load(values, index * WIDTH)
    store(values, index * WIDTH, fma(splat(leak), target, kept))


@helper
def _lanes_at(array: Floats, at: int, solo: bool) -> Lanes:
    return splat(array[at // WIDTH]) if solo else load(array, at)


@kernel
def iterate(
    program: Program,
    points: Floats,
    constants: Floats,
    leak: float,
    weights: Floats,
    bias: Floats,
    forced: Floats,
    known: Ints,
    out: Floats,
) -> None:
    """Advance up to eight `points` in place by s ← (1 − ε) s + ε (Wᵀp + b, p). One point runs solo.

    `out`, (points, steps, at most S), gets each s before its step. With no weights, the loop is
    open: the rows of `forced` take the place of the prediction. The `known` inputs are read from
    `out`.
    """
    size, features, solo = program.inputs - program.feedback, program.feedback, len(points) == 1
    values, offsets = vectors(program.inputs + program.constants + 1), vectors(size)
    trig = vectors(2 * len(program.term_starts))
    outputs = vectors(-(-size // OUTPUT_GROUP) * OUTPUT_GROUP)
    state = vectors(len(program.places) // (WIDTH if solo else 1))
    states = state.reshape(1, len(state))
    _reset(values, 1.0)
    _gather(points, ZERO, values, ZERO)
    _gather(constants, ZERO, values, program.inputs)
    _gather(bias, ZERO, offsets, ZERO)
    for step in range(out.shape[1]):
        for index in range(forced.shape[1]):
            store(values, index * WIDTH, splat(forced[step, index]))
        for lane in range(len(out)):
            for place in range(len(known)):
                at, value = known[place] * WIDTH, out[lane, step, known[place]]
                if solo:
                    store(values, at, splat(value))
                else:
                    values[at + lane] = value
            for index in range(out.shape[2]):
                out[lane, step, index] = values[index * WIDTH + lane]
        _set_trig(program, values, trig, step == 0)
        if solo:
            _evolve_solo(program, trig, state)
        else:
            _evolve(program, trig, states)
        if len(weights):
            if solo:
                _project_solo(state, weights, outputs)
            else:
                _project(state, state, weights, outputs)
            for index in range(size):
                output = _lanes_at(outputs, index * WIDTH, solo)
                _leak_into(values, index, leak, output + load(offsets, index * WIDTH))
        for outcome in range(features):
            probability, copy = splat(0.0), outcome
            while copy < len(program.places):
                amplitude = _lanes_at(state, program.places[copy], solo)
                probability, copy = fma(amplitude, amplitude, probability), copy + features
            _leak_into(values, size + outcome, leak, probability)
    for lane in range(len(points)):
        for index in range(program.inputs):
            points[lane, index] = values[index * WIDTH + lane]


@helper
def _square_solo(places: Ints, state: Floats, squares: Floats) -> None:
    for outcome in range(len(places)):
        amplitude = state[np.uint64(places[outcome] // WIDTH)]
        squares[outcome] = amplitude * amplitude


@routine
def _marginalise(squares: Floats, length: int, features: int, rows: Floats) -> None:
    """Sum over the qubits that hold imaginary parts or padding. `rows` may share their memory."""
    for row in range(len(rows)):
        for outcome in range(rows.shape[1]):
            probability, copy = 0.0, outcome if outcome < features else length
            while copy < length:
                probability, copy = probability + squares[row * length + copy], copy + features
            rows[row, outcome] = probability


@kernel
def iterate_sampled(
    program: Program,
    points: Floats,
    constants: Floats,
    leak: float,
    weights: Floats,
    bias: Floats,
    owners: Ints,
    forced: Floats,
    known: Ints,
    shots: int,
    by_state: bool,
    origin: Floats,
    out: Floats,
) -> None:
    """Like `iterate`, but with frequencies in place of p, and with weights as in `advance`."""
    features, places = weights.shape[2], program.places
    count, length, width = len(points), len(places), max(features, WIDTH)
    values = vectors(program.inputs + program.constants + 1)
    trig, squares = vectors(2 * len(program.term_starts)), vectors(length)
    state = vectors(length // (WIDTH if count == 1 else 1))
    states, rows = state.reshape(1, len(state)), squares[: count * width].reshape(count, width)
    generator = np.empty(len(origin)) if by_state else origin
    _reset(values, 1.0)
    _gather(constants, ZERO, values, program.inputs)
    for step in range(out.shape[1]):
        for index in range(forced.shape[1]):
            points[0, index] = forced[step, index]
        for row in range(count):
            read_known(points[row], known, out[row, step])
        _gather(points, ZERO, values, ZERO)
        _set_trig(program, values, trig, step == 0)
        if count == 1:
            _evolve_solo(program, trig, state)
            _square_solo(places, state, squares)
        else:
            _evolve(program, trig, states)
            _write_products(places, state, state, squares, ZERO, length, count)
        if length != features:
            _marginalise(squares, length, features, rows)
        if by_state:
            seed_from_points(origin, points, generator)
        draw(rows, shots, generator)
        advance(points, leak, weights, bias, owners, rows, out, step)


@kernel
def filter_series(
    program: Program, constants: Floats, weights: Floats, bias: Floats, own: FilterPass
) -> None:
    """Run an extended Kalman filter for s ← Wᵀp(s) + b."""
    size, places, rotations = program.inputs, len(program.places), len(program.term_starts)
    count, padded = size + program.constants + 1, -(-size // OUTPUT_GROUP) * OUTPUT_GROUP
    values, changes, trig = vectors(count), vectors(count), vectors(2 * rotations)
    copies = program.slots[-1] + 1
    states, tangent = vectors(copies * places).reshape(copies, places * WIDTH), vectors(places)
    rates, active = vectors(rotations), np.zeros(rotations, np.bool_)
    mapped = vectors((size + 1) * padded).reshape(size + 1, padded * WIDTH)
    moved = np.zeros(count, np.bool_)
    _reset(values, 1.0)
    _reset(changes, 0.0)
    _reset(rates, 0.0)
    _gather(constants, ZERO, values, program.inputs)
    for step in range(own.steps):
        observe(own, step)
        for k in range(size):
            store(values, k * WIDTH, load(own.state, k * WIDTH))
        _set_trig(program, values, trig, step == 0)
        _evolve(program, trig, states)
        _project(states[-1], states[-1], weights, mapped[0])
        for k in range(size):
            store(mapped, k * WIDTH, load(mapped, k * WIDTH) + splat(bias[k]))
            moved[k] = True
            store(changes, k * WIDTH, splat(1.0))
            _set_rates(program, values, changes, moved, rates, active)
            moved[k] = False
            store(changes, k * WIDTH, splat(0.0))
            _differentiate(program, trig, rates, active, states, tangent)
            _project(states[-1], tangent, weights, mapped[1 + k])
        propagate(own, step, mapped)
