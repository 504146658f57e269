"""MATLAB's .mat files, up to version 7."""

import io
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.data.formats.sheet import MAX_CELLS, Sheet, quoted
from qrchub_core.data.formats.variables import sheet_of_variables
from qrchub_core.data.options import ReadOptions
from qrchub_core.errors import DataError

_SAVE = "Save numeric arrays, or structs of them, with save(name, ..., '-v7')."


def read_mat(content: bytes, options: ReadOptions) -> Sheet:
    from scipy.io import loadmat, whosmat

    wanted = {name.partition(".")[0] for name in options.variables}
    try:
        shapes = {name: shape for name, shape, _ in whosmat(io.BytesIO(content))}
    except NotImplementedError as error:
        raise DataError(f"MATLAB 7.3 files are HDF5, which is not read. {_SAVE}") from error
    # SciPy has no one error for a bad file, and cannot list objects such as tables.
    except Exception as error:
        raise DataError(
            f"This .mat file is damaged, or holds objects such as tables. {_SAVE}"
        ) from error
    names = [name for name in shapes if name in wanted] or list(shapes)
    if sum(math.prod(shapes[name]) for name in names) > MAX_CELLS:
        largest = max(names, key=lambda name: math.prod(shapes[name]))
        raise DataError(
            f"The file has over {MAX_CELLS:,} numbers; {quoted(largest)} has shape "
            f"{shapes[largest]}. Choose with the option variables, or save a part."
        )
    found = loadmat(io.BytesIO(content), variable_names=names, simplify_cells=True)
    return sheet_of_variables(dict(_arrays({name: found[name] for name in names})), options)


def _arrays(fields: Mapping[Any, Any], path: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays in nested structs, by names such as run.voltage, or runs.2.voltage."""
    for field, value in fields.items():
        if isinstance(value, list):
            value = dict(enumerate(value, 1))
        if isinstance(value, dict):
            yield from _arrays(value, f"{path}{field}.")
        else:
            yield f"{path}{field}", np.asarray(value)
