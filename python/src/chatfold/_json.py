"""JSON as the server gets it, and as the saver remembers it."""

from __future__ import annotations

import json
import marshal
from typing import Any, TypeAlias

Json: TypeAlias = Any
"""What `json.loads` gives."""

# Spelt as JavaScript spells it. The server shares text between blobs only where it is spelt alike.
to_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def to_bytes(value: Json) -> bytes:
    """UTF-8 cannot hold a lone surrogate, and its backslash escape is also JSON's."""
    return to_text(value).encode("utf-8", "backslashreplace")


def freeze(value: Json) -> bytes:
    """Bytes that are equal just when the JSON texts are, made ten times faster. They never leave the process.

    `==` would not do: it takes 1 for 1.0 and True, and ignores the order of keys. Later versions of marshal
    would not either, as they note which objects are shared.
    """
    return marshal.dumps(value, 2)


def thaw(frozen: bytes) -> Json:
    return marshal.loads(frozen)
