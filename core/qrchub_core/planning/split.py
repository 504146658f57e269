"""How a series is divided into washout, training and test steps."""

from qrchub_core.errors import SpecError
from qrchub_core.planning.shape import Shape
from qrchub_core.planning.sizes import washout_for
from qrchub_core.specs import StabilitySpec, SystemData
from qrchub_core.specs.data import Data
from qrchub_core.specs.fitting import FittedJob, Split
from qrchub_core.specs.forecast import TrainedJob
from qrchub_core.systems.equations import SYSTEMS

MIN_TRAIN_STEPS = 10
MIN_TEST_STEPS = 2
_MAX_AUTO_STEPS = 200_000


def plan_split(spec: FittedJob, shape: Shape) -> Split:
    """Raises SpecError if the steps asked for do not fit the data."""
    if isinstance(spec.data, SystemData):
        split = _split_system(spec, spec.data)
    else:
        split = _split_recording(spec, shape.rows or 0, shape.longest_run or shape.rows or 0)
    horizon = spec.horizon_steps if isinstance(spec, TrainedJob) else "auto"
    if _given(horizon, 0) > split.test_steps:
        message = f"It exceeds the {split.test_steps} test steps. Lower it, or raise test_steps."
        raise SpecError.at("horizon_steps", message)
    for job in [spec, *spec.rivals]:
        delays, lag = job.embedding.delays, job.embedding.lag
        span = (_given(delays, 2) - 1) * _given(lag, 1)
        if span > max_span(split):
            message = f"The delays reach back {span} steps, of {split.train_steps} for training."
            raise SpecError.at("embedding", f"{message} Lower the delays or the lag.")
    return split


def max_span(split: Split) -> int:
    """How far back delays may reach, and still leave rows to train and validate on."""
    return split.train_steps // 3


def feature_rows(data: Data, steps: int | str, shape: Shape) -> int:
    if isinstance(data, SystemData):
        return _given(steps, system_train_steps(data))
    return min(_given(steps, shape.rows or 0), shape.rows or 0)


def system_train_steps(data: SystemData) -> int:
    return _steps(SYSTEMS[data.system].train_time, data)


def _split_system(spec: FittedJob, data: SystemData) -> Split:
    system = SYSTEMS[data.system]
    washout = max(_steps(system.washout_time, data), _washout(spec))
    return Split(
        washout_steps=_given(spec.washout_steps, min(washout, _MAX_AUTO_STEPS)),
        train_steps=_given(spec.train_steps, system_train_steps(data)),
        test_steps=_given(spec.test_steps, _steps(system.test_time, data)),
    )


def _split_recording(spec: FittedJob, rows: int, longest_run: int) -> Split:
    # A stability job's test_steps is the length of its orbit, which needs no data.
    asked = "auto" if isinstance(spec, StabilitySpec) else spec.test_steps
    reserved = _given(asked, rows - int(0.8 * rows))
    spare = rows - _given(spec.train_steps, 0) - reserved
    automatic = min(_washout(spec), longest_run // 10, max(spare, 0))
    washout = _given(spec.washout_steps, automatic)
    train = _given(spec.train_steps, rows - reserved - washout)
    test = _given(asked, rows - washout - train)
    if train < MIN_TRAIN_STEPS or test < MIN_TEST_STEPS or washout + train + test > rows:
        raise SpecError.at(
            "data",
            f"Its {rows} rows cannot hold {washout} washout steps, "
            f"{max(train, MIN_TRAIN_STEPS)} training steps and {max(test, MIN_TEST_STEPS)} test "
            "steps. Give more rows, or lower washout_steps, train_steps or test_steps.",
        )
    return Split(washout_steps=washout, train_steps=train, test_steps=test)


def _washout(spec: FittedJob) -> int:
    return max(washout_for(job.reservoir) for job in [spec, *spec.rivals])


def _steps(time: float, data: SystemData) -> int:
    return min(max(round(time / data.dt), MIN_TRAIN_STEPS), _MAX_AUTO_STEPS)


def _given(value: int | str, automatic: int) -> int:
    return value if isinstance(value, int) else automatic
