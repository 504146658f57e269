"""Learning curves, confusion matrices and class counts."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qrchub_core import specs
from qrchub_core.figures import marks
from qrchub_core.figures.chart import Chart
from qrchub_core.figures.palette import MODEL, dashed, marked
from qrchub_core.figures.source import LazyArrays
from qrchub_core.specs.qerc import Accuracy, Classification, Curves, Scores

if TYPE_CHECKING:
    from qrchub_core.figures.canvas import Sheet

_MOST_WRITTEN_CLASSES = 12
_PARTS = {"train": "training", "validation": "validation", "test": "test"}


def of_qerc(result: specs.QercResult, _: LazyArrays) -> Iterator[Chart]:
    yield _confusion(result)
    yield Chart(
        "learning_curves",
        "Learning curves",
        "Accuracy and loss after each epoch, for the first realisation.",
        partial(_curves, result.curves),
    )
    if result.controls:
        yield Chart(
            "controls",
            "Against classical controls",
            "The reservoir's accuracy beside that of classical networks on the same components.",
            partial(_controls, [("reservoir", result), *result.controls]),
        )


def of_predict(result: specs.PredictResult, _: LazyArrays) -> Iterator[Chart]:
    if sorting := result.classification:
        if sorting.scores:
            yield _confusion(sorting.scores)
        caption = "How many samples the model put in each class."
        yield Chart("classes", "Predicted classes", caption, partial(_counts, sorting))


def _confusion(scores: Scores) -> Chart:
    def draw(sheet: "Sheet") -> None:
        labels, counts = [each.label for each in scores.per_class], np.array(scores.confusion)
        shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        axes = sheet.panel(4.1)
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        sheet.colorbar(image, label="Share of the true class (%)")
        if len(labels) <= _MOST_WRITTEN_CLASSES:
            marks.write_in_cells(axes, image, [[str(n or "") for n in row] for row in counts])
        marks.name_ticks(axes.xaxis, labels, length=14)
        marks.name_ticks(axes.yaxis, labels, length=14)
        axes.set(xlabel="Predicted class", ylabel="True class")
        axes.spines[:].set_visible(True)

    caption = "Samples by their true and their predicted class, shaded as a share of the true one."
    return Chart("confusion", "Confusion matrix", caption, draw)


def _curves(curves: Curves, sheet: "Sheet") -> None:
    panels = sheet.panels(2, 1, 3.6, sharex=True)
    for axes, quantity, factor in zip(panels, ("accuracy", "loss"), (100, 1), strict=True):
        for n, (part, label) in enumerate(_PARTS.items()):
            if len(values := factor * marks.floats(getattr(curves, f"{part}_{quantity}", []))):
                epochs, marker = np.arange(len(values)) + 1, "o" * (len(values) < 10)
                marks.dots(axes, epochs, values, label=label, marker=marker, **dashed(n))
                marks.undefined(axes, epochs[np.isnan(values)])
    panels[0].set_ylabel("Accuracy (%)")
    panels[1].set(xlabel="Epoch", ylabel="Cross-entropy (nats)")
    marks.whole_numbers(panels[1].xaxis)
    sheet.align_ylabels()


def _controls(models: list[tuple[str, Accuracy]], sheet: "Sheet") -> None:
    axes = sheet.panel(1.9)
    for n, (part, label) in enumerate(_PARTS.items()):
        values = 100 * marks.floats([getattr(each, f"{part}_accuracy") for _, each in models])
        if not np.isnan(values).all():
            marks.dots(axes, values, range(len(models)), ls="", label=label, **marked(n))
    marks.name_ticks(axes.yaxis, [name.replace("_", " ") for name, _ in models])
    axes.set(xlabel="Accuracy (%)", ylim=(len(models) - 0.5, -0.5))
    axes.grid(axis="y", lw=0.4)


def _counts(sorting: Classification, sheet: "Sheet") -> None:
    axes = sheet.panel(2.7)
    axes.bar(range(len(sorting.counts)), sorting.counts, color=MODEL)
    marks.name_ticks(axes.xaxis, sorting.classes, length=14)
    axes.set(xlabel="Predicted class", ylabel="Samples")
    marks.whole_numbers(axes.yaxis)
