"""The routes that the saver uses, and the rows that they give."""

from __future__ import annotations

import base64
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Literal, TypeAlias
from weakref import WeakValueDictionary

from .._agent.error import NOT_FOUND_CODES, ChatfoldError
from .._agent.fork import ResetAtFork
from .._agent.http import Http
from .._agent.json import Json, to_bytes, to_text
from .outbox import Outbox

PAGE_SIZE = 100
VALUES_PAGE_SIZE = 10
"""Fewer where they come with their values, as each can be a whole chat."""
MAX_BATCH_WRITES = 10_000

NO_CHANNEL = "chatfold:none"
"""A list of channels may not be empty, so this name, which holds no value, stands for none."""

DELTA: Literal["conversation"] = "conversation"
SNAPSHOT: Literal["compaction"] = "compaction"

Row: TypeAlias = dict[str, Json]
"""A workflow, a checkpoint, a blob or a pending write, as the server's openapi.yaml describes it."""

_CHANNEL_NAME = re.compile("[^\0\ud800-\udfff]{1,255}")


def is_channel_name(name: str) -> bool:
    """Whether the server takes this as a channel's name. LangGraph's name for a join lists all of its nodes."""
    return name != NO_CHANNEL and _CHANNEL_NAME.fullmatch(name) is not None


MIN_COMPRESSED_BYTES = 4096
"""A smaller value takes longer to compress than to send."""


def pack(text: bytes) -> str:
    """JSON text as the server takes a blob's data or a splice."""
    return base64.b64encode(zlib.compress(text)).decode()


def to_blob(channel: str, version: object, action: str, value: Json, write_type: str = "json") -> Row:
    text = to_bytes(value)
    is_plain = write_type == "json" and len(text) < MIN_COMPRESSED_BYTES
    return {
        "channel": channel,
        "version": "" if version is None else str(version),
        "write_type": write_type,
        "step_action": action,
        **({"text": text.decode()} if is_plain else {"data": pack(text)}),
    }


class Api(ResetAtFork):
    def __init__(self, http: Http) -> None:
        self.http = http
        super().__init__()

    def _reset(self) -> None:
        self.gathering: WeakValueDictionary[int, Outbox] = WeakValueDictionary()
        """By workflow, the outbox of its last run. A run's puts return early, so a read first waits for them."""

    def outbox(self, workflow: int) -> Outbox:
        return Outbox(lambda body: self.http.request("POST", f"/{workflow}/writes", body)["replies"])

    def find_workflow(self, key: str) -> Row | None:
        return next((row for row in self.http.request("GET", "", query={"key": key}) if row["key"] == key), None)

    def ensure_workflow(self, fields: Row) -> int:
        return int(self.http.request("POST", "", fields)["id"])

    def update_workflow(self, workflow: int, fields: Row) -> None:
        self.http.request("PATCH", f"/{workflow}", fields)

    def workflow_keys(self) -> dict[int, str | None]:
        """Read whole, because activity reorders the list, and a slow caller would miss more of it."""
        keys: dict[int, str | None] = {}
        page = 1
        while True:
            rows = self.http.request("GET", "", query={"page": str(page), "per_page": str(PAGE_SIZE)})
            keys.update((row["id"], row["key"]) for row in rows)
            if len(rows) < PAGE_SIZE:
                return keys
            page += 1

    def delete_workflow(self, workflow: int) -> None:
        self._unless_missing("DELETE", f"/{workflow}")

    def put_checkpoint(self, workflow: int, body: Row) -> None:
        self.http.request("POST", f"/{workflow}/checkpoints", body)

    def put_writes(self, workflow: int, checkpoint_id: str, writes: list[Row], fields: Row) -> None:
        for start in range(0, len(writes), MAX_BATCH_WRITES):
            body = {**fields, "thread_ts": checkpoint_id, "checkpoint_writes": writes[start : start + MAX_BATCH_WRITES]}
            self.http.request("POST", f"/{workflow}/checkpoint_writes_batch", body)

    def latest_checkpoint(self, workflow: int, namespace: str) -> Row | None:
        return next(iter(self._page(workflow, {"checkpoint_ns": namespace, "per_page": "1"})), None)

    def latest_header(self, workflow: int, namespace: str = "") -> Row | None:
        query = {"checkpoint_ns": namespace, "per_page": "1", "channels": NO_CHANNEL}
        return next(iter(self._page(workflow, query)), None)

    def checkpoint(self, workflow: int, checkpoint_id: str) -> Row | None:
        return self._read(workflow, "/by_thread_ts", {"thread_ts": checkpoint_id})

    def header(self, workflow: int, checkpoint_id: str) -> Row | None:
        """A checkpoint with its pending writes, but without the values of its blobs."""
        return self._read(workflow, "/by_thread_ts", {"thread_ts": checkpoint_id, "channels": NO_CHANNEL})

    def checkpoints(
        self, workflow: int, *, namespace: str | None, before: str | None, metadata: Row, expected: int | None
    ) -> Iterator[Row]:
        """Newest first, with their values. More than `expected` follow if the caller goes on."""
        query = {"checkpoint_ns": namespace, "before": before, "metadata": to_text(metadata) if metadata else None}
        return self._search(workflow, query, min(expected or VALUES_PAGE_SIZE, VALUES_PAGE_SIZE))

    def headers(self, workflow: int, namespace: str | None = None, before: str | None = None) -> Iterator[Row]:
        """The headers of one namespace or of all, newest first."""
        return self._search(workflow, {"checkpoint_ns": namespace, "before": before, "channels": NO_CHANNEL}, PAGE_SIZE)

    def _search(self, workflow: int, search: Mapping[str, str | None], page_size: int) -> Iterator[Row]:
        query = {name: value for name, value in search.items() if value is not None} | {"per_page": str(page_size)}
        while True:
            rows = self._page(workflow, query)
            yield from rows
            if len(rows) < page_size:
                return
            query["before"] = rows[-1]["thread_ts"]

    def _page(self, workflow: int, query: dict[str, str]) -> list[Row]:
        rows: Json = self._read(workflow, "", query | {"count": "false"})
        return rows or []

    def _read(self, workflow: int, route: str, query: dict[str, str]) -> Row | None:
        if outbox := self.gathering.get(workflow):
            outbox.flush()
        return self._unless_missing("GET", f"/{workflow}/checkpoints{route}", query)

    def _unless_missing(self, method: str, path: str, query: Mapping[str, str] | None = None) -> Row | None:
        try:
            reply: Row | None = self.http.request(method, path, query=query)
        except ChatfoldError as error:
            if error.code in NOT_FOUND_CODES:
                return None
            raise
        return reply
