"""The report of a `benchmark` job."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from qrchub_core.data.encoding import Delays
from qrchub_core.kinds.benchmark.figures import MODELS, benchmark_charts, memory_and_exponent_chart
from qrchub_core.kinds.benchmark.spec import BenchmarkResult, Score, TaskRecord
from qrchub_core.reporting.chart import Chart
from qrchub_core.reporting.flattening import row_of
from qrchub_core.reporting.listing import Listing
from qrchub_core.reporting.measure import Measure
from qrchub_core.reporting.sweep_layout import SweepLayout
from qrchub_core.reporting.tidy import Tables, Tidy
from qrchub_core.reporting.wording import STANDARD_DEVIATION, Named, counted, text, with_spread
from qrchub_core.runs.report import Report

_CURVE_AXES = {"memory": "delay", "parity": "delay", "capacity": "degree"}


class BenchmarkReport(Report[BenchmarkResult]):
    sweep_lists = frozenset({"tasks", "scores"})

    def sentences(self) -> list[str]:
        result = self.result
        errors = [task for task in result.tasks if task.measure == "nmse"]
        capacities = [task for task in result.tasks if task.measure == "capacity"]
        narma = [task for task in errors if task.name.startswith("narma")]
        does = "synchronises" if result.max_cle < 0 else "does not synchronise"
        return [
            *map(self._compared, capacities[:1] + (narma or errors)[-1:]),
            f"Of {counted(result.features, 'feature')}, {result.independent_features:,} are "
            f"independent, and the reservoir {does} with its input.",
        ]

    def delays(self) -> Delays:
        return Delays(self.result.delays)

    def facts(self) -> Named:
        result, capacity = self.result, self.result.score("capacity")
        reads = "the present input" if result.delays == 1 else f"the last {result.delays} inputs"
        features = counted(result.features, "feature")
        return {
            "Reservoir": f"{result.architecture}, {features}, on {reads}",
            "Independent features": result.independent_features,
            "Largest CLE": f"{text(result.max_cle)} per step",
            "Capacity threshold": capacity.threshold if capacity else None,
            "Echo state network": f"a unit for each feature, on {reads}",
            "Linear model": f"on the last {counted(result.linear_inputs, 'input')}",
        }

    def headline(self) -> Named:
        own = {
            score.task: score.value for score in self.result.scores if score.model == "reservoir"
        }
        return {**own, "Max CLE": self.result.max_cle}

    def listings(self) -> Iterator[Listing]:
        yield Listing.of(
            ["Task", *MODELS.values(), "Reservoir's input scale"],
            (
                [task.label, *(with_spread(s.value, s.std) for s in scores), scores[0].input_scale]
                for task in self.result.tasks
                if (scores := self._scores(task.name))
            ),
        ).explaining(STANDARD_DEVIATION)

    def tables(self) -> Tables:
        scores = self.result.scores
        rows = (row_of(score.model_dump(exclude={"curve"})) for score in scores)
        own: Tables = {"scores": partial(Tidy.of_rows, list(rows))}
        for task, axis in _CURVE_AXES.items():
            if found := self._scores(task):
                own[task] = partial(_curves, found, axis)
        return super().tables() | own

    def charts(self) -> Iterator[Chart]:
        return benchmark_charts(self.result)

    @classmethod
    def measures(cls, results: Sequence[Any]) -> list[Measure]:
        tasks = {task.name: task for result in results for task in result.tasks}
        return [
            *map(_measure, tasks.values()),
            Measure("max_cle", "Largest CLE", lambda r: r.max_cle, unit="per step"),
            Measure("rank", "Independent features", lambda r: r.independent_features),
        ]

    @classmethod
    def sweep_sentences(cls, results: Sequence[Any]) -> list[str]:
        count = sum(result.max_cle < 0 for result in results)
        return [f"The reservoir synchronises at {count:,} of {counted(len(results), 'point')}."]

    @classmethod
    def sweep_charts(cls, layout: SweepLayout) -> Iterator[Chart]:
        return memory_and_exponent_chart(layout)

    def _scores(self, task: str) -> list[Score]:
        return [score for score in self.result.scores if score.task == task]

    def _compared(self, task: TaskRecord) -> str:
        own, network, linear = (text(score.value, 3) for score in self._scores(task.name))
        return (
            f"{task.label} is {own}, against {network} for an echo state network of the same size "
            f"and {linear} for a linear model on the last "
            f"{counted(self.result.linear_inputs, 'input')}."
        )


def _curves(scores: list[Score], axis: str) -> Tidy:
    return Tidy.of_rows(
        {"model": score.model, axis: place, "capacity": value}
        for score in scores
        for place, value in enumerate(score.curve)
    )


def _measure(task: TaskRecord) -> Measure:
    is_error = task.measure == "nmse"
    return Measure(
        task.name,
        task.label,
        lambda r: getattr(r.score(task.name), "value", None),
        lambda r: getattr(r.score(task.name), "std", None),
        best="lowest" if is_error else "highest",
        logarithmic=is_error,
    )
