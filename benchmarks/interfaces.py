"""What each interface adds to the library's time, and what storing large arrays costs."""

import json
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psycopg
from job_specs import LORENZ, NARMA, NOISY, PAPER_JOB, RECURRENT, Spec, classical, fitted, job
from labs import MODES, QRCHUB, Lab, lab, output_of
from timing import Row, duration

from qrchub_core.runs import local
from qrchub_core.runs.presets import PRESETS
from qrchub_store import arrays
from qrchub_store.database import open_database

MODEL = fitted("stability", 8, 6, test_steps=2000)
SPINS = {"architecture": "spin", "qubits": 4}


def sweep(base: Spec, points: int) -> Spec:
    return {"kind": "sweep", "base": base, "grid": {"seed": list(range(points))}}


def preset(name: str) -> Spec:
    """With fewer choices and members."""
    fixed = {"reservoir": {"qubits": 7, "input_scale": 1}, "embedding": {"delays": 1}}
    return PRESETS[name].spec | fixed | {"seeds": 2, "ridge": 1e-8, "test_steps": 2000}


JOBS = {
    "`forecast`, 5, 1": fitted("forecast", 5, 1),
    "`stability`, the paper's": PAPER_JOB,
    "`stability`, own equations": preset("equations"),
    "`stability`, a known input": preset("known"),
    "`stability`, Lorenz-63, gate noise": PAPER_JOB | {"backend": NOISY, "seeds": 2},
    "`jacobians`, 8, 6, 20 steps": {"kind": "jacobians", "model": "m", "steps": 20},
    "`predict`, 8, 6, 100,000 steps": {"kind": "predict", "model": "m", "steps": 100_000},
    "`features`, 8, 6, on Aer": job("features", 8, 6, steps=1000, backend={"name": "aer"}),
    "`forecast`, 10, 40": fitted("forecast", 10, 40),
    "`forecast`, 8, 6, recurrent": fitted("forecast", 8, 6, RECURRENT),
    "`forecast`, 8, 6, shots": fitted("forecast", 8, 6, backend={"shots": 10_000}),
    "`forecast`, `esn`": classical("esn"),
    "`regression`, 4 spins": NARMA | {"reservoir": SPINS},
    "`benchmark`, 4 spins": {"kind": "benchmark", "reservoir": SPINS, "seeds": 1}
    | {"tasks": ["memory", "narma"], "train_steps": 1000},
    "`validate`, 6, 1": job("validate", 6, 1, seeds=1, embedding={"delays": 3}),
    "`diagnostics`, 7, 6": job("diagnostics", 7, 6),
    "`qerc`, digits, 8": PRESETS["digits"].spec,
    "`weights`, 10": {"kind": "weights", "reservoir": {"qubits": 10}},
    "`cle_sweep`, 20 leaks": PAPER_JOB | {"kind": "cle_sweep", "seeds": 1, "test_steps": 1000},
    "`sweep`, 30 small forecasts": sweep(fitted("forecast", 5, 1), 30),
    "`sweep`, 500 points of a millisecond": sweep(job("features", 2, 1, steps=4), 500),
    "`tune`, 12 trials": {"kind": "tune", "data": LORENZ, "trials": 12, "seeds": 1}
    | {"reservoir": {"qubits": 7}, "train_steps": 2200},
}


def least(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    """They take turns. The first round may have to compile."""
    best = [np.inf] * len(works)
    for _ in range(rounds):
        for index, work in enumerate(works):
            began = time.perf_counter()
            work()
            best[index] = min(best[index], time.perf_counter() - began)
    return best


def by_rest(http: httpx.Client, spec: Spec) -> None:
    answer = http.post("/v1/jobs?wait=30", json=spec).raise_for_status().json()
    assert answer["state"] == "succeeded", answer["error"]


def command_seconds(it: Lab, spec: Spec) -> tuple[float, float]:
    """Until `qrchub run` ends, and until its report has its figures."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "spec.json").write_text(json.dumps(spec))
        began = time.perf_counter()
        printed = output_of(*QRCHUB, "run", "spec.json", cwd=folder, env=it.environment)
        ended = time.perf_counter()
    it.client.job(printed.split()[1]).report_html()  # It queues behind the command's request.
    return ended - began, time.perf_counter() - began


def overhead() -> Iterator[Row]:
    interfaces = "SDK, embedded", "SDK, shared", "REST, shared", "Command", "Its figures"
    yield "Job, n, D", "Library", *interfaces
    with ExitStack() as stack:
        embedded, shared = (stack.enter_context(lab(mode)) for mode in MODES)
        http = stack.enter_context(shared.rest())
        stored = {id(it): it.client.run(MODEL, progress=False).id for it in (embedded, shared)}
        models = {"m": local.run(MODEL)}
        command_seconds(embedded, MODEL)  # The server imports Matplotlib.

        def on(it: Lab, spec: Spec) -> Spec:
            return spec | {"model": stored[id(it)]} if "model" in spec else spec

        def by_sdk(it: Lab, spec: Spec) -> object:
            return it.client.run(spec, progress=False).result

        for name, spec in JOBS.items():
            library, *served = least(
                partial(local.run, spec, models=models),
                *(partial(by_sdk, it, on(it, spec)) for it in (embedded, shared)),
                partial(by_rest, http, on(shared, spec)),
                rounds=2,
            )
            added = [f"{(seconds - library) * 1e3:+.0f} ms" for seconds in served]
            command = command_seconds(embedded, on(embedded, spec))
            yield name, duration(library), *added, *(f"{each - library:+.2f} s" for each in command)


def raw_write(location: str | Path, array: np.ndarray) -> None:
    """With the driver alone, as rows of 1 MiB in one transaction."""
    content = array.data.cast("B")
    rows = [(content[start : start + 2**20],) for start in range(0, len(content), 2**20)]
    if isinstance(location, Path):
        with closing(sqlite3.connect(location, timeout=60)) as connection, connection:
            connection.execute("CREATE TABLE IF NOT EXISTS raw (content BLOB)")
            connection.executemany("INSERT INTO raw VALUES (?)", rows)
        return
    with psycopg.connect(location) as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS raw (content bytea)")
        connection.execute("ALTER TABLE raw ALTER content SET STORAGE EXTERNAL")
        connection.cursor().executemany("INSERT INTO raw VALUES (%b)", rows)


def storing() -> Iterator[Row]:
    yield "200 MB array", "Stored at", "The driver alone", "Share of its rate"
    array = np.random.default_rng(0).random(25_000_000)
    for mode in MODES:
        with lab(mode) as it, closing(open_database(it.database)) as database:
            ours, raw = least(
                partial(arrays.stage, database, "admin", {"a": array}),
                partial(raw_write, it.database, array),
                rounds=2,
            )
        yield mode, f"{200 / ours:.0f} MB/s", f"{200 / raw:.0f} MB/s", f"{raw / ours:.0%}"


CASES = [overhead, storing]
