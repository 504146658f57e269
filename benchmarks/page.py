"""How soon the page shows long lists and large results. It needs the dev extra and Chromium."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, expect
from timing import Row

from qrchub import Client
from qrchub.__main__ import collect_garbage_rarely
from qrchub.service import assembly
from qrchub_core.runs.admission import Resources
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.parsing import parse_spec
from qrchub_store import documents, previews, requests, tables
from qrchub_store.database import Database, open_database
from qrchub_store.records import Labels
from qrchub_store.settings import ServiceSettings
from qrchub_worker.previewing import previews_of

ROOT = Path(__file__).parents[1]
JOBS = 10_000
SMALL = {"reservoir": {"qubits": 4}, "seeds": 2}


def large_jobs(client: Client, database: Database) -> dict[str, str]:
    steps = 0.05 * np.arange(1_000_000)
    wave = np.column_stack([np.sin(steps), np.cos(1.3 * steps)])
    forecast = SMALL | {"kind": "forecast", "ridge": 1e-8}
    inline = {"data": {"values": wave[:200_000].tolist()}}
    return {
        "forecast of 1,000,000 steps": client.run(forecast, wave, progress=False).id,
        "forecast of 8 MB of inline values": client.run(forecast | inline, progress=False).id,
        "sweep of 10,000 stability points": large_sweep(client, database),
    }


def large_sweep(client: Client, database: Database) -> str:
    """One real point, copied over a grid, since only the result's size matters here."""
    base = SMALL | {"kind": "stability", "data": {"system": "lorenz63"}, "test_steps": 2000}
    job = client.run({"kind": "sweep", "base": base, "grid": {"seed": [0]}}, progress=False)
    result = job.result.model_dump(mode="json")
    values = np.linspace(0.01, 1, 100).round(2).tolist()
    grid = [{"reservoir.leak": a, "threshold": b} for a in values for b in values]
    result["points"] = [result["points"][0] | {"parameters": each} for each in grid]
    stored = (tables.documents.c.job_id == job.id) & (tables.documents.c.role == "result")
    with database.write() as transaction:
        change = tables.documents.update().where(stored).values(json=json.dumps(result))
        transaction.sql.execute(change)
        prepared = previews_of(Outcome(type(job.result).model_validate(result)))
        texts = {previews.role(part): text for part, text in prepared.items()}
        documents.add(transaction, tables.ADMINISTRATOR, job.id, texts)
    return job.id


def add_jobs(database: Database) -> None:
    spec = parse_spec({"kind": "weights"})
    for number in range(JOBS):
        labels = Labels(name=f"run {number}" if number else "oldest")
        order = requests.Submission(spec, Resources(), labels=labels)
        requests.submit(database, tables.ADMINISTRATOR, order)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def until(page: Page, condition: str) -> None:
    while not page.evaluate(f"() => Boolean({condition})"):
        time.sleep(0.01)


def time_list(page: Page) -> Iterator[Row]:
    def go(address: str, name: str) -> None:
        page.evaluate("address => { location.hash = address }", address)
        until(page, f"document.querySelector('.title a')?.textContent === '{name}'")

    lists = {
        "first page": ("#/jobs", f"run {JOBS - 1}"),
        "last page": ("#/jobs?after=10&kind=weights", "run 10"),
        "search for the oldest": ("#/jobs?search=oldest", "oldest"),
    }
    times = {name: [] for name in lists}
    for _ in range(5):
        for name, view in lists.items():
            times[name].append(seconds(lambda view=view: go(*view)))
    for name, taken in times.items():
        yield (f"{JOBS:,} jobs, {name}", f"{statistics.median(taken):.2f} s", "", "", "", "")


def time_result(page: Page, name: str, job_id: str) -> Iterator[Row]:
    marks = [
        "document.querySelector('.verdict')",
        "document.querySelector('figure img')",
        "!document.querySelector('.loading')",
    ]
    for visit in ("first visit", "again"):
        page.evaluate("location.hash = '#/lab'")
        expect(page.locator("h1")).to_have_text("Lab")
        page.evaluate("performance.clearResourceTimings()")
        memory = psutil.Process().memory_info().rss
        start, reached = time.perf_counter(), []
        page.evaluate("id => { location.hash = `#/jobs/${id}` }", job_id)
        for condition in marks:
            until(page, condition)
            reached.append(f"{time.perf_counter() - start:.2f} s")
        sizes = page.evaluate("performance.getEntriesByType('resource').map(e => e.transferSize)")
        more = f"{(psutil.Process().memory_info().rss - memory) / 1e6:.0f} MB"
        yield (f"{name}, {visit}", *reached, f"{sum(sizes) / 1e6:.2f} MB", more)


def time_rerun_form(page: Page, name: str, job_id: str) -> Row:
    start, reached = time.perf_counter(), []
    page.evaluate("id => { location.hash = `#/jobs/${id}/rerun` }", job_id)
    for selector in (".job-form", ".ledger"):
        until(page, f"document.querySelector('{selector}')")
        reached.append(f"{time.perf_counter() - start:.2f} s")
    return (f"{name}, rerun form and its estimate", *reached, "", "", "")


def views() -> Iterator[Row]:
    sys.path += [str(ROOT), str(ROOT / "tests/service")]
    from bootstrap import find_browser
    from support.browsing import chromium

    collect_garbage_rarely()  # As `qrchub serve` does.
    with tempfile.TemporaryDirectory() as folder:
        settings = ServiceSettings(data_dir=Path(folder), cores=1)
        with (
            assembly.server(settings) as server,
            Client(server.url, server.token) as client,
            closing(open_database(settings.database)) as database,
        ):
            jobs = large_jobs(client, database)
        with (
            assembly.server(settings, runs="no jobs") as server,
            Client(server.url, server.token) as client,
            closing(open_database(settings.database)) as database,
            chromium(find_browser() or sys.exit("Install Chromium.")) as browser,
        ):
            add_jobs(database)
            page = browser.new_page()
            page.goto(client.sign_in_link())
            page.get_by_role("link", name="Lab").click()
            yield ("View", "List or verdict", "First figure", "All figures", "Received", "Memory")
            yield from time_list(page)
            for name, job_id in jobs.items():
                yield from time_result(page, name, job_id)
                if "inline" in name:
                    yield time_rerun_form(page, name, job_id)


CASES = [views]
