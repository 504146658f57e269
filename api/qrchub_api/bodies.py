"""Request bodies. They are read only after the token has been checked."""

import tempfile
from collections.abc import AsyncIterator
from io import BufferedRandom
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool

Model = TypeVar("Model", bound=BaseModel)

MAX_SMALL_BYTES = 2**20
MAX_SPEC_BYTES = 16 * 2**20
MAX_COUNTS_BYTES = 64 * 2**20
MAX_UPLOAD_BYTES = 512 * 2**20


def _refuse_encodings(request: Request) -> None:
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "Send the body as it is, without a Content-Encoding.")


async def _raw_body(request: Request) -> bytes:
    _refuse_encodings(request)
    return await request.body()


async def _body_on_disk(request: Request) -> AsyncIterator[BufferedRandom]:
    _refuse_encodings(request)
    with tempfile.TemporaryFile() as file:
        async for piece in request.stream():
            await run_in_threadpool(file.write, piece)
        file.seek(0)
        yield file


def parse(model: type[Model], body: bytes) -> Model:
    """A small JSON body. An empty one has every field at its default."""
    if len(body) > MAX_SMALL_BYTES:
        raise HTTPException(422, f"The body is over {MAX_SMALL_BYTES >> 20} MiB.")
    try:
        return model.model_validate_json(body or b"{}")
    except ValidationError as error:
        located = [each | {"loc": ("body", *each["loc"])} for each in error.errors()[:10]]
        raise RequestValidationError(located) from None


RawBody = Annotated[bytes, Depends(_raw_body)]
BodyOnDisk = Annotated[BufferedRandom, Depends(_body_on_disk)]
