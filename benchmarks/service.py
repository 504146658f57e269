"""The service itself: latency, scaling, fairness, listing, downloads and many clients."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import bare_celery
import psutil
import sqlalchemy as sa
from labs import MODES, Lab, lab
from timing import Row, duration

from qrchub_store import tables
from qrchub_store.database import open_database

HEADING = "Work", "Time", "Beside", "Result"
TINY = {"kind": "features", "data": {"values": [0.1, 0.7, 0.4]}, "reservoir": {"qubits": 2}}
UNIT = {"kind": "forecast", "data": {"system": "lorenz63"}, "seeds": 1}


def medians(*works: Callable[[], object], rounds: int, pause: float = 0) -> list[float]:
    """They take turns, so that a change in the machine's speed meets them all."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, times, strict=True):
            time.sleep(pause)
            began = time.perf_counter()
            work()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken[rounds // 10 :]) for taken in times]


def latency() -> Iterator[Row]:
    """From submission to result. Back to back, the processor's caches stay warm."""
    yield HEADING
    with bare_celery.round_trip() as bare:
        for mode in MODES:
            with lab(mode) as it, it.member("ada") as ada:
                tiny = partial(ada.run, TINY)
                found = {"10 ms apart": medians(tiny, bare, rounds=150, pause=0.01)}
                found["back to back"] = medians(tiny, rounds=150) + medians(bare, rounds=150)
            for way, (ours, theirs) in found.items():
                beside = f"bare Celery, {duration(theirs)}"
                yield f"Tiny job, {way}, {mode}", duration(ours), beside, f"{ours / theirs:.1f}x"


def sweep_of(points: int) -> dict[str, object]:
    return {"kind": "sweep", "base": UNIT, "grid": {"seed": list(range(points))}}


def two_workers() -> Iterator[Row]:
    yield HEADING
    seconds = []
    for workers in (1, 2):
        with lab("shared", workers=workers) as it:
            run = partial(it.client.run, progress=False)
            run(sweep_of(4))  # Each worker loads its kernels.
            seconds += medians(partial(run, sweep_of(32)), rounds=1)
    one, two = seconds
    yield "32-point sweep, two workers", f"{two:.2f} s", f"one, {one:.2f} s", f"{one / two:.2f}x"


def fairness() -> Iterator[Row]:
    """Counts the other member's units that start between a small job's submission and its start."""
    yield HEADING
    jobs = tables.jobs
    for mode in MODES:
        with lab(mode) as it, it.member("ada") as ada, it.member("bob") as bob:
            sweep = ada.submit(sweep_of(1000))
            while sweep.refresh().progress.fraction < 0.005:
                time.sleep(0.1)
            small = [time.sleep(0.13) or bob.run(TINY).id for _ in range(10)]
            sweep.cancel()
            with closing(open_database(it.database)) as database, database.read() as connection:
                rows = connection.execute(sa.select(jobs).where(jobs.c.started_at > 0)).all()
        units = [row for row in rows if row.parent_id and row.state == "succeeded"]
        waits = [(row.created_at, row.started_at) for row in rows if row.id in small]
        passed = max(sum(a < unit.started_at < b for unit in units) for a, b in waits)
        wait = statistics.median(b - a for a, b in waits)
        unit = statistics.median(unit.finished_at - unit.started_at for unit in units)
        name = f"Wait behind another's 1,000-point sweep, {mode}"
        yield name, duration(wait), f"one unit, {duration(unit)}", f"{passed} units passed it"


def fill(it: Lab, count: int) -> None:
    """Of the oldest 1,000 jobs, one in ten is a failed `qerc` job with a tag."""
    common = {"owner": "admin", "version": "0", "created_at": 1, "finished_at": 2}
    rare = range(1, 1000, 10)
    usual, odd = {"kind": "tune", "state": "succeeded"}, {"kind": "qerc", "state": "failed"}
    rows = [
        common | {"number": n, "id": f"{n:016x}"} | (odd if n in rare else usual)
        for n in range(1, count + 1)
    ]
    with closing(open_database(it.database)) as database, database.write() as transaction:
        transaction.sql.execute(tables.jobs.insert(), rows)
        transaction.sql.execute(tables.tags.insert(), [{"job_number": n, "tag": "x"} for n in rare])
        if not isinstance(it.database, Path):
            transaction.sql.exec_driver_sql("ANALYZE")  # As autovacuum does within a minute.


def listing() -> Iterator[Row]:
    yield HEADING
    queries = ("", "?state=failed", "?kind=qerc", "?tags=x", "?state=running", "?scope=all")
    for mode in MODES:
        with lab(mode) as few, lab(mode) as many, few.rest() as small, many.rest() as large:
            fill(few, 1000), fill(many, 100_000)

            def compare(query: str) -> list[float]:
                def getter(http):
                    return lambda: http.get(f"/v1/jobs{query}").raise_for_status()

                return medians(getter(large), getter(small), rounds=20)

            found = {query: compare(query) for query in queries}
            worst = max(queries[1:], key=lambda query: found[query][0] / found[query][1])
            found["?search=x"] = compare("?search=x")
        for query in ("", worst, "?search=x"):
            slow, quick = found[query]
            name = f"Listing among 100,000 jobs{query and f' with `{query}`'}, {mode}"
            yield name, duration(slow), f"among 1,000, {duration(quick)}", f"{slow / quick:.2f}x"


def download() -> Iterator[Row]:
    yield HEADING
    spec = TINY | {"data": {"system": "lorenz63"}, "steps": 490_000, "reservoir": {"qubits": 7}}
    for mode in MODES:
        with lab(mode) as it, tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
            job, server = it.client.run(spec, progress=False), psutil.Process(it.server.pid)
            idle = peak = server.memory_info().rss
            began, path = time.perf_counter(), Path(folder, "states.npy")
            downloading = pool.submit(job.download, "states", path)
            while not downloading.done():
                peak = max(peak, server.memory_info().rss)
                time.sleep(0.005)
            downloading.result()
            seconds, size = time.perf_counter() - began, path.stat().st_size
        more = f"{(peak - idle) / 1e6:.0f} MB more server memory"
        yield f"Download of {size / 1e6:.0f} MB, {mode}", f"{seconds:.2f} s", "", more


def crowd() -> Iterator[Row]:
    """Their jobs queue behind a long one, so all of them wait at once. No request is repeated."""
    yield HEADING
    for mode in MODES:
        with lab(mode) as it, ThreadPoolExecutor(50) as pool:
            blocker = it.client.submit(UNIT | {"seeds": 1000, "reservoir": {"qubits": 9}})

            def wait(_: int) -> float:
                with it.rest() as http:
                    job = http.post("/v1/jobs?wait=30", json=TINY).raise_for_status().json()
                assert job["state"] == "succeeded"
                return time.perf_counter()

            answers = pool.map(wait, range(50))
            while it.client.me().queued_points < 51:
                time.sleep(0.5)
            time.sleep(1)
            blocker.cancel()
            released = time.perf_counter()
            last = max(answers) - released
        yield f"50 clients waiting at once, {mode}", f"{last:.2f} s for all", "", "no error"


CASES = [latency, two_workers, fairness, listing, download, crowd]
