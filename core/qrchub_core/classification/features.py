"""The input of the network, stored compactly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from qrchub_core.arrays import Floats, Shorts, Singles
from qrchub_core.classification.memory import QERC_BLOCK_BYTES
from qrchub_core.classification.network_kernels import FEATURE_TILE, round_rows
from qrchub_core.numerics import cores
from qrchub_core.numerics.lanes import aligned
from qrchub_core.numerics.progress import Progress

_CACHED_NUMBERS = 2**16


@dataclass(frozen=True)
class Features:
    """Rows of 16-bit integers, each with its own scale.

    Training reads all rows in every epoch, and memory is its bottleneck. The rounding is at most
    1/65,400 of a row's largest value.
    """

    values: Shorts
    """(rows, width), padded with zeros for the kernels."""
    scales: Singles
    width: int

    @classmethod
    def collect(
        cls,
        compute: Callable[[slice], Singles | Floats],
        rows: int,
        width: int,
        progress: Progress,
        block_rows: int = 1,
        serial: bool = False,
        working_width: int = 0,
    ) -> Self:
        """Compute features block by block, and store them.

        Args:
            compute: Returns (rows, width) for a slice of the rows.
            rows: The number of samples.
            width: The number of features.
            progress: Gets the share of the rows that is done.
            block_rows: The least number of rows for a call of `compute`.
            serial: Whether the blocks must be computed in order, in one thread.
            working_width: The numbers that `compute` holds for a row, if more than `width`.
        """
        spare = -width % FEATURE_TILE
        values = aligned(np.int16, rows, width + spare)
        scales = np.empty(rows, np.float32)
        working_width = max(width, working_width)
        block_rows = max(block_rows, _CACHED_NUMBERS // working_width)

        def fill(part: slice) -> slice:
            block = compute(part)
            padded = np.pad(block, [(0, 0), (0, spare)]) if spare else block
            round_rows(np.ascontiguousarray(padded, np.float32), values[part], scales[part])
            return part

        task_bytes = cores.SERIAL if serial else QERC_BLOCK_BYTES * block_rows * working_width
        for done in cores.stream(fill, cores.spans(rows, block_rows), task_bytes):
            progress(done.stop / rows)
        return cls(values, scales, width)

    def dense(self) -> Singles:
        """Return (rows, width): the numbers that the network reads."""
        return np.asarray(self.values[:, : self.width] * self.scales[:, None])

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.scales.nbytes

    def __len__(self) -> int:
        return len(self.scales)
