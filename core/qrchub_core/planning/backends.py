"""Refuse a backend that cannot be had, or cannot run the reservoir."""

from qrchub_core.circuits.qiskit_loading import load_qiskit
from qrchub_core.errors import SpecError
from qrchub_core.planning.catalog import Catalog
from qrchub_core.planning.models import stored_model
from qrchub_core.planning.qerc import stored_classifier
from qrchub_core.specs import Backend, JacobiansSpec, PredictSpec, QercSpec, UnitaryReservoir
from qrchub_core.specs.sweep import SingleSpec

_MAX_QISKIT_GATES = 20_000


def check_backend(spec: SingleSpec, catalog: Catalog) -> None:
    backend: Backend | None = getattr(spec, "backend", None)
    unitary = spec.reservoir if isinstance(spec, QercSpec) else None
    if isinstance(spec, PredictSpec | JacobiansSpec):
        classifier = stored_classifier(spec.model, catalog)
        own = (classifier or stored_model(spec.model, catalog)).backend
        unitary = classifier.reservoir if classifier else None
        if backend is None and own.on_hardware and own.route != "map":
            raise SpecError.at(
                "backend",
                f'The model was measured live. Give {{"name": "{own.name}"}} to measure more, or '
                '{"name": "simulator"} to feed it ideal probabilities.',
            )
    if backend is None:
        return
    if unitary and (backend.name != "simulator" or backend.noise):
        _check_circuit(unitary, backend)
    if backend.name == "aer" and backend.device:
        load_qiskit()
        from qrchub_core.backends.device.placing import fake_target

        fake_target(backend.device)


def _check_circuit(reservoir: UnitaryReservoir, backend: Backend) -> None:
    if not reservoir.is_circuit:
        raise SpecError.at(
            "reservoir.model",
            f"This backend runs gates, and the model {reservoir.model} has no circuit. Use dtc, "
            "ddtc, or ising with trotter_steps.",
        )
    if backend.name != "simulator" and reservoir.circuit_gates > _MAX_QISKIT_GATES:
        outcome = "return noise" if backend.on_hardware else "take too long in Aer"
        message = f"A circuit of {reservoir.circuit_gates:,} gates would {outcome}."
        raise SpecError.at("reservoir", f"{message} Use fewer periods or Trotter steps.")
