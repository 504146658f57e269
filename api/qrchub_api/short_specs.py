"""A stored spec in fewer words."""

from qrchub_core.errors import SpecError
from qrchub_core.presets import Document
from qrchub_core.specs import SweepSpec, parse_spec


def without_defaults(stored: Document) -> Document:
    """Whole, unless the shorter spec means the same: some defaults follow from other fields."""
    try:
        spec = parse_spec(stored)
        short: Document = {"kind": spec.kind}
        short |= spec.model_dump(mode="json", exclude_defaults=True)
        if isinstance(spec, SweepSpec):
            short["base"] = {"kind": spec.base.kind} | short["base"]
        return short if parse_spec(short).model_dump_json() == spec.model_dump_json() else stored
    except SpecError:  # An imported model, or a spec of another version.
        return stored
