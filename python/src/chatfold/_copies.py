"""Puts the chat in order after checkpoints were stored before their parents.

That happens when a thread is copied in the order of `list`. The server shows entries in the order of their
arrival, and what a checkpoint adds depends on its parent. So when the last missing parent has come, the whole
chat is sent again.
"""

from __future__ import annotations

import uuid
from collections import defaultdict, deque

from ._api import DELTA, Row, to_blob
from ._baselines import Baselines
from ._chat_blobs import chat_blobs, send_again
from ._chat_log import Arriving, ChatLog
from ._header import CHAT_CHANNEL, own_fields, stored_values
from ._lru import Lru
from ._reader import Reader
from ._transcript.shown import Shown


class Copies:
    def __init__(self, baselines: Baselines, chat: ChatLog) -> None:
        self._baselines = baselines
        self._chat = chat
        self._completed_by: Lru[int, str] = Lru(1000)
        """By workflow, the checkpoint that completed a copy. A DeltaChannel's messages follow it, as pending writes."""

    def after_late_checkpoint(self, reader: Reader, checkpoint_id: str) -> None:
        headers = list(reader.api.headers(reader.workflow, ""))
        ids = {row["thread_ts"] for row in headers}
        if not any(own_fields(row).get("orphan") for row in headers):
            return
        if any(row["parent_ts"] and row["parent_ts"] not in ids for row in headers):
            return
        self._rewrite_chat(reader, headers)
        channel = self._chat.channel
        if any(
            channel in row["checkpoint"]["channel_versions"] and channel not in stored_values(row) for row in headers
        ):
            self._completed_by.set(reader.workflow, checkpoint_id)

    def after_late_messages(self, reader: Reader, checkpoint_id: str) -> None:
        if self._completed_by.get(reader.workflow) == checkpoint_id:
            self._rewrite_chat(reader, list(reader.api.headers(reader.workflow, "")))

    def _rewrite_chat(self, reader: Reader, headers: list[Row]) -> None:
        """Parents go first. A branch's first entries follow a delta that is no list, which clears the chat."""
        children: defaultdict[str | None, list[str]] = defaultdict(list)
        for header in reversed(headers):
            children[header["parent_ts"] or None].append(header["thread_ts"])
        # A new version, as the server keeps the first blob of each.
        version = str(uuid.uuid4())
        queue: deque[tuple[str, Shown | None, bool]] = deque((root, None, False) for root in children[None])
        while queue:
            checkpoint_id, shown_before, is_cleared = queue.popleft()
            row = reader.api.checkpoint(reader.workflow, checkpoint_id)
            if not row:
                return
            saved = reader.to_tuple(row)
            arriving = Arriving(reader, saved.checkpoint, saved.metadata, row["parent_ts"], shown_before)
            page, shown = self._chat.additions(arriving)
            blobs = chat_blobs(page, version)
            if blobs and not is_cleared:
                blobs.insert(0, to_blob(CHAT_CHANNEL, f"{version} clear", DELTA, None))
            send_again(reader, row, blobs)
            self._baselines.delete(reader.workflow, checkpoint_id, row.get("epoch"))
            queue.extend((child, shown, is_cleared or bool(blobs)) for child in children[checkpoint_id])
