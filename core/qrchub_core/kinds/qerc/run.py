"""Run a `qerc` job."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import cast

import numpy as np

from qrchub_core.arrays import Ints, Singles
from qrchub_core.classification import classical
from qrchub_core.classification.features import Features
from qrchub_core.classification.measuring import ProbabilitySource, Unitary
from qrchub_core.classification.model import Classifier
from qrchub_core.classification.quantum import reservoir_features
from qrchub_core.classification.scoring import accuracy_interval, mean_and_spread, score_classes
from qrchub_core.classification.spec import Accuracy, ClassifierSummary
from qrchub_core.classification.splitting import independent_samples, with_folds, with_validation
from qrchub_core.classification.task import Task
from qrchub_core.classification.training import TrainedNetwork, train
from qrchub_core.classification.unitaries import member_reservoir
from qrchub_core.classification.voting import vote
from qrchub_core.kinds.qerc.plan import QercPlan
from qrchub_core.kinds.qerc.samples import PreparedSamples, prepare_samples
from qrchub_core.kinds.qerc.spec import Controls, QercResult, QercSpec
from qrchub_core.numerics import cores
from qrchub_core.numerics.progress import Progress
from qrchub_core.numerics.streams import Purpose, stream
from qrchub_core.runs.hardware.samples import measure_samples
from qrchub_core.runs.kind import provenance
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.workspace import Workspace

_Source = Callable[[int, Progress], Features]


def run(plan: QercPlan, workspace: Workspace) -> Outcome:
    spec, progress = plan.spec, workspace.progress
    progress(0, "finding principal components")
    data_key = (
        spec.data.model_dump_json(),
        spec.encoding.standardise,
        spec.sized_encoding.fitted_components,
    )
    data = workspace.memo.get(partial(prepare_samples, plan), "samples", data_key)
    job = _Job(spec, plan, workspace, data, _task(spec, data), data_key)
    # The first features use all cores. The controls then train at the same time as the network.
    reservoirs, *sources = job.measured(progress.part(0.1, 0.4))

    def realisations(part: Progress) -> list[TrainedNetwork]:
        return job.realisations(sources.pop(), part)  # Their features are freed when it returns.

    parts = [realisations, job.controls][: 1 + spec.controls]
    done = progress.part(0.4, 1).together(*parts, task_bytes=job.task_bytes)
    runs, controls = done[0], done[1] if spec.controls else None

    each, voters = [run.realisation for run in runs], runs[: spec.voters]
    train_mean, train_std = mean_and_spread([one.train_accuracy for one in each])
    test_mean, test_std = mean_and_spread([one.test_accuracy for one in each])
    validated = [one.validation_accuracy for one in each if one.validation_accuracy is not None]
    mean = Accuracy(
        train_accuracy=train_mean,
        test_accuracy=test_mean,
        validation_accuracy=float(np.mean(validated)) if validated else None,
    )
    voted, predictions = vote(voters, job.task)
    overall = voted if spec.voters > 1 else mean
    warnings = data.warnings + spec.warnings()
    wanted, found = spec.sized_encoding.components, data.scaled.shape[1]
    if wanted != "auto" and wanted > found:
        remedy = (
            "Lower encoding.components." if spec.encoding.components != "auto" else "They repeat."
        )
        warnings.append(f"The data has only {found} components. {remedy}")
    if any(run.still_improving for run in runs):
        warnings.append("The validation loss was still falling. Raise training.epochs.")
    origin = provenance(seed=spec.seed, members=spec.seeds)
    result = QercResult(
        provenance=origin.model_copy(update={"data_sha256": data.sha256}),
        warnings=warnings,
        **dict(overall),
        gap=overall.train_accuracy - overall.test_accuracy,
        test_accuracy_interval=job.interval(overall.test_accuracy, job.task.test),
        validation_accuracy_interval=job.interval(overall.validation_accuracy, job.task.validated),
        folds=len(job.task.folds) or 1,
        train_accuracy_std=train_std,
        test_accuracy_std=test_std,
        realisations=each,
        voter_mean=mean if spec.voters > 1 else None,
        curves=runs[0].curves,
        controls=controls,
        train_samples=len(data.train_rows),
        test_samples=len(data.test_rows),
        explained_variance=data.components.explained(job.summary.component_count),
        model=job.summary,
        **dict(score_classes(data.labels[job.task.test], predictions, data.classes)),
    )
    arrays = {"predictions": np.array(data.classes)[predictions], "test_rows": data.test_rows}
    if spec.features:
        training, testing = np.split(job.returned_features.pop(), [len(data.train_rows)])
        arrays |= {"train_features": training, "test_features": testing}
        arrays["train_rows"] = data.train_rows
    model = Classifier(job.summary, data.components, reservoirs, [run.network for run in voters])
    return Outcome(result, arrays | model.arrays())


def _task(spec: QercSpec, data: PreparedSamples) -> Task:
    training, test = np.split(np.arange(len(data.labels)), [len(data.train_rows)])
    task = Task(data.labels, len(data.classes), training, test=test)
    settings = data.groups, spec.training, spec.data.split_seed
    return with_folds(with_validation(task, *settings), *settings)


@dataclass(frozen=True)
class _Job:
    spec: QercSpec
    plan: QercPlan
    workspace: Workspace
    data: PreparedSamples
    task: Task
    data_key: Hashable
    returned_features: list[Singles] = field(default_factory=list)

    def interval(self, accuracy: float | None, rows: Ints) -> tuple[float, float] | None:
        if accuracy is None:
            return None
        return accuracy_interval(accuracy, independent_samples(self.data.groups[rows]))

    @property
    def summary(self) -> ClassifierSummary:
        return ClassifierSummary(
            reservoir=self.spec.reservoir,
            encoding=self.spec.sized_encoding,
            backend=self.spec.backend,
            seed=self.spec.seed,
            standardised=bool(self.data.components.standardised[0]),
            columns=self.data.layout.features,
            label=self.data.layout.label,
            classes=self.data.classes,
            voters=self.spec.voters,
        )

    @property
    def task_bytes(self) -> int:
        """The memory of one realisation or control, which limits the threads."""
        if self.spec.backend.name != "simulator":
            return cores.SERIAL
        return self.plan.realisation_bytes(len(self.task.labels), self.task.classes)

    def measured(self, progress: Progress) -> tuple[list[Unitary | None], _Source]:
        """Return the reservoirs to store, and a function that gives each realisation's features."""
        spec, memo = self.spec, self.workspace.memo
        varies = spec.features_vary
        settings = (spec.reservoir, spec.encoding, spec.backend, spec.seed if varies else None)
        progress(0, "building the reservoir")
        own = range(spec.voters if spec.reservoir.is_random else 1)
        drawn = cores.each(self._reservoir, own, self.task_bytes)
        stored = drawn * (spec.voters // len(drawn))
        meters: Sequence[ProbabilitySource | None] = [None] * spec.seeds
        if device := self.workspace.device:
            each = [self._reservoir(member) for member in range(spec.seeds)]
            meters = measure_samples(
                device, self.data.scaled, self.data.components, self.summary, each
            )

        def measure(member: int, part: Progress) -> Features:
            measuring = part.part(0, 1, "running the reservoir")
            compute = partial(self._features, stored, member, measuring, meters[member])
            key = (self.data_key, settings, member, device and device.key)
            return memo.get(compute, "features", *key)

        if varies and spec.seeds > 1:
            return stored, measure
        only = measure(0, progress)
        return stored, lambda _member, _part: only

    def realisations(self, features_of: _Source, progress: Progress) -> list[TrainedNetwork]:
        def learn(member: int, part: Progress) -> TrainedNetwork:
            features = features_of(member, part.part(0, 0.3))
            if self.spec.features and not member:
                self.returned_features.append(features.dense())
            return self._trained(features, member, part.part(0.3, 1, "training"))

        return progress.each(learn, range(self.spec.seeds), self.task_bytes)

    def controls(self, progress: Progress) -> Controls:
        spec, data, count = self.spec, self.data, self.summary.component_count
        width = len(spec.reservoir.measured)
        settings = (count, width, spec.training, spec.seed, spec.voters > 1)

        def learn(control: tuple[str, int], part: Progress) -> TrainedNetwork:
            name, member = control

            def compute() -> TrainedNetwork:
                making, random = part.part(0, 0.2), stream(Purpose.CONTROLS, spec.seed, member)
                if name == "linear":
                    features = classical.linear_features(data.scaled, count, making)
                else:
                    features = classical.random_features(
                        data.scaled, data.components, count, width, random, making
                    )
                return self._trained(features, member, part.part(0.2, 1))

            return self.workspace.memo.get(compute, control, self.data_key, settings)

        wanted = [*(("fourier", member) for member in range(spec.voters)), ("linear", 0)]
        progress = progress.part(0, 1, "training the controls")
        *fourier, linear = progress.each(learn, wanted, self.task_bytes)
        return Controls(
            linear=vote([linear], self.task)[0], random_features=vote(fourier, self.task)[0]
        )

    def _reservoir(self, member: int) -> Unitary | None:
        spec = self.spec
        if spec.reservoir.model == "pca":
            return None

        def draw() -> Unitary:
            upload = self.workspace.context.dataset
            return cast(Unitary, member_reservoir(spec.reservoir, spec.seed, member, upload))

        return self.workspace.memo.get(draw, "reservoir", spec.reservoir, spec.seed, member)

    def _features(
        self,
        stored: list[Unitary | None],
        member: int,
        progress: Progress,
        meter: ProbabilitySource | None,
    ) -> Features:
        new = member >= len(stored) and self.spec.reservoir.is_random
        reservoir = self._reservoir(member) if new else stored[member % len(stored)]
        data, memo = self.data, self.workspace.memo
        return reservoir_features(
            data.scaled, data.components, self.summary, reservoir, member, memo, progress, meter
        )

    def _trained(self, features: Features, member: int, progress: Progress) -> TrainedNetwork:
        random = stream(Purpose.BATCHES, self.spec.seed, member)
        return train(
            features, self.task, self.spec.training, random, progress, self.spec.voters > 1
        )
