"""Running a job in this process, with the arguments and the calls of a job on a server."""

import os
import uuid
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic, Self, cast, overload
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from qrchub import spec_documents
from qrchub.array_files import FRAME_NAME, XARRAY_NAME
from qrchub.client import Fields, SpecOf
from qrchub.connection import Content
from qrchub.errors import InvalidInput, JobFailed, NotFound
from qrchub.installation import require_full_install
from qrchub.job import R, as_not_found
from qrchub.progress_bar import progress_bar
from qrchub.uploader import DataSender, JobData, Options
from qrchub_core.atomic_file import atomic_write
from qrchub_core.data.table import Table
from qrchub_core.errors import DataError, HardwareError, ScienceError, SpecError
from qrchub_core.reporting.chart import Chart
from qrchub_core.reporting.lazy_array import LazyArrays, in_memory
from qrchub_core.reporting.tidy import Tidy
from qrchub_core.runs.changes import changed
from qrchub_core.runs.kind import KindSpec, Result
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.view import ResultView
from qrchub_store.records import ArrayInfo, Dataset, State

_OUTCOMES: WeakValueDictionary[str, Outcome] = WeakValueDictionary()


@overload
def run(spec: SpecOf[R], data: JobData = None, *, progress: bool = True) -> "LocalJob[R]": ...
@overload
def run(spec: Fields, data: JobData = None, *, progress: bool = True) -> "LocalJob[Any]": ...
def run(
    spec: SpecOf[R] | Fields, data: JobData = None, *, progress: bool = True
) -> "LocalJob[Any]":
    """Run a job in this process, with no server.

    Args:
        spec: A dict, or a spec object such as `ForecastSpec`. Its `model` may be the `id` of an
            earlier job in this process.
        data: As in `Client.run`: an array or DataFrame of shape (time, channels), an xarray object,
            a list of those for independent runs, a tuple (samples, labels), or a file's path.
        progress: Whether to show a progress bar in a terminal or a notebook.

    Raises:
        InvalidInput: The spec or the data is invalid. Its `problems` name the fields.
        JobFailed: The job failed.

    Example:
        >>> job = qrchub.run({"kind": "forecast"}, data=series)
        >>> onward = qrchub.run({"kind": "predict", "model": job.id, "steps": 100})
    """
    require_full_install("qrchub.run")
    reader = _Reader()
    document = from_json(reader.spec_with(spec, data))
    # There is no dataset here whose warnings the user could read.
    for message in (each for table in reader.tables.values() for each in table.info.warnings):
        warnings.warn(message, stacklevel=2)
    return _run(document, reader.tables, progress)


class LocalJob(ResultView, Generic[R]):
    """A job that has succeeded in this process. Its result is read as that of a `Job`.

    Example:
        >>> job = qrchub.run({"kind": "forecast"}, data=series)
        >>> valid_time, forecast = job.result.vpt.mean, job.array("forecast")
    """

    id: str
    """For the `model` of a later spec. The model is kept as long as the job or this id is."""
    spec: KindSpec
    """The spec, with its defaults filled in."""
    state = State.SUCCEEDED
    error = None

    def __init__(self, spec: KindSpec, outcome: Outcome, tables: Mapping[str, Table]) -> None:
        self.spec, self._outcome, self._tables = spec, outcome, tables
        self.id = _Id(uuid.uuid4().hex)
        self.id.outcome = _OUTCOMES[str(self.id)] = outcome

    def __repr__(self) -> str:
        return f"<LocalJob {self.id}: {self.spec.kind}, {self.state}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy gets an id of its own, which is valid in the process that holds it."""
        return LocalJob, (self.spec, self._outcome, self._tables)

    @property
    def result(self) -> R:
        """The result, such as a `ForecastResult`."""
        return cast(R, self._outcome.result)

    @property
    def arrays(self) -> list[ArrayInfo]:
        """The name, shape and dtype of each array."""
        return [
            ArrayInfo(name=name, shape=list(array.shape), dtype=str(array.dtype))
            for name, array in sorted(self._outcome.arrays.items())
        ]

    def array(self, name: str) -> NDArray[Any]:
        """Return a copy of one of the job's arrays. `arrays` lists their names and shapes."""
        if name not in (arrays := self._outcome.arrays):
            raise NotFound(f"The job has no array {name!r}. It has: {', '.join(arrays) or 'none'}.")
        return np.array(arrays[name], order="C")

    def download(self, name: str, path: str | os.PathLike[str]) -> None:
        """Save the array `name` to `path` as a `.npy` file."""
        with atomic_write(Path(path)) as file:
            np.save(file, self.array(name), allow_pickle=False)

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Save the model to `path` as a `.npz` file, for `Client.import_model` or `load_model`."""
        from qrchub_core.exports.model_file import save_model  # It loads the reader.

        with as_not_found():
            save_model(self._outcome, path)

    def rerun(
        self, changes: Mapping[str, Any] | None = None, *, progress: bool = True
    ) -> "LocalJob[R]":
        """Run this job's spec on its data again, with `changes` as in `Job.rerun`.

        Example:
            >>> other = job.rerun({"reservoir.leak": 0.3, "seeds": 2})
        """
        try:
            document = changed(self.spec, from_json(spec_documents.encode(dict(changes or {}))))
        except SpecError as error:
            raise _invalid(error) from None
        return _run(document, self._tables, progress)

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Return the job, which has already ended."""
        return self

    def raise_unless_succeeded(self) -> None:
        """Do nothing, since `run` raises if a job fails."""

    def _source(self) -> tuple[Result, LazyArrays]:
        return self.result, in_memory(self._outcome.arrays)

    def _tidy(self, name: str) -> Tidy:
        with as_not_found():
            return super()._tidy(name)

    def _chart(self, name: str | None) -> Chart:
        with as_not_found():
            return super()._chart(name)


class _Id(str):
    """An id that keeps its job's outcome in memory."""

    outcome: Outcome


class _Reader(DataSender[str]):
    """Reads the bytes that a client would upload, so that a job here sees the same table."""

    def __init__(self) -> None:
        self.tables: dict[str, Table] = {}

    def _id(self, dataset: Dataset | str) -> str:
        if isinstance(dataset, Dataset):
            raise InvalidInput("A Dataset is on a server. Give the file or the array itself.")
        return dataset

    def _send(self, content: Content, filename: str, options: Options = None) -> str:
        from qrchub_core.data.reader import read_table  # pandas is slow to import.

        source: Any = content() if callable(content) else content
        whole = source if isinstance(source, bytes) else b"".join(source)
        # What was just written from an object in memory needs no process to guard its reader.
        just_written = filename in (FRAME_NAME, XARRAY_NAME) and whole is content
        try:
            self.tables["data"] = read_table(whole, filename, isolate=not just_written)
        except DataError as error:
            raise InvalidInput(str(error)) from None
        return "data"


def _run(document: object, tables: Mapping[str, Table], progress: bool) -> LocalJob[Any]:
    from qrchub_core.runs import local  # The light client has no Numba.

    try:
        spec = parse_spec(document)
        with progress_bar(spec.kind, progress) as show:
            report = show or (lambda _fraction, _stage: None)
            outcome = local.run(spec, datasets=tables, models=_OUTCOMES, progress=report)
    except SpecError as error:
        raise _invalid(error) from None
    except (ScienceError, HardwareError) as error:
        raise JobFailed(f"The job failed: {error}") from None
    return LocalJob(spec, outcome, tables)


def _invalid(error: SpecError) -> InvalidInput:
    return InvalidInput(str(error), problems=error.problems)
