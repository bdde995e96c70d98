"""Reading values of any shape, and sending them as JSON."""

from __future__ import annotations

import base64
import math
from typing import Any, TypeAlias

Fields: TypeAlias = dict[str, Any]

MAX_DEPTH = 64


def fields_of(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def list_of(value: object) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else []


def plain(**fields: Any) -> Fields:
    """A copy that is plain JSON, without members that are empty."""
    copies = ((name, as_json(value)) for name, value in fields.items())
    return {name: value for name, value in copies if value or type(value) in (str, int)}


def as_json(value: object) -> Any:
    """What JSON has no form for is as Python prints it. A value with a cycle, or that cannot be printed, is None."""
    try:
        return _as_json(value, 0)
    except Exception:
        return None


def _as_json(value: object, depth: int) -> Any:
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, (int, float)):
        return value if math.isfinite(value) else None
    if isinstance(value, (bytes, bytearray)):
        return base64.b64encode(value).decode()
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {key if isinstance(key, str) else str(key): _as_json(one, depth + 1) for key, one in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_as_json(item, depth + 1) for item in value]
    dump = getattr(value, "model_dump", None)
    return _as_json(dump(), depth + 1) if dump and not isinstance(value, type) else str(value)
