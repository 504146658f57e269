"""Writing a file that is either complete or not there."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """If writing breaks off, an earlier file of that name stays as it was."""
    if path.is_symlink() or (path.exists() and not path.is_file()):  # Such as /dev/stdout.
        with path.open("wb") as file:
            yield file
        return
    draft = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
