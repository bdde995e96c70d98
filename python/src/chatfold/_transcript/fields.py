"""Reading providers' blocks, which may have any shape."""

from __future__ import annotations

import json
from typing import Any, TypeAlias

Fields: TypeAlias = dict[str, Any]


def fields_of(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def list_of(value: object) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else []


def first_text(*candidates: object) -> str | None:
    """The first candidate that is a string with something in it."""
    return next((candidate for candidate in candidates if isinstance(candidate, str) and candidate), None)


def text_at(fields: Fields, *names: str) -> str | None:
    return first_text(*(fields.get(name) for name in names))


def value_at(fields: Fields, *names: str) -> Any:
    """The first of these fields that is not None."""
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def present(**fields: Any) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def web_url(url: str | None) -> str | None:
    return url if url and url[:8].lower().startswith(("http://", "https://")) else None


def parsed_or_text(text: Any) -> Any:
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        return text


def json_text(value: object) -> str:
    """JSON for a reader's eyes, of any value: what JSON has no form for is shown as Python prints it."""
    return json.dumps(as_json(value), ensure_ascii=False, separators=(",", ":"))


def as_json(value: object) -> Any:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    if isinstance(value, dict):
        return {key if isinstance(key, str) else str(key): as_json(member) for key, member in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [as_json(item) for item in value]
    dump = getattr(value, "model_dump", None)
    return as_json(dump()) if dump and not isinstance(value, type) else str(value)
