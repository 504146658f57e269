"""What one owner's specs may refer to."""

from qrchub_core.data.table import Table, TableInfo
from qrchub_core.specs import RESULTS, Result
from qrchub_core.specs.labelled import LabelledData
from qrchub_store import datasets, documents, remote, views
from qrchub_store.database import Database
from qrchub_store.errors import NotFound
from qrchub_store.records import State


class StoredCatalog:
    def __init__(self, database: Database, owner: str) -> None:
        self._database = database
        self._owner = owner

    def dataset_info(self, dataset_id: str) -> TableInfo | None:
        try:
            return datasets.detail(self._database, self._owner, dataset_id)
        except NotFound:
            return None

    def dataset(self, dataset_id: str) -> Table:
        return datasets.load(self._database, self._owner, dataset_id)

    def sample_count(self, data: LabelledData) -> int:
        from qrchub_core.runs.samples import sample_count  # SciPy would slow every start down.

        return sample_count(data, self)

    def job_result(self, job_id: str) -> Result | None:
        with self._database.read() as connection:
            try:
                job = views.find(connection, self._owner, job_id)
            except NotFound:
                return None
            if job.state != State.SUCCEEDED:
                return None
            json = documents.read(connection, job_id, "result")
        return RESULTS[job.kind].model_validate_json(json)

    def measured(self, job_id: str) -> dict[str, int]:
        done = remote.answered(self._database, self._owner, job_id)
        return {key: row.circuits for key, row in done.items()}
