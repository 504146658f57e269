"""What tables are made from."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from qrchub_core.exports.tidy import Tidy

Makers: TypeAlias = dict[str, Callable[[], Tidy]]
"""Tables by name. Listing them loads no array."""


@dataclass(frozen=True)
class Arrays:
    """A job's arrays, wherever they are kept."""

    names: Collection[str]
    load: Callable[[str], NDArray[Any]]

    def tables(self, **makers: tuple[str, Callable[[NDArray[Any]], Tidy]]) -> Makers:
        """Each is an array's name, and how to tidy it. An absent array gives no table."""

        def later(array: str, tidy: Callable[[NDArray[Any]], Tidy]) -> Callable[[], Tidy]:
            return lambda: tidy(self.load(array))

        return {name: later(*maker) for name, maker in makers.items() if maker[0] in self.names}


NO_ARRAYS = Arrays((), dict[str, NDArray[Any]]().__getitem__)
