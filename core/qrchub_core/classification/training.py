"""The two training protocols: the paper's, and one that stops on validation data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from qrchub_core.arrays import Ints, Singles
from qrchub_core.classification.descent import Descent
from qrchub_core.classification.descent_kernel import Optimizer
from qrchub_core.classification.features import Features
from qrchub_core.classification.network import Network, accuracy, cross_entropy
from qrchub_core.classification.spec import Curves, Realisation, Training
from qrchub_core.classification.task import Task
from qrchub_core.numerics.progress import Progress

_SGD_RATE = 0.04
"""The paper gives no rate. This one reproduces its training accuracy for a time crystal on
MNIST."""
_VALIDATED_DECAY = 1e-4
_MIN_IMPROVEMENT = 1e-3
"""The share by which the validation loss must fall to count as better."""
_MIN_PATIENCE_STEPS = 500
"""An epoch of a small dataset has only a step or two, which is too few to show a trend."""


@dataclass(frozen=True)
class TrainedNetwork:
    network: Network
    realisation: Realisation
    curves: Curves
    predictions: Ints
    """The predicted class of each row of the test set."""
    scores: dict[str, Singles]
    """For a vote: (rows, classes) before the softmax, under the names of the task's sets. Those for
    "validation" are from networks that were trained without these rows."""
    still_improving: bool = False

    @property
    def nbytes(self) -> int:
        scores = sum(each.nbytes for each in self.scores.values())
        return self.network.weights.nbytes + self.predictions.nbytes + scores


@dataclass(frozen=True)
class _Trainer:
    """The steps that both protocols share."""

    features: Features
    task: Task
    training: Training
    random: np.random.Generator

    def new_descent(self) -> Descent:
        features, task, training = self.features, self.task, self.training
        paper = training.protocol == "paper"
        adaptive = not paper if training.optimizer == "auto" else training.optimizer == "adagrad"
        rate, decay = training.learning_rate, training.weight_decay
        if rate == "auto" and adaptive and not paper:
            # AdaGrad's first steps move every weight by the whole rate. With many features this
            # overshoots, and few samples give too few steps to recover.
            reduction = max(0.2, min(1, math.sqrt(len(task.train) / 50_000)))
            rate = min(0.3, 0.1 * reduction * math.sqrt(1024 / features.width))
        optimizer = Optimizer(
            adaptive=adaptive,
            rate=(0.1 if adaptive else _SGD_RATE) if rate == "auto" else rate,
            decay=(0.0 if paper else _VALIDATED_DECAY) if decay == "auto" else decay,
            batch_size=training.batch_size,
        )
        return Descent(
            features, task.labels, Network.blank(task.classes, features.width), optimizer
        )

    def averaged_epochs(self, rows: Ints) -> Iterator[tuple[Network, tuple[float, float]]]:
        """Yield after each epoch a running mean of the networks, weighted towards recent ones.

        The mean removes the noise of the last few batches, so it converges many epochs sooner.
        """
        descent, mean = self.new_descent(), Network.blank(self.task.classes, self.features.width)
        for epoch in range(self.training.epochs):
            running = descent.epoch(self.random.permutation(rows))
            mean.move_towards(descent.network, 3 / (epoch + 3))
            yield mean, running

    def accuracy(self, network: Network, rows: Ints) -> float:
        return float(np.mean(network.predictions(self.features, rows) == self.task.labels[rows]))


def train(
    features: Features,
    task: Task,
    training: Training,
    random: np.random.Generator,
    progress: Progress,
    keep_scores: bool = False,
) -> TrainedNetwork:
    """Train the softmax network by the chosen protocol, and score it.

    Args:
        features: One row for each sample.
        task: The labels, and the split of the rows.
        training: The protocol and the optimizer's settings.
        random: The stream that shuffles the batches.
        progress: Gets the share of the training that is done.
        keep_scores: Whether to keep each sample's scores, which a vote needs.
    """
    protocol = _paper_protocol if training.protocol == "paper" else _validated_protocol
    trained = protocol(_Trainer(features, task, training, random), progress)
    if not keep_scores:
        return replace(trained, scores={})
    on_train = trained.network.scores(features, task.train)
    return replace(trained, scores=trained.scores | {"train": on_train})


def train_network(
    features: Features, task: Task, training: Training, random: np.random.Generator
) -> Network:
    """Return the network that `train` gives, without scoring it. The task needs no test set."""
    trainer = _Trainer(features, task, training, random)
    if training.protocol == "paper":
        descent = trainer.new_descent()
        for _ in range(training.epochs):
            descent.epoch(random.permutation(task.train))
        return descent.network
    return _stopped_early(trainer, Progress()).network


def _paper_protocol(trainer: _Trainer, progress: Progress) -> TrainedNetwork:
    features, task, training = trainer.features, trainer.task, trainer.training
    first_averaged = training.epochs - training.epochs // 6
    descent, orders = trainer.new_descent(), list[Ints]()
    network = descent.network
    running: list[tuple[float, float]] = []
    on_train: list[float] = []
    on_test: list[float] = []

    def shuffle() -> None:
        orders.append(trainer.random.permutation(task.train))

    def score(copy: Network, epoch: int) -> None:
        if epoch:
            on_test.append(trainer.accuracy(copy, task.test))
        if epoch >= first_averaged:
            on_train.append(trainer.accuracy(copy, task.train))

    shuffle()
    for done in range(training.epochs):
        running.append(descent.epoch(orders.pop(), shuffle, partial(score, network.copy(), done)))
        progress((done + 1) / training.epochs)
    score(network, training.epochs)
    averaged = on_test[first_averaged - 1 :]
    realisation = Realisation(
        train_accuracy=float(np.mean(on_train)),
        test_accuracy=float(np.mean(averaged)),
        validation_accuracy=None,
        epochs=training.epochs,
        train_epoch_std=float(np.std(on_train)),
        test_epoch_std=float(np.std(averaged)),
    )
    losses, hits = map(list, zip(*running, strict=True))
    curves = Curves(train_loss=losses, train_accuracy=hits, test_accuracy=on_test)
    scores = network.scores(features, task.test)
    return TrainedNetwork(network, realisation, curves, scores.argmax(axis=1), {"test": scores})


class _Stopped(NamedTuple):
    network: Network
    epochs: int
    history: list[tuple[float, ...]]
    """For each epoch: the loss and the accuracy in training, and then in validation."""
    validation_scores: Singles


def _stopped_early(trainer: _Trainer, progress: Progress) -> _Stopped:
    """Find the best number of epochs with the validation rows held out, then train on all rows."""
    features, task, training = trainer.features, trainer.task, trainer.training
    fitted, truth = np.setdiff1d(task.train, task.validation), task.labels[task.validation]
    steps = math.ceil(len(fitted) / training.batch_size)
    patience = max(training.patience, _MIN_PATIENCE_STEPS // steps)
    history: list[tuple[float, ...]] = []
    best_epoch, best_loss = 0, math.inf
    for epoch, (network, running) in enumerate(trainer.averaged_epochs(fitted), 1):
        scores = network.scores(features, task.validation)
        loss = cross_entropy(scores, truth)
        history.append((*running, loss, accuracy(scores, truth)))
        if loss < best_loss * (1 - _MIN_IMPROVEMENT):
            best_epoch, best_loss, best_scores = epoch, loss, scores
        if epoch - best_epoch >= patience:
            break
        progress(0.5 * epoch / (epoch + patience))

    final = trainer.averaged_epochs(task.train)
    for _ in progress.part(0.5, 1).over(range(best_epoch)):
        network, _running = next(final)
    return _Stopped(network, best_epoch, history, best_scores)


def _validated_protocol(trainer: _Trainer, progress: Progress) -> TrainedNetwork:
    """Train with early stopping. Each fold repeats all of it, so its score steers nothing."""
    features, task, training = trainer.features, trainer.task, trainer.training
    own, *folds = (
        _stopped_early(replace(trainer, task=each), part)
        for each, part in progress.over([task, *task.folds])
    )
    network, best_epoch, history, validated = own
    if folds:
        pairs = zip(folds, task.folds, strict=True)
        validated = np.concatenate([fit.network.scores(features, on.test) for fit, on in pairs])
    losses, hits, validation_losses, validation_hits = map(list, zip(*history, strict=True))
    scores = network.scores(features, task.test)
    kept = {"validation": validated, "test": scores}
    realisation = Realisation(
        train_accuracy=trainer.accuracy(network, task.train),
        test_accuracy=accuracy(scores, task.labels[task.test]),
        validation_accuracy=accuracy(validated, task.labels[task.validated]),
        epochs=best_epoch,
        train_epoch_std=None,
        test_epoch_std=None,
    )
    curves = Curves(
        train_loss=losses,
        train_accuracy=hits,
        validation_loss=validation_losses,
        validation_accuracy=validation_hits,
    )
    still_improving = best_epoch == training.epochs and _falls_fast(validation_losses)
    return TrainedNetwork(
        network, realisation, curves, scores.argmax(axis=1), kept, still_improving
    )


def _falls_fast(losses: list[float]) -> bool:
    """Whether the loss fell by 10% in the last fifth of the epochs. For separable classes it always
    falls a little."""
    return len(losses) < 5 or losses[-1] < 0.9 * losses[-1 - len(losses) // 5]
