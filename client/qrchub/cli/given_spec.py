"""A spec from a command's arguments: a kind or a file, and FIELD=VALUE pairs."""

import json
import re
from pathlib import Path
from typing import Any

import typer
from pydantic_core import from_json

from qrchub_core.errors import SpecError
from qrchub_core.runs.dotted import with_dotted_fields
from qrchub_core.runs.kind import KINDS, submittable
from qrchub_store import strict_json

# Some ids, such as 12345678901234e5, are also valid numbers.
_NAMES_AN_ID = re.compile(r"(.*\.)?(model|dataset)=[0-9a-f]+")
_LIST_OF_WORDS = re.compile(r'\[([^][{}"]*)\]')


def spec_document(kind_or_file: str, pairs: list[str] | None) -> Any:
    """The spec in the file of that name, or else one of that kind, with the pairs' values."""
    path = Path(kind_or_file)
    if path.exists() and not path.is_dir():
        document = _load(path.read_bytes())
    elif kind_or_file in KINDS:
        document = {"kind": kind_or_file}
    else:
        kinds = ", ".join(submittable())
        raise typer.BadParameter(f"{kind_or_file!r} is neither a file nor one of {kinds}.")
    # A file that holds no object is refused when it is submitted.
    if pairs and isinstance(document, dict):
        return with_dotted_fields(document, field_values(pairs))
    return document


def field_values(pairs: list[str] | None) -> dict[str, Any]:
    """The value of each FIELD=VALUE, by its dotted field."""
    values = {}
    for pair in pairs or []:
        field, equals, text = pair.partition("=")
        if not (field and equals):
            raise typer.BadParameter(f"Write a field as FIELD=VALUE, not {pair!r}.")
        values[field] = text if _NAMES_AN_ID.fullmatch(pair) else _value(text)
    return values


def _value(text: str) -> Any:
    """What is not JSON is text or a list of words, since shells differ in how they pass quotes."""
    try:
        return from_json(text)
    except ValueError:
        words = _LIST_OF_WORDS.fullmatch(text)
        return [_value(word.strip()) for word in words[1].split(",")] if words else text


def _load(content: bytes) -> Any:
    """Windows PowerShell 5 writes UTF-16 when output is redirected to a file."""
    try:
        content = content.decode(json.detect_encoding(content)).encode()
    except UnicodeError as error:
        raise SpecError.at("", f"The spec is not valid JSON: {error}.") from None
    return strict_json.load(content)
