"""The reservoir of QERC, which is one fixed unitary."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from qrchub_core.specs.base import Name, Spec

MAX_QERC_QUBITS = 14

Model = Literal["dtc", "ddtc", "haar", "cauchy", "student-t", "ising", "unitary", "pca"]

_CRYSTAL = ("periods", "epsilon", "coupling", "alpha")
_FIELDS_OF: dict[Model, tuple[str, ...]] = {
    "dtc": _CRYSTAL,
    "ddtc": (*_CRYSTAL, "disorder"),
    "haar": (),
    "cauchy": ("scale",),
    "student-t": ("scale", "nu"),
    "ising": ("time", "field", "trotter_steps"),
    "unitary": ("dataset",),
    "pca": (),
}


class UnitaryReservoir(Spec):
    """A model and its settings. The defaults are those of Hayashi et al. (2023)."""

    model: Model = "dtc"
    """A time crystal (dtc), one with disorder (ddtc), a random unitary (haar, cauchy, student-t),
    an Ising chain, an uploaded unitary, or none at all (pca)."""
    qubits: int = Field(default=10, ge=2, le=MAX_QERC_QUBITS)
    """L qubits take 2L principal components and give 2^L features."""
    periods: int = Field(default=100, ge=0, le=100_000)
    """Time crystals: the number of driving periods."""
    epsilon: float = Field(default=0.03, ge=-1, le=1)
    """Time crystals: each period turns every qubit about x by π(1 − epsilon)."""
    coupling: float = Field(default=0.12, ge=-1000, le=1000)
    """Time crystals: J0·T."""
    alpha: float = Field(default=1.51, ge=0, le=100)
    """Time crystals: the coupling falls as distance^−alpha."""
    disorder: float = Field(default=2 * math.pi, ge=0, le=1000)
    """ddtc: each qubit's D·T is uniform on [0, disorder)."""
    scale: float = Field(default=0.04, gt=0, le=1000)
    """cauchy and student-t: the scale γ of the generator's entries."""
    nu: float = Field(default=2, ge=1, le=1e6)
    """student-t: the degrees of freedom; 1 is Cauchy, and a large value Gaussian."""
    time: float = Field(default=5, ge=0, le=1e6)
    """ising: how long H = Σ Z_l Z_l+1 + field · Σ X_l acts."""
    field: float = Field(default=1, ge=-1000, le=1000)
    """ising: the transverse field, in units of the coupling."""
    trotter_steps: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """ising: evolve in this many first-order steps, as a circuit would. Default: exactly."""
    dataset: Name | None = None
    """unitary: the id of an uploaded 2^L × 2^L .npy array. Qubit l is bit l of the index."""

    @model_validator(mode="after")
    def _upload_is_named(self) -> Self:
        if self.model == "unitary" and self.dataset is None:
            raise ValueError("the model unitary needs dataset, the id of the uploaded matrix")
        return self

    @property
    def is_random(self) -> bool:
        return self.model in ("ddtc", "haar", "cauchy", "student-t")

    @property
    def is_circuit(self) -> bool:
        trotterised = self.model == "ising" and self.trotter_steps is not None
        return trotterised or self.model in ("dtc", "ddtc")

    @property
    def depth(self) -> int:
        """How many times one period, or one Trotter step, is applied."""
        if self.model == "ising":
            return self.trotter_steps or 1
        return self.periods if self.is_circuit else 1

    @property
    def circuit_gates(self) -> int:
        """At most, with the encoding."""
        pairs = self.qubits - 1 if self.model == "ising" else math.comb(self.qubits, 2)
        return 2 * self.qubits + self.depth * (2 * self.qubits + pairs)

    def warnings(self) -> list[str]:
        """Not errors, because a sweep over models gives every point the same fields."""
        used = ("model", "qubits", *_FIELDS_OF[self.model])
        return [
            f"reservoir.{name} has no effect on the model {self.model}."
            for name, field in type(self).model_fields.items()
            if name not in used and getattr(self, name) != field.default
        ]
