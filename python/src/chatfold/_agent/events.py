"""Reads the events of whatever a stateless agent returns."""

from __future__ import annotations

import codecs
import inspect
import io
import json
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import httpx

from .json import Json, to_text, to_utf8

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 400
"""The server takes 512 levels by default, of which a request and a message need a few."""


class StreamError(Exception):
    """Something is wrong with an agent's stream. The message quotes none of it, and is for readers."""


def is_async(reply: Any) -> bool:
    if isinstance(reply, httpx.Response):
        return not isinstance(reply.stream, httpx.SyncByteStream)
    return inspect.isawaitable(reply) or isinstance(getattr(reply, "body_iterator", reply), AsyncIterable)


@contextmanager
def closing_chunks(reply: Any) -> Iterator[Iterable[Any]]:
    try:
        _check_status(reply)
        if isinstance(reply, (str, bytes, dict)) or not isinstance(reply, (Iterable, httpx.Response)):
            raise StreamError("The agent returned no streaming response, and no iterable of events.")
        yield reply.iter_bytes() if isinstance(reply, httpx.Response) else reply
    finally:
        if hasattr(reply, "close"):
            reply.close()


@asynccontextmanager
async def aclosing_chunks(reply: Any) -> AsyncIterator[AsyncIterable[Any]]:
    """A response may be httpx's or Starlette's."""
    source = getattr(reply, "body_iterator", reply)
    try:
        _check_status(reply)
        yield source.aiter_bytes() if isinstance(source, httpx.Response) else source
    finally:
        if hasattr(source, "aclose"):
            await source.aclose()


def _check_status(reply: object) -> None:
    if (status := getattr(reply, "status_code", 200)) // 100 != 2:
        raise StreamError(f"The agent answered with status {status}.")


def text_of(value: object) -> str:
    """The JSON of a dict, or of a Pydantic model as both protocols spell it."""
    dump = getattr(value, "model_dump_json", None)
    return str(dump(by_alias=True, exclude_none=True)) if dump else to_text(value)


class EventReader:
    """Takes events, as dicts or Pydantic models, or else the text of server-sent events, however that is cut."""

    def __init__(self, receive: Callable[[Json, int], None]) -> None:
        """`receive` gets a copy of each event, and the size of its JSON."""
        self._receive = receive
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("replace"), True)
        self._line: list[str] = []
        self._data: list[str] = []
        self._size = 0
        self._has_events = False

    def feed(self, chunk: Any) -> None:
        if isinstance(chunk, (str, bytes, bytearray, memoryview)):
            self._count(len(chunk))
            return self._split(to_utf8(chunk) if isinstance(chunk, str) else bytes(chunk))
        try:
            text = text_of(chunk)
        except (TypeError, ValueError, RecursionError) as error:
            raise StreamError("The agent sent a malformed event: it is not JSON.") from error
        self._count(len(text))
        self._parse(text)

    def end(self) -> None:
        self._split(b"\n\n\n")  # The protocols' own clients take a last event that lacks its blank line.
        if self._size and not self._has_events:
            raise StreamError("The agent's reply is not server-sent events.")

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            raise StreamError("The agent's stream is longer than the limit of 32 MiB.")

    def _split(self, chunk: bytes) -> None:
        *ends, rest = self._decoder.decode(chunk).split("\n")
        for end in ends:
            line, self._line = "".join([*self._line, end]), []
            if line.startswith("data:"):
                self._data.append(line.removeprefix("data:"))
            elif not line:
                text, self._data = "\n".join(self._data).strip(), []
                if text:
                    self._parse('{"type":"[DONE]"}' if text == "[DONE]" else text)
        self._line.append(rest)

    def _parse(self, text: str) -> None:
        try:
            event = json.loads(text)
        except (ValueError, RecursionError):
            raise StreamError("The agent sent a malformed event: it is not JSON.") from None
        if len(text) > 2 * MAX_DEPTH and _is_too_deep(event):
            raise StreamError(f"The agent sent a malformed event: it has more than {MAX_DEPTH} levels.")
        self._has_events = True
        self._receive(event, len(text))


def _is_too_deep(event: Json) -> bool:
    level = [event]
    for _ in range(MAX_DEPTH):
        inner = (value.values() if type(value) is dict else value for value in level if type(value) in (dict, list))
        if not (level := [value for values in inner for value in values]):
            return False
    return True
