"""Sends the drafts of all of a process's runs together, one request at a time, from a thread of its own."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

from .drafts import Update
from .drain import shutting_down
from .error import ChatfoldError
from .fields import Fields
from .fork import ResetAtFork
from .lease import Halt, Lease
from .turns import Turns

MIN_INTERVAL_SECONDS = 0.005
"""News leaves at once, unless a request is in flight or the last left less than an interval ago."""
INTERVAL_PER_RUN_SECONDS = 0.0001
"""A request costs as much as thirty tokens, so the interval grows a little with the runs."""
MAX_INTERVAL_SECONDS = 0.01
GAP_PER_RUN_SECONDS = 0.00007
"""An update costs the same with one token as with several. So the more runs there are, the longer each gathers."""
MAX_GAP_SECONDS = 0.035
OVERDUE_GAPS = 1.5
"""A run is sent with its first token after its gap, as waiting past a token gains nothing, or else after so many."""
HEARTBEAT_SECONDS = 0.3
"""A run without news is sent this often, which renews its lease and fetches a request to stop."""
RETRY_SECONDS = 0.2
MAX_RUNS = 1000
MAX_BYTES = 300_000
"""Under the megabyte that proxies take by default, also if most characters need three bytes."""
SAFE_BYTES = 32_000
"""A proxy may cut off a larger request in place of refusing it."""

_Batch: TypeAlias = list[tuple[Lease, Update]]


class DraftSender(ResetAtFork):
    def __init__(self, turns: Turns, settings: Fields, warn: Callable[[str], None]) -> None:
        """`settings` say how the server is to read the runs' events."""
        self._turns = turns
        self._settings = settings
        self._warn = warn
        self._most_bytes: float = MAX_BYTES
        """Falls when a request is refused, until the run whose drafts are the cause is alone in one."""
        super().__init__()

    def _reset(self) -> None:
        self._leases: dict[Lease, float] = {}
        """With when each was last sent."""
        self._changed: set[Lease] = set()
        """Those with news since the last round."""
        self._news = threading.Event()
        self._is_sending = False
        self._lock = threading.Lock()
        self._round = threading.Lock()

    def add(self, lease: Lease) -> None:
        with self._lock:
            self._leases[lease] = -math.inf
            lease.drafts.on_news = partial(self._note_news, lease)
            if not self._is_sending:
                self._is_sending = True
                threading.Thread(target=self._send_while_needed, name="chatfold drafts", daemon=True).start()

    def remove(self, lease: Lease) -> None:
        with self._lock:
            self._leases.pop(lease, None)
            self._changed.discard(lease)
            lease.drafts.on_news = lambda: None

    def wait_for_round(self) -> None:
        """Afterwards, no request names a lease that was removed before."""
        with self._round:
            pass

    def _note_news(self, lease: Lease) -> None:
        self._changed.add(lease)
        if not self._news.is_set():  # This is for every token, and to set it takes a lock.
            self._news.set()

    def _send_while_needed(self) -> None:
        next_round, next_heartbeat = 0.0, time.monotonic() + HEARTBEAT_SECONDS
        while True:
            self._news.wait(max(0, next_heartbeat - time.monotonic()))
            time.sleep(max(0, next_round - time.monotonic()))
            self._news.clear()
            now = time.monotonic()
            # Quiet runs beat together, so that the number of requests does not grow with theirs.
            is_heartbeat = now >= next_heartbeat
            with self._round:
                with self._lock:
                    leases = list(self._leases)
                    due = self._take_due(now, is_heartbeat=is_heartbeat)
                    self._is_sending = bool(leases)
                if not leases:
                    return
                is_heard = self._send_round(leases, due)
            if any(lease.drafts.has_news() for lease in due):
                self._news.set()
            if due or self._news.is_set():
                interval = min(MAX_INTERVAL_SECONDS, MIN_INTERVAL_SECONDS + len(leases) * INTERVAL_PER_RUN_SECONDS)
                next_round = now + interval if is_heard else time.monotonic() + RETRY_SECONDS
            if is_heard and is_heartbeat:
                next_heartbeat = now + HEARTBEAT_SECONDS
            # Python is exiting without a drain. Its pools take no more work, so no run could save its answer.
            if not threading.main_thread().is_alive():
                for lease in leases:
                    lease.cut_off(Halt("drain", shutting_down()))

    def _take_due(self, now: float, *, is_heartbeat: bool) -> list[Lease]:
        gap = min(MAX_GAP_SECONDS, len(self._leases) * GAP_PER_RUN_SECONDS)
        changed, self._changed = self._changed, set()
        overdue = gap * OVERDUE_GAPS
        free = [lease for lease, sent in self._leases.items() if now - sent >= (gap if lease in changed else overdue)]
        if len(free) < len(self._leases):
            self._news.set()
        due = [lease for lease in free if is_heartbeat or lease.drafts.has_news()]
        self._leases.update(dict.fromkeys(due, now))
        return due

    def _send_round(self, leases: list[Lease], due: list[Lease]) -> bool:
        """No run fails for a draft's sake, and none loses its lease or its Stop for another's."""
        if self._send((lease, lease.drafts.next_update(self._most_bytes)) for lease in due):
            return True
        had_news = any(lease.drafts.has_news() for lease in due)
        return had_news and self._send((lease, lease.drafts.heartbeat()) for lease in leases)

    def _send(self, updates: Iterable[tuple[Lease, Update]]) -> bool:
        """Whether all got through."""
        batches: list[_Batch] = []
        size = math.inf
        for lease, update in updates:
            size += update.size
            if size > self._most_bytes or len(batches[-1]) == MAX_RUNS:
                batches.append([])
                size = update.size
            batches[-1].append((lease, update))
        is_heard = True
        for batch in batches:
            try:
                self._post(batch)
            except Exception as error:
                is_heard = False
                if not self._note_failure(batch, error):
                    break
        return is_heard

    def _post(self, batch: _Batch) -> None:
        runs = [
            {"workflow": lease.workflow, "run": lease.id} | fields | (self._settings if "updates" in fields else {})
            for lease, (fields, *_) in batch
        ]
        for (lease, update), reply in zip(batch, self._turns.send_drafts(runs), strict=False):
            update.answered(reply)
            lease.hear(reply)
        self._most_bytes = min(MAX_BYTES, self._most_bytes * 1.01)

    def _note_failure(self, batch: _Batch, error: Exception) -> bool:
        """Whether the request was refused for what it held, so that others may pass."""
        status = error.status if isinstance(error, ChatfoldError) else None
        is_refused = status is not None and status < 500 and status not in (401, 404, 408, 429)
        size, (lease, first) = sum(update.size for _, update in batch), batch[0]
        if is_refused and len(batch) == 1 and "updates" in first.fields and first.is_smallest:
            self._warn(f"a run sends no more drafts: they were refused with status {status}; is there a proxy's limit?")
            lease.drafts.hide()
            self._most_bytes = MAX_BYTES
        elif is_refused or size > SAFE_BYTES:
            if is_refused:
                self._warn(f"drafts go in smaller requests: one was refused with {status}; is there a proxy's limit?")
            self._most_bytes = min(self._most_bytes, size / 2)
        return is_refused
