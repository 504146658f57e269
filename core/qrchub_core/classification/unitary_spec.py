"""The reservoir of QERC, which is one fixed unitary."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from qrchub_core.classification.chain_circuit import chain_circuit
from qrchub_core.data.catalog import Datasets
from qrchub_core.errors import SpecError
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.circuits.qasm import UserCircuit, read_qasm
from qrchub_core.quantum.observables import Observables, ObservablesChoice
from qrchub_core.quantum.spec import Backend
from qrchub_core.schema import Name, Spec

MAX_QERC_QUBITS = 14
_MAX_QISKIT_GATES = 20_000

UnitaryModel = Literal["dtc", "ddtc", "haar", "cauchy", "student-t", "ising", "unitary", "pca"]

_CRYSTAL = ("periods", "epsilon", "coupling", "alpha")
_FIELDS_OF: dict[UnitaryModel, tuple[str, ...]] = {
    "dtc": _CRYSTAL,
    "ddtc": (*_CRYSTAL, "disorder"),
    "haar": (),
    "cauchy": ("scale",),
    "student-t": ("scale", "nu"),
    "ising": ("time", "field", "trotter_steps"),
    "unitary": ("dataset",),
    "pca": (),
}


class EncodingCircuit(Spec):
    """Your own encoding, in place of the two rotations of each qubit."""

    qasm: str = Field(min_length=1, max_length=100_000)
    """OpenQASM 3, with one `input float` for each principal component, in order."""


class UnitaryReservoir(Spec):
    """The fixed unitary of QERC. The defaults are those of Hayashi et al. (2023)."""

    model: UnitaryModel = "dtc"
    """The unitary: a time crystal (dtc), a time crystal with disorder (ddtc), a random unitary
    (haar, cauchy, student-t), an Ising chain (ising), an uploaded matrix (unitary), or none
    (pca)."""
    qubits: int = Field(default=10, ge=2, le=MAX_QERC_QUBITS)
    """The number of qubits L. By default they encode 2L components and give 2^L features."""
    periods: int = Field(default=100, ge=0, le=100_000)
    """For dtc and ddtc: the number of driving periods."""
    epsilon: float = Field(default=0.03, ge=-1, le=1)
    """For dtc and ddtc: each period rotates every qubit about x by π(1 − epsilon)."""
    coupling: float = Field(default=0.12, ge=-1000, le=1000)
    """For dtc and ddtc: the coupling strength times the period, J0·T."""
    alpha: float = Field(default=1.51, ge=0, le=100)
    """For dtc and ddtc: the coupling falls as distance^−alpha."""
    disorder: float = Field(default=2 * math.pi, ge=0, le=1000)
    """For ddtc: each qubit's local field times the period, D·T, is uniform on [0, disorder)."""
    scale: float = Field(default=0.04, gt=0, le=1000)
    """For cauchy and student-t: the scale γ of the entries of A, where the unitary is exp(−iA)."""
    nu: float = Field(default=2, ge=1, le=1e6)
    """For student-t: the degrees of freedom. 1 gives a Cauchy distribution, and a large value a
    Gaussian."""
    time: float = Field(default=5, ge=0, le=1e6)
    """For ising: the time of evolution under H = Σ Z_l Z_l+1 + field · Σ X_l."""
    field: float = Field(default=1, ge=-1000, le=1000)
    """For ising: the transverse field, in units of the coupling."""
    trotter_steps: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """For ising: the number of first-order Trotter steps. Default: exact evolution."""
    dataset: Name | None = None
    """For unitary: the id of an uploaded 2^L × 2^L .npy array. Qubit l is bit l of the index."""
    observables: ObservablesChoice = "probabilities"
    """The features: the "probabilities" of all outcomes, or the expectation values of Pauli strings
    such as "IXZ" (qubit 0 on the right) and of families such as "Z" and "ZZ"."""
    feature_map: EncodingCircuit | None = None
    """Your own encoding circuit, which runs once before the unitary."""

    @model_validator(mode="after")
    def _upload_is_named(self) -> Self:
        if self.model == "unitary" and self.dataset is None:
            raise ValueError("the model unitary needs dataset, the id of the uploaded matrix")
        return self

    @property
    def own_encoding(self) -> UserCircuit | None:
        """The circuit of `feature_map`. Raises SpecError if it does not suit the reservoir."""
        if self.feature_map is None or self.model == "pca":
            return None
        own = read_qasm(self.feature_map.qasm)
        if own.layout.memory:
            message = "An encoding prepares one state. Remove the resets and the measurements."
            raise SpecError.at("reservoir.feature_map.qasm", message)
        if own.qubits != self.qubits:
            message = f"The circuit has {own.qubits} qubits, not {self.qubits}. Set qubits to that."
            raise SpecError.at("reservoir.qubits", message)
        return own

    @property
    def is_random(self) -> bool:
        return self.model in ("ddtc", "haar", "cauchy", "student-t")

    @property
    def is_circuit(self) -> bool:
        trotterised = self.model == "ising" and self.trotter_steps is not None
        return trotterised or self.model in ("dtc", "ddtc")

    @property
    def is_symmetric(self) -> bool:
        """Whether it is a circuit that flipping all spins, or reflection, leaves unchanged."""
        return self.is_circuit and not (self.model == "ddtc" and self.disorder)

    @property
    def depth(self) -> int:
        """How many times one period, or one Trotter step, is applied."""
        if self.model == "ising":
            return self.trotter_steps or 1
        return self.periods if self.is_circuit else 1

    @property
    def measured(self) -> Observables:
        """What is read from the qubits. Raises SpecError if the observables do not suit them."""
        choice = "probabilities" if self.model == "pca" else self.observables
        return Observables.of(choice, self.qubits)

    def circuit_gates(self, uploads: int) -> int:
        """Return an upper bound on the number of gates, with the encoding and the measurement."""
        pairs = self.qubits - 1 if self.model == "ising" else math.comb(self.qubits, 2)
        unitary, ending = self.depth * (2 * self.qubits + pairs), len(self.measured.rotations())
        if own := self.own_encoding:
            return len(own.layout.body) + unitary + ending
        return uploads * (2 * self.qubits + unitary) + ending

    def check_backend(self, backend: Backend, uploads: int) -> None:
        """Raises SpecError if it cannot be measured on this backend, after this many uploads."""
        gates = self.circuit_gates(uploads)
        if (backend.name != "simulator" or backend.noise) and not self.is_circuit:
            raise SpecError.at(
                "reservoir.model",
                f"Aer, hardware and backend.noise need gates, and the model {self.model} has no "
                "circuit. Use dtc, ddtc, or ising with trotter_steps.",
            )
        if backend.name != "simulator" and gates > _MAX_QISKIT_GATES:
            outcome = "return noise" if backend.on_hardware else "take too long in Aer"
            message = f"A circuit of {gates:,} gates would {outcome}."
            remedy = "Use fewer periods or Trotter steps" + ", or fewer components" * (uploads > 1)
            raise SpecError.at("reservoir", f"{message} {remedy}.")

    def check_upload(self, datasets: Datasets) -> None:
        """Raises SpecError unless an uploaded matrix exists and has the right size."""
        if self.model != "unitary" or self.dataset is None:
            return
        if (info := datasets.dataset_info(self.dataset)) is None:
            message = f"There is no dataset {self.dataset!r}. Upload the matrix as a .npy file."
            raise SpecError.at("reservoir.dataset", message)
        size, width = 1 << self.qubits, info.rows if info.complex_matrix else len(info.columns)
        if (info.rows, width) != (size, size):
            message = f"{self.qubits} qubits take a {size} × {size} matrix"
            raise SpecError.at("reservoir.qubits", f"{message}, and this is {info.rows} × {width}.")

    def circuit_layout(self, uploads: int) -> FeatureMap:
        """Return its gates, with any angles. Only which couplings and fields are 0 matters."""
        size, ising = self.qubits, self.model == "ising"
        pairs = np.eye(size, k=1) if ising else np.triu(np.ones((size, size)), 1)
        fields = np.full(size, self.disorder * (self.model == "ddtc"))
        strength = self.time if ising else self.coupling
        own = self.own_encoding
        return chain_circuit(1, strength * pairs, fields, self.depth, uploads, self.measured, own)

    def warnings(self) -> list[str]:
        """Warn of unused fields. They are allowed, since all points of a sweep get the same
        fields."""
        used = ["model", "qubits", *_FIELDS_OF[self.model]]
        used += ["observables", "feature_map"] * (self.model != "pca")
        return [
            f"reservoir.{name} has no effect on the model {self.model}."
            for name, field in type(self).model_fields.items()
            if name not in used and getattr(self, name) != field.default
        ]
