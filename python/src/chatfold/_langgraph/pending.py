"""Pending writes as the server's rows.

A row's `data` is JSON text with the `value`, and the task's `path`, by which writes are ordered. It also has
the `channel` if the server would refuse that name.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, PendingWrite
from langgraph.checkpoint.serde.types import INTERRUPT

from .._agent.json import to_text
from .api import NO_CHANNEL, Row, is_channel_name
from .codec import Codec


def encode_writes(codec: Codec, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str) -> list[Row]:
    rows = []
    for position, (channel, value) in enumerate(writes):
        is_named = is_channel_name(channel)
        # LangGraph writes a tuple of interrupts, and other savers give it back a list.
        stored = codec.encode(list(value) if channel == INTERRUPT and type(value) is tuple else value)
        rows.append(
            {
                "task": str(task_id),
                "idx": WRITES_IDX_MAP.get(channel, position),
                "channel": channel if is_named else NO_CHANNEL,
                "write_type": "json",
                "data": to_text({"path": task_path, **({} if is_named else {"channel": channel}), "value": stored}),
            }
        )
    return rows


def decode_writes(codec: Codec, rows: list[Row], only: str | None = None) -> list[PendingWrite]:
    """The writes to every channel or to `only` one, in the order in which LangGraph applies them."""
    writes = [row | json.loads(row["data"]) for row in rows if only is None or row["channel"] in (only, NO_CHANNEL)]
    writes.sort(key=lambda write: (write["path"], write["task"], write["idx"]))
    return [
        (write["task"], write["channel"], codec.decode(write["value"]))
        for write in writes
        if only in (None, write["channel"])
    ]
