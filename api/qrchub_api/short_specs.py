"""A stored spec in fewer words."""

from typing import Any

from qrchub_core.errors import SpecError
from qrchub_core.specs import SweepSpec, parse_spec

Document = dict[str, Any]


def without_defaults(stored: Document) -> Document:
    """Whole, unless the shorter spec means the same: some defaults follow from other fields."""
    try:
        spec = parse_spec(stored)
        short = {"kind": spec.kind} | spec.model_dump(mode="json", exclude_defaults=True)
        if isinstance(spec, SweepSpec):
            short["base"] = {"kind": spec.base.kind} | short["base"]
        return short if parse_spec(short).model_dump_json() == spec.model_dump_json() else stored
    except SpecError:  # An imported model, or a spec of another version.
        return stored
