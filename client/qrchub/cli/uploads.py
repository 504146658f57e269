"""Upload a file, and show how it was read."""

from pathlib import Path

import typer

from qrchub.cli.output import facts, table, warn
from qrchub.client import Client
from qrchub_core.data.options import ReadOptions
from qrchub_store.records import Dataset

_MOST_COLUMNS = 8


def upload_for_job(client: Client, file: Path | None, reading: ReadOptions) -> Dataset | None:
    if file is None:
        if reading != ReadOptions():
            raise typer.BadParameter("The options for reading a file need --data.")
        return None
    dataset = client.upload(file, options=reading)
    warn(dataset.warnings)
    return dataset


def report_dataset(dataset: Dataset) -> None:
    flaws, span = dataset.flaws, dataset.time_span
    facts(
        {
            "Dataset": dataset.id,
            "Rows": dataset.rows,
            "Columns": _some(dataset.columns),
            "Signals": _some(dataset.signals),
            "Time column": span and f"{dataset.time_column}, from {span[0]} to {span[1]}",
            "Time step": dataset.dt and f"{dataset.dt:.6g} {dataset.dt_unit or ''}",
            "Missing cells": _counts(flaws.missing_cells),
            "Outliers": _counts(flaws.outliers),
            "Gaps": f"{flaws.gaps:,} ({flaws.absent_rows:,} rows)" if flaws.gaps else None,
            "Time goes back": flaws.restarts or None,
        }
    )
    table(
        dataset.columns[:_MOST_COLUMNS],
        (["NaN" if cell is None else f"{cell:.8g}" for cell in row] for row in dataset.first_rows),
    )
    warn(dataset.warnings)


def _counts(by_column: dict[str, int]) -> str | None:
    return _some([f"{count:,} in {name}" for name, count in by_column.items()])


def _some(items: list[str]) -> str | None:
    more = len(items) - _MOST_COLUMNS
    return ", ".join(items[:_MOST_COLUMNS]) + f" and {more:,} more" * (more > 0) or None
