"""Checks and upper memory estimates, in bytes, for `qerc`, `weights` and classifying."""

from qrchub_core.data.table import TableInfo
from qrchub_core.errors import SpecError
from qrchub_core.planning import labelled
from qrchub_core.planning.catalog import Catalog
from qrchub_core.planning.labelled import Layout
from qrchub_core.planning.sizes import (
    QERC_BLOCK_BYTES,
    QERC_BLOCK_ROWS,
    chain_runs_by_gates,
    extra_bytes,
)
from qrchub_core.specs import Backend, DatasetData, InlineData, PredictSpec, QercSpec, WeightsSpec
from qrchub_core.specs.labelled import MAX_CLASSES
from qrchub_core.specs.qerc import ClassifierSummary
from qrchub_core.specs.unitary import UnitaryReservoir

_MAX_NOISY_WORK = 1e13
"""Rows × gates × 4^qubits: some hours on one core."""
_ROW_BYTES = 1500
"""A sample's components, angles, labels and indices, with their copies."""


def qerc_bytes(spec: QercSpec, catalog: Catalog) -> int:
    data, info = spec.data, labelled.sample_source_info(spec.data.dataset, catalog)
    layout, infos = labelled.training_layout(data, info), [info]
    if data.labels is not None:
        labelled.label_upload_column(data, info.rows, catalog, "data.labels")
    if data.test is not None:
        infos.append(labelled.sample_source_info(data.test.dataset, catalog, "data.test.dataset"))
        labelled.held_out_layout(data.test, layout, infos[1])
        if data.test.labels is not None:
            labelled.label_upload_column(data.test, infos[1].rows, catalog, "data.test.labels")
    _check_upload(spec.reservoir, catalog)
    rows = sum(each.rows for each in infos)
    if data.train_samples:
        own_test = infos[-1].rows if data.test else info.test_rows
        rows = min(rows, data.train_samples + (own_test or int(data.test_fraction * rows) + 1))
    _check_noisy_work(spec.reservoir, spec.backend, rows * spec.seeds)
    known = (len(column.labels) for column in info.label_columns if column.name == layout.label)
    classes = len(data.classes) if data.classes else next(known, MAX_CLASSES)
    preparing = sum(map(_table_bytes, infos)) + 40 * len(layout.features) ** 2
    one = realisation_bytes(spec, rows, classes)
    first_matrix = (spec.seeds > 1) * _matrix_bytes(spec.reservoir)
    # Further cores take other realisations, blocks of features, or blocks of the covariance.
    others = extra_bytes(max(one, 8 * len(layout.features) * (len(layout.features) + 1024)))
    return rows * _ROW_BYTES + max(preparing, one + first_matrix) + others


def weights_bytes(spec: WeightsSpec, catalog: Catalog) -> int:
    _check_upload(spec.reservoir, catalog)
    one = spectrum_bytes(spec.reservoir)
    at_once = spec.realisations + len(spec.at_periods)
    return one + min(extra_bytes(one), (at_once - 1) * one)


def spectrum_bytes(reservoir: UnitaryReservoir) -> int:
    return 7 * 16 << 2 * reservoir.qubits


def realisation_bytes(spec: QercSpec, rows: int, classes: int) -> int:
    """What one takes while it is drawn, measured and trained."""
    running = _running_bytes(spec.reservoir, spec.backend, rows, classes)
    return max(_making_bytes(spec.reservoir), _matrix_bytes(spec.reservoir) + running)


def stored_classifier(job_id: str, catalog: Catalog) -> ClassifierSummary | None:
    model = getattr(catalog.job_result(job_id), "model", None)
    return model if isinstance(model, ClassifierSummary) else None


def classifying_layout(spec: PredictSpec, model: ClassifierSummary, info: TableInfo) -> Layout:
    wanted = Layout(model.columns, model.label)
    if spec.data is None or spec.data.columns is None:
        return labelled.matching_layout(wanted, info, "data")
    features = [labelled.named(column, info, "columns") for column in spec.data.columns]
    if len(features) != len(model.columns) or set(features) - set(labelled.possible_features(info)):
        raise SpecError.at("data.columns", f"List {len(model.columns)} numeric columns.")
    return Layout(features, None)


