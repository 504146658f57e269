"""Predicted series beside the truth."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qrchub_core import specs
from qrchub_core.figures import marks
from qrchub_core.figures.chart import Chart
from qrchub_core.figures.palette import GREY, MODEL, SKY, TRUTH, Style
from qrchub_core.figures.source import LazyArray, LazyArrays
from qrchub_core.figures.thinning import bucket_size, envelope, thinned
from qrchub_core.specs.fitting import ModelSummary
from qrchub_core.summaries.wording import column_name, counted, time_unit, valid_time_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from qrchub_core.figures.canvas import Sheet

_MOST_CHANNELS = 4
_MOST_MEMBERS = 8
_CLOSE_UP_STEPS = 200
_LEAST_FORECAST_STEPS = 60
_TRUTH: Style = {"color": "#999999", "lw": 1.8, "label": "truth"}


def of_forecast(result: specs.ForecastResult, arrays: LazyArrays) -> Iterator[Chart]:
    model = result.model
    yield Chart(
        "forecast",
        "Forecast against truth",
        f"The closed-loop forecast from the first test row beside the truth{_which(model.columns)}"
        + f": the mean of {len(model.kept)} members" * (len(model.kept) > 1 and bool(model.lead))
        + ", with its 90% interval" * bool(model.lead)
        + ".",
        partial(_forecast, result, arrays),
    )
    yield _errors("one_step", "Error one step ahead", model, arrays["truth"], arrays["one_step"])


def of_regression(result: specs.RegressionResult, arrays: LazyArrays) -> Iterator[Chart]:
    model, truth, predicted = result.model, arrays["truth"], arrays["predictions"]
    steps = min(len(truth), _CLOSE_UP_STEPS)

    def close_up(sheet: "Sheet") -> None:
        panels, per_step = _stacked(sheet, model, "Time in the test part")
        for series, style in (
            (truth, _TRUTH),
            (predicted, {"color": MODEL, "label": "prediction"}),
        ):
            shown = thinned(series.head(steps), len(panels))
            for channel, axes in enumerate(panels):
                marks.trace(axes, shown, channel, per_step, **style)

    caption = (
        f"The ensemble's mean open-loop prediction beside the truth over the first {steps} test "
        f"steps{_which(_outputs(model))}."
    )
    yield Chart("predictions", "Predictions against truth", caption, close_up)
    yield _errors("errors", "Errors over the test part", model, truth, predicted)


def of_predict(result: specs.PredictResult, arrays: LazyArrays) -> Iterator[Chart]:
    if (model := result.model) is None:
        return
    mean, given = arrays["predictions"], result.open_loop_steps
    # Of a long run on data, the end is kept, because the forecast goes on from there.
    followed = len(mean.head(given))
    forecast = mean.part(given, len(mean)).head()

    def draw(sheet: "Sheet") -> None:
        panels, per_step = _stacked(sheet, model, "Time")

        def show(series: LazyArray, first: int, **style: object) -> None:
            if len(series):
                shown = thinned(series, len(panels))
                for channel, axes in enumerate(panels):
                    marks.trace(axes, shown, channel, per_step, first, **style)

        first = given - followed
        show(mean.part(first, followed), first, color=GREY, label="following the data")
        show(forecast, given, color=MODEL, label="closed loop, mean", zorder=3)
        for member in model.kept[:_MOST_MEMBERS] if len(model.kept) > 1 else ():
            own = arrays["member_predictions"][member].part(given, len(forecast))
            show(own, given, color=SKY, lw=0.5, label="members")
        for axes in panels if result.warmup_steps > first else ():
            span = (first * per_step, result.warmup_steps * per_step)
            axes.axvspan(*span, color=GREY, alpha=0.2, lw=0, label="warm-up")

    parts = [f"{counted(followed, 'step')} that follow the data"] * bool(followed)
    parts += [f"{counted(len(forecast), 'step')} in closed loop"] * bool(len(forecast))
    caption = f"The model's predictions{_which(_outputs(model))}: {', then '.join(parts)}."
    yield Chart("predictions", "Predictions", caption, draw)


def _outputs(model: ModelSummary) -> list[str]:
    return model.targets or model.columns


def _which(columns: Sequence[str]) -> str:
    count = len(columns)
    return f", for the first {_MOST_CHANNELS} of {count} columns" * (count > _MOST_CHANNELS)


def _stacked(sheet: "Sheet", model: ModelSummary, time: str) -> tuple[list["Axes"], float]:
    """A panel for each channel, and the time that a step takes."""
    names = _outputs(model)[:_MOST_CHANNELS]
    panels = sheet.panels(len(names), 1, max(2.5, 0.6 + 0.95 * len(names)), sharex=True)
    for axes, name in zip(panels, names, strict=True):
        _name_panel(axes, name, max(map(len, names)))
        axes.margins(x=0)
    panels[-1].set_xlabel(f"{time} ({time_unit(model)})")
    sheet.align_ylabels()
    return panels, model.dt or 1.0


def _name_panel(axes: "Axes", name: str, longest: int) -> None:
    if longest <= 10:
        axes.set_ylabel(column_name(name, 16))
    else:
        axes.set_title(column_name(name, 36), loc="right", pad=3)


def _forecast(result: specs.ForecastResult, arrays: LazyArrays, sheet: "Sheet") -> None:
    model, vpt = result.model, result.vpt
    panels, per_step = _stacked(sheet, model, "Lead time")
    per_step *= vpt.lyapunov_exponent or 1.0
    panels[-1].set_xlabel(f"Lead time ({valid_time_unit(result)})")
    start = int(arrays["starts"].head(1).load()[0])
    band, valid = arrays["forecast_band"], float(np.median(arrays["vpt"].load()[model.kept, 0]))
    # Long after it has failed, a forecast only hides the part that matters.
    steps = len(band[0].head(max(_LEAST_FORECAST_STEPS, round(1.8 * valid / per_step))))
    truth = thinned(arrays["truth"].part(start, steps), len(panels))
    low, centre, high = (thinned(band[n].head(steps), len(panels)) for n in range(3))
    for channel, axes in enumerate(panels):
        marks.trace(axes, truth, channel, per_step, 1, **_TRUTH)
        marks.trace(axes, centre, channel, per_step, 1, color=MODEL, label="forecast")
        if model.lead:
            edges = ((low.steps + 1) * per_step, low.low[:, channel], high.high[:, channel])
            axes.fill_between(*edges, color=SKY, alpha=0.45, lw=0, label="90% interval")
        if valid < 0.999 * steps * per_step:
            axes.axvline(valid, color=TRUTH, ls=":", label="valid until")
        values = truth.line(channel)[1]
        bottom, top = np.fmin.reduce(values), np.fmax.reduce(values)
        # A forecast that runs away must not flatten the truth.
        near = np.clip(centre.line(channel)[1], 1.5 * bottom - top / 2, 1.5 * top - bottom / 2)
        marks.frame(axes.yaxis, np.append(values, near), 0.1)
    panels[-1].set_xlim(left=0)


def _errors(
    name: str, title: str, model: ModelSummary, truth: LazyArray, predicted: LazyArray
) -> Chart:
    whole, truth = len(truth), truth.head()

    def draw(sheet: "Sheet") -> None:
        top, bottom = sheet.panels(2, 1, 3.3, sharex=True)
        per_step, size = model.dt or 1.0, bucket_size(len(truth))
        pairs = zip(truth.blocks(size), predicted.head(len(truth)).blocks(size), strict=True)
        both = envelope((np.column_stack([t[:, 0], p[:, 0] - t[:, 0]]) for t, p in pairs), size)
        marks.trace(top, both, 0, per_step, color=GREY, lw=0.6)
        marks.trace(bottom, both, 1, per_step, color=MODEL, lw=0.6)
        column = _outputs(model)[0]
        _name_panel(top, column, len(column))
        unit = time_unit(model)
        bottom.set(xlabel=f"Time in the test part ({unit})", ylabel="Prediction − truth", xmargin=0)
        top.margins(x=0)
        sheet.align_ylabels()

    extent = "all" if len(truth) == whole else "the first"
    caption = (
        f"The true {column_name(_outputs(model)[0])} and the error of its open-loop prediction, "
        f"over {extent} {len(truth):,} test steps."
    )
    return Chart(name, title, caption, draw)
