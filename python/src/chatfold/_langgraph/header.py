"""What the saver keeps in a checkpoint's header, and which channels go there instead of into blobs.

A header has the checkpoint's own fields, less its id and values, and under `OWN_FIELD`:

- `key`: the workflow's key when this was written.
- `blobs`: the channels whose values are in blobs.
- `inline`: the values of the other channels, if any.
- `edition`: random, if it was saved more than once.
- `orphan`: true if it was stored before its parent, and its chat has not been put in order since.
- `turn`: true if the server made its chat.
- `reader_channels`: the channels that readers may follow.
"""

from __future__ import annotations

from collections.abc import Iterable

from .._agent.json import Json
from .api import NO_CHANNEL, Row, is_channel_name

CHAT_CHANNEL = "ui_chat_log"

OWN_FIELD = "chatfold_py"
"""Not the JavaScript saver's name, since neither can read the other's values."""

NOTE_FIELD = "chatfold_turn"
"""In a checkpoint that the server wrote for the chat alone. That has the `state` of the one that it names, if any."""
PARENT_FIELD = "chatfold_parent"
"""The parent that a checkpoint was given, if the server has put it under one of its own."""

MAX_BLOB_CHANNELS = 100

MISSING = object()


def own_fields(row: Row) -> Row:
    """Empty if another kind of writer made the checkpoint."""
    return dict(row["checkpoint"].get(OWN_FIELD, {}))


def parent_of(row: Row) -> str | None:
    return row["checkpoint"].get(PARENT_FIELD, row["parent_ts"]) or None


def stored_values(row: Row) -> dict[str, Json]:
    """A checkpoint's values as stored. Those in blobs are `MISSING` if the row was read without them."""
    own, values = own_fields(row), row["checkpoint"].get("channel_values", {})
    return {channel: values.get(channel, MISSING) for channel in own.get("blobs", [])} | dict(own.get("inline", {}))


def blob_channels(channels: Iterable[str]) -> list[str]:
    """The channels that go into blobs.

    Left for the header are those that the server's limits do not admit, and LangGraph's edge triggers, which
    are a few bytes that last one step.
    """
    admitted = [
        name
        for name in channels
        if is_channel_name(name) and name != CHAT_CHANNEL and not name.startswith(("branch:", "join:", "chatfold:"))
    ]
    return admitted[:MAX_BLOB_CHANNELS]


def channel_keys(in_blobs: list[str]) -> list[str]:
    """The chat is not among a checkpoint's `channel_keys`, which keeps it out of every read of the state."""
    return in_blobs or [NO_CHANNEL]


def resend_of(row: Row) -> Row:
    """A write that leaves a stored checkpoint as it is."""
    kept = ("epoch", "thread_ts", "parent_ts", "checkpoint_ns", "current_thread", "metadata")
    return {name: row.get(name) for name in kept} | {
        "checkpoint": {name: value for name, value in row["checkpoint"].items() if name != "channel_values"},
        "channel_keys": channel_keys(own_fields(row).get("blobs", [])),
    }
