"""Load, split and compress the labelled samples of a `qerc` job."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Floats, Ints
from qrchub_core.data.builtin import BUILT_IN, countable_built_in, load_built_in
from qrchub_core.data.table import Table
from qrchub_core.errors import DataError
from qrchub_core.planning import labelled
from qrchub_core.planning.catalog import Catalog
from qrchub_core.planning.labelled import Layout
from qrchub_core.qerc.components import Components
from qrchub_core.qerc.samples import (
    Labelling,
    feature_values,
    fingerprint,
    labelling,
    stratified_draw,
)
from qrchub_core.specs.labelled import Label, LabelledData, SampleSource
from qrchub_core.specs.qerc import Encoding
from qrchub_core.streams import Purpose, stream
from qrchub_core.summaries.wording import matched_by_position

_FEW_SAMPLES = 5

_Load = Callable[[str], Table]


@dataclass(frozen=True)
class Prepared:
    """The training samples, then the test samples."""

    layout: Layout
    classes: list[Label]
    labels: Ints
    train_samples: int
    test_rows: Ints
    """Where the test samples are in their dataset."""
    components: Components
    scaled: Floats
    sha256: str
    warnings: list[str]

    @property
    def nbytes(self) -> int:
        return self.scaled.nbytes + self.labels.nbytes + self.components.axes.nbytes


def sample_source(dataset: str, context: Catalog, built_in: _Load = load_built_in) -> Table:
    return built_in(dataset) if dataset in BUILT_IN else context.dataset(dataset)


class _Selection(NamedTuple):
    table: Table
    layout: Layout
    classes: list[Label]
    counts: Ints
    training: NDArray[Any]
    testing: NDArray[Any]
    labels: Ints
    test_rows: Ints


def sample_count(data: LabelledData, context: Catalog) -> int:
    """Training and test samples together."""
    return len(_select(data, context, countable_built_in).labels)


def _select(data: LabelledData, context: Catalog, built_in: _Load = load_built_in) -> _Selection:
    table = sample_source(data.dataset, context, built_in)
    layout = labelled.training_layout(data, table.info)
    values, given = _labelled(data, table, layout, context, built_in)
    classes = _chosen(data, given.classes)
    labels, random = given.within(classes), stream(Purpose.SPLIT, data.split_seed)
    rows, first_test = np.flatnonzero(labels >= 0), len(labels) - table.info.test_rows
    test_values, test_labels = values, labels
    if data.test is not None:
        test_values, test_labels = _own_test_set(data, layout, classes, context, built_in)
        train, test = rows[rows < first_test], np.flatnonzero(test_labels >= 0)
    elif table.info.test_rows:
        train, test = rows[rows < first_test], rows[rows >= first_test]
    else:
        test = stratified_draw(labels, rows, data.test_fraction * len(rows), random)
        train = np.setdiff1d(rows, test, assume_unique=True)
    if data.train_samples and data.train_samples < len(train):
        surplus = stratified_draw(labels, train, len(train) - data.train_samples, random)
        train = np.setdiff1d(train, surplus, assume_unique=True)
    counts = np.bincount(labels[train], minlength=len(classes))
    if np.count_nonzero(counts) < 2 or not len(test):
        raise DataError(
            f"There are {len(train)} training samples of {np.count_nonzero(counts)} classes, and "
            f"{len(test)} test samples. Give two or more classes, with several samples each."
        )
    ordered = np.concatenate([labels[train], test_labels[test]])
    return _Selection(
        table, layout, classes, counts, values[train], test_values[test], ordered, test
    )


def prepare(data: LabelledData, encoding: Encoding, context: Catalog) -> Prepared:
    table, layout, classes, counts, training, testing, ordered, test = _select(data, context)
    components, scaled = Components.fit(training, encoding.standardise)
    warnings = list(table.info.warnings) if data.dataset in BUILT_IN else []
    warnings += _cautions(data, table, layout, dict(zip(classes, counts, strict=True)))
    if data.dataset not in BUILT_IN and (seen := _seen_in_training(training, testing)):
        warnings.append(
            f"{seen:,} of {len(testing):,} test samples also occur in training, which can flatter "
            "the test accuracy."
        )
    if data.test is not None:
        info = labelled.sample_source_info(data.test.dataset, context)
        theirs = labelled.held_out_layout(data.test, layout, info)
        warnings += matched_by_position(layout.features, theirs.features)
    return Prepared(
        layout=layout,
        classes=classes,
        labels=ordered,
        train_samples=len(training),
        test_rows=test,
        components=components,
        scaled=np.concatenate([scaled, components.apply(testing)]),
        sha256=fingerprint(training, testing, ordered),
        warnings=warnings,
    )


def _seen_in_training(training: NDArray[Any], testing: NDArray[Any]) -> int:
    common = np.result_type(training, testing)
    known = {hash(row.astype(common, copy=False).tobytes()) for row in training}
    return sum(hash(row.astype(common, copy=False).tobytes()) in known for row in testing)


def _labelled(
    source: SampleSource, table: Table, layout: Layout, context: Catalog, built_in: _Load
) -> tuple[NDArray[Any], Labelling]:
    values = feature_values(table, layout.features)
    if source.labels is None:
        assert layout.label is not None
        return values, labelling(table, layout.label)
    column = labelled.label_upload_column(source, len(values), context, "data.labels")
    return values, labelling(sample_source(source.labels, context, built_in), column)


def _own_test_set(
    data: LabelledData, training: Layout, classes: list[Label], context: Catalog, built_in: _Load
) -> tuple[NDArray[Any], Ints]:
    assert data.test is not None
    table = sample_source(data.test.dataset, context, built_in)
    layout = labelled.held_out_layout(data.test, training, table.info)
    values, given = _labelled(data.test, table, layout, context, built_in)
    labels = given.within(classes)
    if data.classes is None and labels.min() < 0:
        stranger = given.classes[given.indices[labels.argmin()]]
        message = f"The test set has the class {stranger!r}, and the training set does not."
        raise DataError(f"{message} Correct it, or choose data.classes.")
    if table.info.test_rows:
        labels[: -table.info.test_rows] = -1
    return values, labels


def _chosen(data: LabelledData, present: list[Label]) -> list[Label]:
    by_text = {str(label): label for label in present}
    wanted = list(dict.fromkeys(map(str, data.classes or present)))
    if absent := [label for label in wanted if label not in by_text]:
        listing = ", ".join(list(by_text)[:20])
        raise DataError(f"data.classes has {absent[0]!r}, but the classes are {listing}.")
    return [by_text[label] for label in wanted]


def _cautions(
    data: LabelledData, table: Table, layout: Layout, counts: dict[Label, int]
) -> list[str]:
    info, cautions = table.info, []
    unused = {*info.columns, *(each.name for each in info.label_columns)} - {*layout.features}
    if data.columns is None and (names := sorted(unused - {layout.label})):
        listing = ", ".join(map(repr, names[:10]))
        cautions.append(
            f"Columns of text, times or row numbers are not features: {listing}. "
            "To use numbers among them, list the features in data.columns."
        )
    if rare := [label for label, count in counts.items() if count < _FEW_SAMPLES]:
        listing = ", ".join(map(repr, rare[:10]))
        cautions.append(f"Classes with under {_FEW_SAMPLES} training samples: {listing}.")
    if len({str(label).casefold() for label in counts}) < len(counts):
        cautions.append("Some labels differ only in letter case. They count as different classes.")
    return cautions
