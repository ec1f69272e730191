"""Typed facts about a whole table, to and from the JSON that is stored as its ``info``.

Facts are dataclasses of numbers, text, literals, None, lists, tuples, dicts and further such
dataclasses. A field that a later release adds needs a default, or a migration.
"""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from respcli.errors import InputError

Facts = TypeVar("Facts")


def to_info(facts: object) -> dict[str, Any]:
    """Return facts as plain JSON values. NumPy's values become Python's, and NaN becomes None."""
    return json.loads(to_json(facts, inf_nan_mode="null", fallback=lambda array: array.tolist()))


def from_info(declared: type[Facts], info: Mapping[str, Any], source: str) -> Facts:
    """Return checked facts, ignoring any that are not declared; ``source`` names the table."""
    try:
        return TypeAdapter(declared).validate_json(json.dumps(to_info(info)), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        path = ".".join(map(str, first["loc"]))
        raise InputError(
            f'the stored facts of {source} are missing or damaged ("{path}": {first["msg"]}). '
            "Use the table as respcli wrote it, with its metadata, or make it again."
        ) from None
