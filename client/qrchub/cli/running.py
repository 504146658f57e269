"""Submitting a job from a command, and waiting for it."""

import signal
from typing import Any

import typer

from qrchub.cli.access import Access
from qrchub.cli.output import note
from qrchub.job import Job
from qrchub_store.records import Dataset


def treat_termination_as_interrupt() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def run_to_end(access: Access, spec: dict[str, Any], dataset: Dataset | None = None) -> Job[Any]:
    """The ended job, in whatever state. Ctrl-C ends the command."""
    job = access.client.submit(spec, dataset)
    try:
        return job.wait()
    except KeyboardInterrupt:
        if access.jobs_end_with_command:
            note(f"Job {job.id} is {job.cancel().state}.")
        else:
            note(f"The job goes on. To stop it: qrchub cancel {job.id}")
        raise typer.Exit(130) from None
