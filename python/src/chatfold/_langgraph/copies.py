"""Puts the chat in order after checkpoints were stored before their parents.

That happens when a thread is copied in the order of `list`. The server shows entries in the order of their
arrival, and what a checkpoint adds depends on its parent. So when the last missing parent has come, the whole
chat is sent again.
"""

from __future__ import annotations

import uuid
from collections import defaultdict, deque

from .._agent.turns import Turns
from .api import Row
from .baselines import Baselines
from .chat import Chat, Parent
from .header import OWN_FIELD, own_fields, parent_of, resend_of, stored_values
from .lru import Lru
from .reader import Reader


class Copies:
    def __init__(self, baselines: Baselines, chat: Chat, turns: Turns) -> None:
        self._turns = turns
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
        written = (row for row in headers if channel in row["checkpoint"].get("channel_versions", ()))
        if any(channel not in stored_values(row) for row in written):
            self._completed_by.set(reader.workflow, checkpoint_id)

    def after_late_messages(self, reader: Reader, checkpoint_id: str) -> None:
        if self._completed_by.get(reader.workflow) == checkpoint_id:
            self._rewrite_chat(reader, list(reader.api.headers(reader.workflow, "")))

    def _rewrite_chat(self, reader: Reader, headers: list[Row]) -> None:
        """Parents go first."""
        children: defaultdict[str | None, list[str]] = defaultdict(list)
        for header in filter(own_fields, reversed(headers)):
            children[parent_of(header)].append(header["thread_ts"])
        again = {"again": str(uuid.uuid4())}
        queue: deque[tuple[str, Parent | None]] = deque((root, None) for root in children[None])
        while queue:
            checkpoint_id, parent = queue.popleft()
            row = reader.api.checkpoint(reader.workflow, checkpoint_id)
            if not row:
                return
            saved, outgoing, write = reader.to_tuple(row), self._chat.outgoing(), resend_of(row)
            turn, known = self._chat.step(saved.checkpoint, saved.metadata, parent, outgoing)
            write["checkpoint"][OWN_FIELD].pop("orphan", None)
            told = turn | again if self._chat.is_kept else None
            self._turns.write(reader.workflow, write, told, self._chat.answerer(outgoing))
            self._baselines.delete(reader.workflow, checkpoint_id, row.get("epoch"))
            queue.extend((child, Parent(reader, checkpoint_id, known)) for child in children[checkpoint_id])
