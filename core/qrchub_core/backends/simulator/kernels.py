"""The simulator's Numba kernels. They stay in one file, because Numba's cache is per file.

Every buffer is a flat array of lane vectors, and each lane is a circuit of its own: another time
step, start, seed or readout. `program.py` explains layers, passes and places.
"""

import math
from typing import NamedTuple

from numba.cpython.unsafe.numbers import trailing_zeros

from qrchub_core.arrays import Floats, Ints
from qrchub_core.backends.simulator.program import PASS_QUBITS, Program
from qrchub_core.compiled.jit import helper, kernel
from qrchub_core.compiled.lanes import WIDTH, Lanes, fma, load, splat, store, transpose

OUTPUT_GROUP = 4
"""Readouts are padded to a multiple of this many outputs."""

_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))
_COS = tuple((-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1))
_ROUNDER = 1.5 * 2.0**52
# π in three parts. The first two are short, so that their multiples are exact.
_PI_PARTS = (3.1415926218032837, 3.1786509424591713e-08, 1.2246467991473532e-16)


class Scratch(NamedTuple):
    values: Floats
    """The inputs, then the constants."""
    trig: Floats
    """For each rotation, the cosine and the tangent of half its angle."""
    state: Floats
    outputs: Floats


@helper
def _set_trig(program: Program, values: Floats, trig: Floats, rotation: int) -> None:
    angle = splat(program.offsets[rotation])
    for index in range(program.source_starts[rotation], program.source_starts[rotation + 1]):
        angle = angle + load(values, program.sources[index] * WIDTH)
    half = angle * splat(0.5)
    # A half angle off by π only flips the sign of the whole state, so no quadrants are needed.
    turns = fma(half, splat(1 / math.pi), splat(_ROUNDER)) - splat(_ROUNDER)
    for part in _PI_PARTS:
        half = fma(turns, splat(-part), half)
    square = half * half
    sin = cos = splat(0.0)
    for term in range(len(_SIN)):
        sin = fma(sin, square, splat(_SIN[term]))
        cos = fma(cos, square, splat(_COS[term]))
    cos = cos + splat(1e-40)  # keeps the tangent finite
    store(trig, 2 * WIDTH * rotation, cos)
    store(trig, 2 * WIDTH * rotation + WIDTH, sin * half / cos)


@helper
def _trig_of(trig: Floats, rotation: int) -> tuple[Lanes, Lanes]:
    return load(trig, 2 * WIDTH * rotation), load(trig, 2 * WIDTH * rotation + WIDTH)


@helper
def _shear(a: Lanes, b: Lanes, tan: Lanes) -> tuple[Lanes, Lanes]:
    """RY without its factor of cos: two operations in place of four."""
    return fma(splat(-0.0) - tan, b, a), fma(tan, a, b)


@kernel
def _apply_layer(program: Program, trig: Floats, layer: int, state: Floats) -> None:
    """Layer 0 overwrites the state."""
    if layer == 0:
        store(state, 0, splat(1.0))
        for qubit in range(program.qubits):
            cos, tan = _trig_of(trig, qubit)
            sin, filled = cos * tan, WIDTH << qubit
            for index in range(1 << qubit):
                amplitude = load(state, index * WIDTH)
                store(state, index * WIDTH, amplitude * cos)
                store(state, index * WIDTH + filled, amplitude * sin)
        return
    walks = program.walks
    for step in range(program.layer_starts[layer], program.layer_starts[layer + 1]):
        cos0, tan0 = _trig_of(trig, PASS_QUBITS * step)
        cos1, tan1 = _trig_of(trig, PASS_QUBITS * step + 1)
        cos2, tan2 = _trig_of(trig, PASS_QUBITS * step + 2)
        scale = cos0 * cos1 * cos2
        x, y, z = walks[step, 0], walks[step, 1], walks[step, 2]
        at = 0
        for count in range(1 << (program.qubits - PASS_QUBITS)):
            if count:
                at ^= walks[step, PASS_QUBITS + trailing_zeros(count)]  # Gray code
            a0, a1 = _shear(load(state, at), load(state, at ^ x), tan0)
            a2, a3 = _shear(load(state, at ^ y), load(state, at ^ x ^ y), tan0)
            a4, a5 = _shear(load(state, at ^ z), load(state, at ^ x ^ z), tan0)
            a6, a7 = _shear(load(state, at ^ y ^ z), load(state, at ^ x ^ y ^ z), tan0)
            a0, a2 = _shear(a0, a2, tan1)
            a1, a3 = _shear(a1, a3, tan1)
            a4, a6 = _shear(a4, a6, tan1)
            a5, a7 = _shear(a5, a7, tan1)
            a0, a4 = _shear(a0, a4, tan2)
            a1, a5 = _shear(a1, a5, tan2)
            a2, a6 = _shear(a2, a6, tan2)
            a3, a7 = _shear(a3, a7, tan2)
            store(state, at, a0 * scale)
            store(state, at ^ x, a1 * scale)
            store(state, at ^ y, a2 * scale)
            store(state, at ^ x ^ y, a3 * scale)
            store(state, at ^ z, a4 * scale)
            store(state, at ^ x ^ z, a5 * scale)
            store(state, at ^ y ^ z, a6 * scale)
            store(state, at ^ x ^ y ^ z, a7 * scale)


