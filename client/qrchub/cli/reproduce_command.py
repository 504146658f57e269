"""The `reproduce` command."""

from typing import Annotated

import typer

from qrchub.cli.access import Access, connect
from qrchub.cli.output import note, print_json, say, table, warn
from qrchub.cli.running import await_end, treat_termination_as_interrupt
from qrchub.reproductions import BY_NAME
from qrchub.reproductions.reproduction import Jobs, Reproduction, Specs

app = typer.Typer()


@app.command()
def reproduce(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Leave it out to list the names.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Run the full size, which is slow.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Recompute a table or figure of a paper, and set our values beside the paper's."""
    if name is None:
        _list_names(as_json)
    elif name in BY_NAME:
        _reproduce(BY_NAME[name], full, as_json)
    else:
        note(f"Error: There is no reproduction {name!r}. Choose one of these.", "red")
        _list_names(as_json)
        raise typer.Exit(1)


def _list_names(as_json: bool) -> None:
    if as_json:
        print_json([{"name": each.name, "title": each.title} for each in BY_NAME.values()])
    else:
        table(["Name", "Reproduces"], ((each.name, each.title) for each in BY_NAME.values()))


def _reproduce(reproduction: Reproduction, full: bool, as_json: bool) -> None:
    size = "full" if full else "quick"
    treat_termination_as_interrupt()
    with connect(to_submit=True) as access:
        jobs = _run_all(access, reproduction.full if full else reproduction.quick)
        rows = list(reproduction.compare(jobs))
    if as_json:
        about = {"name": reproduction.name, "title": reproduction.title, "note": reproduction.note}
        ids = {label: job.id for label, job in jobs.items()}
        print_json(about | {"size": size, "rows": rows, "jobs": ids})
        return
    say(f"{reproduction.title} ({size} size)")
    cells = ((row.what, row.paper, row.ours, row.spread) for row in rows)
    table(["Quantity", "Paper", "Ours", "Spread"], cells)
    if reproduction.note:
        say(reproduction.note)


def _run_all(access: Access, specs: Specs) -> Jobs:
    jobs = {}
    for number, (label, spec) in enumerate(specs.items(), 1):
        note(f"Job {number} of {len(specs)}: {label}")
        jobs[label] = job = await_end(access, access.client.submit(spec))
        warn(job.result.warnings)
    return jobs
