"""Coordinates in the span of a member's features, where that has far fewer dimensions."""

from dataclasses import replace

import numpy as np

from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.readout import Readout


class Span:
    """The directions are orthonormal, so ridge fits and singular values are those of the features.

    Example:
        span = Span(driver)
        [readout] = span.lifted([fit(span.driver)])
    """

    def __init__(self, driver: Driver, wanted: bool = True) -> None:
        self._directions = driver.engine.span(driver.constants) if wanted else None
        self.driver = driver
        """Its features are the coordinates, or the original features if their span is not small."""
        if self._directions is not None:
            engine = driver.engine.with_readout(driver.constants, self._directions)
            assert engine
            self.driver = replace(driver, engine=engine)

    def lifted(self, readouts: list[Readout]) -> list[Readout]:
        """Convert readouts of the coordinates to readouts of the original features."""
        if self._directions is None:
            return readouts
        weights = self._directions @ np.hstack([each.weights for each in readouts])
        parts = zip(np.hsplit(weights, len(readouts)), readouts, strict=True)
        return [Readout(own, each.bias) for own, each in parts]
