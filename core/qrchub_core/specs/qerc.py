"""The `qerc` kind."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from qrchub_core.specs.base import KindSpec, OrAuto, Record, Result, Spec
from qrchub_core.specs.labelled import Label, LabelledData
from qrchub_core.specs.reservoir import Backend
from qrchub_core.specs.unitary import UnitaryReservoir


class Encoding(Spec):
    """From samples to qubits: qubit l is cos(θ/2)|0⟩ + e^{iφ} sin(θ/2)|1⟩."""

    standardise: OrAuto[bool] = "auto"
    """Scale each column to unit variance before the PCA, as columns in different units need.
    "auto" does, unless most columns span about the same range, as pixels do."""
    theta_range: float = Field(default=math.pi, ge=0, le=100)
    """Radians about π/2 that each of the first L components spans."""
    phi_range: float = Field(default=math.pi, ge=0, le=100)
    """Radians about π/2 that each of the next L components spans."""


class Training(Spec):
    """How the one-layer softmax network learns."""

    protocol: Literal["validated", "paper"] = "validated"
    """"validated" stops on validation data. "paper" runs every epoch, and averages the accuracy
    over the last sixth: epochs 250 to 300."""
    optimizer: OrAuto[Literal["sgd", "adagrad"]] = "auto"
    """"auto" is sgd under the paper's protocol, and else adagrad."""
    learning_rate: OrAuto[Annotated[float, Field(gt=0, le=1000)]] = "auto"
    """"auto" is 0.04 for sgd and 0.1 for adagrad. Outside the paper's protocol, adagrad's is
    scaled down for many features or few samples."""
    weight_decay: OrAuto[Annotated[float, Field(ge=0, le=1)]] = "auto"
    """The L2 penalty's gradient for a unit weight. "auto" is 0 under the paper's protocol."""
    epochs: int = Field(default=300, ge=1, le=10_000)
    """Passes over the training samples; an upper limit unless the protocol is the paper's."""
    batch_size: int = Field(default=100, ge=1, le=10_000)
    """Samples in each step."""
    validation_fraction: float = Field(default=0.1, gt=0, le=0.5)
    """The share of each class's training samples that decides when to stop."""
    patience: int = Field(default=5, ge=1, le=10_000)
    """Stop after this many epochs without a better validation loss."""


class Accuracy(Record):
    train_accuracy: float
    test_accuracy: float
    validation_accuracy: float | None
    """Choose settings by this. None under the paper's protocol."""


class Realisation(Accuracy):
    epochs: int
    """The epochs that the network was trained for."""
    train_epoch_std: float | None
    """Under the paper's protocol, the spread over the averaged epochs."""
    test_epoch_std: float | None


class Curves(Record):
    """A value for each epoch. Training values are means over the epoch's batches."""

    train_loss: list[float]
    train_accuracy: list[float]
    validation_loss: list[float] = Field(default=[])
    validation_accuracy: list[float] = Field(default=[])
    test_accuracy: list[float] = Field(default=[])
    """Under the paper's protocol only, where no choice depends on it."""


class ClassScore(Record):
    label: Label
    samples: int
    precision: float | None
    """None if the class was never predicted."""
    recall: float | None
    """None if the class has no samples."""
    f1: float | None


class Scores(Record):
    confusion: list[list[int]]
    """Counts of samples, with a row for each true class and a column for each predicted one."""
    per_class: list[ClassScore]


class Classification(Record):
    """A stored classifier's verdict on new samples."""

    samples: int
    classes: list[Label]
    counts: list[int]
    """How many samples were put in each class."""
    accuracy: float | None
    """If the data has the model's label column."""
    scores: Scores | None


class Controls(Record):
    """Classical networks on the same components, trained in the same way."""

    linear: Accuracy
    random_features: Accuracy
    """On 2^L random Fourier features."""


class ClassifierSummary(Record):
    """What `predict` needs besides the `model.*` arrays."""

    reservoir: UnitaryReservoir
    encoding: Encoding
    backend: Backend
    seed: int
    standardised: bool
    columns: list[str]
    label: str | None
    classes: list[Label]


class QercResult(Result, Accuracy, Scores):
    """Accuracies are means over the realisations. The rest is of the first, which is stored.

    Array `predictions` has a label for each test sample, and `test_rows` its row in the data.
    """

    gap: float
    """Training minus test accuracy."""
    train_accuracy_std: float | None
    """The spread over the realisations, if there are several."""
    test_accuracy_std: float | None
    realisations: list[Realisation]
    curves: Curves
    controls: Controls | None
    train_samples: int
    test_samples: int
    explained_variance: float
    """The share of the training samples' variance that reaches the qubits."""
    model: ClassifierSummary


class QercSpec(KindSpec):
    """Classify samples: PCA, one qubit for two components, a fixed unitary, a softmax layer."""

    result_type = QercResult

    kind: Literal["qerc"] = "qerc"
    data: LabelledData
    encoding: Encoding = Encoding()
    reservoir: UnitaryReservoir = UnitaryReservoir()
    backend: Backend = Backend()
    training: Training = Training()
    controls: bool = True
    """Also train the classical controls."""
    seeds: int = Field(default=1, ge=1, le=100)
    """Realisations, each with its own random reservoir, shots and order of batches."""
    seed: int = Field(default=0, ge=0, lt=2**53)
    """Keys the job's random streams."""

    @model_validator(mode="after")
    def _noise_has_gates(self) -> Self:
        if self.backend.noise is not None and not self.reservoir.is_circuit:
            raise ValueError(
                "backend.noise acts on gates; use the model dtc, ddtc, or ising with trotter_steps"
            )
        return self
