"""How good forecasts are: their valid times, their attractor and the events that they foresee."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qrchub_core import specs
from qrchub_core.arrays import Floats
from qrchub_core.figures import marks
from qrchub_core.figures.chart import Chart
from qrchub_core.figures.palette import GREY, MODEL, SKY, TRUTH, dashed, marked
from qrchub_core.figures.source import LazyArray, LazyArrays
from qrchub_core.figures.thinning import drawable
from qrchub_core.specs.fitting import ModelSummary
from qrchub_core.summaries.wording import column_name, counted, text, valid_time_unit

if TYPE_CHECKING:
    from qrchub_core.figures.canvas import Sheet

_ATTRACTOR_STEPS = 5000
_BINS = 30


def of_forecast(result: specs.ForecastResult, arrays: LazyArrays) -> Iterator[Chart]:
    model = result.model
    forecasts = counted(len(model.kept) * result.vpt.starts, "forecast")
    yield Chart(
        "valid_times",
        "Valid prediction time",
        f"How long each of {forecasts} stayed under a normalised error of "
        f"{result.vpt.threshold:g}, with the mean of the model and of each baseline.",
        partial(_valid_times, result, arrays["vpt"]),
    )
    # The orbit is the longer run, but it holds a differenced column's changes, and that of a
    # member that has left the attractor may begin far from it.
    has_orbit = "orbit" in arrays and not model.differenced and result.ensemble.kept
    truth = arrays["truth"].head(_ATTRACTOR_STEPS)
    run = arrays["orbit" if has_orbit else "forecast"][model.kept[0]].head(len(truth))
    if len(run) > 2:
        yield Chart(
            "attractor",
            "Attractor",
            f"{len(truth):,} steps of the test data, beside {len(run):,} of member {model.kept[0]} "
            "running freely, on the same axes.",
            partial(_attractor, model, truth, run),
        )
    if result.events:
        yield Chart(
            "events",
            "Foreseeing events",
            "Precision and recall of forecast events, by how far ahead their window begins.",
            partial(_events, result),
        )


def _valid_times(result: specs.ForecastResult, stored: LazyArray, sheet: "Sheet") -> None:
    axes, vpt = sheet.panel(2.7), result.vpt
    times = stored.load()[result.model.kept].ravel()
    per_step = (result.model.dt or 1.0) * (vpt.lyapunov_exponent or 1.0)
    # Valid times are whole steps, so each bin must hold equally many of those.
    longest = round(times.max() / per_step)
    width = longest // _BINS + 1
    edges = (np.arange(0, longest + width + 1, width) - 0.5) * per_step
    axes.stairs(np.histogram(times, edges)[0], edges, fill=True, color=SKY, alpha=0.6)
    axes.axvline(vpt.mean, color=MODEL, lw=2, label=f"model: {text(vpt.mean, 3)}")
    for n, baseline in enumerate(result.baselines, 1):
        label = f"{baseline.name}: {text(baseline.vpt, 3)}"
        # Far beyond the model's forecasts, its line would squash the histogram.
        if baseline.vpt < 5 * edges[-1]:
            axes.axvline(baseline.vpt, label=label, **dashed(n))
        else:
            marks.beyond(axes, (1, n / (len(result.baselines) + 1)), ">", dashed(n)["color"], label)
    if vpt.reached_horizon:
        marks.on_edge(
            axes, [times.max()], "top", marker=">", color=GREY, label="cut off at horizon"
        )
    axes.set(xlabel=f"Valid prediction time ({valid_time_unit(result)})", ylabel="Forecasts")
    marks.whole_numbers(axes.yaxis)


def _attractor(model: ModelSummary, truth: LazyArray, run: LazyArray, sheet: "Sheet") -> None:
    data, own = truth.load(), run.load()
    first = column_name(model.columns[0], 16)
    if len(model.columns) > 1:
        # Of three variables, the first and the third give Lorenz's familiar view.
        other = 2 if len(model.columns) == 3 else 1
        planes = [each[:, [0, other]] for each in (data, own)]
        second = column_name(model.columns[other], 16)
    else:
        lag = min(_unfolding_lag(data[:, 0]), len(own) - 1)
        planes = [np.column_stack([each[:-lag, 0], each[lag:, 0]]) for each in (data, own)]
        second = f"{first}, {counted(lag, 'step')} later"
    panels = sheet.panels(1, 2, 2.8, sharex=True, sharey=True)
    low, high = np.transpose([marks.limits(each[drawable(each)], 0.15) for each in planes[0].T])
    for axes, plane, name, colour in zip(
        panels, planes, ("Data", "Model"), (TRUTH, MODEL), strict=True
    ):
        plane = np.where(drawable(plane), plane, np.nan)
        inside = ((plane >= low) & (plane <= high)).all(axis=1)
        axes.plot(*plane.T, color=colour, lw=0.35, alpha=0.8)
        # A run that settles on a fixed point would otherwise leave no trace.
        if (np.ptp(plane[len(plane) // 2 :], axis=0) < (high - low) / 90).all():
            axes.plot(*plane[-1], "o", color=colour, ms=3)
        if not inside.any():
            marks.remark(axes, "far from the data")
        outside = "" if inside.all() else f" ({counted(int((~inside).sum()), 'step')} outside)"
        axes.set(title=name + outside, xlabel=first)
    panels[0].set(ylabel=second, xlim=(low[0], high[0]), ylim=(low[1], high[1]))


def _unfolding_lag(values: Floats) -> int:
    """The first at which the autocorrelation has fallen by half."""
    centred = values - values.mean()
    lags = range(1, len(values) // 4)
    return next((n for n in lags if centred[n:] @ centred[:-n] < centred @ centred / 2), 1)


def _events(result: specs.ForecastResult, sheet: "Sheet") -> None:
    panels = sheet.panels(2, 1, 3.4, sharex=True)
    rivals = [("model", result.events), *((each.name, each.events) for each in result.baselines)]
    for axes, score in zip(panels, ("precision", "recall"), strict=True):
        for n, (name, events) in enumerate(rivals):
            leads = marks.floats([each.lead_steps for each in events])
            values = marks.floats([getattr(each, score) for each in events])
            marks.dots(axes, leads, values, label=name, zorder=3 - bool(n), **marked(n))
            if n == 0:
                marks.undefined(axes, leads[np.isnan(values)])
        axes.set(ylabel=score.capitalize(), ylim=(-0.05, 1.05))
    panels[-1].set_xlabel("Lead time (steps)")
