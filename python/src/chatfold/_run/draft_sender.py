"""Sends the drafts of all of a saver's runs together, one request at a time, from a thread of its own."""

from __future__ import annotations

import threading
import time

from .._api import Row
from .._fork import ResetAtFork
from .active_run import ActiveRun
from .routes import RunRoutes

INTERVAL_SECONDS = 0.05
HEARTBEAT_SECONDS = 0.3
"""A run without news is sent this often, which renews its lease and fetches a request to stop."""
RETRY_SECONDS = 0.2
MAX_RUNS = 1000
MAX_BYTES = 4_000_000


class DraftSender(ResetAtFork):
    def __init__(self, routes: RunRoutes) -> None:
        self._routes = routes
        super().__init__()

    def _reset(self) -> None:
        self._runs: list[ActiveRun] = []
        self._is_sending = False
        self._lock = threading.Lock()

    def add(self, run: ActiveRun) -> None:
        with self._lock:
            self._runs.append(run)
            if not self._is_sending:
                self._is_sending = True
                threading.Thread(target=self._send_while_needed, name="chatfold drafts", daemon=True).start()

    def remove(self, run: ActiveRun) -> None:
        with self._lock:
            self._runs.remove(run)

    def _send_while_needed(self) -> None:
        next_round = time.monotonic() + INTERVAL_SECONDS
        next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
        while True:
            time.sleep(max(0, next_round - time.monotonic()))
            with self._lock:
                runs = list(self._runs)
                self._is_sending = bool(runs)
            if not runs:
                return
            now = time.monotonic()
            next_round = now + INTERVAL_SECONDS
            # Quiet runs beat together, so that the number of requests does not grow with theirs.
            is_heartbeat = now >= next_heartbeat
            try:
                self._send([run for run in runs if is_heartbeat or run.drafts.has_news()])
            except Exception:
                # No run fails for a draft's sake. Each keeps its update, and offers it again.
                next_round = time.monotonic() + RETRY_SECONDS
                continue
            if is_heartbeat:
                next_heartbeat = now + HEARTBEAT_SECONDS

    def _send(self, due: list[ActiveRun]) -> None:
        while due:
            updates = _updates_that_fit(due[:MAX_RUNS])
            for run, reply in zip(due, self._routes.send_drafts(updates), strict=False):
                run.hear(reply)
            due = due[len(updates) :]


def _updates_that_fit(runs: list[ActiveRun]) -> list[Row]:
    updates: list[Row] = []
    total = 0
    for run in runs:
        with run.lock:
            start, end, changes, size = run.drafts.next_update()
        total += size
        if total > MAX_BYTES and updates:
            break
        updates.append({"workflow": run.workflow, "run": run.id, "from": start, "to": end, "changes": changes})
    return updates
