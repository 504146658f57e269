"""A job's progress, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from qrchub.terminal import plain_console
from qrchub_core.summaries.wording import printable
from qrchub_store.records import JobSummary


@contextmanager
def progress_bar(title: str, wanted: bool) -> Iterator[Callable[[JobSummary], None] | None]:
    """Yields the function that redraws the bar, or None if nobody would see one."""
    console = plain_console(stderr=True)
    if not (wanted and (console.is_terminal or console.is_jupyter)):
        yield None
        return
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
        yield lambda job: bar.update(
            task, completed=job.progress.fraction, stage=printable(job.progress.stage or job.state)
        )
