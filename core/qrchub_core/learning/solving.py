"""Solve for a given ridge, by the fastest method that is accurate enough."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise, starmap
from typing import Self

import numpy as np
from numpy.linalg import LinAlgError

from qrchub_core.data.embedding import memo_key
from qrchub_core.learning.blocks import Block
from qrchub_core.learning.factoring import NARROW
from qrchub_core.learning.gram import Gram, is_precise, sample_rows
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.training_data import FeatureRows
from qrchub_core.numerics.progress import Progress
from qrchub_core.reservoirs.readout import Readout


class _Summaries(list[Gram | Factor]):
    """The summaries of the rows up to the end of each of several parts."""

    @classmethod
    def of(cls, summary: Gram | Factor, parts: list[Iterator[Block]]) -> Self:
        return cls([summary := summary.extended(blocks) for blocks in parts])

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self)


def solve(rows: FeatureRows, ridge: float, stops: list[int], progress: Progress) -> list[Readout]:
    """Return a readout for the rows before each stop, from one pass.

    Args:
        rows: A pass at its start, which is not advanced.
        ridge: The ridge for all rows. It is divided by the stride of the pass.
        stops: Ascending rows of the training set.
        progress: Receives the fraction that is done.

    Example:
        earlier, whole = solve(FeatureRows(driver, data, data.inputs), 1e-9, [800, 999], Progress())
    """
    driver, ridge = rows.driver, ridge / rows.stride
    count = int(np.searchsorted(rows.indices, stops[0]))
    reservoir = (driver.engine.key, driver.member, driver.constants, driver.leak)
    key = (*reservoir, *memo_key(rows.drive), *memo_key(rows.data.targets), rows.indices, *stops)

    def parts() -> list[Iterator[Block]]:
        shares = pairwise(np.divide([0, *stops], stops[-1]))
        return list(map(rows.copy().blocks, stops, starmap(progress.part, shares)))

    def by(empty: Gram | Factor, name: Hashable, blocks: list[Iterator[Block]]) -> list[Readout]:
        summaries = driver.memo.get(partial(_Summaries.of, empty, blocks), name, *key)
        return [each.solve(ridge) for each in summaries]

    begun = parts()
    features, targets = first = next(begun[0])
    begun[0], origin = chain([first], begun[0]), features.mean(axis=0)
    if is_precise(features, count, ridge):
        with suppress(LinAlgError):  # Later rows may vary far more than the first ones.
            return by(Gram.plain(features, targets.shape[1]), "plain", begun)
        begun = parts()
    if ridge and NARROW < driver.features <= 2 * count:
        with suppress(LinAlgError):
            empty = prepared_gram(rows, ridge)
            return by(empty, ("preconditioned", len(empty.leading)), parts())
    return by(Factor.empty(origin), "factor", begun)


def prepared_gram(rows: FeatureRows, ridge: float | None) -> Gram:
    """Return `Gram.prepared` for a pass that is at its start."""
    return Gram.prepared(rows.sample(sample_rows(rows.driver.features)), len(rows.indices), ridge)
