"""/v1/datasets"""

import hashlib
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from qrchub_api import documentation
from qrchub_api.auth import Owner
from qrchub_api.bodies import MAX_UPLOAD_BYTES, RawBody
from qrchub_api.routes.paging import DEFAULT_LIMIT, Cursor, Limit
from qrchub_api.service import ThisService
from qrchub_core.data.options import ReadOptions
from qrchub_store import datasets
from qrchub_store.records import Dataset, Page

router = APIRouter(prefix="/datasets", tags=["datasets"], max_body_size=MAX_UPLOAD_BYTES)

Filename = Annotated[str, Field(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f\x7f]*$")]


class UploadQuery(ReadOptions):
    filename: Filename = "upload"


@router.post("", status_code=201, openapi_extra=documentation.FILE_BODY)
def upload_dataset(
    service: ThisService, owner: Owner, body: RawBody, query: Annotated[UploadQuery, Query()]
) -> Dataset:
    """Read the body, of any content type, as a table and store its numbers."""
    from qrchub_core.data.reader import read_table  # pandas would slow every start down.

    options = ReadOptions.model_validate(query.model_dump(exclude={"filename"}))
    table = read_table(body, query.filename, options)
    # Hardware results are reused by this hash, and other options make other data of one file.
    digest = hashlib.sha256(body)
    if options != ReadOptions():
        digest.update(options.model_dump_json(exclude_defaults=True).encode())
    return datasets.add(service.database, owner, table, query.filename, digest.hexdigest())


@router.get("")
def list_datasets(
    service: ThisService, owner: Owner, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[Dataset]:
    return datasets.listing(service.database, owner, limit, cursor)


@router.get("/{dataset_id}")
def get_dataset(service: ThisService, owner: Owner, dataset_id: str) -> Dataset:
    return datasets.detail(service.database, owner, dataset_id)
