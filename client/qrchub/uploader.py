"""Sending files, arrays, DataFrames and xarray objects to the server as datasets."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, cast
from urllib.parse import quote

from qrchub import labelled_arrays, spec_documents
from qrchub.connection import Connection, Content
from qrchub.errors import InvalidInput
from qrchub_core.data.options import ReadOptions
from qrchub_core.runs.kind import KINDS
from qrchub_store.records import Dataset

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Uploadable: TypeAlias = "NDArray[Any] | str | os.PathLike[str]"
JobData: TypeAlias = (
    "Uploadable | list[NDArray[Any]] | tuple[ArrayLike, ArrayLike] | Dataset | None"
)
Options = ReadOptions | Mapping[str, Any] | None
D = TypeVar("D")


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
            from qrchub import array_files

            runs, lengths = array_files.joined(data)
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
        from qrchub import array_files  # Sending a file needs no NumPy.

        content, name = array_files.of_series(source)
        return self._send(content, filename or name, options)

    def samples(self, samples: "ArrayLike", labels: "ArrayLike | None" = None) -> D:
        from qrchub import array_files

        return self._send(array_files.of_samples(samples, labels), "samples.npz")

    def _as_dataset(self, data: JobData, spec: Mapping[str, Any]) -> Dataset | D:
        assert data is not None
        if isinstance(data, Dataset):
            return data
        if isinstance(data, list):
            return self.series(cast(Any, data))
        if isinstance(data, tuple) and len(data) == 2:
            return self.samples(*data)
        # Images, or a few long rows, would be refused as a series.
        shape = data.shape if spec_documents.is_array(data) and len(_data_forms(spec)) > 1 else ()
        if len(shape) > 2 or (len(shape) == 2 and shape[1] > shape[0]):
            return self.samples(cast(Any, data))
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
