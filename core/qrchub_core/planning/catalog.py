"""The datasets and finished jobs that a spec may refer to."""

from collections.abc import Mapping
from typing import Protocol

from qrchub_core.data.table import TableInfo
from qrchub_core.specs import Result


class Catalog(Protocol):
    def dataset_info(self, dataset_id: str) -> TableInfo | None:
        """None if the job's owner has no such dataset."""

    def job_result(self, job_id: str) -> Result | None:
        """None unless the job's owner has such a job and it succeeded."""

    def measured(self, job_id: str) -> Mapping[str, int]:
        """The keys of the remote jobs whose counts a job holds, each with its circuits."""
