"""The SDK's entry point."""

import io
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Protocol, Self, TypeVar, cast, overload
from urllib.parse import quote

import httpx
import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrchub import spec_documents
from qrchub.connection import JSON, Connection, locate
from qrchub.errors import InvalidInput
from qrchub.job import Job, job_path
from qrchub_core.data.options import ReadOptions
from qrchub_core.specs import KINDS, Estimate, ModelResult, Result
from qrchub_core.specs.reservoir import ReservoirJob
from qrchub_store import npy
from qrchub_store.records import Dataset, Item, JobSummary, Page

R = TypeVar("R", bound=Result, covariant=True)

Uploadable = NDArray[Any] | str | os.PathLike[str]
Data = Uploadable | list[NDArray[Any]] | tuple[ArrayLike, ArrayLike] | Dataset | None
Document = Mapping[str, Any]

_ON_SERIES = [kind for kind, spec in KINDS.items() if issubclass(spec, ReservoirJob)]


class SpecOf(Protocol[R]):
    """A spec object, such as `StabilitySpec`. It gives the job's result its type."""

    @property
    def result_type(self) -> type[R]: ...


class Client:
    """A connection to a server.

    Without arguments it uses QRCHUB_URL and QRCHUB_TOKEN, or else finds the server that this
    user runs on this machine.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._connection = Connection(*locate(url, token), transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @overload
    def submit(self, spec: SpecOf[R], data: Data = None, *, key: str | None = None) -> Job[R]: ...
    @overload
    def submit(self, spec: Document, data: Data = None, *, key: str | None = None) -> Job[Any]: ...
    def submit(
        self, spec: SpecOf[R] | Document, data: Data = None, *, key: str | None = None
    ) -> Job[Any]:
        """Queue a job. Submitting the same spec with the same `key` returns the same job.

        `data` is an array, (time, channel), a list of them for several runs, a pair of samples and
        labels, a file or a dataset. It takes the place of the spec's source, and the other fields
        of the spec's `data` stay. A dict may also hold the array itself under "data".
        """
        headers = JSON | {"Idempotency-Key": quote(key or uuid.uuid4().hex)}
        content = self._encode(spec, data)
        reply = self._connection.call("POST", "/v1/jobs", content=content, headers=headers)
        return Job(self._connection, reply)

    def estimate(self, spec: SpecOf[R] | Document, data: Data = None) -> Estimate:
        """What `submit` would spend on hardware. Its `refusals` say if that is too much."""
        content = self._encode(spec, data)
        reply = self._connection.call("POST", "/v1/estimates", content=content, headers=JSON)
        return Estimate.model_validate_json(reply)

    @overload
    def run(self, spec: SpecOf[R], data: Data = None, *, progress: bool = True) -> Job[R]: ...
    @overload
    def run(self, spec: Document, data: Data = None, *, progress: bool = True) -> Job[Any]: ...
    def run(
        self, spec: SpecOf[R] | Document, data: Data = None, *, progress: bool = True
    ) -> Job[Any]:
        """Submit and wait. Raises JobFailed unless the job succeeds."""
        job = self.submit(spec, data).wait(progress=progress)
        job.raise_unless_succeeded()
        return job

    def job(self, job_id: str) -> Job[Any]:
        return Job(self._connection, self._connection.call("GET", job_path(job_id)))

    def jobs(self) -> Iterator[JobSummary]:
        """Newest first, fetched a page at a time."""
        return self._listing("/v1/jobs", Page[JobSummary])

    def upload(
        self,
        source: Uploadable,
        filename: str | None = None,
        *,
        options: ReadOptions | Document | None = None,
    ) -> Dataset:
        """Store a file, a DataFrame or an array of (time, channel) as a dataset.

        `options` replace the reader's guesses.
        """
        if isinstance(source, str | os.PathLike):
            with _reading(source) as file:
                return self._upload(file, filename or Path(source).name, options)
        if hasattr(source, "to_frame"):  # A pandas Series.
            source = cast(Any, source).to_frame()
        if hasattr(source, "to_parquet"):  # A DataFrame, which keeps its names and its times.
            content = cast(Any, source).rename(columns=str).to_parquet()
            return self._upload(content, filename or "table.parquet", options)
        array = _numbers(source)
        return self._upload(map(bytes, npy.encode(array)), filename or "array.npy", options)

    def upload_samples(self, samples: ArrayLike, labels: ArrayLike | None = None) -> Dataset:
        """Store samples to classify, such as images, one for each first index."""
        arrays: dict[str, Any] = {"x": np.asarray(samples)}
        if arrays["x"].dtype.kind not in "biuf":
            raise InvalidInput(f"The samples must be real numbers, not {arrays['x'].dtype}.")
        if labels is not None:
            given = np.asarray(labels)
            arrays["y"] = given if given.dtype.kind in "biufS" else np.array(given.tolist(), str)
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, **arrays)
        return self._upload(archive.getvalue(), "samples.npz")

    def datasets(self) -> Iterator[Dataset]:
        """Newest first, fetched a page at a time."""
        return self._listing("/v1/datasets", Page[Dataset])

    def import_model(self, path: str | os.PathLike[str]) -> Job[ModelResult]:
        """Store a model file as a finished job, whose id `predict` takes as its `model`."""
        query = {"filename": Path(path).name.encode(errors="replace").decode()}
        with _reading(path) as file:
            reply = self._connection.call_once("POST", "/v1/models", params=query, content=file)
        return Job(self._connection, reply)

    def _encode(self, spec: object, data: Data) -> bytes:
        document, array = spec_documents.split_off_array(spec)
        data = array if data is None else data
        if (
            isinstance(data, tuple)
            and dict(document.get("base", document)).get("kind") in _ON_SERIES
        ):
            raise InvalidInput(
                "A tuple means samples and labels. Give runs as a list, and targets as columns."
            )
        if isinstance(data, list) and data and all(getattr(run, "ndim", 0) for run in data):
            joined, lengths = self.upload(_joined(data)), [len(run) for run in data]
            document = spec_documents.with_dataset(document, joined.id, run_lengths=lengths)
        elif data is not None:
            dataset = self._as_dataset(data, document.get("kind"))
            document = spec_documents.with_dataset(document, dataset.id)
        return spec_documents.encode(document)

    def _as_dataset(self, data: Data, kind: object) -> Dataset:
        assert data is not None
        if isinstance(data, Dataset):
            return data
        if isinstance(data, list):
            return self.upload(_numbers(data))
        if isinstance(data, tuple) and len(data) == 2:
            return self.upload_samples(*data)
        # Images, or a few long rows, would be refused as a series.
        shape = data.shape if isinstance(data, np.ndarray) and kind == "predict" else ()
        if len(shape) > 2 or (len(shape) == 2 and shape[1] > shape[0]):
            return self.upload_samples(np.asarray(data))
        return self.upload(data)

    def _upload(
        self, content: object, filename: str, options: ReadOptions | Document | None = None
    ) -> Dataset:
        query = {name: value for name, value in dict(options or {}).items() if value is not None}
        query["filename"] = filename.encode(errors="replace").decode()
        reply = self._connection.call_once("POST", "/v1/datasets", params=query, content=content)
        return Dataset.model_validate_json(reply)

    def _listing(self, path: str, page_type: type[Page[Item]]) -> Iterator[Item]:
        query: dict[str, str] = {}
        while True:
            page = page_type.model_validate_json(self._connection.call("GET", path, params=query))
            yield from page.items
            if page.next_cursor is None:
                return
            query = {"cursor": page.next_cursor}


@contextmanager
def _reading(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    try:
        with Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from error


def _joined(runs: list[Any]) -> Any:
    """Arrays keep their masks, and DataFrames their names and times."""
    if len({(run.shape[1:], frozenset(getattr(run, "columns", ()))) for run in runs}) > 1:
        raise InvalidInput("The runs must all be (time, channel), with the same channels.")
    if any(isinstance(run, np.ndarray) for run in runs):
        return np.concatenate([_numbers(run) for run in runs])
    import pandas as pd  # It is slow to import.

    return pd.concat(runs)


def _numbers(source: Any) -> NDArray[Any]:
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InvalidInput("The rows must all have the same length.") from error
    if array.dtype.kind not in "biufc":
        raise InvalidInput(f"The array must hold numbers, not {array.dtype}.")
    return np.where(source.mask, np.nan, array) if np.ma.is_masked(source) else array
