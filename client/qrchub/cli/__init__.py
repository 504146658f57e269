"""The `qrchub` command."""

import sys

import typer

from qrchub.cli import (
    export_commands,
    hardware_commands,
    job_commands,
    lab_commands,
    manage_commands,
    operations_commands,
    page_commands,
    reproduce_command,
    server_commands,
)
from qrchub.cli.output import note
from qrchub.errors import QrchubError
from qrchub_core import __version__
from qrchub_core.errors import SpecError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Quantum reservoir computing as a service. Try `qrchub demo`."""
    if version:
        print(f"qrchub {__version__}")
        raise typer.Exit


app.add_typer(job_commands.app)
app.add_typer(manage_commands.app)
app.add_typer(export_commands.app)
app.add_typer(hardware_commands.app)
app.add_typer(reproduce_command.app)
app.add_typer(server_commands.app)
app.add_typer(lab_commands.app)
app.add_typer(operations_commands.app)
app.add_typer(page_commands.app)


def main() -> None:
    try:
        app(prog_name="qrchub")
    except (QrchubError, SpecError, OSError) as error:
        note(f"Error: {error}", "red")
        sys.exit(1)
