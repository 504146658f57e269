"""Compressed files, and how large they may be when unpacked."""

import gzip
import io
import zlib

from qrchub_core.errors import DataError

MAX_UNPACKED_BYTES = 512 * 2**20
TOO_LARGE = f"Unpacked, the file exceeds the limit of {MAX_UNPACKED_BYTES >> 20} MiB. Save a part."


def without_gzip(content: bytes) -> bytes:
    """The content, unpacked if it is gzipped."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"The gzip file is cut short or damaged: {error}.") from error
    if len(unpacked) > MAX_UNPACKED_BYTES:
        raise DataError(TOO_LARGE)
    return unpacked
