"""The HTML report that a command saves after it has run jobs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from qrchub.cli import background
from qrchub.cli.output import note
from qrchub.data_dir import DataDir
from qrchub.environment import read_settings
from qrchub.errors import NotFound, QrchubError
from qrchub.job import Job
from qrchub_core.atomic_file import atomic_write
from qrchub_store.settings import ClientSettings

ReportFile = Annotated[
    Path | None,
    typer.Option(
        "--report", dir_okay=False, help="Where to save the report. Default: the data directory."
    ),
]
NoReport = Annotated[bool, typer.Option("--no-report", help="Save no HTML report.")]


@dataclass(frozen=True)
class ReportChoice:
    path: Path | None
    skip: bool

    def save_of(self, job: Job[Any]) -> None:
        """A file that the user has named is complete when the command ends."""
        self.save(job.id, job.report if self.path else partial(_save_text_first, job))

    def save(self, unique_name: str, write: Callable[[Path], object]) -> None:
        """The result is printed already, so a report that cannot be saved is only a warning."""
        if self.skip:
            return
        try:
            path = self.path or _default_path(unique_name)
            write(path)
        except (OSError, QrchubError) as error:
            note(f"Warning: The report was not saved: {error}", "yellow")
        else:
            note(f"Report: {path}")


def _save_text_first(job: Job[Any], path: Path) -> None:
    """Drawing takes longer than a small job, so the figures are added after the command ends."""

    def add_figures() -> None:
        whole = job.report_html()
        if path.exists():  # It may have been moved, or deleted with its job.
            _write(path, whole)

    with background.vacancy(path.parent.parent) as start, suppress(NotFound):
        if start:
            _write(path, job.report_html(figures=False))  # An older server has no such page.
            start(add_figures)
            return
    job.report(path)


def _write(path: Path, page: bytes) -> None:
    with atomic_write(path) as file:
        file.write(page)


def _default_path(name: str) -> Path:
    settings = read_settings(ClientSettings)
    DataDir(settings.data_dir).create()
    (path := settings.default_report(name)).parent.mkdir(exist_ok=True)
    return path
