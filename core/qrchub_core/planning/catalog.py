"""The datasets and finished jobs that a spec may refer to."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Protocol

from qrchub_core.data.series import Series
from qrchub_core.data.table import Table, TableInfo
from qrchub_core.specs import Result
from qrchub_core.specs.labelled import LabelledData


class Catalog(Protocol):
    def dataset_info(self, dataset_id: str) -> TableInfo | None:
        """None if the job's owner has no such dataset."""

    def dataset(self, dataset_id: str) -> Table:
        """A dataset that `dataset_info` knows."""

    def sample_count(self, data: LabelledData) -> int:
        """The samples that a qerc job takes. This reads the labels, so it is slow."""

    def job_result(self, job_id: str) -> Result | None:
        """None unless the job's owner has such a job and it succeeded."""

    def measured(self, job_id: str) -> Mapping[str, int]:
        """The keys of the remote jobs whose counts a job holds, each with its circuits."""


class Remembered:
    """Asks the catalog once for what thousands of points refer to."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._counts = catalog, dict[str, int]()
        self._latest: tuple[object, Series] | None = None
        self.dataset_info = cache(lambda name: catalog.dataset_info(name))
        self.job_result = cache(lambda name: catalog.job_result(name))
        self.measured = cache(lambda name: catalog.measured(name))

    def dataset(self, dataset_id: str) -> Table:
        return self._catalog.dataset(dataset_id)

    def series(self, key: object, load: Callable[[], Series]) -> Series:
        """Only the latest is kept, since each can be large."""
        if self._latest is None or self._latest[0] != key:
            self._latest = key, load()
        return self._latest[1]

    def sample_count(self, data: LabelledData) -> int:
        if (name := data.model_dump_json()) not in self._counts:
            self._counts[name] = self._catalog.sample_count(data)
        return self._counts[name]
