"""Delimited text."""

import io
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from qrchub_core.arrays import Floats
from qrchub_core.data.formats.dates import CLOCK, DATE, to_days
from qrchub_core.data.formats.labels import coded
from qrchub_core.data.formats.layout import Layout, find_layout
from qrchub_core.data.formats.lines import (
    SPACES,
    Lines,
    delimited,
    is_comment,
    open_quote,
    read_lines,
    split,
)
from qrchub_core.data.formats.numerals import MISSING, decimal_mark, is_number, to_floats
from qrchub_core.data.formats.sheet import Column, Kind, Sheet, check_shape, listed, quoted
from qrchub_core.errors import DataError


def read_text(content: bytes) -> Sheet:
    lines = read_lines(content)
    layout = find_layout(lines)
    texts, numbers = lines.texts[layout.start :], lines.numbers[layout.start :]
    check_shape(len(texts), layout.width)
    _check_rows(texts, numbers, layout)

    warnings = [layout.header.warning] if layout.header.warning else []
    raw, mark = _read_cells(texts, numbers, layout, warnings)
    columns = []
    for position, cells in enumerate(raw):
        given = layout.header.names[position] if layout.header.names else ""
        # pandas leaves its index unnamed, and calls it this when it reads the file back.
        name = given or ("Unnamed: 0" if layout.header.names and not position else str(position))
        kind, values = _convert(cells, numbers, mark) if isinstance(cells, list) else (None, cells)
        if isinstance(cells, list) and (warning := _unread(name, cells, numbers, values, kind)):
            if kind is None and (labels := coded(cells)):
                warnings.append(f"{warning.removesuffix('.')} of the signals. It can give classes.")
                columns.append(Column(name, labels.codes.astype(np.float64), "label", labels))
                continue
            warnings.append(warning)
            if kind is None:
                continue
        columns.append(Column(name, values, kind or "number"))
    return Sheet(columns, numbers, warnings, _empty_rows(lines, numbers, layout))


def _check_rows(texts: list[str], numbers: list[int], layout: Layout) -> None:
    """pandas would pad a short row, which may shift its values into the wrong columns."""
    separator, width = layout.separator, layout.width
    rows, delimiter = delimited(texts, separator)
    for row, text, line in zip(rows, texts, numbers, strict=True):
        # Counting is much faster than the csv module, and the same where nothing is quoted.
        parts = row.split(delimiter)
        if '"' in text:
            if text.count('"') % 2:
                raise DataError(open_quote(text, line))
        elif width == len(parts) - (parts.count("") if separator == SPACES else 0):
            continue
        (cells,) = split([text], separator)
        if len(cells) < width or any(cells[width:]):
            raise DataError(
                f"Line {line} ({quoted(text)}) has {len(cells)} cells, but the table has {width} "
                "columns. Write NaN for a missing value, or start the line with # to skip it."
            )


def _read_cells(
    texts: list[str], numbers: list[int], layout: Layout, warnings: list[str]
) -> tuple[list[Floats | list[str]], str]:
    """Each column, as floats if pandas can convert it and else as text; and the decimal mark."""
    step = max(1, len(texts) // 100)
    sample = list(split(texts[::step], layout.separator))
    numeric = [i for i in range(layout.width) if _kind([row[i] for row in sample]) == "number"]
    seen = [(n, row[i]) for n, row in zip(numbers[::step], sample, strict=True) for i in numeric]
    try:
        doubts: list[str] = []
        mark = decimal_mark(seen, layout.separator, doubts)
        plain = [] if doubts else numeric
    except DataError:
        mark, plain = ".", []  # The rows outside the sample may settle it.

    try:
        raw = _parse(texts, layout, plain, mark)
    except ValueError as error:
        line = next((n for n, text in zip(numbers, texts, strict=True) if '"' in text), numbers[0])
        raise DataError(
            f"The cells cannot be told apart from line {line} on. Remove the stray quotes."
        ) from error
    unconverted = [raw[i] for i in numeric if isinstance(raw[i], list)]
    every = chain(seen, *(zip(numbers, cells, strict=True) for cells in unconverted))
    return raw, decimal_mark(every, layout.separator, warnings)


def _parse(texts: list[str], layout: Layout, numeric: list[int], mark: str) -> list[Any]:
    rows, delimiter = delimited(texts, layout.separator)
    body = "\n".join(rows).encode()

    # Since pandas 3.1 the float converter rounds correctly, so values come back bit for bit.
    def read(types: dict[int, Any]) -> pd.DataFrame:
        missing: dict[Any, list[str]] = {
            i: list(MISSING) for i in numeric if types.get(i) is not object
        }
        return pd.read_csv(
            io.BytesIO(body),
            sep=delimiter,
            names=range(layout.width),
            usecols=range(layout.width),
            index_col=False,
            dtype=types,
            na_values=missing,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            decimal=mark,
            low_memory=False,
        )

    as_text = {i: object for i in range(layout.width) if i not in numeric}
    try:
        frame = read(dict.fromkeys(numeric, np.float64) | as_text)
    except ValueError:
        # Only the columns with an odd cell take the slow way through text.
        inferred = read(as_text).dtypes
        frame = read({i: np.float64 if d.kind in "fiu" else object for i, d in enumerate(inferred)})
    if len(frame) != len(texts):
        raise ValueError("a quoted cell runs over several lines")
    return [
        cells.to_numpy() if cells.dtype == np.float64 else list(map(str.strip, cells.tolist()))
        for _, cells in frame.items()
    ]


def _examples(cells: Sequence[str], count: int) -> list[str]:
    filled = [cell for cell in cells if cell not in MISSING]
    return filled[:: max(1, len(filled) // count)]


def _kind(cells: Sequence[str]) -> Kind | None:
    """What at least half of the filled cells are. None stands for text."""
    sample = _examples(cells, 200)
    if 2 * sum(map(is_number, sample)) >= len(sample):
        return "number"
    if 2 * sum(1 for cell in sample if DATE.fullmatch(cell)) >= len(sample):
        return "date"
    return (
        "clock" if 2 * sum(1 for cell in sample if CLOCK.fullmatch(cell)) >= len(sample) else None
    )


def _convert(cells: list[str], numbers: list[int], mark: str) -> tuple[Kind | None, Floats]:
    kind = _kind(cells)
    if kind == "number":
        return kind, to_floats(cells, mark)
    values = to_days(cells, numbers, _examples(cells, 3)) if kind else np.full(len(cells), np.nan)
    return None if np.isnan(values).all() else kind, values


def _unread(
    name: str, cells: list[str], numbers: list[int], values: Floats, kind: Kind | None
) -> str | None:
    """A warning about the cells that hold something but gave no value."""
    rows = [row for row in np.flatnonzero(np.isnan(values)).tolist() if cells[row] not in MISSING]
    if not rows:
        return None
    shown = [f"{quoted(cells[row])} on line {numbers[row]}" for row in rows[:5]]
    if kind is None:
        return f"Column {quoted(name)} holds text, such as {shown[0]}, and was left out."
    return (
        f"Column {quoted(name)} has cells that are not a {'number' if kind == 'number' else 'time'}"
        f" and count as missing: {listed(shown, len(rows))}. Correct them to use the column."
    )


def _empty_rows(lines: Lines, numbers: list[int], layout: Layout) -> list[int]:
    """A row whose every cell is missing looks just like an empty row."""
    return [
        line
        for line, text in lines.skipped.items()
        if numbers[0] < line < numbers[-1]
        and not is_comment(text)
        and (layout.width == 1 or text.strip(" "))
    ]
