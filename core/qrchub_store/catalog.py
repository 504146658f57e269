"""What one member's specs may refer to."""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import NDArray

from qrchub_core.data.table import Table, TableInfo
from qrchub_core.runs.kind import KINDS, Result
from qrchub_store import access, arrays, datasets, inputs, large_results, remote
from qrchub_store.database import Database
from qrchub_store.errors import NotFound
from qrchub_store.records import State
from qrchub_store.tables import ADMINISTRATOR

T = TypeVar("T")


class StoredCatalog:
    """`admitted` is a job's id. That job's inputs stay readable, even if no longer shared."""

    def __init__(self, database: Database, member: str, admitted: str | None = None) -> None:
        self._database, self._member, self._admitted = database, member, admitted
        self.used = inputs.Inputs()

    def dataset_info(self, dataset_id: str) -> TableInfo | None:
        return self._look_up(datasets.detail, dataset_id, self.used.datasets)

    def dataset(self, dataset_id: str) -> Table:
        return datasets.load(self._database, self._reader(dataset_id), dataset_id)

    def job_result(self, job_id: str) -> Result | None:
        return self._look_up(result_of, job_id, self.used.jobs)

    def job_array(self, job_id: str, name: str) -> NDArray[Any]:
        with self._database.read() as connection:
            access.visible_job(connection, self._reader(job_id), job_id)
        return arrays.find(self._database, job_id, name).load(self._database)

    def measured(self, job_id: str) -> dict[str, int]:
        return {key: row.circuits for key, row in self.reusable(job_id).items()}

    def with_counts(self, job_id: str) -> dict[str, remote.RemoteRow]:
        return self._look_up(remote.with_counts, job_id, self.used.jobs) or {}

    def reusable(self, job_id: str) -> dict[str, remote.RemoteRow]:
        """The job's counts, and those of the jobs that it reused but may not have copied yet."""
        found: dict[str, remote.RemoteRow] = {}
        lineage = [job_id]
        for each in lineage:
            found = self.with_counts(each) | found
            if each in self.used.jobs:  # Otherwise this member may not see it.
                with self._database.read() as connection:
                    lineage += [s for s in inputs.source_jobs(connection, each) if s not in lineage]
        return found

    def _look_up(
        self, find: Callable[[Database, str, str], T], input_id: str, used: set[str]
    ) -> T | None:
        try:
            found = find(self._database, self._reader(input_id), input_id)
        except NotFound:
            return None
        used.add(input_id)
        return found

    def _reader(self, input_id: str) -> str:
        if self._admitted:
            with self._database.read() as connection:
                if inputs.includes(connection, self._admitted, input_id):
                    return ADMINISTRATOR
        return self._member


def result_of(database: Database, member: str, job_id: str) -> Result:
    with database.read() as connection:
        job = access.visible_job(connection, member, job_id)
        if job.state != State.SUCCEEDED:
            raise NotFound(f"Job {job_id!r} has not succeeded, so it has nothing to export.")
    return large_results.parsed(database, job_id, KINDS[job.kind])
