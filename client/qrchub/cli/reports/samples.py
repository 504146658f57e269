"""Reports of classifiers, their weights and their predictions."""

from qrchub.cli.output import Cell, facts, say, table
from qrchub.cli.reports.common import headline, report, with_error
from qrchub_core.specs import (
    PredictResult,
    QercResult,
    Result,
    WeightsResult,
)
from qrchub_core.specs.qerc import Scores

_REMOTE_JOBS_SHOWN = 5


@headline.register
def _(result: QercResult) -> dict[str, Cell]:
    return {
        "Validation": result.validation_accuracy,
        "Test": with_error(result.test_accuracy, result.test_accuracy_std),
        "Train": result.train_accuracy,
        "Gap": result.gap,
    }


@headline.register
def _(result: WeightsResult) -> dict[str, Cell]:
    spread = dict(result.sigma_std or {})
    sigmas = {f"σ{axis}": with_error(sigma, spread.get(axis)) for axis, sigma in result.sigma}
    return {**sigmas, "Tail ratio": with_error(result.tail_ratio, result.tail_ratio_std)}


def _classes(scores: Scores) -> None:
    table(
        ["Class", "Samples", "Precision", "Recall", "F1"],
        ([str(c.label), c.samples, c.precision, c.recall, c.f1] for c in scores.per_class),
    )


@report.register
def _(result: QercResult) -> None:
    reservoir = result.model.reservoir
    rows: list[list[Cell]] = [[f"{reservoir.model}, {reservoir.qubits} qubits"]]
    rows[0] += headline(result).values()
    for name, each in result.controls or ():
        accuracies = [each.validation_accuracy, each.test_accuracy, each.train_accuracy]
        gap = each.train_accuracy - each.test_accuracy
        rows.append([f"control: {name.replace('_', ' ')}", *accuracies, gap])
    table(["Accuracy", *headline(result)], rows)
    _classes(result)
    facts(
        {
            "Samples": f"{result.train_samples:,} to train on, {result.test_samples:,} to test",
            "Variance encoded": f"{result.explained_variance:.1%}",
            "Epochs": result.realisations[0].epochs,
        }
    )


@report.register
def _(result: WeightsResult) -> None:
    say()
    facts(headline(result))
    rows = ((each.periods, each.weights) for each in result.by_periods)
    table(
        ["Periods", "σx", "σy", "σz", "Tail ratio"],
        ([n, w.x.sigma, w.y.sigma, w.z.sigma, w.tail_ratio] for n, w in rows),
    )


@headline.register
def _(result: PredictResult) -> dict[str, Cell]:
    if verdict := result.classification:
        return {"samples": verdict.samples, "accuracy": verdict.accuracy}
    return headline.dispatch(Result)(result)


@report.register
def _(result: PredictResult) -> None:
    report.dispatch(Result)(result)
    if (verdict := result.classification) and verdict.scores:
        _classes(verdict.scores)
    elif verdict:
        table(["Class", "Predicted"], zip(map(str, verdict.classes), verdict.counts, strict=True))
