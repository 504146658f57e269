"""Choose the training and test samples of a `qerc` job."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Ints
from qrchub_core.classification.columns import SampleColumns, label_upload_column
from qrchub_core.classification.data_spec import LabelledData, SampleSource
from qrchub_core.classification.samples import Labelling, feature_values, labelling, stratified_draw
from qrchub_core.classification.splitting import duplicate_groups, grouped_draw
from qrchub_core.data.builtin import BUILT_IN
from qrchub_core.data.catalog import Datasets
from qrchub_core.data.class_labels import Label
from qrchub_core.data.table import Table
from qrchub_core.errors import DataError, SpecError
from qrchub_core.numerics.streams import Purpose, stream
from qrchub_core.reporting.wording import counted

_Load = Callable[[str], Table]


class Selection(NamedTuple):
    table: Table

    classes: list[Label]
    counts: Ints
    training: NDArray[Any]
    testing: NDArray[Any]
    labels: Ints
    train_rows: Ints
    test_rows: Ints
    groups: Ints
    """A number for each training and then each test sample. Copies of a sample share it."""


def select_samples(
    data: LabelledData,
    table: Table,
    columns: SampleColumns,
    test_columns: SampleColumns,
    load: _Load,
    datasets: Datasets,
) -> Selection:
    """Split the labelled samples into a training set and a test set.

    Raises DataError, or SpecError if the spec's classes or sizes do not suit the samples.
    """

    values, given = _labelled(data, table, columns, load, datasets)
    classes = _chosen(data, given.classes)
    labels, random = given.within(classes), stream(Purpose.SPLIT, data.split_seed)
    rows, first_test = np.flatnonzero(labels >= 0), len(labels) - table.info.test_rows
    groups = _groups(data, values)
    test_values, test_labels, test_groups = values, labels, groups
    if data.test is not None:
        test_values, test_labels = _own_test_set(data, test_columns, classes, load, datasets)
        test_groups = _groups(data, test_values)
        train, test = rows[rows < first_test], np.flatnonzero(test_labels >= 0)
    elif table.info.test_rows:
        train, test = rows[rows < first_test], rows[rows >= first_test]
    else:
        test = grouped_draw(labels, groups, rows, data.test_fraction * len(rows), random)
        train = np.setdiff1d(rows, test, assume_unique=True)
    if data.train_samples and data.train_samples < len(train):
        surplus = stratified_draw(labels, train, len(train) - data.train_samples, random)
        train = np.setdiff1d(train, surplus, assume_unique=True)
    counts = np.bincount(labels[train], minlength=len(classes))
    if np.count_nonzero(counts) < 2 or not len(test):
        message = (
            f"That gives {counted(len(train), 'training sample')} of "
            f"{counted(int(np.count_nonzero(counts)), 'class', 'classes')}, and "
            f"{counted(len(test), 'test sample')}. "
            "Give two or more classes, with several samples each."
        )
        raise SpecError.at(data.size_field, message) if data.size_field else DataError(message)
    ordered = np.concatenate([labels[train], test_labels[test]])
    groups = np.concatenate([groups[train], test_groups[test]])
    training, testing = _rows(values, train), _rows(test_values, test)
    return Selection(table, classes, counts, training, testing, ordered, train, test, groups)


def _rows(values: NDArray[Any], rows: Ints) -> NDArray[Any]:
    """Select rows, without a copy if they are consecutive."""
    if (np.diff(rows) == 1).all():
        return np.ascontiguousarray(values[rows[0] : rows[-1] + 1])
    return values[rows]


def _groups(data: LabelledData, values: NDArray[Any]) -> Ints:
    # The built-in datasets keep their standard splits.
    grouped = data.group_duplicates and data.dataset not in BUILT_IN
    return duplicate_groups(values) if grouped else np.arange(len(values))


def _labelled(
    source: SampleSource, table: Table, layout: SampleColumns, load: _Load, datasets: Datasets
) -> tuple[NDArray[Any], Labelling]:
    values = feature_values(table, layout.features)
    if source.label_dataset is None:
        assert layout.label is not None
        return values, labelling(table, layout.label)
    column = label_upload_column(source, len(values), datasets, "data.labels")
    return values, labelling(load(source.label_dataset), column)


def _own_test_set(
    data: LabelledData, layout: SampleColumns, classes: list[Label], load: _Load, datasets: Datasets
) -> tuple[NDArray[Any], Ints]:
    assert data.test is not None
    table = data.test.table(load)
    values, given = _labelled(data.test, table, layout, load, datasets)
    labels = given.within(classes)
    if data.classes is None and labels.min() < 0:
        unknown = given.classes[given.indices[labels.argmin()]]
        message = f"The test set has the class {unknown!r}, and the training set does not."
        raise DataError(f"{message} Correct it, or choose data.classes.")
    if table.info.test_rows:
        labels[: -table.info.test_rows] = -1
    return values, labels


def _chosen(data: LabelledData, present: list[Label]) -> list[Label]:
    by_text = {str(label): label for label in present}
    wanted = list(dict.fromkeys(map(str, data.classes or present)))
    if absent := [label for label in wanted if label not in by_text]:
        listing = ", ".join(list(by_text)[:20])
        message = f"There is no class {absent[0]!r}. The classes are {listing}."
        raise SpecError.at("data.classes", message)
    return [by_text[label] for label in wanted]
