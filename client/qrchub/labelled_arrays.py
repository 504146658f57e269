"""xarray's DataArray and Dataset as a job's data. They travel as NetCDF files."""

from typing import Any

from qrchub.errors import InvalidInput
from qrchub.installation import require_packages


def is_labelled(source: object) -> bool:
    return hasattr(source, "to_netcdf")


def to_netcdf(source: Any) -> bytes:
    """The values as they are in memory, with their names, coordinates and units."""
    _require_netcdf()
    dataset = _as_dataset(source).drop_encoding()
    for each in (dataset, *dataset.variables.values()):
        each.attrs = {name: v for name, v in each.attrs.items() if _describes(name, v)}
    try:
        return bytes(dataset.to_netcdf(engine="h5netcdf"))
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InvalidInput(f"The xarray object cannot be written as NetCDF: {error}") from error


def joined(runs: list[Any]) -> tuple[Any, list[int]]:
    """The runs one after another along their time, and their lengths."""
    _require_netcdf()
    import xarray as xr

    from qrchub_core.data.formats.netcdf import time_dimensions

    try:
        datasets = [_as_dataset(run) for run in runs]
        sizes = datasets[0].sizes
        time = next(iter(time_dimensions(datasets[0])), None) or max(sizes, key=sizes.get)
        if any(set(each.data_vars) != set(datasets[0].data_vars) for each in datasets):
            raise ValueError("their variables differ")
        whole = xr.concat(
            datasets, time, data_vars="minimal", coords="minimal", compat="override", join="exact"
        )
        return whole, [each.sizes[time] for each in datasets]
    except (KeyError, ValueError) as error:
        raise InvalidInput(f"The runs must have the same time and channels: {error}") from error


def _require_netcdf() -> None:
    require_packages("Uploading an xarray object", "h5netcdf", "h5py", "pyarrow")


def _as_dataset(source: Any) -> Any:
    if not hasattr(source, "data_vars"):
        source = source.to_dataset(name="data" if source.name is None else source.name)
    return source.rename({name: str(name) for name in source.variables if name != str(name)})


def _describes(name: object, value: object) -> bool:
    """Other attributes may not fit in a file, or no longer hold, such as a dt after slicing."""
    import numpy as np

    from qrchub_core.data.formats.netcdf import MEANING, PACKING

    plain = isinstance(value, str | int | float | np.number) and not isinstance(value, bool)
    return plain and any(each.fullmatch(str(name)) for each in (MEANING, PACKING))
