"""Arrays, DataFrames and xarray objects as the files that a server reads."""

import io
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrchub import labelled_arrays
from qrchub.connection import Content
from qrchub.errors import InvalidInput
from qrchub.installation import require_packages
from qrchub_store import npy

FRAME_NAME = "table.parquet"
XARRAY_NAME = "table.nc"


def of_series(source: Any) -> tuple[Content, str]:
    """The content of a file that holds a series or a table, and a name for it."""
    if labelled_arrays.is_labelled(source):
        return labelled_arrays.to_netcdf(source), XARRAY_NAME
    if hasattr(source, "to_frame"):  # A pandas Series.
        source = source.to_frame()
    if hasattr(source, "to_parquet"):  # A DataFrame, which keeps its names and its times.
        return _parquet(source), FRAME_NAME
    array = _numbers(source)
    return lambda: map(bytes, npy.encode(array)), "array.npy"


def of_samples(samples: ArrayLike, labels: ArrayLike | None) -> bytes:
    """The content of a `.npz` file."""
    arrays: dict[str, Any] = {"x": _real_samples(samples)}
    if hasattr(samples, "columns"):  # A DataFrame, whose columns `predict` matches by name.
        arrays["feature_names"] = np.array(list(map(str, samples.columns)))
    if labels is not None:
        given = np.asarray(labels)
        arrays["y"] = given if given.dtype.kind in "biufS" else np.array(given.tolist(), str)
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return archive.getvalue()


def joined(runs: list[Any]) -> tuple[Any, list[int]]:
    """The runs and their lengths. Arrays keep their masks, and tables their names and times."""
    if any(map(labelled_arrays.is_labelled, runs)):
        if not all(map(labelled_arrays.is_labelled, runs)):
            raise InvalidInput("If one run is an xarray object, all must be.")
        return labelled_arrays.joined(runs)
    lengths = [len(run) for run in runs]
    if len({(run.shape[1:], frozenset(getattr(run, "columns", ()))) for run in runs}) > 1:
        raise InvalidInput("The runs must all be (time, channel), with the same channels.")
    if any(isinstance(run, np.ndarray) for run in runs):
        return np.concatenate([_numbers(run) for run in runs]), lengths
    import pandas as pd  # It is slow to import.

    return pd.concat(runs), lengths


def _parquet(frame: Any) -> bytes:
    require_packages("Uploading a DataFrame", "pyarrow")
    try:
        return cast(bytes, frame.rename(columns=str).to_parquet())
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InvalidInput(f"The DataFrame cannot be stored as a table: {error}") from error


def _real_samples(samples: Any) -> NDArray[Any]:
    array = np.asarray(samples)
    # Booleans beside numbers, and pandas' nullable types, give an array of objects.
    if array.dtype == object and hasattr(samples, "to_parquet"):
        for name, dtype in samples.dtypes.items():
            if dtype.kind not in "biuf":
                raise InvalidInput(f"The column {name!r} must hold real numbers, not {dtype}.")
        array = samples.to_numpy(np.float64, na_value=np.nan)
    if array.dtype.kind not in "biuf":
        raise InvalidInput(f"The samples must be real numbers, not {array.dtype}.")
    return array


def _numbers(source: Any) -> NDArray[Any]:
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InvalidInput("The rows must all have the same length.") from error
    if array.dtype.kind not in "biufc":
        raise InvalidInput(f"The array must hold numbers, not {array.dtype}.")
    return np.where(source.mask, np.nan, array) if np.ma.is_masked(source) else array
