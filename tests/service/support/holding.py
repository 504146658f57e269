"""Keeping a sweep under way, however quick its points are."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from qrchub_store import scheduling


@contextmanager
def held_after_one_unit() -> Iterator[None]:
    """The one slot of this process's worker takes no work once it has had a unit of a sweep."""
    claim_next, has_had_one = scheduling.claim_next, False

    def claim(*arguments):
        nonlocal has_had_one
        claimed = None if has_had_one else claim_next(*arguments)
        has_had_one |= bool(claimed and claimed.parent_id)
        return claimed

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduling, "claim_next", claim)
        yield
