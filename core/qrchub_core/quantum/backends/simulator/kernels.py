"""The simulator's Numba kernels.

Every buffer is a flat array of lane vectors, and each lane is a separate circuit: another time
step, start, seed or readout. A single circuit runs in *solo* mode, which gives the same bits.
`program.py` explains rotations, passes, places and solo states.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.numerics.jit import FALSE, ZERO, helper, kernel, routine
from qrchub_core.numerics.kalman_step import FilterPass, observe, propagate
from qrchub_core.numerics.lane_math import below, cos_sin_up_to_sign, if_below
from qrchub_core.numerics.lanes import (
    PART,
    WIDTH,
    Lanes,
    Vectors,
    fma,
    load,
    load_parts,
    negated,
    parts,
    prefetch,
    splat,
    store,
    store_parts,
    total,
    transpose,
    vectors,
)
from qrchub_core.numerics.loop_step import advance, read_known, seed_from_points
from qrchub_core.quantum.backends.multinomial import draw
from qrchub_core.quantum.backends.simulator.program import PASS_QUBITS, Program

TILE = 128
"""A readout sums this many places at a time, so that their probabilities stay in the cache."""
_AHEAD = 1024
"""How many weights ahead a solo readout prefetches."""
_LEAST_SCALE = 1e-30
_LAST_PART = WIDTH - PART
_GROUND = np.eye(WIDTH)[0].copy()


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
    """Store the cosine and the tangent of half of each rotation's angle, then each pass's scale.

    A pass leaves out its cosines, so the state is scaled by their product in advance: at the start,
    and again only where one product for all later passes might underflow.
    """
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
    one, least, product = splat(1.0), splat(_LEAST_SCALE**2), splat(1.0)
    for step in range(len(program.walks) - 1, -1, -1):
        first = 2 * WIDTH * PASS_QUBITS * step
        cosines = load(trig, first) * load(trig, first + 2 * WIDTH) * load(trig, first + 4 * WIDTH)
        product = product * cosines
        square = product * product
        scale = if_below(square, least, product, one) if step else product
        store(trig, (2 * len(starts) + step) * WIDTH, scale)
        product = if_below(square, least, one, product)


@helper
def _signed(value: Lanes, signs: Floats, rotation: int) -> Vectors:
    low, high = splat(signs[rotation, 0]), splat(signs[rotation, 1])
    return value, value * low, value * high, value * (low * high)


@helper
def _tangents_of(program: Program, trig: Floats, step: int, solo: bool) -> tuple[Vectors, ...]:
    """Return the tangent of each rotation of a pass, with its sign for each of the four pairs."""
    a, b, c = PASS_QUBITS * step, PASS_QUBITS * step + 1, PASS_QUBITS * step + 2
    tan0, tan1 = load(trig, (2 * a + 1) * WIDTH), load(trig, (2 * b + 1) * WIDTH)
    tan2, signs = load(trig, (2 * c + 1) * WIDTH), program.signs
    if solo:
        tan0 = tan0 * load(program.lane_signs, a * WIDTH)
        tan1 = tan1 * load(program.lane_signs, b * WIDTH)
        tan2 = tan2 * load(program.lane_signs, c * WIDTH)
    return _signed(tan0, signs, a), _signed(tan1, signs, b), _signed(tan2, signs, c)


@helper
def _rotate(a: Vectors, b: Vectors, by: Vectors) -> Vectors:
    """a + by · RY(π) b on neighbouring pairs. With b = a and a tangent, it is RY / cosine."""
    return (
        fma(by[0], negated(b[1]), a[0]),
        fma(by[0], b[0], a[1]),
        fma(by[1], negated(b[3]), a[2]),
        fma(by[1], b[2], a[3]),
        fma(by[2], negated(b[5]), a[4]),
        fma(by[2], b[4], a[5]),
        fma(by[3], negated(b[7]), a[6]),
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
def _first_start(walk: Ints, step: int) -> int:
    """Every other pass walks backwards, to begin with the places that are still in the cache."""
    return walk[PASS_QUBITS + trailing_zeros(walk[0])] if step % 2 and walk[0] > 1 else ZERO


@routine
def _apply_pass(
    program: Program,
    trig: Floats,
    step: int,
    source: Floats,
    state: Floats,
    kind: int,
    mixed: bool,
) -> None:
    """`kind` is 1 for a solo state. `mixed`, a literal, says whether a mask changes the lane."""
    tan0, tan1, tan2 = _tangents_of(program, trig, step, kind == 1)
    low0, low1, low2 = parts(tan0, 0), parts(tan1, 0), parts(tan2, 0)
    walk = program.walks[step, kind]
    start = _first_start(walk, step)
    group = _group(ZERO, walk[1], walk[2], walk[3])
    for count in range(walk[0]):
        if count:
            start ^= walk[1 + PASS_QUBITS + trailing_zeros(count)]  # Gray code
        a = _stage(_stage(_stage(load_parts(source, start, group, mixed), low0), low1), low2)
        store_parts(state, start, group, mixed, a)
        if _LAST_PART and not mixed:
            # Shifting the arrays, not the start, lets both parts share their indices.
            a = _stage(load_parts(source[PART:], start, group, mixed), parts(tan0, _LAST_PART))
            a = _stage(_stage(a, parts(tan1, _LAST_PART)), parts(tan2, _LAST_PART))
            store_parts(state[PART:], start, group, mixed, a)


@routine
def _apply_tangent_pass(
    program: Program, trig: Floats, rates: Floats, step: int, before: Floats, tangent: Floats
) -> None:
    """Apply a pass whose angles change. The tangent is 2 d/dθ, since 2 RY′(θ) = RY(θ) RY(π)."""
    tan0, tan1, tan2 = _tangents_of(program, trig, step, FALSE)
    first, signs = PASS_QUBITS * step, program.signs
    rate0 = _signed(load(rates, first * WIDTH), signs, first)
    rate1 = _signed(load(rates, (first + 1) * WIDTH), signs, first + 1)
    rate2 = _signed(load(rates, (first + 2) * WIDTH), signs, first + 2)
    walk = program.walks[step, 0]
    start, x, y, z = _first_start(walk, step), walk[1], walk[2], walk[3]
    for count in range(walk[0]):
        if count:
            start ^= walk[1 + PASS_QUBITS + trailing_zeros(count)]
        at = _group(start, x, y, z)
        a, t = _load_group(before, at), _load_group(tangent, at)
        a, t = _stage(a, tan0), _stage(_rotate(t, a, rate0), tan0)
        a, t = _stage(a, tan1), _stage(_rotate(t, a, rate1), tan1)
        t = _stage(_rotate(t, a, rate2), tan2)
        for index in range(8):
            store(tangent, at[index], t[index])


@helper
def _prepare(
    program: Program, trig: Floats, step: int, filled: int, size: int, state: Floats
) -> None:
    """Before a pass, scale the `filled` vectors of the state, and add zeros up to `size`."""
    scale = load(trig, (2 * len(program.term_starts) + step) * WIDTH)
    if below(scale * scale, splat(1.0)):
        for index in range(filled):
            store(state, index * WIDTH, load(state, index * WIDTH) * scale)
    for index in range(filled, size):
        store(state, index * WIDTH, splat(0.0))


@helper
def _evolve(program: Program, trig: Floats, states: Floats, solo: bool) -> None:
    """Run the circuit into the last of `states`. Any earlier ones keep what the tangents need."""
    last, filled, kind = len(states) - 1, ZERO + 1, ZERO + solo
    store(states, 0, load(_GROUND, 0) if solo else splat(1.0))
    for step in range(len(program.walks)):
        source, target = min(program.slots[step], last), min(program.slots[step + 1], last)
        size = program.sizes[step] // (WIDTH if solo else 1)
        _prepare(program, trig, step, filled, size, states[source])
        walk, before, after = program.walks[step, 1], states[source], states[target]
        if solo and (walk[1] | walk[2] | walk[3]) % WIDTH:
            _apply_pass(program, trig, step, before, after, kind, True)
        else:
            _apply_pass(program, trig, step, before, after, kind, False)
        filled = size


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
    filled = ZERO  # The tangent is zero until an angle changes.
    for step in range(len(program.walks)):
        first = PASS_QUBITS * step
        changes = active[first] or active[first + 1] or active[first + 2]
        if changes or filled or step == len(program.walks) - 1:
            _prepare(program, trig, step, filled, program.sizes[step], tangent)
            filled = program.sizes[step]
        if changes:
            _apply_tangent_pass(program, trig, rates, step, states[program.slots[step]], tangent)
        elif filled:
            _apply_pass(program, trig, step, tangent, tangent, ZERO, False)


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
def pack(rows: Ints, weights: Floats, owners: Ints, packed: Floats) -> None:
    """Arrange weights (members, N, outputs) as (tile, output, place, lane).

    `rows`, (tile, place), gives the feature of each place.
    """
    for tile in range(len(rows)):
        for lane in range(len(owners)):
            owner = np.uint64(owners[lane])
            for output in range(packed.shape[1]):
                for place in range(rows.shape[1]):
                    row = np.uint64(rows[tile, place])
                    packed[tile, output, place, lane] = weights[owner, row, output]


@helper
def _weight(weights: Floats, index: int, shared: bool) -> Lanes:
    return splat(weights[np.uint64(index)]) if shared else load(weights, index * WIDTH)


@helper
def _half_sums(
    values: Floats, length: int, first: int, weights: Floats, index: int, shared: bool
) -> Vectors:
    """Return four of the eight partial sums of a tile. All eight would not fit AVX2's registers."""
    a = b = c = d = splat(0.0)
    for eight in range(length // WIDTH**2):
        place = eight * WIDTH + first
        at, own = place * WIDTH, index + place
        a = fma(load(values, at), _weight(weights, own, shared), a)
        b = fma(load(values, at + WIDTH), _weight(weights, own + 1, shared), b)
        c = fma(load(values, at + 2 * WIDTH), _weight(weights, own + 2, shared), c)
        d = fma(load(values, at + 3 * WIDTH), _weight(weights, own + 3, shared), d)
    return a, b, c, d


@routine
def _project(
    a: Floats, b: Floats, weights: Floats, products: Floats, outputs: Floats, solo: bool
) -> None:
    """outputs = Wᵀ (a · b), for weights from `pack`. `products` is scratch for a tile.

    Every eighth place adds to the same partial sum, so that a solo state rounds like the others.
    """
    count, index = len(outputs) // WIDTH, ZERO
    length = min(len(a), TILE * (1 if solo else WIDTH))
    shared = len(weights) * WIDTH == len(a) * count
    for tile in range(len(a) // length):
        for vector in range(length // WIDTH):
            at = tile * length + vector * WIDTH
            store(products, vector * WIDTH, load(a, at) * load(b, at))
        for output in range(count):
            if solo:
                sums = splat(0.0)
                for vector in range(length // WIDTH):
                    sums = fma(load(products, vector * WIDTH), load(weights, index), sums)
                    prefetch(weights, index + _AHEAD)
                    index += WIDTH
                sums = splat(total(sums))
            else:
                low = _half_sums(products, length, ZERO, weights, index, shared)
                high = _half_sums(products, length, ZERO + 4, weights, index, shared)
                index += length // WIDTH
                sums = low[0] + high[0] + (low[2] + high[2])
                sums = sums + (low[1] + high[1] + (low[3] + high[3]))
            store(outputs, output * WIDTH, sums + load(outputs, output * WIDTH) if tile else sums)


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
    _evolve(program, trig, states, False)


@kernel
def final_states(
    program: Program, inputs: Floats, constants: Floats, squared: bool, out: Floats
) -> None:
    """Fill `out`, (rows, places), with the amplitudes or their squares.

    Constants are (rows or 1, constants).
    """
    size, values = len(program.places), vectors(program.inputs + program.constants + 1)
    trig, states = vectors(3 * len(program.term_starts)), vectors(size).reshape(1, size * WIDTH)
    _reset(values, 1.0)
    factors = states[0] if squared else vectors(size)
    for index in range(0 if squared else size):
        store(factors, index * WIDTH, splat(1.0))
    for first in range(0, len(inputs), WIDTH):
        _run_rows(program, inputs, constants, first, values, trig, states)
        rows = len(inputs) - first
        _write_products(program.places, states[0], factors, out, first * size, size, rows)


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
    values, changes, trig = vectors(moved.shape[1]), vectors(moved.shape[1]), vectors(3 * rotations)
    copies = program.slots[-1] + 1
    states, tangent = vectors(copies * size).reshape(copies, size * WIDTH), vectors(size)
    rates, active = vectors(rotations), np.empty(rotations, np.bool_)
    outputs, products = vectors(width if len(weights) else ZERO), vectors(min(size, TILE))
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
            _project(states[-1], tangent, weights, products, outputs, FALSE)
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
    trig = vectors(3 * len(program.term_starts))
    outputs, products = vectors(size), vectors(min(len(program.places), TILE))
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
        _evolve(program, trig, states, solo)
        if len(weights):
            _project(state, state, weights, products, outputs, solo)
            for index in range(size):
                output = load(outputs, index * WIDTH)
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
    trig, squares = vectors(3 * len(program.term_starts)), vectors(length)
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
        _evolve(program, trig, states, count == 1)
        if count == 1:
            _square_solo(places, state, squares)
        else:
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
    count, products = size + program.constants + 1, vectors(min(places, TILE))
    values, changes, trig = vectors(count), vectors(count), vectors(3 * rotations)
    copies = program.slots[-1] + 1
    states, tangent = vectors(copies * places).reshape(copies, places * WIDTH), vectors(places)
    rates, active = vectors(rotations), np.zeros(rotations, np.bool_)
    mapped = vectors((size + 1) * size).reshape(size + 1, size * WIDTH)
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
        _evolve(program, trig, states, False)
        _project(states[-1], states[-1], weights, products, mapped[0], FALSE)
        for k in range(size):
            store(mapped, k * WIDTH, load(mapped, k * WIDTH) + splat(bias[k]))
            moved[k] = True
            store(changes, k * WIDTH, splat(1.0))
            _set_rates(program, values, changes, moved, rates, active)
            moved[k] = False
            store(changes, k * WIDTH, splat(0.0))
            _differentiate(program, trig, rates, active, states, tangent)
            _project(states[-1], tangent, weights, products, mapped[1 + k], FALSE)
        propagate(own, step, mapped)
