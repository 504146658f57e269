"""Time and memory of an upload, at a million rows and at a tenth: python benchmarks/uploads.py

Each file goes to a fresh server. The figures include the process that reads a binary format.
"""

import gzip
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.io import savemat
from timing import one_thread_server


def with_dates(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(t=pd.date_range("2024-01-01", periods=len(frame), freq="s"))


WRITERS = {
    "a.npy": lambda frame, path: np.save(path, frame.to_numpy()),
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "dates.csv": lambda frame, path: with_dates(frame).to_csv(path, index=False),
    "a.csv.gz": lambda frame, path: path.write_bytes(
        gzip.compress(path.with_suffix("").read_bytes(), 1)
    ),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.mat": lambda frame, path: savemat(path, {"run": {n: frame[n].to_numpy() for n in frame}}),
}


def resident_bytes(server: psutil.Process) -> int:
    total = 0
    for process in [server, *server.children()]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def cpu_seconds(server: psutil.Process) -> float:
    """Its own, and that of the children that have ended."""
    return sum(server.cpu_times()[:4])


def measure(path: Path, rows: int) -> str:
    with one_thread_server() as client, ThreadPoolExecutor(1) as pool:
        (server,) = psutil.Process().children()
        client.run({"kind": "features"}, np.array([1, 3, 2]), progress=False)
        idle = peak = resident_bytes(server)
        started, cpu = time.perf_counter(), cpu_seconds(server)
        upload = pool.submit(client.upload, path)
        while not upload.done():
            peak = max(peak, resident_bytes(server))
            time.sleep(0.02)
        assert upload.result().rows == rows
        seconds = f"{time.perf_counter() - started:.1f} s, {cpu_seconds(server) - cpu:.1f} s of CPU"
        return f"{seconds}, {(peak - idle) / 1e6:,.0f} MB more memory"


def main() -> None:
    for rows in (100_000, 1_000_000):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), columns=list("xyz"))
        frame.insert(0, "t", np.arange(rows) / 100)
        with tempfile.TemporaryDirectory() as folder:
            for name, write in WRITERS.items():
                write(frame, path := Path(folder, name))
                size = f"{rows:>9,} rows  {name:<10}{path.stat().st_size / 1e6:5.1f} MB"
                print(f"{size}  {measure(path, rows)}", flush=True)


if __name__ == "__main__":
    main()
