"""A job on a server."""

import math
import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast
from urllib.parse import quote

from pydantic import TypeAdapter

from qrchub import spec_documents
from qrchub.connection import JSON, RETRY_SECONDS, Connection, path_to
from qrchub.environment import read_settings
from qrchub.errors import JobFailed, NotFinished, NotFound, QrchubError
from qrchub.installation import require_packages
from qrchub.progress_bar import progress_bar
from qrchub_core.atomic_file import atomic_write
from qrchub_core.errors import NothingToExport
from qrchub_core.reporting.chart import Chart, Format
from qrchub_core.reporting.markup import Section, fragment
from qrchub_core.runs.kind import KINDS, KindSpec, Result
from qrchub_core.runs.view import ResultView
from qrchub_store.records import (
    ArrayInfo,
    Circuits,
    JobDetail,
    JobProgress,
    RemoteJob,
    RemoteState,
    State,
)
from qrchub_store.settings import ClientSettings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    from qrchub_core.reporting.lazy_array import LazyArrays
    from qrchub_core.reporting.tidy import Tidy

R = TypeVar("R", bound=Result, covariant=True)

RESTART_SECONDS = 600
"""How long `wait` retries a server that does not answer."""


def job_path(job_id: str, *more: str) -> str:
    return path_to("jobs", job_id, *more)


def post_job(
    connection: Connection, path: str, content: bytes, key: str | None = None, **query: Any
) -> "Job[Any]":
    """The key makes it safe to send the request again."""
    headers = JSON | {"Idempotency-Key": quote(key or uuid.uuid4().hex)}
    given = {name: value for name, value in query.items() if value}
    reply = connection.call("POST", path, content=content, headers=headers, params=given)
    return Job(connection, reply)


def tag_list(tags: Iterable[str] | None) -> list[str] | None:
    return None if tags is None else [tags] if isinstance(tags, str) else list(tags)


@contextmanager
def as_not_found() -> Iterator[None]:
    try:
        yield
    except NothingToExport as error:
        raise NotFound(str(error)) from None


