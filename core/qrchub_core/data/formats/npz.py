"""NumPy archives of samples and their labels, with or without a test set."""

import io
import re
import zipfile
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.data.formats.npy import parse_npy
from qrchub_core.data.formats.packing import MAX_UNPACKED_BYTES, TOO_LARGE
from qrchub_core.data.formats.samples import label_vector, sample_table
from qrchub_core.data.formats.sheet import listed, quoted
from qrchub_core.data.table import Table
from qrchub_core.errors import DataError

_SAMPLES = re.compile(r"x|data|images?|imgs?|samples|features|inputs?|arr0")
_LABELS = re.compile(r"y|labels?|targets?|class|arr1")
_PART = re.compile(r"train(?:ing)?|test(?:ing)?")
_NAMES = "Name the arrays x and y, or x_train, y_train, x_test and y_test."


def read_npz(content: bytes) -> Table:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise DataError(TOO_LARGE)
            roles, unused = _roles(archive.namelist())
            arrays = {role: _array(archive, name) for role, name in roles.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise DataError("This is no .npz file, or it is damaged. Use numpy.savez.") from error
    table = _joined(arrays)
    if unused:
        table.info.warnings.append(f"These arrays were left out: {_listing(unused)}.")
    return table


def _roles(members: list[str]) -> tuple[dict[str, str], list[str]]:
    """The members that are x, y, x_test and y_test, and the others."""
    roles: dict[str, str] = {}
    for member in members:
        name = re.sub(r"[\W_]", "", member.removesuffix(".npy").lower())
        stem = _PART.sub("", name)
        if _SAMPLES.fullmatch(stem) or _LABELS.fullmatch(stem) or len(members) == 1:
            axis = "y" if _LABELS.fullmatch(stem) and len(members) > 1 else "x"
            role = axis + "_test" * ("test" in name)
            if roles.setdefault(role, member) != member:
                both = _listing([roles[role], member])
                raise DataError(f"The archive has two arrays that could be {role}: {both}.")
    if not roles.keys() & {"x", "y"}:
        roles = {role.removesuffix("_test"): member for role, member in roles.items()}
    if roles.keys() not in ({"x"}, {"x", "y"}, {"x", "y", "x_test", "y_test"}):
        raise DataError(f"The archive holds {_listing(members) or 'nothing'}. {_NAMES}")
    return roles, [member for member in members if member not in roles.values()]


def _listing(members: list[str]) -> str:
    return listed([quoted(member.removesuffix(".npy")) for member in members[:8]], len(members))


def _array(archive: zipfile.ZipFile, member: str) -> NDArray[Any]:
    advice = "Save numbers as floats and labels as text, with astype(float) or astype(str)."
    try:
        return parse_npy(_unpacked(archive, member), "biufUS", advice)
    except DataError as error:
        raise DataError(f"In {_listing([member])}: {error}") from error


def _unpacked(archive: zipfile.ZipFile, member: str) -> bytes:
    """No more than the size that the archive declares, which zipfile ensures only in this way."""
    entry = archive.getinfo(member)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DataError("It is compressed in an unusual way. Use numpy.savez_compressed.")
    with archive.open(entry) as stream:
        return stream.read(entry.file_size)


def _joined(arrays: dict[str, NDArray[Any]]) -> Table:
    if "x_test" not in arrays:
        return sample_table(arrays["x"], arrays.get("y"))
    train, test = (sample_table(arrays[role]).values for role in ("x", "x_test"))
    if train.shape[1] != test.shape[1]:
        sizes = f"{train.shape[1]} numbers, and test samples {test.shape[1]}"
        raise DataError(f"Training samples have {sizes}.")
    labels = [label_vector(arrays["y"], len(train)), label_vector(arrays["y_test"], len(test))]
    return sample_table(np.concatenate([train, test]), np.concatenate(labels), len(test))
