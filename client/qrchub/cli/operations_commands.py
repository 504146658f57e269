"""Commands that go straight to the database, with the settings of `qrchub serve`."""

import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qrchub.cli.output import note
from qrchub.cli.running import treat_termination_as_interrupt
from qrchub.environment import read_settings
from qrchub.errors import QrchubError
from qrchub_core.summaries.wording import local_time, size
from qrchub_store.settings import ServiceSettings

if TYPE_CHECKING:
    from qrchub.service.backups.archive import Manifest

app = typer.Typer()


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Write all that the service holds to one file. It may be running."""
    from qrchub.service.backups.backup import back_up

    treat_termination_as_interrupt()  # So that the draft is removed.
    manifest = back_up(read_settings(ServiceSettings), file)
    note(f"Wrote {file}, {size(file.stat().st_size)}: {_described(manifest)}.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="From `qrchub backup`.")]) -> None:
    """Fill an empty, stopped service from a backup of either mode."""
    from qrchub.service.backups import restore

    note(f"Restored {_described(restore.restore(read_settings(ServiceSettings), file))}.")


@app.command()
def check_worker() -> None:
    """Fail unless a worker of this host or container is reporting to the database."""
    from qrchub.service.opening import existing_database
    from qrchub_store import roster

    with existing_database(read_settings(ServiceSettings)) as database:
        if not roster.any_alive(database, host := socket.gethostname()):
            raise QrchubError(f"No worker is alive on {host}.")


def _described(manifest: "Manifest") -> str:
    rows = sum(table.rows for table in manifest.tables.values())
    return f"{rows:,} rows as of {local_time(manifest.created_at)}"
