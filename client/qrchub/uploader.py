"""Sending files, arrays, DataFrames and xarray objects to the server as datasets."""

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Generic, TypeVar, cast
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrchub import labelled_arrays, spec_documents
from qrchub.connection import Connection, Content
from qrchub.errors import InvalidInput
from qrchub.installation import require_packages
from qrchub_core.data.options import ReadOptions
from qrchub_core.runs.kind import KINDS
from qrchub_store import npy
from qrchub_store.records import Dataset

Uploadable = NDArray[Any] | str | os.PathLike[str]
JobData = Uploadable | list[NDArray[Any]] | tuple[ArrayLike, ArrayLike] | Dataset | None
Options = ReadOptions | Mapping[str, Any] | None
D = TypeVar("D")

FRAME_NAME = "table.parquet"
XARRAY_NAME = "table.nc"


class DataSender(ABC, Generic[D]):
    """Turns a job's data into the bytes of a file. A subclass says where they go."""

    def spec_with(self, spec: object, data: JobData) -> bytes:
        """The spec's JSON, once its data has been uploaded."""
        document, array = spec_documents.split_off_array(spec)
        data = array if data is None else data
        if isinstance(data, tuple) and _data_forms(dict(document.get("base", document))) == {
            "series"
        }:
            raise InvalidInput(
                "A tuple means samples and labels. Give runs as a list, and targets as columns."
            )
        if isinstance(data, list) and data and all(map(_is_run, data)):
            runs, lengths = _joined(data)
            joined = self._id(self.series(runs))
            document = spec_documents.with_dataset(document, joined, run_lengths=lengths)
        elif data is not None:
            dataset = self._as_dataset(data, document)
            document = spec_documents.with_dataset(document, self._id(dataset))
        return spec_documents.encode(document)

    def series(self, source: Uploadable, filename: str | None = None, options: Options = None) -> D:
        if isinstance(source, str | os.PathLike):
            with reading(source) as file:
                return self._send(file, filename or Path(source).name, options)
        if labelled_arrays.is_labelled(source):
            return self._send(labelled_arrays.to_netcdf(source), filename or XARRAY_NAME, options)
        if hasattr(source, "to_frame"):  # A pandas Series.
            source = cast(Any, source).to_frame()
        if hasattr(source, "to_parquet"):  # A DataFrame, which keeps its names and its times.
            return self._send(_parquet(source), filename or FRAME_NAME, options)
        array = _numbers(source)
        return self._send(lambda: map(bytes, npy.encode(array)), filename or "array.npy", options)

    def samples(self, samples: ArrayLike, labels: ArrayLike | None = None) -> D:
        arrays: dict[str, Any] = {"x": _real_samples(samples)}
        if hasattr(samples, "columns"):  # A DataFrame, whose columns `predict` matches by name.
            arrays["feature_names"] = np.array(list(map(str, samples.columns)))
        if labels is not None:
            given = np.asarray(labels)
            arrays["y"] = given if given.dtype.kind in "biufS" else np.array(given.tolist(), str)
        archive = io.BytesIO()
        np.savez(archive, **arrays)
        return self._send(archive.getvalue(), "samples.npz")

    def _as_dataset(self, data: JobData, spec: Mapping[str, Any]) -> Dataset | D:
        assert data is not None
        if isinstance(data, Dataset):
            return data
        if isinstance(data, list):
            return self.series(_numbers(data))
        if isinstance(data, tuple) and len(data) == 2:
            return self.samples(*data)
        # Images, or a few long rows, would be refused as a series.
        shape = data.shape if isinstance(data, np.ndarray) and len(_data_forms(spec)) > 1 else ()
        if len(shape) > 2 or (len(shape) == 2 and shape[1] > shape[0]):
            return self.samples(np.asarray(data))
        return self.series(data)

    @abstractmethod
    def _send(self, content: Content, filename: str, options: Options = None) -> D: ...

    @abstractmethod
    def _id(self, dataset: Dataset | D) -> str: ...


@dataclass(frozen=True)
class Uploader(DataSender[Dataset]):
    connection: Connection
    key: str | None = None
    """With the same key, the same data is the same dataset."""
    warnings: list[str] = field(default_factory=list)
    """Those of all that it has uploaded."""

    def _id(self, dataset: Dataset) -> str:
        return dataset.id

    def _send(self, content: Content, filename: str, options: Options = None) -> Dataset:
        if isinstance(options, str):
            raise InvalidInput("The options must be a dict. Give a name as filename=.")
        query = {name: value for name, value in dict(options or {}).items() if value is not None}
        query["filename"] = filename.encode(errors="replace").decode()
        headers = {"Idempotency-Key": quote(self.key)} if self.key else {}
        reply = self.connection.call_once(
            "POST", "/v1/datasets", params=query, content=content, headers=headers
        )
        dataset = Dataset.model_validate_json(reply)
        self.warnings.extend(dataset.warnings)
        return dataset


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Content]:
    """A pipe cannot be read twice, so it is held in memory."""

    def from_start() -> IO[bytes]:
        file.seek(0)
        return file

    try:
        with Path(path).open("rb") as file:
            yield from_start if file.seekable() else file.read()
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from error


def _data_forms(spec: Mapping[str, Any]) -> frozenset[str]:
    kind = KINDS.get(str(spec.get("kind")))
    return kind.spec.data_forms if kind else frozenset()


def _is_run(item: object) -> bool:
    return bool(getattr(item, "ndim", labelled_arrays.is_labelled(item)))


def _joined(runs: list[Any]) -> tuple[Any, list[int]]:
    """The runs and their lengths. Arrays keep their masks, and tables their names and times."""
    if any(map(labelled_arrays.is_labelled, runs)):
        if not all(map(labelled_arrays.is_labelled, runs)):
            raise InvalidInput("If one run is an xarray object, all must be.")
        return labelled_arrays.joined(runs)
    lengths = [len(run) for run in runs]
    if len({(run.shape[1:], frozenset(getattr(run, "columns", ()))) for run in runs}) > 1:
        raise InvalidInput("The runs must all be (time, channel), with the same channels.")
    if any(isinstance(run, np.ndarray) for run in runs):
        return np.concatenate([_numbers(run) for run in runs]), lengths
    import pandas as pd  # It is slow to import.

    return pd.concat(runs), lengths


def _parquet(frame: Any) -> bytes:
    require_packages("Uploading a DataFrame", "pyarrow")
    try:
        return cast(bytes, frame.rename(columns=str).to_parquet())
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InvalidInput(f"The DataFrame cannot be stored as a table: {error}") from error


def _real_samples(samples: Any) -> NDArray[Any]:
    array = np.asarray(samples)
    # Booleans beside numbers, and pandas' nullable types, give an array of objects.
    if array.dtype == object and hasattr(samples, "to_parquet"):
        for name, dtype in samples.dtypes.items():
            if dtype.kind not in "biuf":
                raise InvalidInput(f"The column {name!r} must hold real numbers, not {dtype}.")
        array = samples.to_numpy(np.float64, na_value=np.nan)
    if array.dtype.kind not in "biuf":
        raise InvalidInput(f"The samples must be real numbers, not {array.dtype}.")
    return array


def _numbers(source: Any) -> NDArray[Any]:
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InvalidInput("The rows must all have the same length.") from error
    if array.dtype.kind not in "biufc":
        raise InvalidInput(f"The array must hold numbers, not {array.dtype}.")
    return np.where(source.mask, np.nan, array) if np.ma.is_masked(source) else array
