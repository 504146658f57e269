"""A job's progress, on standard error or in a notebook's cell."""

import html
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module

from rich.console import Console

from qrchub.terminal import plain_console
from qrchub_core.reporting.wording import printable

Redraw = Callable[[float, str], None]
"""Takes the fraction and the stage."""

_NOTHING = {"text/html": ""}


def progress_bar(title: str, wanted: bool) -> AbstractContextManager[Redraw | None]:
    """Yields None if nobody would see a bar. The bar is removed at the end."""
    console = plain_console(stderr=True)
    if wanted and console.is_jupyter:
        return _in_notebook(title)
    return _in_terminal(title, console) if wanted and console.is_terminal else nullcontext()


@contextmanager
def _in_terminal(title: str, console: Console) -> Iterator[Redraw]:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[stage]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(printable(title), total=1, stage="")
    with bar:
        yield lambda fraction, stage: bar.update(task, completed=fraction, stage=printable(stage))


@contextmanager
def _in_notebook(title: str) -> Iterator[Redraw]:
    """Rich's own bar would need ipywidgets, which a notebook may lack."""
    output = import_module("IPython.display").display(_NOTHING, raw=True, display_id=True)

    def redraw(fraction: float, stage: str) -> None:
        bar = f'<progress value="{fraction}"></progress> {fraction:.0%}'
        output.update({"text/html": f"{html.escape(title)} {bar} {html.escape(stage)}"}, raw=True)

    try:
        yield redraw
    finally:
        output.update(_NOTHING, raw=True)
