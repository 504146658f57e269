"""A number of shots, and the random stream that they are drawn from."""

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.backends.multinomial import draw
from qrchub_core.compiled.lane_math import generators
from qrchub_core.compiled.lanes import WIDTH
from qrchub_core.streams import Purpose, stream


class Shots:
    """Each use moves the stream on, so only one thread may have it."""

    def __init__(self, count: int, seed: int, key: int = 0) -> None:
        self.count = count
        self._random = stream(Purpose.SHOTS, seed, key)
        (self._generator,) = self.generators(1)

    def generators(self, count: int) -> Floats:
        """Independent ones, for kernels that draw by themselves."""
        return generators(self._random, count)

    def sample(self, rows: Floats) -> None:
        """Replace each row of probabilities by frequencies."""
        outcomes = rows.shape[1]
        if rows.dtype == np.float64 and rows.flags.c_contiguous and not outcomes % WIDTH:
            draw(rows, self.count, self._generator)
            return
        padded = np.zeros((len(rows), outcomes + -outcomes % WIDTH))
        padded[:, :outcomes] = rows
        draw(padded, self.count, self._generator)
        rows[:] = padded[:, :outcomes]
