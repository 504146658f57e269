"""The one entry point for data files."""

from pathlib import PurePath

from qrchub_core.data.formats.choice import format_of, read_as
from qrchub_core.data.formats.isolation import read_isolated
from qrchub_core.data.formats.packing import without_gzip
from qrchub_core.data.options import ReadOptions
from qrchub_core.data.table import Table

_HARMLESS_BYTES = 32 * 2**20


def read_table(content: bytes, filename: str, options: ReadOptions | None = None) -> Table:
    """Read text, `.npy`, `.npz`, `.mat`, Parquet, `.xlsx` or IDX, gzipped or not.

    Raises DataError, with the place, the cause and the fix.
    """
    options = options or ReadOptions()
    unpacked = without_gzip(content)
    kind = format_of(unpacked, PurePath(filename.lower().removesuffix(".gz")).suffix)
    # These readers can crash on a damaged file, or blow a small one up.
    inflated_text = kind == "text" and len(unpacked) > max(len(content), _HARMLESS_BYTES)
    if kind in (".mat", ".parquet", ".xlsx") or inflated_text:
        return read_isolated(kind, unpacked, options, len(content))
    return read_as(kind, unpacked, options)
