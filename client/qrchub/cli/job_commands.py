"""Commands that use a server."""

import itertools
from pathlib import Path
from typing import Annotated, Any

import typer

from qrchub.cli.access import connect
from qrchub.cli.output import note, print_json, say, table
from qrchub.cli.read_flags import with_read_flags
from qrchub.cli.reports.job import report_job
from qrchub.cli.running import (
    cancel_everywhere,
    is_at_ibm,
    run_to_end,
    treat_termination_as_interrupt,
)
from qrchub.cli.uploads import report_dataset, upload_for_job
from qrchub.client import Client
from qrchub.job import Job
from qrchub_core.data.options import ReadOptions
from qrchub_store import strict_json

app = typer.Typer()

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as REST gives it.")]
JobId = Annotated[str, typer.Argument(metavar="JOB", help="The job's id.")]
SpecFile = Annotated[Path, typer.Argument(metavar="SPEC.json", exists=True, dir_okay=False)]
DataFile = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="A file to upload as the spec's data."),
]
Limit = Annotated[int, typer.Option(min=1, max=10**9, help="How many to list.")]

# Ahmed, Tennie and Magri (2025), with a longer orbit for tighter error bars.
DEMO_SPEC = {
    "kind": "stability",
    "data": {"system": "lorenz63"},
    "reservoir": {"qubits": 7, "leak": 0.21},
    "washout_steps": 550,
    "train_steps": 2200,
    "test_steps": 40_000,
    "ridge": 1e-12,
    "seeds": 10,
}


@app.command()
def demo(as_json: AsJson = False) -> None:
    """Infer the Lyapunov spectrum of Lorenz-63 from its time series."""
    note("Training ten 7-qubit reservoirs on Lorenz-63. A first run also compiles the kernels.")
    _run_and_print(DEMO_SPEC, None, ReadOptions(), as_json)


@app.command()
@with_read_flags
def run(
    spec: SpecFile, data: DataFile = None, as_json: AsJson = False, *, reading: ReadOptions
) -> None:
    """Run a job and print its result."""
    _run_and_print(strict_json.load(spec.read_bytes()), data, reading, as_json)


@app.command()
@with_read_flags
def submit(
    spec: SpecFile, data: DataFile = None, as_json: AsJson = False, *, reading: ReadOptions
) -> None:
    """Queue a job on a running server, and do not wait for it."""
    document = strict_json.load(spec.read_bytes())
    with Client() as client:
        dataset = upload_for_job(client, data, reading)
        print_job(client.submit(document, dataset), as_json)


@app.command()
def jobs(limit: Limit = 20, as_json: AsJson = False) -> None:
    """List jobs, newest first."""
    with connect() as access:
        found = list(itertools.islice(access.client.jobs(), limit))
    if as_json:
        print_json(found)
    elif not found:
        say("There are no jobs yet.")
    else:
        rows = (
            [
                job.id,
                job.kind,
                job.state,
                None if job.state.final else f"{job.progress.fraction:.0%}",
                f"{job.created_at.astimezone():%Y-%m-%d %H:%M:%S}",
            ]
            for job in found
        )
        table(["Job", "Kind", "State", "Progress", "Submitted"], rows)


@app.command()
def show(job_id: JobId, as_json: AsJson = False) -> None:
    """Print a job's state and result."""
    with connect() as access:
        job = access.client.job(job_id)
    print_job(job, as_json)
    if job.state.final:
        job.raise_unless_succeeded()


@app.command()
def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job."""
    with connect() as access:
        job = access.client.job(job_id)
        needs_worker = access.own_server and is_at_ibm(job)
        if not needs_worker:
            cancel_everywhere(job)
    if needs_worker:
        with connect(to_submit=True) as access:
            job = cancel_everywhere(access.client.job(job_id))
    print_job(job, as_json)


@app.command()
def download(
    job_id: JobId,
    name: Annotated[str, typer.Argument(metavar="ARRAY", help="A name that `show` lists.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: a new file ARRAY.npy.")
    ] = None,
) -> None:
    """Save one of a job's arrays as a .npy file."""
    path = output or new_file(f"{name}.npy")
    with connect() as access:
        access.client.job(job_id).download(name, path)
    note(f"Saved {path}")


@app.command()
@with_read_flags
def upload(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Store a file as a dataset, and show how it was read."""
    with connect() as access:
        dataset = access.client.upload(file, options=reading)
    (print_json if as_json else report_dataset)(dataset)


@app.command()
def datasets(limit: Limit = 20, as_json: AsJson = False) -> None:
    """List datasets, newest first."""
    with connect() as access:
        found = list(itertools.islice(access.client.datasets(), limit))
    if as_json:
        print_json(found)
    elif not found:
        say("There are no datasets yet.")
    else:
        rows = ((each.id, each.filename, each.rows, len(each.columns)) for each in found)
        table(["Dataset", "File", "Rows", "Columns"], rows)


def _run_and_print(
    spec: dict[str, Any], file: Path | None, reading: ReadOptions, as_json: bool
) -> None:
    treat_termination_as_interrupt()
    with connect(to_submit=True) as access:
        dataset = upload_for_job(access.client, file, reading)
        job = run_to_end(access, spec, dataset)
    print_job(job, as_json)
    job.raise_unless_succeeded()


def new_file(name: str) -> Path:
    if Path(name).exists():
        raise typer.BadParameter(f"{name} exists. Name it with --output to replace it.")
    return Path(name)


def print_job(job: Job[Any], as_json: bool) -> None:
    if as_json:
        print_json(job.detail)
    else:
        report_job(job)
