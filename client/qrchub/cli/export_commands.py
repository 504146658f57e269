"""Commands that save arrays, figures, reports, models and tables, and import models."""

from pathlib import Path
from typing import Annotated

import typer

from qrchub.cli.connect import connect
from qrchub.cli.job_report import print_job
from qrchub.cli.output import note, print_line
from qrchub.cli.parameters import AsJson, JobId, new_file, output_option

app = typer.Typer()


@app.command()
def download(
    job_id: JobId,
    name: Annotated[str, typer.Argument(metavar="ARRAY", help="A name that `show` lists.")],
    output: Annotated[Path | None, output_option("Default: a new file ARRAY.npy.")] = None,
) -> None:
    """Save one of a job's arrays as a .npy file."""
    path = output or new_file(f"{name}.npy")
    with connect() as server:
        server.client.job(job_id).download(name, path)
    note(f"Saved {path}")


@app.command()
def figure(
    job_id: JobId,
    name: Annotated[str | None, typer.Argument(help="Without it, the names are listed.")] = None,
    output: Annotated[
        Path | None, output_option("A .svg, .png or .pdf. Default: a new file NAME.svg.")
    ] = None,
) -> None:
    """Save one of a result's figures."""
    if output and name is None:
        raise typer.BadParameter("Name the figure to save.")
    with connect() as server:
        job = server.client.job(job_id)
        if name is None:
            print_line("\n".join(job.figures()))
            return
        try:
            job.save_figure(name, path := output or new_file(f"{name}.svg"))
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
    note(f"Saved {path}")


@app.command()
def report(
    job_id: JobId,
    output: Annotated[Path | None, output_option("Default: a new file JOB.html.")] = None,
) -> None:
    """Save a result's verdict, numbers and figures as one HTML file."""
    with connect() as server:
        job = server.client.job(job_id)
        path = job.report(output or new_file(f"{job.id}.html"))
    note(f"Saved {path}")


@app.command()
def export_model(
    job_id: JobId,
    output: Annotated[Path | None, output_option("Default: a new file JOB.npz.")] = None,
) -> None:
    """Save a job's model as one file, which another server or the library can load."""
    with connect() as server:
        job = server.client.job(job_id)
        job.save_model(path := output or new_file(f"{job.id}.npz"))
    note(f"Saved {path}")


@app.command()
def import_model(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], as_json: AsJson = False
) -> None:
    """Store a model file as a job, whose id a predict spec takes as its model."""
    with connect() as server:
        print_job(server.client.import_model(file), as_json)


@app.command()
def table(
    job_id: JobId,
    name: Annotated[str | None, typer.Argument(help="Without it, the names are listed.")] = None,
    output: Annotated[Path | None, output_option("Default: standard output.")] = None,
) -> None:
    """Write one of a result's tidy tables as CSV."""
    if output and name is None:
        raise typer.BadParameter("Name the table to save.")
    with connect() as server:
        job = server.client.job(job_id)
        if name is None:
            print_line("\n".join(job.tables))
        else:
            job.save_table(name, output or typer.get_binary_stream("stdout"))
    if output:
        note(f"Saved {output}")
