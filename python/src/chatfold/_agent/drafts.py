"""One run's drafts as the events that they are made of, and how far the server has heard those."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from .fields import Fields
from .json import to_text

OVERHEAD_BYTES = 150
"""Counted for each draft in an update, besides its events."""
LONGEST_TOKEN = 4096


@dataclass(eq=False)
class _Draft:
    events: list[Any] = field(default_factory=list)
    running: Fields | None = None
    has_ended: bool = False
    heard: int = -1
    """How many of its events the server has, or -1 if it does not know of the draft. Its end counts as one more."""


class Update(NamedTuple):
    fields: Fields
    """Take the drafts from one version to another. Without `updates`, they only renew the lease."""
    size: int
    """About that of its JSON."""
    is_smallest: bool
    answered: Callable[[Fields], None]
    """Takes the server's reply. If that shows that the server has something else, the next update replaces all."""


class Drafts:
    """A token costs one append, and all else waits for `next_update`. Threads may share it."""

    def __init__(self, *, is_shown: bool, memo: str = "") -> None:
        self.on_news: Callable[[], object] = lambda: None
        """Called whenever `has_news` may have become true. It must not block."""
        self._lock = threading.RLock()
        self._drafts: dict[str, _Draft] = {}
        self._dropped: list[str] = []
        self._is_shown = is_shown
        self._version = 0
        """The server's, as far as is known. At 0, an update replaces all that it has."""
        self._highest_version = 0
        """Each try has a higher version, since one whose reply was lost may have been taken."""
        self._memo = self._first_memo = memo
        self._beginnings = 0
        """An update from before the drafts began anew tells nothing of them."""
        self._is_out_of_step = False

    def has_news(self) -> bool:
        with self._lock:
            return bool(self._is_out_of_step or self._dropped or self._unheard())

    def add(self, key: str, event: str | Fields | None) -> None:
        """An event is a token, or whatever the format reads."""
        with self._lock:
            events = self._draft(key).events
            if isinstance(event, str):
                events += (event[at : at + LONGEST_TOKEN] for at in range(0, len(event), LONGEST_TOKEN))
            else:
                events.append(event)

    def end(self, key: str) -> None:
        with self._lock:
            if key in self._drafts:
                self._drafts[key].has_ended = True
                self.on_news()

    def show_running(self, key: str, running: Fields) -> None:
        """Replaces what was said of it, also if that is on its way."""
        with self._lock:
            self._draft(key)
            self._drafts[key] = _Draft(running=running)

    def drop(self, key: str) -> None:
        with self._lock:
            if self._drafts.pop(key, None) and self._is_shown:
                self._dropped.append(key)
                self.on_news()

    def hide(self) -> None:
        """Takes all drafts off the server, and sends no more."""
        with self._lock:
            self._is_shown = False
            self.resend()

    @contextmanager
    def beginning_anew(self, memo: str) -> Iterator[None]:
        """Forgets all events. The next ones follow this memo, and those of the block replace the server's at once."""
        with self._lock:
            self._drafts, self._first_memo = {}, memo
            self._beginnings += 1
            yield
            self.resend()

    def whole(self, key: str) -> Fields:
        with self._lock:
            return {"draft": key, "events": _joined(self._drafts.get(key, _Draft()).events)}

    def heartbeat(self) -> Update:
        version = self._version

        def answered(reply: Fields) -> None:
            with self._lock:
                self._highest_version = max(self._highest_version, reply.get("version", 0))
                if reply.get("version") != version:
                    self.resend()

        return Update({"from": version, "to": version}, OVERHEAD_BYTES, True, answered)

    def next_update(self, most_bytes: float) -> Update:
        """As much as fits into so many bytes, and at least one event."""
        with self._lock:
            if not self.has_news():
                return self.heartbeat()
            updates: list[Fields] = [{"draft": key, "drop": True} for key in self._dropped]
            dropped, heard = len(updates), {}
            size, count = OVERHEAD_BYTES + len(self._memo), 0
            for key, draft in self._unheard():
                start = stop = max(draft.heard, 0)
                for event in draft.events[start:]:
                    length = len(event if isinstance(event, str) else to_text(event))
                    if count and size + length >= most_bytes:
                        break
                    size, count, stop = size + length, count + 1, stop + 1
                end = draft.has_ended and stop == len(draft.events)
                told = {"events": _joined(draft.events[start:stop]), "end": end}
                updates.append({"draft": key} | ({"running": draft.running} if draft.running else told))
                heard[draft] = stop + end
                size += OVERHEAD_BYTES + (len(to_text(draft.running)) if draft.running else 0)
                if stop < len(draft.events):
                    break
            self._highest_version += 1
            version, stood = self._highest_version, (self._is_shown, self._beginnings)
            fields = {"from": self._version, "to": version, "memo": self._memo, "updates": updates}

        def answered(reply: Fields) -> None:
            with self._lock:
                self._highest_version = max(self._highest_version, reply.get("version", 0))
                if reply.get("version") != version or stood != (self._is_shown, self._beginnings):
                    return self.resend()
                self._version, self._memo, self._is_out_of_step = version, reply.get("memo", ""), False
                del self._dropped[:dropped]
                for draft, count in heard.items():
                    draft.heard = count

        return Update(fields, size, count <= 1, answered)

    def resend(self) -> None:
        """Has the next update replace all that the server has."""
        with self._lock:
            self._version, self._memo, self._dropped, self._is_out_of_step = 0, self._first_memo, [], True
            for draft in self._drafts.values():
                draft.heard = -1
            self.on_news()

    def _unheard(self) -> list[tuple[str, _Draft]]:
        shown = self._drafts.items() if self._is_shown else ()
        return [(key, draft) for key, draft in shown if draft.heard < len(draft.events) + draft.has_ended]

    def _draft(self, key: str) -> _Draft:
        if self._is_shown:
            self.on_news()
        return self._drafts.get(key) or self._drafts.setdefault(key, _Draft())


def _joined(events: list[Any]) -> list[Any]:
    """Tokens in a row are one event."""
    rows = groupby(events, lambda event: isinstance(event, str))
    return [event for is_text, row in rows for event in (["".join(row)] if is_text else row)]
