"""How a series is divided into washout, training and test steps."""

from qrchub_core.errors import SpecError
from qrchub_core.planning.shape import Shape
from qrchub_core.planning.sizes import forgetting_steps
from qrchub_core.specs import FeaturesSpec, ForecastSpec, StabilitySpec, SystemData
from qrchub_core.specs.forecast import Split
from qrchub_core.systems.equations import SYSTEMS

MIN_TRAIN_STEPS = 10
MIN_TEST_STEPS = 2
_MAX_AUTO_STEPS = 200_000


def plan_split(spec: ForecastSpec | StabilitySpec, shape: Shape) -> Split:
    """Raises SpecError if the steps asked for do not fit the data."""
    if isinstance(spec.data, SystemData):
        split = _split_system(spec, spec.data)
    else:
        split = _split_recording(spec, shape.rows or 0)
    if spec.horizon_steps != "auto" and spec.horizon_steps > split.test_steps:
        message = f"It exceeds the {split.test_steps} test steps. Lower it, or raise test_steps."
        raise SpecError.at("horizon_steps", message)
    delays, lag = spec.embedding.delays, spec.embedding.lag
    span = (1 if delays == "auto" else delays - 1) * (1 if lag == "auto" else lag)
    if span > max_span(split):
        message = f"The delays reach back {span} steps, of only {split.train_steps} for training."
        raise SpecError.at("embedding", f"{message} Lower the delays or the lag.")
    return split


def max_span(split: Split) -> int:
    """How far back delays may reach, and still leave rows to train and validate on."""
    return split.train_steps // 3


def feature_rows(spec: FeaturesSpec, shape: Shape) -> int:
    if isinstance(spec.data, SystemData):
        return _given(spec.steps, system_train_steps(spec.data))
    rows = shape.rows or 0
    if _given(spec.steps, rows) > rows:
        raise SpecError.at("steps", f"The data has only {rows} rows.")
    return _given(spec.steps, rows)


def system_train_steps(data: SystemData) -> int:
    return _steps(SYSTEMS[data.system].train_time, data)


def _split_system(spec: ForecastSpec | StabilitySpec, data: SystemData) -> Split:
    system = SYSTEMS[data.system]
    washout = max(_steps(system.washout_time, data), forgetting_steps(spec.reservoir.leak))
    return Split(
        washout_steps=_given(spec.washout_steps, min(washout, _MAX_AUTO_STEPS)),
        train_steps=_given(spec.train_steps, system_train_steps(data)),
        test_steps=_given(spec.test_steps, _steps(system.test_time, data)),
    )


def _split_recording(spec: ForecastSpec | StabilitySpec, rows: int) -> Split:
    # A stability job's test_steps is the length of its orbit, which needs no data.
    asked = spec.test_steps if isinstance(spec, ForecastSpec) else "auto"
    reserved = _given(asked, rows - int(0.8 * rows))
    spare = rows - _given(spec.train_steps, 0) - reserved
    automatic = min(forgetting_steps(spec.reservoir.leak), rows // 10, max(spare, 0))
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


def _steps(time: float, data: SystemData) -> int:
    return min(max(round(time / data.dt), MIN_TRAIN_STEPS), _MAX_AUTO_STEPS)


def _given(value: int | str, automatic: int) -> int:
    return value if isinstance(value, int) else automatic
