"""The Python client."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypedDict, TypeVar, Unpack, overload

import httpx
from pydantic_core import from_json

from qrchub.connection import JSON, Connection, locate, path_to
from qrchub.job import Job, job_path, post_job, tag_list
from qrchub.listings import NewestFirst, dataset_row, job_row
from qrchub.members import Members
from qrchub.uploader import JobData, Uploadable, Uploader, reading
from qrchub_core.data.options import ReadOptions
from qrchub_core.runs.hardware.records import Estimate
from qrchub_core.runs.kind import Result
from qrchub_store.lab_records import Member, Status
from qrchub_store.records import Dataset, Item, JobSummary, Page, Scope

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from qrchub_core.kinds.model.spec import ModelResult

R = TypeVar("R", bound=Result, covariant=True)

Fields = Mapping[str, Any]

_QUICK_JOB_SECONDS = 0.25


class Options(TypedDict, total=False):
    """The options of `Client.submit` and `Client.run`."""

    name: str | None
    tags: Iterable[str] | None
    shared: bool
    key: str | None


class Filters(TypedDict, total=False):
    """The filters of `Client.jobs`."""

    scope: Scope
    owner: str | None
    state: str | None
    kind: str | None
    tags: Iterable[str] | None
    search: str | None
    since: datetime | None
    until: datetime | None
    order: Literal["newest", "largest"]


class SpecOf(Protocol[R]):
    """A spec object, such as `StabilitySpec`. It gives the job's result its type."""

    @property
    def result_type(self) -> type[R]: ...


