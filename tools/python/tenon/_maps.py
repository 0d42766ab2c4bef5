"""ONNX's maps, which the library holds as rows with a column for each key."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tenon._arrays import Array
from tenon._specs import TensorSpec

Keys = list[int] | list[str]


def keys_by_index(metadata: Mapping[str, str | bytes], side: str) -> dict[int, Keys]:
    """The keys of the inputs or the outputs that are maps."""
    found = {}
    for name, text in metadata.items():
        match name.split("."):
            case [first, index, "keys"] if first == side and index.isdecimal():
                found[int(index)] = json.loads(text)
    return found


def to_rows(value: Any, keys: Keys, spec: TensorSpec) -> Any:
    """One row for a dictionary, in which other keys are ignored. Anything else is left as it is."""
    if not isinstance(value, Mapping):
        return value
    absent = "" if spec.element_type == "string" else 0
    return [[np.asarray(value.get(key, absent)).item() for key in keys or sorted(value)]]


def to_maps(rows: Array, keys: Keys) -> list[dict[Any, Any]]:
    return [dict(zip(keys, row, strict=True)) for row in rows.tolist()]


def type_name(keys: Keys, values: str) -> str:
    """As ONNX Runtime spells it."""
    return f"map({'string' if keys and isinstance(keys[0], str) else 'int64'},{values})"
