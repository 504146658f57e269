"""Commands that move models and tables in and out."""

from pathlib import Path
from typing import Annotated

import typer

from qrchub.cli.access import connect
from qrchub.cli.job_report import print_job
from qrchub.cli.output import note, say
from qrchub.cli.parameters import AsJson, JobId, new_file

app = typer.Typer()


@app.command()
def export_model(
    job_id: JobId,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: a new file JOB.npz.")
    ] = None,
) -> None:
    """Save a job's model as one file, which another server or the library can load."""
    with connect() as access:
        job = access.client.job(job_id)
        job.save_model(path := output or new_file(f"{job.id}.npz"))
    note(f"Saved {path}")


@app.command()
def import_model(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], as_json: AsJson = False
) -> None:
    """Store a model file as a job, whose id a predict spec takes as its model."""
    with connect() as access:
        job = access.client.import_model(file)
    print_job(job, as_json)


@app.command()
def table(
    job_id: JobId,
    name: Annotated[str | None, typer.Argument(help="Without it, the names are listed.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: standard output.")
    ] = None,
) -> None:
    """Write one of a result's tidy tables as CSV."""
    if output and name is None:
        raise typer.BadParameter("Name the table to save.")
    with connect() as access:
        job = access.client.job(job_id)
        if name is None:
            say("\n".join(job.tables))
        else:
            job.save_table(name, output or typer.get_binary_stream("stdout"))
    if output:
        note(f"Saved {output}")
