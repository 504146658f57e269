"""/v1/datasets"""

import hashlib
from typing import Annotated

from fastapi import APIRouter, Query

from qrchub_api import documentation
from qrchub_api.auth import Owner
from qrchub_api.bodies import MAX_UPLOAD_BYTES, RawBody
from qrchub_api.routes.paging import DEFAULT_LIMIT, Cursor, Limit
from qrchub_api.service import ThisService
from qrchub_store import datasets
from qrchub_store.records import Dataset, Page

router = APIRouter(prefix="/datasets", tags=["datasets"], max_body_size=MAX_UPLOAD_BYTES)

Filename = Annotated[str, Query(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f\x7f]*$")]


@router.post("", status_code=201, openapi_extra=documentation.FILE_BODY)
def upload_dataset(
    service: ThisService, owner: Owner, body: RawBody, filename: Filename = "upload"
) -> Dataset:
    """Read the body, of any content type, as a table and store its numbers."""
    from qrchub_core.data.reader import read_table  # pandas would slow every start down.

    table = read_table(body, filename)
    return datasets.add(service.database, owner, table, filename, hashlib.sha256(body).hexdigest())


@router.get("")
def list_datasets(
    service: ThisService, owner: Owner, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[Dataset]:
    return datasets.listing(service.database, owner, limit, cursor)


@router.get("/{dataset_id}")
def get_dataset(service: ThisService, owner: Owner, dataset_id: str) -> Dataset:
    return datasets.detail(service.database, owner, dataset_id)
