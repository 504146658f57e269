"""The reservoir circuits of Ahmed, Tennie and Magri (2025), doi:10.1098/rspa.2025.0550."""

from qrchub_core.circuits.circuit import FeatureMap, FeatureMapBuilder


def recurrence_free(qubits: int, inputs: int, uploads: int = 2) -> FeatureMap:
    """H on the qubits that take an input, the inputs `uploads` times, then the mixing layer.

    The constants are the mixing angles α, one for each qubit.
    """
    builder = FeatureMapBuilder(qubits, inputs, constants=qubits)
    for qubit in range(min(inputs, qubits)):
        builder.fixed("h", qubit)
    for _ in range(uploads):
        _encode(builder, qubits, inputs)
    _rotate_by_alpha(builder, qubits)
    builder.pairs()
    _rotate_by_alpha(builder, qubits)
    return builder.build()


def _encode(builder: FeatureMapBuilder, qubits: int, inputs: int) -> None:
    # Two rotations in a row only add, so each further block of inputs waits for an entangler.
    for index in range(inputs):
        if index and index % qubits == 0:
            builder.pairs()
        builder.by_input("ry", index % qubits, index)
    if inputs <= qubits:
        builder.pairs()


def _rotate_by_alpha(builder: FeatureMapBuilder, qubits: int) -> None:
    for qubit in range(qubits):
        builder.by_constant("ry", qubit, qubit)
