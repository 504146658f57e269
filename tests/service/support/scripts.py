"""An `execute` for slots that misbehaves on request. A spec's dataset names its script."""

import os
import signal
import time
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from qrchub_core.errors import ScienceError
from qrchub_core.kinds.sweep.spec import SweepResult
from qrchub_core.numerics import cores
from qrchub_core.runs.context import RunContext
from qrchub_core.runs.kind import KindSpec, Provenance
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.points import Point, Unit
from qrchub_store.scheduling import BATCH_SECONDS


def scripted(script: str, folder: Path | str = "none") -> KindSpec:
    """A script leaves its traces in `folder`, and looks there for marker files."""
    data = {"dataset": script, "columns": [str(folder)]}
    return parse_spec({"kind": "features", "data": data})


def result_with_warnings(*words: object) -> SweepResult:
    provenance = Provenance(version="test")
    return SweepResult(provenance=provenance, warnings=list(map(str, words)), points=[], failed=0)


def result_with_points(*points: Point) -> SweepResult:
    return result_with_warnings().model_copy(update={"points": list(points)})


def execute(spec: Any, context: RunContext, unit: Unit | None, _plan: object) -> Outcome:
    folder = Path(spec.data.columns[0])
    if unit:
        return Outcome(result_with_points(*(_point(each, folder) for each in unit.points)))
    match spec.data.dataset:
        case "succeed":
            threads = {pool["num_threads"] for pool in threadpool_info()}
            return Outcome(
                result_with_warnings(os.getpid(), *threads), {"model.weights": np.eye(3)}
            )
        case "large":
            return Outcome(result_with_warnings(), {"large": np.ones(2**20)})
        case "refuse":
            raise ScienceError("Use a smaller dt.\0")
        case "bug":
            raise KeyError("oops")
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "crash once":
            if not (folder / "crashed").exists():
                (folder / "crashed").touch()
                os._exit(3)
        case "block" | "block without arrays" as script:
            context.progress(0.25, f"blocked in {os.getpid()}")
            _await(folder / "go")
            return Outcome(
                result_with_warnings(), {"large": np.ones(2**18)} if script == "block" else {}
            )
        case "count cores":
            while True:
                context.progress(0, f"on {cores._thread_limit()} cores")
                time.sleep(0.01)
        case "hang":
            context.progress(0.25, "training")
            time.sleep(3600)
        case "loop":
            _spin(0.3)
        case "crawl":
            began = time.monotonic()
            while True:
                context.progress((time.monotonic() - began) / 36_000, "training")
                time.sleep(0.005)
        case "hog":
            held = np.ones(2**30 // 8)
            _await(folder / "go")
            return Outcome(result_with_warnings(held.size))
        case "spin":
            import numba

            spin = numba.njit("f8(f8)", nogil=True)(_spin)
            context.progress(0.25, f"blocked in {os.getpid()}")
            spin(0.3)
        case "two rounds":
            first = _errors(context.run_units(_units("a", "no", "b", "c")))
            assert not list(context.run_units([]))
            second = _errors(context.run_units(_units(first[0] + first[2])))
            return Outcome(result_with_warnings(*first, *second))
        case "quick and slow":
            return Outcome(
                result_with_warnings(
                    *_errors(context.run_units(_units(*["a"] * 40, *["doze"] * 4)))
                )
            )
        case "a bug among quick ones":
            return Outcome(
                result_with_warnings(
                    *_errors(context.run_units(_units(*["a"] * 20, "bug", *["a"] * 20)))
                )
            )
        case "blocked units":
            context.run_units(_units(*["block"] * 5))
    return Outcome(result_with_warnings())


def _spin(x: float) -> float:
    while x < 2:
        x = 3.9 * x * (1 - x)
    return x


def _await(marker: Path) -> None:
    while not marker.exists():
        time.sleep(0.01)


def _units(*actions: str) -> list[Unit]:
    return [Unit(points=[{"do": action, "n": n}]) for n, action in enumerate(actions)]


def _point(parameters: Any, folder: Path) -> Point:
    """It reports through its error."""
    if parameters["do"] == "block":
        (folder / f"unit-{os.getpid()}").touch()
        _await(folder / "go")
    if parameters["do"] == "bug":
        raise KeyError("oops")
    if parameters["do"] == "doze":
        time.sleep(BATCH_SECONDS)
    return Point(parameters=parameters, error=parameters["do"])


def _errors(points: list[Point]) -> list[str]:
    return [str(point.error) for point in points]
