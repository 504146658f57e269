"""Refuse a backend that cannot be had."""

from qrchub_core.errors import SpecError
from qrchub_core.planning.catalog import Catalog
from qrchub_core.planning.models import stored_model
from qrchub_core.specs import JacobiansSpec, PredictSpec
from qrchub_core.specs.sweep import SingleSpec


def check_backend(spec: SingleSpec, catalog: Catalog) -> None:
    backend = getattr(spec, "backend", None)
    if backend is not None and backend.name == "aer" and backend.device:
        from qrchub_core.backends.device.placing import fake_target  # Qiskit is slow to import.

        fake_target(backend.device)
    if backend is None and isinstance(spec, PredictSpec | JacobiansSpec):
        own = stored_model(spec.model, catalog).model.backend
        if own.on_hardware and own.route != "map":
            raise SpecError.at(
                "backend",
                f'The model was measured live. Give {{"name": "{own.name}"}} to measure more, or '
                '{"name": "simulator"} to feed it ideal probabilities.',
            )
