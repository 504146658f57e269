"""The datasets and finished jobs that a spec may refer to."""

from typing import Protocol

from qrchub_core.data.table import TableInfo
from qrchub_core.specs import Result


class Catalog(Protocol):
    def dataset_info(self, dataset_id: str) -> TableInfo | None:
        """None if the job's owner has no such dataset."""

    def job_result(self, job_id: str) -> Result | None:
        """None unless the job's owner has such a job and it succeeded."""