@kernel
def _prepare(program: Program, scratch: Scratch, constants_changed: bool) -> None:
    """Turn `scratch.values` into `scratch.trig`."""
    count = len(program.offsets) if constants_changed else len(program.varying)
    for index in range(count):
        rotation = index if constants_changed else program.varying[index]
        _set_trig(program, scratch.values, scratch.trig, rotation)


@helper
def _evolve(program: Program, scratch: Scratch) -> None:
    for layer in range(len(program.layer_starts) - 1):
        _apply_layer(program, scratch.trig, layer, scratch.state)


@helper
def _gather(rows: Floats, first: int, values: Floats) -> None:
    """Put eight rows into the lanes. Past the end, the last row repeats."""
    for lane in range(WIDTH):
        row = min(first + lane, len(rows) - 1)
        for column in range(rows.shape[1]):
            values[column * WIDTH + lane] = rows[row, column]


@helper
def _emit_products(places: Ints, a: Floats, b: Floats, out: Floats, at: int, stride: int) -> None:
    """Write a · b in outcome order: lane l goes to the flat index `at + l * stride` of `out`."""
    for k in range(0, len(places), WIDTH):
        columns = transpose(
            (
                load(a, places[k]) * load(b, places[k]),
                load(a, places[k + 1]) * load(b, places[k + 1]),
                load(a, places[k + 2]) * load(b, places[k + 2]),
                load(a, places[k + 3]) * load(b, places[k + 3]),
                load(a, places[k + 4]) * load(b, places[k + 4]),
                load(a, places[k + 5]) * load(b, places[k + 5]),
                load(a, places[k + 6]) * load(b, places[k + 6]),
                load(a, places[k + 7]) * load(b, places[k + 7]),
            )
        )
        for lane in range(WIDTH):
            store(out, at + lane * stride + k, columns[lane])


@helper
def _weight(weights: Floats, index: int, shared: bool) -> Lanes:
    return splat(weights[index]) if shared else load(weights, index * WIDTH)


@helper
def _accumulate(
    sums: tuple[Lanes, ...], value: Lanes, weights: Floats, index: int, shared: bool
) -> tuple[Lanes, ...]:
    return (
        fma(value, _weight(weights, index, shared), sums[0]),
        fma(value, _weight(weights, index + 1, shared), sums[1]),
        fma(value, _weight(weights, index + 2, shared), sums[2]),
        fma(value, _weight(weights, index + 3, shared), sums[3]),
    )