class Client:
    """A connection to a qrchub server.

    Args:
        url: The server's address. Default: QRCHUB_URL, or else your `qrchub serve` on this machine.
        token: Your token. Default: QRCHUB_TOKEN, or else the token of that local server.
        transport: An httpx transport, for example for a custom certificate.

    Example:
        >>> with qrchub.Client() as client:
        ...     job = client.run({"kind": "forecast", "data": {"system": "lorenz63"}})
        ...     forecast = job.array("forecast")
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._connection = Connection(locate(url, token), transport)
        self.members = Members(self._connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. Jobs continue on the server."""
        self._connection.close()

    @overload
    def submit(
        self, spec: SpecOf[R], data: JobData = None, **options: Unpack[Options]
    ) -> Job[R]: ...
    @overload
    def submit(
        self, spec: Fields, data: JobData = None, **options: Unpack[Options]
    ) -> Job[Any]: ...
    def submit(
        self, spec: SpecOf[R] | Fields, data: JobData = None, **options: Unpack[Options]
    ) -> Job[Any]:
        """Queue a job, and return it without waiting.

        Args:
            spec: A dict, or a spec object such as `ForecastSpec`. A dict may have an array under
                "data".
            data: Replaces the source in the spec's `data`; its other fields, such as `dt`, stay. It
                is an array or DataFrame of shape (time, channels), an xarray object, a list of
                those for independent runs, a tuple (samples, labels), a file's path, or a
                `Dataset`.
            name: A name to find the job by.
            tags: Tags to find the job by.
            shared: Whether every member of the lab can see the job.
            key: An idempotency key. The same spec with the same key returns the first job.

        Raises:
            InvalidInput: The spec or the data is invalid. Its `problems` name the fields.
            OverLimit: The job would exceed your queue limit, storage limit or QPU budget.

        Example:
            >>> job = client.submit({"kind": "forecast"}, data=series, name="run 7")
            >>> error = job.wait().result.one_step_nmse
        """
        return self._submit(spec, data, options, wait=0)

    def estimate(self, spec: SpecOf[R] | Fields, data: JobData = None) -> Estimate:
        """Estimate a job's time, memory and QPU time without running it.

        `spec` and `data` are as in `submit`. `refusals` lists the limits that the job would exceed.

        Example:
            >>> spec = {"kind": "features", "backend": {"name": "ibm"}}
            >>> seconds = client.estimate(spec, data=series).qpu_seconds
        """
        content = Uploader(self._connection).spec_with(spec, data)
        reply = self._connection.call("POST", "/v1/estimates", content=content, headers=JSON)
        return Estimate.model_validate_json(reply)

    @overload
    def run(
        self,
        spec: SpecOf[R],
        data: JobData = None,
        *,
        progress: bool = True,
        **more: Unpack[Options],
    ) -> Job[R]: ...
    @overload
    def run(
        self, spec: Fields, data: JobData = None, *, progress: bool = True, **more: Unpack[Options]
    ) -> Job[Any]: ...
    def run(
        self,
        spec: SpecOf[R] | Fields,
        data: JobData = None,
        *,
        progress: bool = True,
        **more: Unpack[Options],
    ) -> Job[Any]:
        """Submit a job, wait for it, and return it once it has succeeded.

        Takes the arguments of `submit`. `progress=False` hides the progress bar.

        Raises:
            JobFailed: The job failed or was cancelled.

        Example:
            >>> job = client.run({"kind": "stability", "data": {"system": "lorenz63"}})
            >>> exponents = job.result.exponents
        """
        job = self._submit(spec, data, more, wait=_QUICK_JOB_SECONDS)
        if not job.state.final:
            job.wait(progress=progress)
        job.raise_unless_succeeded()
        return job

    def job(self, job_id: str) -> Job[Any]:
        """Fetch a job by its id. Raises NotFound if you may not see it."""
        return Job(self._connection, self._connection.call("GET", job_path(job_id)))

    def jobs(self, **filters: Unpack[Filters]) -> NewestFirst[JobSummary]:
        """Iterate over the jobs that match every filter given, newest first.

        Args:
            scope: "mine" (the default), "shared", or "all" that you may see.
            owner: A member's name.
            state: Such as "running" or "failed".
            kind: Such as "forecast".
            tags: Tags that the job must all have.
            search: Words of the name in any order, or the start of the id.
            since: The earliest time of submission.
            until: The latest time of submission.
            order: "largest" lists by stored size instead.

        Example:
            >>> latest = client.job(next(client.jobs(kind="forecast", state="succeeded")).id)
        """
        query: dict[str, Any] = {**filters, "tags": tag_list(filters.get("tags"))}
        for bound in ("since", "until"):
            if isinstance(time := query.get(bound), datetime):
                query[bound] = time.astimezone().isoformat()
        return NewestFirst(self._listing("/v1/jobs", Page[JobSummary], query), job_row)

    def me(self) -> Member:
        """Your limits, and how much of them you use."""
        return Member.model_validate_json(self._connection.call("GET", "/v1/me"))

    def status(self) -> Status:
        """The workers, and each member's unfinished jobs."""
        return Status.model_validate_json(self._connection.call("GET", "/v1/status"))

    def sign_in_link(self) -> str:
        """A link that signs a browser in to the web page as you. It works once."""
        link: str = from_json(self._connection.call("POST", "/v1/sign-in-links"))["link"]
        return self._connection.url.rstrip("/") + link

    def upload(
        self,
        source: Uploadable,
        options: ReadOptions | Fields | None = None,
        *,
        filename: str | None = None,
    ) -> Dataset:
        """Store a time series or a table as a dataset, for use in several jobs.

        Args:
            source: A file's path, a DataFrame, an xarray object, or an array of shape (time,) or
                (time, channels).
            options: A `ReadOptions` or a dict, to override how the file is read.
            filename: The name to store. Default: the file's name.

        Example:
            >>> dataset = client.upload("run.csv", {"missing": [-999]})
            >>> columns, warnings = dataset.signals, dataset.warnings
        """
        return Uploader(self._connection).series(source, filename, options)

    def upload_samples(self, samples: "ArrayLike", labels: "ArrayLike | None" = None) -> Dataset:
        """Store samples to classify as a dataset.

        Args:
            samples: Shape (samples, ...), such as (samples, height, width). Each is flattened.
            labels: Numbers or strings of shape (samples,), or one-hot rows (samples, classes).

        Example:
            >>> dataset = client.upload_samples(images, labels)
        """
        return Uploader(self._connection).samples(samples, labels)

    def datasets(self, scope: Scope = "mine") -> NewestFirst[Dataset]:
        """Iterate over datasets, newest first. `scope` is "mine", "shared" or "all"."""
        items = self._listing("/v1/datasets", Page[Dataset], {"scope": scope})
        return NewestFirst(items, dataset_row)

    def share_dataset(self, dataset_id: str, shared: bool = True) -> Dataset:
        """Let the whole lab use a dataset, or with `shared=False` make it private again."""
        path = path_to("datasets", dataset_id)
        reply = self._connection.call("PATCH", path, json={"shared": shared})
        return Dataset.model_validate_json(reply)

    def delete_dataset(self, dataset_id: str) -> None:
        """Delete a dataset. Results stay. Raises Conflict while an unfinished job uses it."""
        self._connection.call_once("DELETE", path_to("datasets", dataset_id))

    def import_model(self, path: str | os.PathLike[str]) -> "Job[ModelResult]":
        """Store a file from `Job.save_model` as a finished job, for use with `predict`.

        Example:
            >>> model = client.import_model("model.npz")
            >>> job = client.run({"kind": "predict", "model": model.id, "steps": 100})
        """
        query = {"filename": Path(path).name.encode(errors="replace").decode()}
        with reading(path) as file:
            reply = self._connection.call_once("POST", "/v1/models", params=query, content=file)
        return Job(self._connection, reply)

    def _submit(self, spec: object, data: JobData, options: Options, wait: float) -> Job[Any]:
        uploader = Uploader(self._connection, options.get("key"))
        content = uploader.spec_with(spec, data)
        # The caller never sees this dataset's preview.
        for message in uploader.warnings:
            warnings.warn(message, stacklevel=3)
        query: dict[str, Any] = {**options, "tags": tag_list(options.get("tags")), "wait": wait}
        return post_job(self._connection, "/v1/jobs", content, **query)

    def _listing(self, path: str, page_type: type[Page[Item]], query: Fields) -> Iterator[Item]:
        query = {name: value for name, value in query.items() if value}
        while True:
            page = page_type.model_validate_json(self._connection.call("GET", path, params=query))
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor
