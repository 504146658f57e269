"""Prediction intervals hold new data, also where a fit is far better on its own rows."""

import numpy as np
import pytest

from qrchub_core.learning.intervals import LEADS, Intervals, LeadErrors
from qrchub_core.runs.local import run

FEW_ROWS = {
    "kind": "forecast",
    "data": {"system": "lorenz96", "parameters": {"dimension": 6}},
    "reservoir": {"qubits": 8, "input_scale": 1},
    "train_steps": 700,
    "test_steps": 1200,
    "horizon_steps": 64,
    "seeds": 2,
}


@pytest.mark.parametrize("ridge", ["auto", 1e-16])
def test_the_band_from_the_training_set_is_as_wide_as_the_test_errors(ridge):
    outcome = run(FEW_ROWS | {"ridge": ridge})
    arrays = outcome.arrays
    low, _, high = arrays["forecast_band"][:, 0]
    errors = np.quantile(np.abs(arrays["one_step"] - arrays["truth"]), 0.9, axis=0)
    assert 0.2 < np.median((high - low) / 2 / errors) < 20
    assert outcome.result.coverage > 0.8


@pytest.mark.parametrize("start", [0, 500, 1000, 1500])  # Here the whole fit stays finite.
def test_a_fit_that_diverges_without_the_validation_set_leaves_the_band_finite(start, lorenz):
    values = lorenz[start : start + 400] + np.random.default_rng(0).normal(0, 0.01, (400, 3))
    spec = {"kind": "forecast", "data": {"values": values.tolist()}, "difference": True}
    spec |= {"reservoir": {"architecture": "ngrc", "degree": 3}, "seeds": 1}
    low, _, high = run(spec).arrays["forecast_band"][:, :30]
    assert (high - low).max() < 10 * np.ptp(values)


def errors_of(sizes):
    starts = np.arange(30)
    return [
        LeadErrors(lead, starts, np.full((30, 1), size))
        for lead, size in zip(LEADS, sizes, strict=False)
    ]


@pytest.mark.parametrize("law", [lambda t: 1e-12 * np.exp(t / 100), lambda t: 1e-5 * t])
def test_widths_beyond_the_data_follow_the_growth_of_the_errors(law):
    known, leads = LEADS[LEADS <= 512], np.array([1024, 2048, 4096])
    intervals = Intervals.calibrated(errors_of(law(known)), np.array([0.03]), np.array([False]))
    expected = np.minimum(law(leads), 0.03)
    np.testing.assert_allclose(intervals.half_widths(leads)[:, 0], expected, rtol=1e-6)


def test_new_data_widens_an_interval_up_to_the_width_without_skill():
    widths = 1e-4 * LEADS[:, None].astype(float)
    fitted, new = errors_of([1e-4, 2e-4]), errors_of([5e-5, 2e-3])
    table = Intervals(widths).for_new_data(new, fitted, np.array([1.0])).table
    np.testing.assert_allclose(table[0], widths[0])
    np.testing.assert_allclose(table[1:], np.maximum(widths, np.minimum(10 * widths, 1))[1:])