@kernel
def _project(a: Floats, b: Floats, weights: Floats, shared: bool, outputs: Floats) -> None:
    """outputs = Wᵀ (a · b). Weights are (group, place, output), then lane unless shared."""
    size = len(a) // WIDTH
    zero = splat(0.0)
    for group in range(len(outputs) // (OUTPUT_GROUP * WIDTH)):
        # Two sets of sums keep both multipliers busy.
        even: tuple[Lanes, ...] = (zero, zero, zero, zero)
        odd = even
        for pair in range(size // 2):
            at, index = 2 * pair * WIDTH, (group * size + 2 * pair) * OUTPUT_GROUP
            even = _accumulate(even, load(a, at) * load(b, at), weights, index, shared)
            at, index = at + WIDTH, index + OUTPUT_GROUP
            odd = _accumulate(odd, load(a, at) * load(b, at), weights, index, shared)
        for output in range(OUTPUT_GROUP):
            store(outputs, (group * OUTPUT_GROUP + output) * WIDTH, even[output] + odd[output])


@helper
def _add_turn(program: Program, rotation: int, state: Floats, tangent: Floats) -> None:
    """tangent += RY(π) state on the rotation's qubit: twice the derivative by its angle."""
    step, position = divmod(rotation, PASS_QUBITS)
    walks = program.walks
    flip, at = walks[step, position], 0
    for count in range(1 << (program.qubits - 1)):
        if count:
            bit = trailing_zeros(count)
            at ^= walks[step, bit + (bit >= position)]
        store(tangent, at, load(tangent, at) - load(state, at ^ flip))
        store(tangent, at ^ flip, load(tangent, at ^ flip) + load(state, at))


@kernel
def _differentiate(
    program: Program, trig: Floats, snapshots: Floats, source: int, tangent: Floats
) -> None:
    """Twice the derivative of the final state by one input, given the state after each layer."""
    for index in range(len(tangent) // WIDTH):
        store(tangent, index * WIDTH, splat(0.0))
    started = False
    for layer in range(len(program.layer_starts) - 1):
        if started:
            _apply_layer(program, trig, layer, tangent)
        first, stop = program.layer_starts[layer], program.layer_starts[layer + 1]
        for rotation in range(PASS_QUBITS * first, PASS_QUBITS * stop):
            starts = program.source_starts
            for index in range(starts[rotation], starts[rotation + 1]):
                if program.sources[index] == source:
                    _add_turn(program, rotation, snapshots[layer], tangent)
                    started = True


@kernel
def probabilities(program: Program, scratch: Scratch, inputs: Floats, out: Floats) -> None:
    """Fill `out`, (rows padded to whole vectors, outcomes)."""
    size = out.shape[1]
    for first in range(0, len(inputs), WIDTH):
        _gather(inputs, first, scratch.values)
        _prepare(program, scratch, first == 0)
        _evolve(program, scratch)
        _emit_products(program.places, scratch.state, scratch.state, out, first * size, size)


@kernel
def derivatives(
    program: Program,
    scratch: Scratch,
    snapshots: Floats,
    tangent: Floats,
    inputs: Floats,
    weights: Floats,
    out: Floats,
) -> None:
    """Fill `out`, (padded rows, inputs, outputs), with the derivatives of Wᵀp by each input.

    With no weights, the outputs are the probabilities themselves.
    """
    state, width = scratch.state, out.shape[2]
    for first in range(0, len(inputs), WIDTH):
        _gather(inputs, first, scratch.values)
        _prepare(program, scratch, first == 0)
        for layer in range(len(program.layer_starts) - 1):
            _apply_layer(program, scratch.trig, layer, state)
            if layer < len(snapshots):
                for index in range(len(state) // WIDTH):
                    store(snapshots, layer * len(state) + index * WIDTH, load(state, index * WIDTH))
        for source in range(program.inputs):
            _differentiate(program, scratch.trig, snapshots, source, tangent)
            if len(weights):
                _project(state, tangent, weights, len(weights) > 0, scratch.outputs)
                for lane in range(WIDTH):
                    for output in range(width):
                        out[first + lane, source, output] = scratch.outputs[output * WIDTH + lane]
            else:
                at = (first * program.inputs + source) * width
                _emit_products(program.places, state, tangent, out, at, program.inputs * width)


@kernel
def closed_loop(
    program: Program,
    scratch: Scratch,
    weights: Floats,
    shared: bool,
    bias: Floats,
    leak: float,
    out: Floats,
) -> None:
    """Iterate u ← (1 − leak) u + leak (Wᵀp(u) + b) from `scratch.values`, one orbit a lane.

    Fills `out`, (lanes in use, steps, inputs).
    """
    values = scratch.values
    for step in range(out.shape[1]):
        _prepare(program, scratch, step == 0)
        _evolve(program, scratch)
        _project(scratch.state, scratch.state, weights, shared, scratch.outputs)
        for index in range(program.inputs):
            at = index * WIDTH
            target = load(scratch.outputs, at) + load(bias, at)
            store(values, at, fma(splat(leak), target, splat(1 - leak) * load(values, at)))
            for lane in range(len(out)):
                out[lane, step, index] = values[at + lane]