class Job(ResultView, Generic[R]):
    """A job on the server, as it was last fetched. Get one from a `Client`.

    `refresh`, `wait`, `cancel` and `update` fetch it again and return it.

    Example:
        >>> job = client.submit({"kind": "forecast"}, data=series).wait()
        >>> valid_time, forecast = job.result.vpt.mean, job.array("forecast")
    """

    detail: JobDetail
    """Everything that the REST API returns, including the times."""
    _result: Result | None

    def __init__(self, connection: Connection, reply: bytes) -> None:
        self._connection = connection
        self._update(reply)

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.detail.kind}, {self.state}>"

    @property
    def id(self) -> str:
        """The id, for `Client.job` and for the `model` of a spec."""
        return self.detail.id

    @property
    def state(self) -> State:
        """One of queued, running, waiting (for hardware), succeeded, failed and cancelled."""
        return self.detail.state

    @property
    def progress(self) -> JobProgress:
        """The `fraction` that is done, from 0 to 1, and the current `stage`."""
        return self.detail.progress

    @property
    def error(self) -> str | None:
        """Why the job failed, or None."""
        return self.detail.error

    @property
    def arrays(self) -> list[ArrayInfo]:
        """The name, shape and dtype of each array that `array` can download."""
        return self.detail.arrays

    @property
    def remote_jobs(self) -> list[RemoteJob]:
        """The job's batches of circuits on hardware."""
        return self.detail.remote_jobs

    @property
    def spec(self) -> KindSpec:
        """The spec, with its defaults filled in."""
        return KINDS[self.detail.kind].spec.model_validate(self.detail.spec)

    @property
    def result(self) -> R:
        """The result, such as a `ForecastResult`. Raises unless the job has succeeded."""
        self.raise_unless_succeeded()
        if self._result is None:
            self._result = KINDS[self.detail.kind].parse_result(self.detail.result)
        return cast(R, self._result)

    def raise_unless_succeeded(self) -> None:
        """Raise JobFailed if the job failed or was cancelled, and NotFinished until it ends."""
        if self.state == State.FAILED:
            raise JobFailed(f"Job {self.id} failed: {self.error}")
        if self.state == State.CANCELLED:
            raise JobFailed(f"Job {self.id} was cancelled.")
        if not self.state.final:
            raise NotFinished(f"Job {self.id} is {self.state}. Call wait() first.")

    def refresh(self) -> Self:
        """Fetch the job's current state."""
        return self._fetch(0)

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Wait until the job has succeeded, failed or been cancelled.

        If the server restarts meanwhile, this waits up to ten minutes for it.

        Args:
            timeout: Seconds after which to raise NotFinished. The job then continues.
            progress: Whether to show a progress bar in a terminal or a notebook.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with progress_bar(self.detail.kind, progress) as show:
            while not self.state.final:
                left = max(0, deadline - time.monotonic())
                self._fetch(min(left, 0.3 if show else 30), min(left, RESTART_SECONDS))
                if show:
                    show(self.progress.fraction, self.progress.description or self.state)
                if not left and not self.state.final:
                    raise NotFinished(f"Job {self.id} is still {self.state} after {timeout} s.")
        return self

    def cancel(self) -> Self:
        """Stop the job. A job that has already ended does not change."""
        return self._update(self._connection.call("POST", job_path(self.id, "cancel")))

    def update(
        self,
        *,
        name: str | None = None,
        tags: Iterable[str] | None = None,
        shared: bool | None = None,
    ) -> Self:
        """Change the labels that are given.

        Args:
            name: The new name. "" removes it.
            tags: The new tags, which replace the old ones.
            shared: Whether every member of the lab can see the job and use its model.

        Example:
            >>> job = job.update(tags=["paper"], shared=True)
        """
        labels = {"name": name, "tags": tag_list(tags), "shared": shared}
        content = spec_documents.encode({k: v for k, v in labels.items() if v is not None})
        return self._update(self._connection.call("PATCH", job_path(self.id), content=content))

    def rerun(
        self,
        changes: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        tags: Iterable[str] | None = None,
    ) -> "Job[R]":
        """Queue a new job with this job's spec, and return it without waiting.

        Args:
            changes: New values for fields of the spec, as nested dicts or with dotted names.
            name: The new job's name. Default: this job's.
            tags: The new job's tags. Default: this job's.

        Example:
            >>> other = job.rerun({"reservoir.leak": 0.3, "seeds": 2}).wait()
        """
        path, content = job_path(self.id, "rerun"), spec_documents.encode(dict(changes or {}))
        tags = tag_list(tags)
        job = post_job(self._connection, path, content, name=name, tags=tags)
        # A query cannot express an empty name or list, and what it omits is copied.
        return job.update(name=name, tags=tags) if name == "" or tags == [] else job

    def retry(self) -> "Job[R]":
        """Queue a new job that computes only the points that failed or were cancelled here."""
        return post_job(self._connection, job_path(self.id, "retry"), b"")

    def delete(self) -> None:
        """Delete the job, its arrays and its model permanently. It must have ended.

        The report that a command saved for it in your data directory is removed too.
        """
        self._connection.call_once("DELETE", job_path(self.id))
        read_settings(ClientSettings).remove_default_report(self.id)

    def array(self, name: str) -> "NDArray[Any]":
        """Download one of the job's arrays. `arrays` lists their names and shapes.

        Example:
            >>> truth = job.array("truth")  # (test steps, channels)
            >>> forecast = job.array("forecast")  # (members, horizon, channels)
        """
        from qrchub_store import npy  # Most commands need no NumPy.

        with self._connection.stream("GET", job_path(self.id, "arrays", name)) as pieces:
            return npy.decode(pieces)

    def download(self, name: str, path: str | os.PathLike[str]) -> None:
        """Save the array `name` to `path` as a `.npy` file, without loading it into memory."""
        self._save(job_path(self.id, "arrays", name), path)

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Save the model to `path` as a `.npz` file, for `Client.import_model` or `load_model`."""
        self.raise_unless_succeeded()
        self._save(job_path(self.id, "model"), path)

    def awaited_circuits(self) -> list[Circuits]:
        """Wait until a job on the backend "external" needs counts, and return its circuits.

        The list is empty once the job has ended. Run each circuit for each row of its `angles`,
        which has shape (rows, parameters), and pass the counts to `import_counts`.
        """
        while not self.state.final:
            awaited = [r for r in self.remote_jobs if r.state == RemoteState.AWAITING_COUNTS]
            if awaited:
                return [self.circuits(each.number) for each in awaited]
            self._fetch(0.2, RESTART_SECONDS)
        return []

    def circuits(self, number: int) -> Circuits:
        """The circuit of remote job `number`, as OpenQASM 3 with its table of angles."""
        reply = self._connection.call("GET", job_path(self.id, "circuits", str(number)))
        return Circuits.model_validate_json(reply)

    def import_counts(
        self,
        number: int,
        counts: Sequence[Mapping[str, int]] | Mapping[str, Any],
        device: str | None = None,
        *,
        force: bool = False,
    ) -> Self:
        """Import the counts that you measured for a remote job. The job then continues.

        Args:
            number: The `number` of one of the `awaited_circuits`.
            counts: One dict for each row of angles, such as {"01": 512, "11": 488}. As in Qiskit,
                qubit 0 is the rightmost character. The list may also be given as
                {"counts": [...], "device": "..."}.
            device: The name of the device that measured them.
            force: Accept counts that equal another remote job's, and replace any that a waiting
                job has for this one. Replacing discards the job's later steps.
        """
        path = job_path(self.id, "counts", str(number)) + "?force=true" * force
        document = (
            counts if isinstance(counts, Mapping) and "counts" in counts else {"counts": counts}
        )
        content = spec_documents.encode({**document, "device": device or document.get("device")})
        return self._update(self._connection.call("POST", path, content=content, headers=JSON))

    def table(self, name: str = "summary") -> "pd.DataFrame":
        """Return one of the job's `tables`. Without pandas, use `save_table`."""
        require_packages("Unlike job.save_table, job.table", "pandas")
        return super().table(name)

    def plot(self, name: str | None = None) -> "Figure":
        """Return a figure, by default the first. Without Matplotlib, use `save_figure`."""
        require_packages("Unlike job.save_figure, job.plot", "matplotlib")
        return super().plot(name)

    def report_text(self) -> Section:
        """Fetch the report's verdict, facts and tables, as the server words them."""
        return TypeAdapter(Section).validate_json(self._of_result("text.json"))

    def report_html(self, *, figures: bool = True) -> bytes:
        """Fetch the page that `report` saves. Without figures, it comes at once."""
        return self._of_result("report" if figures else "text.html")

    def _of_result(self, part: str) -> bytes:
        self.raise_unless_succeeded()
        return self._connection.call("GET", f"{job_path(self.id)}/{part}")

    def _save(self, source: str, path: str | os.PathLike[str]) -> None:
        with self._connection.stream("GET", source) as pieces, atomic_write(Path(path)) as file:
            file.writelines(pieces)

    def _tidy(self, name: str) -> "Tidy":
        with as_not_found():
            return super()._tidy(name)

    def _source(self) -> "tuple[Result, LazyArrays]":
        from qrchub_core.reporting.lazy_array import lazy
        from qrchub_store import npy

        # Tables are built here and not parsed from CSV, which cannot tell 1 from "1".
        def read(name: str, span: range) -> list[bytes]:
            path = job_path(self.id, "arrays", name)
            headers = {"Range": f"bytes={span[0]}-{span[-1]}"}
            return [self._connection.call("GET", path, headers=headers)]

        shapes = {each.name: each.shape for each in self.arrays}
        return self.result, lazy(shapes, npy.part_reader(read))

    def _chart(self, name: str | None) -> Chart:
        with as_not_found():
            return super()._chart(name)

    def _render(self, chart: Chart, file_format: Format = "svg") -> bytes:
        path = job_path(self.id, "figures", chart.name)
        return self._connection.call("GET", f"{path}.{file_format}")

    def _report(self) -> bytes:
        return self.report_html()

    def _title(self) -> str:
        return self.detail.title

    def _repr_html_(self) -> str:
        if self.state != State.SUCCEEDED:
            progress_text = f"at {self.progress.fraction:.0%} {self.progress.description}"
            state = self.state if self.state.final else f"{self.state} {progress_text}"
            return fragment(Section(self._title(), self.error or "", facts={"State": state}))
        # A notebook may show a job after its client was closed. httpx then raises RuntimeError.
        with suppress(QrchubError, RuntimeError):
            return super()._repr_html_()
        return fragment(self.section(figures=0))

    def _fetch(self, wait: float, retry_seconds: float = RETRY_SECONDS) -> Self:
        path, query = job_path(self.id), {"wait": wait}
        return self._update(self._connection.call("GET", path, retry_seconds, params=query))

    def _update(self, reply: bytes) -> Self:
        self.detail = JobDetail.model_validate_json(reply)
        self._result = None
        return self
