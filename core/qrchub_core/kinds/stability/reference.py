"""The spectrum that a `stability` job shows beside the one that it infers."""

from collections.abc import Collection

import numpy as np

from qrchub_core.analysis.dimension import kaplan_yorke, neutral_as_zero
from qrchub_core.kinds.stability.spec import ReferenceSpectrum, StabilitySpec
from qrchub_core.systems.equations.system import EquationSystem
from qrchub_core.systems.reference import true_spectrum


def reference_spectrum(
    spec: StabilitySpec, known: Collection[str] = (), predicted: Collection[str] = ()
) -> ReferenceSpectrum | None:
    """Return the user's spectrum, or else that of the equations, if they describe the model.

    Args:
        spec: The job.
        known: The names of the columns that the model is given, and does not predict.
        predicted: The names of the other columns.
    """
    if spec.reference:
        given = sorted(spec.reference, reverse=True)
        return ReferenceSpectrum(
            exponents=given,
            errors=[0.0] * len(given),
            kaplan_yorke=kaplan_yorke(np.array(given)),
            source="user",
            complete=False,
        )
    if not (flow := spec.data.flow):
        return None
    equations = flow.system.equations if isinstance(flow.system, EquationSystem) else None
    if not {*known} <= {*(equations.forcings if equations else ())}:
        return None  # With one of its variables given, the rest is another system.
    spectrum = true_spectrum(flow)
    exponents, errors = spectrum.exponents, spectrum.errors
    if equations and equations.forced and (not known or {*predicted} & {*equations.forcings}):
        # The model must then generate a forcing, whose phase is neutral.
        place = int((exponents > 0).sum())
        exponents, errors = np.insert(exponents, place, 0), np.insert(errors, place, 0)
    return ReferenceSpectrum(
        exponents=exponents.tolist(),
        errors=errors.tolist(),
        kaplan_yorke=kaplan_yorke(neutral_as_zero(exponents, errors)),
        complete=len(exponents) >= len(flow.system.variables)
        and not (equations and equations.lags),
    )
