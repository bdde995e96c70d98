"""The work that a process has under way, so that it can end that before it exits."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .error import ChatfoldError
from .fork import ResetAtFork

DEFAULT_TIMEOUT_SECONDS = 8.0
"""Within what Docker allows after a SIGTERM."""


def shutting_down() -> ChatfoldError:
    return ChatfoldError("The agent is restarting. Try again in a moment.", 503, "draining")


class Drain(ResetAtFork):
    @contextmanager
    def admit(self) -> Iterator[None]:
        """Refuses once the process drains."""
        with self._changed:
            if self._is_draining:
                raise shutting_down()
            untrack = self.track(lambda: None)
        try:
            yield
        finally:
            untrack()

    def track(self, cut_off: Callable[[], object]) -> Callable[[], None]:
        """`cut_off` is called if the work outlasts the drain's time, and must make it end. Call the result then."""

        def untrack() -> None:
            with self._changed:
                self._work.pop(untrack, None)
                self._changed.notify_all()

        with self._changed:
            self._work[untrack] = cut_off
            is_over = self._is_over
        if is_over:
            cut_off()
        return untrack

    def drain(self, timeout: float) -> None:
        if not isinstance(timeout, (int, float)) or not timeout >= 0:
            raise ValueError("chatfold: timeout must be a number of seconds, 0 or more")
        with self._changed:
            self._is_draining = True
            self._changed.wait_for(lambda: not self._work, min(timeout, threading.TIMEOUT_MAX))
            self._is_over = True
            left = list(self._work.values())
        for cut_off in left:
            cut_off()
        with self._changed:
            self._changed.wait_for(lambda: not self._work)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._work: dict[object, Callable[[], object]] = {}
        self._is_draining = self._is_over = False
