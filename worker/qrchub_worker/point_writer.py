"""Storing a sweep's points in batches while they are gathered."""

from collections.abc import Iterable
from contextlib import suppress

from qrchub_core.errors import ScienceError
from qrchub_core.runs.points import Point, in_position_order
from qrchub_store import attempts, documents, point_documents
from qrchub_store.attempts import Claim
from qrchub_store.database import UNAVAILABLE, Database, DiskFull
from qrchub_store.documents import LARGE_BYTES
from qrchub_store.point_documents import IS_POINT, Manifest, StoredPoints, point_role


class PointWriter:
    """What it writes is neither read nor charged unless the attempt succeeds."""

    def __init__(self, database: Database, claim: Claim) -> None:
        self._database, self._claim = database, claim
        self._written_bytes = 0

    def store(self, numbered: Iterable[tuple[int, Point]]) -> Iterable[Point]:
        """Points that all fit into the first batch stay in memory, and are stored in the result."""
        held: list[tuple[int, Point]] = []
        batch: dict[documents.Role, str] = {}
        count = size = largest = 0
        for position, point in numbered:
            text = batch[point_role(position)] = point.model_dump_json()
            count, size, largest = count + 1, size + len(text), max(largest, len(text))
            held.append((position, point))
            if size - self._written_bytes >= LARGE_BYTES:
                self._write(batch)
                held, batch = [], {}
        if not self._written_bytes:
            return in_position_order(held)
        if batch:
            self._write(batch)
        manifest = Manifest(count=count, total_bytes=size, largest_bytes=largest)
        return StoredPoints(self._database, self._claim.job_id, manifest)

    def _write(self, batch: dict[documents.Role, str]) -> None:
        database, claim = self._database, self._claim
        size = sum(map(len, batch.values()))
        try:
            database.check_space(size)
            with attempts.fenced(database, claim) as (transaction, _):
                if not self._written_bytes:  # An interrupted attempt may have left some.
                    point_documents.delete(transaction, claim.job_id, IS_POINT)
                documents.add(transaction, claim.owner, claim.job_id, batch)
        except DiskFull as fault:
            # Other writes need the space now. If this fails too, the job's end frees it.
            with suppress(*UNAVAILABLE), attempts.fenced(database, claim) as (transaction, _):
                point_documents.delete(transaction, claim.job_id, IS_POINT)
            raise ScienceError(str(fault)) from None
        self._written_bytes += size
