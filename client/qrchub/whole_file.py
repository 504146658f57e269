"""Writing a file that is either complete or not there."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

PRIVATE = 0o600


def whole_file(path: Path) -> AbstractContextManager[IO[bytes]]:
    """If writing breaks off, an earlier file of that name stays as it was."""
    is_special = path.is_symlink() or (path.exists() and not path.is_file())  # /dev/stdout, say.
    return path.open("wb") if is_special else drafted(path)


@contextmanager
def drafted(
    path: Path, mode: int = 0o666, publish: Callable[[Path, Path], object] = Path.replace
) -> Iterator[IO[bytes]]:
    """A hidden file beside `path`. Once it is written, `publish` gives it that name."""
    draft = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            yield file
        publish(draft, path)
    finally:
        draft.unlink(missing_ok=True)
