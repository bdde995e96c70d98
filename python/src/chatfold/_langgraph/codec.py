"""Python values as JSON, which is all that the server stores, shares and redacts.

Plain data stays as it is. Anything else becomes a record: an object whose key "$" names its kind. A dict of
the user's with that key is stored as a list of pairs, so that it cannot pass for a record.

Only the types in the tables below are built here. All others go to the serializer and come back through it,
with its checks. Its msgpack is spelt as JSON in between, so that the text inside stays within reach.
"""

from __future__ import annotations

import base64
import hashlib
import math
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send

from .._agent.error import ChatfoldError
from .._agent.json import Json, to_bytes, to_text
from .lru import Lru
from .message_fields import FIELDS_BY_CLASS, FIELDS_BY_NAME

KIND = "$"

_SEQUENCES: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Callable[[Any], Any]] = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}
_LARGEST_PLAIN_INT = 2**64


@dataclass(frozen=True)
class _Extension:
    """A msgpack extension of the serializer's, unpacked but not built."""

    code: int
    value: Any


class Codec:
    def __init__(self, serde: SerializerProtocol) -> None:
        self.serde = serde

    @cached_property
    def cipher(self) -> str | None:
        """The name that a serializer of the user's now gives to what it writes, which may tell of a new key."""
        return None

    def encode(self, value: Any) -> Json:
        """The result shares no list or dict with `value`, which the graph may go on to change."""
        kind = type(value)
        if kind is str or value is None or kind is bool:
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is dict and KIND not in value and all(type(key) is str for key in value):
            return {key: self.encode(member) for key, member in value.items()}
        if kind in FIELDS_BY_CLASS and KIND not in (value.__pydantic_extra__ or ()):
            return FIELDS_BY_CLASS[kind].write(value, {KIND: kind.__name__}, self.encode)
        if kind is int:
            return value if abs(value) <= _LARGEST_PLAIN_INT else {KIND: "int", "value": hex(value)}
        if kind is float:
            return value if math.isfinite(value) else {KIND: "float", "value": repr(value)}
        return self._record_of(value)

    def decode(self, stored: Json) -> Any:
        kind = type(stored)
        if kind is list:
            return [self.decode(item) for item in stored]
        if kind is not dict:
            return stored
        members = stored.copy()
        for key, member in stored.items():
            if type(member) is not str:
                members[key] = self.decode(member)
        name = members.pop(KIND, None)
        if name in FIELDS_BY_NAME:
            return FIELDS_BY_NAME[name].build(members)
        return members if name is None else self._build(name, members)

    def _record_of(self, value: Any) -> Json:
        kind = type(value)
        if kind is tuple:
            return {KIND: "tuple", "value": self.encode(list(value))}
        if kind in (set, frozenset):
            # Sorted, so that a set that has not changed looks the same in every process.
            return {KIND: kind.__name__, "value": sorted(self.encode(list(value)), key=to_text)}
        if kind is deque:
            return {KIND: "deque", "value": self.encode(list(value)), "maxlen": value.maxlen}
        if kind in (dict, OrderedDict, Counter):
            return {KIND: kind.__name__, "value": self.encode([list(pair) for pair in value.items()])}
        if kind is bytes:
            return {KIND: "bytes", "value": base64.b64encode(value).decode()}
        if kind is Send and getattr(value, "timeout", None) is None:
            # Its messages are then spelt as in the state, so that a splice can refer to them.
            return {KIND: "Send", "node": value.node, "value": self.encode(value.arg)}
        if kind is _Extension:
            return {KIND: "extension", "code": value.code, "value": self.encode(value.value)}
        encoding, data = self.serde.dumps_typed(value)
        if encoding != "msgpack":
            return _opaque(encoding, data)
        try:
            return {KIND: "msgpack", "value": self.encode(_unpack(data))}
        except ormsgpack.MsgpackDecodeError:
            return _opaque(encoding, data)

    def _build(self, kind: str, members: dict[str, Any]) -> Any:
        value = members.get("value", "")
        if kind in _SEQUENCES:
            return _SEQUENCES[kind](value)
        if kind in _MAPPINGS:
            return _MAPPINGS[kind](dict(value))
        match kind:
            case "deque":
                return deque(value, members["maxlen"])
            case "int":
                return int(value, 16)
            case "float":
                return float(value)
            case "bytes":
                return base64.b64decode(value)
            case "Send":
                return Send(members["node"], value)
            case "extension":
                return ormsgpack.Ext(members["code"], _pack(value))
            case "msgpack":
                return self.serde.loads_typed(("msgpack", _pack(value)))
            case "opaque":
                return self.serde.loads_typed((members["encoding"], base64.b64decode(value)))
        raise ChatfoldError("chatfold: a stored value is of a kind that this version does not know")


class OpaqueCodec(Codec):
    """For a serializer of the user's, such as an encrypting one, through which every value must pass.

    Each item of a list passes alone, so that the list can grow by deltas. A cipher writes the same value
    differently each time, so what it wrote is remembered, within one thread, and used again. What was only read
    is not: nothing tells which key wrote it, so it is encrypted anew.
    """

    def __init__(self, serde: SerializerProtocol, written: Lru[bytes, Json], thread_key: str) -> None:
        super().__init__(serde)
        self._written = written
        self._thread_key = thread_key

    @cached_property
    def cipher(self) -> str | None:
        return self.serde.dumps_typed("")[0]

    def encode(self, value: Any) -> Json:
        return [self._encode_one(item) for item in value] if type(value) is list else self._encode_one(value)

    def _encode_one(self, value: Any) -> Json:
        digest = self._digest_of(value)
        record = (digest and self._written.get(digest)) or _opaque(*self.serde.dumps_typed(value))
        if digest:
            self._written.set(digest, record, len(record["value"]) + 400)
        return record

    def _digest_of(self, value: Any) -> bytes | None:
        try:
            return hashlib.sha256(to_bytes([self._thread_key, self.cipher, _FOR_DIGESTS.encode(value)])).digest()
        except TypeError:  # Only the user's serializer takes it.
            return None


class _DigestCodec(Codec):
    """Refuses what LangGraph's serializer might write with a loss, as two such values could share a digest."""

    def _record_of(self, value: Any) -> Json:
        if type(value) in (tuple, set, frozenset, dict, bytes):
            return super()._record_of(value)
        raise TypeError


_FOR_DIGESTS = _DigestCodec(JsonPlusSerializer())


def is_plain(serde: SerializerProtocol) -> bool:
    """Whether it writes and reads as LangGraph's own does."""
    return all(
        getattr(type(serde), method, None) is getattr(JsonPlusSerializer, method)
        for method in ("dumps_typed", "loads_typed")
    )


def codec_for(serde: SerializerProtocol, written: Lru[bytes, Json], thread_key: str) -> Codec:
    return Codec(serde) if is_plain(serde) else OpaqueCodec(serde, written, thread_key)


def _opaque(encoding: str, data: bytes) -> Json:
    return {KIND: "opaque", "encoding": encoding, "value": base64.b64encode(data).decode()}


def _unpack(data: bytes) -> Any:
    return ormsgpack.unpackb(
        data, ext_hook=lambda code, inner: _Extension(code, _unpack(inner)), option=ormsgpack.OPT_NON_STR_KEYS
    )


def _pack(value: Any) -> bytes:
    return ormsgpack.packb(value, option=ormsgpack.OPT_NON_STR_KEYS)