def classifying_bytes(spec: PredictSpec, model: ClassifierSummary, catalog: Catalog) -> int:
    if isinstance(spec.data, DatasetData) and not spec.steps:
        info = labelled.sample_source_info(spec.data.dataset, catalog)
    elif isinstance(spec.data, InlineData) and not spec.steps:
        names = [str(index) for index in range(len(spec.data.values[0]))]
        info = TableInfo(rows=len(spec.data.values), columns=names, signals=names)
    else:
        message = "A qerc model classifies samples. Give a dataset or values, and no steps."
        raise SpecError.at("data", message)
    classifying_layout(spec, model, info)
    _check_noisy_work(model.reservoir, model.backend, info.rows)
    running = _running_bytes(model.reservoir, model.backend, info.rows, len(model.classes))
    reservoir = 2 * _matrix_bytes(model.reservoir) or _making_bytes(model.reservoir)
    return info.rows * _ROW_BYTES + _table_bytes(info) + reservoir + running + extra_bytes(running)


def _check_upload(reservoir: UnitaryReservoir, catalog: Catalog) -> None:
    if reservoir.model != "unitary" or reservoir.dataset is None:
        return
    info = catalog.dataset_info(reservoir.dataset)
    if info is None:
        message = f"There is no dataset {reservoir.dataset!r}. Upload the matrix as a .npy file."
        raise SpecError.at("reservoir.dataset", message)
    size, width = 1 << reservoir.qubits, info.rows if info.complex_matrix else len(info.columns)
    if (info.rows, width) != (size, size):
        message = f"{reservoir.qubits} qubits take a {size} × {size} matrix"
        raise SpecError.at("reservoir.qubits", f"{message}, and this is {info.rows} × {width}.")


def _check_noisy_work(reservoir: UnitaryReservoir, backend: Backend, rows: int) -> None:
    gates = reservoir.circuit_gates
    noisy = backend.mixed and (backend.noise is None or backend.noise.p > 0)
    if noisy and rows * gates * 4**reservoir.qubits > _MAX_NOISY_WORK:
        raise SpecError.at(
            "backend.noise",
            f"{rows:,} density matrices of {reservoir.qubits} qubits, each through {gates:,} "
            "gates, would take many hours. Lower the qubits, the periods or data.train_samples.",
        )


def _table_bytes(info: TableInfo) -> int:
    """The table as float64, and the chosen rows and columns."""
    return 3 * 8 * info.rows * len(info.columns)


def _matrix_bytes(reservoir: UnitaryReservoir) -> int:
    """Of the single-precision unitary that a model stores."""
    return 0 if reservoir.is_circuit or reservoir.model == "pca" else 8 << 2 * reservoir.qubits


def _making_bytes(reservoir: UnitaryReservoir) -> int:
    by_gates = reservoir.is_circuit and chain_runs_by_gates(reservoir.qubits, reservoir.depth)
    if by_gates or reservoir.model == "pca":
        return 0
    copies = {"haar": 2.5, "cauchy": 3, "student-t": 3}.get(reservoir.model, 4)
    return int(copies * (16 << 2 * reservoir.qubits))


def _running_bytes(reservoir: UnitaryReservoir, backend: Backend, rows: int, classes: int) -> int:
    width = max(64, 1 << reservoir.qubits)
    blocks = QERC_BLOCK_BYTES * QERC_BLOCK_ROWS * width + min(
        _making_bytes(reservoir), 8 * width**2
    )
    if backend.mixed:
        blocks += 64 * 4 * width**2 + 64 * QERC_BLOCK_ROWS * reservoir.circuit_gates
    return 2 * rows * width + blocks + 40 * (classes + 5) * width + 24 * rows * (classes + 5)
