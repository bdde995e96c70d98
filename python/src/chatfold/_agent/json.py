"""JSON as the server gets it, and as the saver remembers it."""

from __future__ import annotations

import json
from typing import Any, TypeAlias

Json: TypeAlias = Any
"""What `json.loads` gives."""

# Spelt as JavaScript spells it. The server shares text between blobs only where it is spelt alike.
to_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def to_utf8(text: str) -> bytes:
    """UTF-8 cannot hold a lone surrogate, and its backslash escape is also JSON's."""
    return text.encode("utf-8", "backslashreplace")


def to_bytes(value: Json) -> bytes:
    return to_utf8(to_text(value))


def is_same(a: Json, b: Json) -> bool:
    """Whether the two have the same text. `==` would take 1 for 1.0 and True, and ignore the order of keys."""
    kind = type(a)
    if a is b or kind is not type(b):
        return a is b
    if kind is dict:
        return list(a) == list(b) and all(map(is_same, a.values(), b.values()))
    if kind is list:
        return len(a) == len(b) and all(map(is_same, a, b))
    return bool(repr(a) == repr(b) if kind is float else a == b)


def starts_with(value: Json, start: Json) -> bool:
    """Whether both are lists, and one is the other with nothing or more at its end."""
    return type(value) is type(start) is list and len(value) >= len(start) and all(map(is_same, start, value))


def size_of(value: Json) -> int:
    """Roughly the bytes of memory that it takes."""
    if type(value) is dict:
        return 200 + sum(map(size_of, value.values()))
    if type(value) is list:
        return 60 + sum(map(size_of, value))
    return 60 + (len(value) if type(value) is str else 0)
