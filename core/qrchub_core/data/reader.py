"""The one entry point for data files."""

from pathlib import PurePath

from qrchub_core.data.formats.describe import describe
from qrchub_core.data.formats.idx import is_idx, read_idx
from qrchub_core.data.formats.npy import read_matrix, read_npy
from qrchub_core.data.formats.npz import read_npz
from qrchub_core.data.formats.packing import without_gzip
from qrchub_core.data.formats.samples import sample_table
from qrchub_core.data.formats.text import read_text
from qrchub_core.data.table import Table
from qrchub_core.errors import DataError

_NOT_READ = {
    ".mat": "MATLAB files",
    ".parquet": "Parquet files",
    ".json": "JSON files",
    ".jsonl": "JSON files",
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "Spreadsheets"),
    **dict.fromkeys([".h5", ".hdf5", ".nc"], "HDF5 and NetCDF files"),
    **dict.fromkeys([".zip", ".bz2", ".xz", ".zst"], "Compressed files"),
    **dict.fromkeys([".pkl", ".pickle"], "Pickles"),
}


def read_table(content: bytes, filename: str) -> Table:
    """Read delimited text, `.npy`, `.npz` or IDX, gzipped or not. Raises DataError with the fix."""
    suffix = PurePath(filename.lower().removesuffix(".gz")).suffix
    if suffix in _NOT_READ:
        raise DataError(
            f"{_NOT_READ[suffix]} ({suffix}) are not read. "
            "Save the table as plain CSV, or as one .npy array of shape (time, channel)."
        )
    content = without_gzip(content)
    if suffix == ".npz" or content.startswith(b"PK\x03\x04"):
        return read_npz(content)
    if is_idx(content):
        return sample_table(read_idx(content))
    if suffix == ".npy" or content.startswith(b"\x93NUMPY"):
        return read_matrix(content) or describe(read_npy(content))
    return describe(read_text(content))
