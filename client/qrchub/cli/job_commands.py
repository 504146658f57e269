"""Commands that use a server."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from qrchub.cli.connect import connect
from qrchub.cli.given_spec import field_values, spec_document
from qrchub.cli.html_report import NoReport, ReportChoice, ReportFile
from qrchub.cli.job_report import print_job
from qrchub.cli.output import note, print_json
from qrchub.cli.parameters import AsJson, DataFile, FieldValues, JobId, JobName, JobTags, KindOrFile
from qrchub.cli.read_flags import with_read_flags
from qrchub.cli.running import (
    await_end,
    cancel_everywhere,
    is_at_ibm,
    treat_termination_as_interrupt,
)
from qrchub.cli.uploads import report_dataset, upload_for_job
from qrchub.client import Client
from qrchub.job import Job
from qrchub_core.data.options import ReadOptions
from qrchub_core.runs.presets import DEMO_SPEC

app = typer.Typer()


@app.command()
def demo(as_json: AsJson = False, report: ReportFile = None, no_report: NoReport = False) -> None:
    """Infer the Lyapunov spectrum of Lorenz-63 from its time series."""
    note("Training ten 7-qubit reservoirs on Lorenz-63. A first run also compiles the kernels.")
    run_and_print(lambda client: client.submit(DEMO_SPEC), as_json, ReportChoice(report, no_report))


@app.command()
@with_read_flags
def run(
    spec: KindOrFile,
    fields: FieldValues = None,
    data: DataFile = None,
    name: JobName = None,
    tags: JobTags = None,
    as_json: AsJson = False,
    report: ReportFile = None,
    no_report: NoReport = False,
    *,
    reading: ReadOptions,
) -> None:
    """Run a job and print its result."""
    document = spec_document(spec, fields)

    def submit(client: Client) -> Job[Any]:
        return client.submit(document, upload_for_job(client, data, reading), name=name, tags=tags)

    run_and_print(submit, as_json, ReportChoice(report, no_report))


@app.command()
@with_read_flags
def submit(
    spec: KindOrFile,
    fields: FieldValues = None,
    data: DataFile = None,
    name: JobName = None,
    tags: JobTags = None,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Queue a job on a running server, and do not wait for it."""
    document = spec_document(spec, fields)
    with Client() as client:
        dataset = upload_for_job(client, data, reading)
        print_job(client.submit(document, dataset, name=name, tags=tags), as_json)


@app.command()
def rerun(
    job_id: JobId,
    changes: FieldValues = None,
    name: JobName = None,
    tags: JobTags = None,
    as_json: AsJson = False,
) -> None:
    """Run a job again, with changes to its spec."""
    changed = field_values(changes)
    run_and_print(lambda client: client.job(job_id).rerun(changed, name=name, tags=tags), as_json)


@app.command()
def retry(job_id: JobId, as_json: AsJson = False) -> None:
    """Compute only the points of a sweep that failed or were cancelled, as a new job."""
    run_and_print(lambda client: client.job(job_id).retry(), as_json)


@app.command()
def show(job_id: JobId, as_json: AsJson = False) -> None:
    """Print a job's state and result."""
    with connect() as server:
        job = server.client.job(job_id)
        print_job(job, as_json)
    if job.state.final:
        job.raise_unless_succeeded()


@app.command()
def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job."""
    with connect() as server:
        job = server.client.job(job_id)
        if not (server.own_server and is_at_ibm(job)):  # That would need a worker.
            print_job(cancel_everywhere(job), as_json)
            return
    with connect(to_submit=True) as server:
        print_job(cancel_everywhere(server.client.job(job_id)), as_json)


@app.command()
@with_read_flags
def upload(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Store a file as a dataset, and show how it was read."""
    with connect() as server:
        dataset = server.client.upload(file, options=reading)
    (print_json if as_json else report_dataset)(dataset)


def run_and_print(
    submit: Callable[[Client], Job[Any]], as_json: bool, report: ReportChoice | None = None
) -> None:
    treat_termination_as_interrupt()
    with connect(to_submit=True) as server:
        job = await_end(server, submit(server.client), will_draw=bool(report and not report.skip))
        print_job(job, as_json)
        job.raise_unless_succeeded()
        if report:
            report.save_of(job)
