"""Sends what repeats a thread elsewhere, such as a node's result, a task's input or a subgraph's, as a splice."""

from __future__ import annotations

import hashlib
import json
from typing import NamedTuple

from .._agent.json import Json, size_of, to_bytes, to_text
from .api import Api, Row, pack
from .baselines import Baselines, values_in
from .splice import Splicer

MIN_BYTES = 2048
"""A smaller text is sent as it is."""
LARGE_BYTES = 32 * 1024
"""A smaller text is not worth reading values back for, or taking a far larger one apart."""
MAX_RATIO = 8
"""So many times its own size is what a text that is not large is compared with."""


class Repeat(NamedTuple):
    """A splice of the base's state. The server refuses it unless it joins to a text with this digest."""

    base: str
    parts: list[Json]
    sha256: str


class Repeats:
    """Serves one request, and takes each of the base's values apart at most once.

    The base is the checkpoint that the server last confirmed or gave. A task's own checkpoint would not do:
    LangGraph saves the two side by side, so it is often still on its way.
    """

    def __init__(self, api: Api, baselines: Baselines, workflow: int, namespace: str) -> None:
        self._api = api
        self._workflow = workflow
        self._base_id, self._values = baselines.newest(workflow, namespace)
        self._splicer = Splicer()
        self._added: set[str] = set()

    def of(self, value: Json, plain_bytes: int) -> Repeat | None:
        """A value as a splice, if that is clearly shorter than the `plain_bytes` that would be sent otherwise."""
        if self._base_id is None or plain_bytes < MIN_BYTES:
            return None
        is_large = plain_bytes >= LARGE_BYTES
        if self._values is None and is_large:
            row = self._api.checkpoint(self._workflow, self._base_id)
            self._values = values_in(row) if row else {}
        most_bytes = MAX_RATIO * size_of(value)
        for channel, stored in (self._values or {}).items():
            if channel not in self._added and (is_large or stored.size <= most_bytes):
                self._splicer.add(stored.value, channel)
                self._added.add(channel)
        if not self._added:
            return None
        parts = self._splicer.parts_of(value)
        if len(to_text(parts)) >= plain_bytes * 0.9:
            return None
        return Repeat(self._base_id, parts, hashlib.sha256(to_bytes(value)).hexdigest())

    def in_writes(self, rows: list[Row]) -> tuple[list[Row], Row]:
        """The writes, each as a splice if that is shorter, and the fields that their batch then needs."""
        writes = list(map(self._in_write, rows))
        return writes, {"base": self._base_id} if any("splice" in write for write in writes) else {}

    def _in_write(self, row: Row) -> Row:
        data = row["data"]
        repeat = self.of(json.loads(data), len(data)) if len(data) >= MIN_BYTES else None
        if not repeat:
            return row
        place = {name: row[name] for name in row if name != "data"}
        return place | {"splice": pack(to_bytes(repeat.parts)), "sha256": repeat.sha256}
