"""The one entry point for data files."""

from pathlib import PurePath

from qrchub_core.data.formats.describe import describe
from qrchub_core.data.formats.npy import read_npy
from qrchub_core.data.formats.text import read_text
from qrchub_core.data.table import Table
from qrchub_core.errors import DataError

_NOT_READ = {
    ".mat": "MATLAB files",
    ".npz": "NumPy archives",
    ".parquet": "Parquet files",
    ".json": "JSON files",
    ".jsonl": "JSON files",
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "Spreadsheets"),
    **dict.fromkeys([".h5", ".hdf5", ".nc"], "HDF5 and NetCDF files"),
    **dict.fromkeys([".gz", ".zip", ".bz2", ".xz", ".zst"], "Compressed files"),
    **dict.fromkeys([".pkl", ".pickle"], "Pickles"),
}


def read_table(content: bytes, filename: str) -> Table:
    """Read a `.npy` array or delimited text. Raises DataError with the cause and the fix."""
    suffix = PurePath(filename).suffix.lower()
    if suffix in _NOT_READ:
        raise DataError(
            f"{_NOT_READ[suffix]} ({suffix}) are not read. "
            "Save the table as plain CSV, or as one .npy array of shape (time, channel)."
        )
    read = read_npy if suffix == ".npy" or content.startswith(b"\x93NUMPY") else read_text
    return describe(read(content))
