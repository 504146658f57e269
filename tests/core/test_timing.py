"""Estimates of work. Their accuracy is measured in benchmarks/estimates.py."""

import numpy as np
import pytest

from qrchub_core.numerics.durations import duration
from qrchub_core.numerics.work import TYPICAL_SPEED
from qrchub_core.runs import local
from qrchub_core.runs.admission import estimate_resources
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.plan import plan_of
from qrchub_core.runs.timing import Allowance

LONG = {"kind": "forecast", "data": {"system": "lorenz63"}, "train_steps": 10**6, "seeds": 20}


def estimate(spec, *allowance):
    return estimate_resources(parse_spec(spec), None, 2**40, Allowance(*allowance or [1e9]))


@pytest.mark.parametrize("change", [{"seeds": 200}, {"train_steps": 10**7}])
def test_ten_times_the_training_takes_about_ten_times_as_long(change):
    assert 7 < estimate(LONG | change).cpu_seconds / estimate(LONG).cpu_seconds < 11


def test_only_a_clear_excess_over_the_limit_is_refused():
    needed = estimate(LONG).cpu_seconds
    assert not estimate(LONG, needed / 2).refusals
    assert estimate(LONG, needed / 4).refusals
    assert not estimate(LONG, needed / 4, 2, 2).refusals
    assert estimate(LONG, needed / 4, 1, 100).refusals


def test_a_thousand_members_on_ten_million_steps_are_not_a_matter_of_hours():
    large = LONG | {"seeds": 1000, "train_steps": 10**7, "reservoir": {"qubits": 10}}
    found = estimate(large, 3600, 1, 1, TYPICAL_SPEED)
    assert found.cpu_seconds > 6 * 3600 and found.refusals


def test_the_limit_applies_to_each_point_of_a_sweep_and_workers_share_the_points():
    one = estimate(LONG).cpu_seconds
    sweep = {"kind": "sweep", "base": LONG, "grid": {"seed": list(range(1000))}}
    found = estimate(sweep, one, 1, 10)
    assert not found.refusals
    assert (found.cpu_seconds, found.seconds) == pytest.approx((1000 * one, 100 * one))
    assert estimate(sweep, one / 4, 1, 10).refusals


def test_a_long_training_fills_most_of_the_progress_bar():
    chosen, trained, _ = plan_of(parse_spec(LONG), CachingCatalog(None)).phase_ends()
    assert trained - chosen > 0.9


def test_the_progress_of_a_long_training_follows_its_rows():
    """Jumps would make the time left too long, and could stop a job that ends in time."""
    seen = []
    spec = LONG | {"seeds": 1, "train_steps": 400_000, "reservoir": {"qubits": 4}}
    local.run(spec, progress=lambda fraction, stage: seen.append((stage, fraction)))
    training = np.array([fraction for stage, fraction in seen if stage == "training"])
    steps = np.diff(np.unique(training))
    even = np.isclose(steps, np.median(steps), rtol=0.1)
    assert steps[even].sum() > 0.8 * steps.sum()


def test_durations_have_two_digits():
    shown = [duration(each) for each in (0.5, 45, 150, 86_400, 561_600, 1e9)]
    assert shown == ["0.5 s", "45 s", "2.5 min", "24 h", "6.5 days", "12,000 days"]
