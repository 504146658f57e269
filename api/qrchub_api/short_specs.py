"""A stored spec in fewer words."""

import hashlib
from typing import Any

from pydantic_core import to_json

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


def without_values(part: Any) -> Any:
    """Inline data becomes its length and a hash, by which two specs can still be compared."""
    if isinstance(part, list):
        return [without_values(item) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        name: _described(item) if name == "values" else without_values(item)
        for name, item in part.items()
    }


def _described(values: list[Any]) -> str:
    return f"{len(values):,} rows (hash {hashlib.sha256(to_json(values)).hexdigest()[:8]})"
