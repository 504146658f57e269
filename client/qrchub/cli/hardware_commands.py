"""Commands for jobs on quantum hardware."""

import csv
import io
import json
import math
from pathlib import Path
from typing import Annotated

import typer

from qrchub.cli.connect import connect
from qrchub.cli.given_spec import spec_document
from qrchub.cli.job_report import print_job
from qrchub.cli.output import facts, note, print_json, print_line, table
from qrchub.cli.parameters import AsJson, DataFile, FieldValues, JobId, KindOrFile
from qrchub.cli.read_flags import with_read_flags
from qrchub.cli.uploads import upload_for_job
from qrchub.errors import InvalidInput
from qrchub_core.atomic_file import atomic_write
from qrchub_core.data.options import ReadOptions
from qrchub_core.errors import SpecError
from qrchub_core.numerics.durations import duration
from qrchub_core.runs.hardware.records import Estimate
from qrchub_store.records import RemoteState

app = typer.Typer()


@app.command()
@with_read_flags
def estimate(
    spec: KindOrFile,
    fields: FieldValues = None,
    data: DataFile = None,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Show a job's time, memory and cost on hardware, without running it."""
    document = spec_document(spec, fields)
    with connect() as server:
        dataset = upload_for_job(server.client, data, reading)
        found = server.client.estimate(document, dataset)
    (print_json if as_json else _report)(found)
    if found.refusals:
        raise SpecError(*found.refusals)


@app.command()
def export_circuits(
    job_id: JobId,
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The folder to write to.")
    ] = Path(),
) -> None:
    """Save the circuits that await counts, or else all, as OpenQASM 3 with their angles."""
    with connect() as server:
        job = server.client.job(job_id)
        awaited = [each for each in job.remote_jobs if each.state == RemoteState.AWAITING_COUNTS]
        if not job.remote_jobs:
            remedy = 'Only a job on the backend "external" or "ibm" has any, once it has started.'
            raise InvalidInput(f"Job {job_id} is {job.state}, and has no circuits. {remedy}")
        output.mkdir(parents=True, exist_ok=True)
        for each in awaited or job.remote_jobs:
            circuits = job.circuits(each.number)
            qasm, angles = (output / f"{job.id}-{each.number}.{end}" for end in ("qasm", "csv"))
            csv.writer(rows := io.StringIO()).writerows([circuits.parameters, *circuits.angles])
            for path, text in ((qasm, circuits.qasm), (angles, rows.getvalue())):
                with atomic_write(path) as file:
                    file.write(text.encode())
            work = f"{each.circuits:,} rows, {each.shots:,} shots each"
            print_line(f"Remote job {each.number} ({work}): {qasm} {angles}")
    if awaited:
        note(f"Then: qrchub import-counts {job.id} {awaited[0].number} COUNTS.json")


@app.command()
def import_counts(
    job_id: JobId,
    number: Annotated[int, typer.Argument(min=0, help="The remote job's number.")],
    file: Annotated[Path, typer.Argument(metavar="COUNTS.json", exists=True, dir_okay=False)],
    device: Annotated[str | None, typer.Option(help="The device that measured them.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace earlier counts, and discard the later steps.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Give a job its counts: a JSON list with {"010": 7, ...} for each row of angles."""
    try:
        counts = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{file} is not valid JSON: {error}.") from None
    with connect() as server:
        job = server.client.job(job_id).import_counts(number, counts, device, force=force)
        print_job(job, as_json)
    if server.jobs_end_with_command:
        note("The counts are stored. The job continues when `qrchub serve` runs.")


def _report(found: Estimate) -> None:
    facts(
        {
            "Time": f"about {duration(math.ceil(found.seconds))} on idle workers",
            "Processor time": f"about {duration(math.ceil(found.cpu_seconds))}",
            "Memory": f"about {found.memory_bytes / 2**30:.1f} GiB",
        }
    )
    if not found.routes:
        print_line("This job measures nothing on hardware, so it takes no QPU time.")
        return
    table(
        ["Measures", "Circuits", "Shots", "Remote jobs", "Reused circuits"],
        (
            [s.purpose, f"{s.circuits:,}", f"{s.shots:,}", s.remote_jobs, s.reused_circuits or None]
            for s in found.stages
        ),
    )
    budget, fidelity = found.budget_seconds, found.fidelity
    time = f"about {math.ceil(found.qpu_seconds):,} s"
    facts(
        {
            "Route": ", ".join(found.routes),
            "QPU time": None if budget is None else f"{time}, of a budget of {budget:g} s",
            "Two-qubit gates": found.two_qubit_gates,
            "Shots with no error": None if fidelity is None else f"about {fidelity:.0%}",
            'Chosen for "auto"': json.dumps(found.settled) if found.settled else None,
        }
    )
