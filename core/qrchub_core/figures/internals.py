"""A reservoir from the inside: its states, Jacobians, memory and readout."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qrchub_core import specs
from qrchub_core.figures import marks
from qrchub_core.figures.chart import Chart
from qrchub_core.figures.palette import GREY, MODEL, TRUTH
from qrchub_core.figures.source import LazyArray, LazyArrays
from qrchub_core.figures.thinning import drawable, thinned
from qrchub_core.specs.fitting import ModelSummary
from qrchub_core.summaries.wording import column_name, counted

if TYPE_CHECKING:
    from qrchub_core.figures.canvas import Sheet

_MOST_STEPS = 600
_MOST_CELLS = 128


def of_features(result: specs.FeaturesResult, arrays: LazyArrays) -> Iterator[Chart]:
    states = arrays["states"].head(_MOST_STEPS)
    steps, features = states.shape
    pooled = math.ceil(features / _MOST_CELLS)

    def draw(sheet: "Sheet") -> None:
        edges = np.arange(0, features, pooled)
        cells = np.vstack([np.fmax.reduceat(block, edges, axis=1) for block in states.blocks()]).T
        axes, extent = sheet.panel(), (-0.5, steps - 0.5, -0.5, features - 0.5)
        # Probabilities span many decades, and the small ones carry as much of the signal.
        log = bool(result.qubits) and cells.max() > 100 * np.median(cells) > 0
        norm = "log" if log else "linear"
        shown = np.maximum(cells, cells.max() * 1e-6) if log else cells
        image = axes.imshow(shown, norm=norm, aspect="auto", origin="lower", extent=extent)
        bar = sheet.colorbar(image, label="State r")
        if log:
            marks.plain_powers(bar.long_axis)
        axes.set(xlabel="Time (steps)", ylabel="Feature")
        marks.whole_numbers(axes.xaxis)
        marks.whole_numbers(axes.yaxis)

    extent = "all" if steps == result.steps else "the first"
    pooling = f", each row showing the largest of {pooled:,} features" * (pooled > 1)
    caption = f"The reservoir's {features:,} features over {extent} {steps:,} steps{pooling}."
    yield Chart("states", "Reservoir states", caption, draw)


def of_jacobians(result: specs.JacobiansResult, arrays: LazyArrays) -> Iterator[Chart]:
    stride = math.ceil(result.size / _MOST_CELLS)

    def draw(sheet: "Sheet") -> None:
        panels = sheet.panels(1, 2, 3.5, sharey=True)
        for axes, name in zip(panels, ("closed_loop", "conditional"), strict=True):
            # The same rows as columns, so that the diagonal stays.
            cells = arrays[name][0].every(stride)[:, ::stride]
            # A few huge entries would leave all others white.
            sizes = np.abs(cells[drawable(cells) & (cells != 0)])
            reach = np.quantile(sizes, 0.95) if len(sizes) else 1
            extent = (-0.5, result.size - 0.5, result.size - 0.5, -0.5)
            image = axes.imshow(
                cells, cmap="RdBu_r", vmin=-reach, vmax=reach, extent=extent, aspect="auto"
            )
            image.set_cmap(image.get_cmap().with_extremes(bad=GREY))
            bar = sheet.colorbar(
                image, location="bottom", extend="both", label="∂rᵢ(t + 1) / ∂rⱼ(t)"
            )
            bar.formatter.set_powerlimits((-2, 3))  # type: ignore[attr-defined]
            axes.set(title=name.replace("_", " ").capitalize(), xlabel="Feature j")
            axes.spines[:].set_visible(True)
            if not cells.any():
                marks.remark(axes, "all zero")
        panels[0].set_ylabel("Feature i")

    sampling = f", by one row and column in {stride}" * (stride > 1)
    caption = f"The closed-loop and the conditional Jacobian at step {result.start:,}{sampling}."
    yield Chart("jacobians", "Jacobians in reservoir space", caption, draw)


def of_diagnostics(result: specs.DiagnosticsResult, arrays: LazyArrays) -> Iterator[Chart]:
    def memory(sheet: "Sheet") -> None:
        axes = sheet.panel(2.7)
        marks.dots(axes, range(len(result.memory)), result.memory, color=MODEL, ms=3)
        axes.set(xlabel="Delay (steps)", ylabel="Share of variance recalled", ylim=(-0.03, 1.03))
        marks.whole_numbers(axes.xaxis)

    yield Chart(
        "memory",
        "Memory",
        "The share of a random input's variance that can be read from the state so many steps "
        "later.",
        memory,
    )
    yield Chart(
        "singular_values",
        "Independent features",
        "The singular values of the states on this data; those past the rank are rounding errors.",
        partial(_singular_values, result.feature_rank, arrays["singular_values"]),
    )


def of_model(result: specs.ModelResult, arrays: LazyArrays) -> Iterator[Chart]:
    if not isinstance(model := result.model, ModelSummary):
        return
    weights = arrays["model.weights"][model.kept[0]].head()

    def draw(sheet: "Sheet") -> None:
        axes = sheet.panel(2.7)
        marks.trace(axes, thinned(weights, 1), 0, 1, color=MODEL)
        axes.set(xlabel="Feature", ylabel="Readout weight")
        marks.whole_numbers(axes.xaxis)

    output = column_name((model.targets or model.columns)[0])
    features = counted(len(weights), "feature")
    caption = f"The weights by which member {model.kept[0]} reads {output} from {features}."
    yield Chart("readout", "Readout", caption, draw)


def _singular_values(rank: int, stored: LazyArray, sheet: "Sheet") -> None:
    axes, values = sheet.panel(2.7), stored.load()
    numbers = np.arange(len(values)) + 1
    marks.dots(axes, numbers, np.where(values > 0, values, np.nan), color=MODEL, ms=2.5)
    marks.undefined(axes, numbers[values == 0], "zero")
    axes.axvline(rank + 0.5, color=TRUTH, ls="--", lw=0.9, label=f"rank: {rank:,}")
    if values.any():
        marks.logarithmic(axes.yaxis)
    axes.set(xlabel="Number", ylabel="Singular value")
    marks.whole_numbers(axes.xaxis)
