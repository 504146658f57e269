"""Request bodies. They are read only after the token has been checked."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request

MAX_SPEC_BYTES = 16 * 2**20
MAX_COUNTS_BYTES = 64 * 2**20
MAX_UPLOAD_BYTES = 512 * 2**20


async def _raw_body(request: Request) -> bytes:
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "Send the body as it is, without a Content-Encoding.")
    return await request.body()


RawBody = Annotated[bytes, Depends(_raw_body)]
