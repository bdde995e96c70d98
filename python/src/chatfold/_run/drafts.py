"""One run's drafts, and what the server has yet to hear of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .._api import Row
from .._json import to_bytes

MAX_BYTES = 1_000_000
"""A little under the server's limit of 1 MiB."""
OVERHEAD_BYTES = 300
"""Counted for each part and each running thing, besides its text."""


@dataclass(eq=False)
class DraftPart:
    draft: str
    index: int
    head: Row
    """Its `type`, and a tool call's `name` and `id`."""
    sent: list[str] = field(default_factory=list)
    """What has gone into updates."""
    unsent: list[str] = field(default_factory=list)

    def text(self) -> str:
        return _join(self.sent + self.unsent)


@dataclass
class _Draft:
    parts: list[DraftPart] = field(default_factory=list)
    running: Row | None = None
    size: int = 0
    is_full: bool = False
    """It reached the limit, and gets no more text: what came later would follow a gap."""


class Update(NamedTuple):
    """Takes the drafts from one version to another. Without changes, it only renews the lease."""

    start: int
    end: int
    changes: list[Row] | None
    size: int
    """No less than its size as JSON."""


class Drafts:
    """A token costs one append to a list, and all else waits for `next_update`. Hold the run's lock to use it.

    An update is offered again until it is answered. If the answer shows that the server has something else,
    the next one replaces all.
    """

    def __init__(self) -> None:
        self._drafts: dict[str, _Draft] = {}
        self._news: list[DraftPart | Row] = []
        """Parts with unsent text and other changes, in the order in which they came."""
        self._size = 0
        self._version = 0
        self._is_out_of_step = False
        self._unanswered: Update | None = None

    def has_news(self) -> bool:
        return bool(self._news) or self._is_out_of_step or bool(self._unanswered and self._unanswered.changes)

    def add_part(self, key: str, head: Row) -> DraftPart:
        parts = self._drafts.setdefault(key, _Draft()).parts
        parts.append(DraftPart(key, len(parts), head))
        self._news.append(parts[-1])
        return parts[-1]

    def append(self, part: DraftPart, text: str) -> None:
        part.unsent.append(text)
        if not self._news or self._news[-1] is not part:
            self._news.append(part)

    def show_running(self, key: str, running: Row) -> None:
        draft = self._drafts.setdefault(key, _Draft())
        if self._reserve(draft, OVERHEAD_BYTES):
            draft.running = running
            self._news.append({"draft": key, "running": running})

    def drop(self, key: str) -> None:
        if key in self._drafts:
            self._size -= self._drafts.pop(key).size
            self._news.append({"draft": key, "drop": True})

    def next_update(self) -> Update:
        if self._unanswered and self._unanswered.changes is not None:
            return self._unanswered
        size_before = self._size
        news = [self._take_text(item) if isinstance(item, DraftPart) else item for item in self._news]
        self._news = []
        start, changes = self._version, [change for change in news if change]
        if self._is_out_of_step:
            start, changes, size_before = 0, self._everything(), 0
        size = self._size - size_before + OVERHEAD_BYTES * (len(changes) + 1)
        is_change = self._is_out_of_step or changes
        self._unanswered = (
            Update(start, self._version + 1, changes, size) if is_change else Update(start, start, None, size)
        )
        return self._unanswered

    def answered(self, version: int) -> None:
        """Takes the version with which the server answered the last update."""
        expected = self._unanswered.end if self._unanswered else self._version
        self._unanswered = None
        self._is_out_of_step = version != expected
        self._version = max(version, expected)

    def _reserve(self, draft: _Draft, size: int) -> bool:
        draft.is_full |= self._size + size > MAX_BYTES
        if not draft.is_full:
            draft.size += size
            self._size += size
        return not draft.is_full

    def _take_text(self, part: DraftPart) -> Row | None:
        draft = self._drafts.get(part.draft)
        if not draft or draft.is_full:
            return None
        is_first, unsent = not part.sent, _join(part.unsent)
        text = without_half_pair(unsent)
        size = len(to_bytes(text)) - len('""') + (OVERHEAD_BYTES if is_first else 0)
        if size == 0 or not self._reserve(draft, size):
            return None
        part.sent.append(text)
        part.unsent = [unsent[len(text) :]]
        return {"draft": part.draft, "part": part.index, "text": text} | (part.head if is_first else {})

    def _everything(self) -> list[Row]:
        changes: list[Row] = []
        for key, draft in self._drafts.items():
            if draft.running:
                changes.append({"draft": key, "running": draft.running})
            changes += [
                {"draft": key, "part": part.index, "text": "".join(part.sent)} | part.head
                for part in draft.parts
                if part.sent
            ]
        return changes


def without_half_pair(text: str) -> str:
    return text[:-1] if "\ud800" <= text[-1:] <= "\udbff" else text


def _join(pieces: list[str]) -> str:
    """A provider may cut a character between two chunks, which Python then holds as two surrogates."""
    return "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
