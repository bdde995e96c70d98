"""A run that this process holds: whether it may go on, and the writes that it has under way."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from .drafts import Drafts
from .error import ChatfoldError, has_code
from .fields import Fields

QUIET_SECONDS = 0.02
"""An agent that queues its writes begins the next no later than this."""


class Halt(NamedTuple):
    """Why a run was cut off: a reader asked, the server ended it, something failed, or the process is about to exit."""

    kind: Literal["stop", "gone", "failure", "drain"]
    error: BaseException | None = None


class Halted(BaseException):
    """Unwinds an agent whose run is over. It is no `Exception`, so that no retry or fallback catches it."""


class Lease:
    """The agent's threads, the saver's and the draft sender all use it. `lock` is never held during a request."""

    def __init__(self, run_id: str, workflow: int, drafts: Drafts) -> None:
        self.id = run_id
        self.workflow = workflow
        self.drafts = drafts
        self.lock = threading.RLock()
        self.halt: Halt | None = None
        self._on_halt: list[Callable[[], object]] = []
        self._writes_under_way = 0
        self._write_ended = threading.Condition(self.lock)
        self._is_sealed = False

    def when_halted(self, call: Callable[[], object]) -> None:
        """`call` must not block."""
        with self.lock:
            self._on_halt.append(call)
            if self.halt:
                call()

    def hear(self, reply: Fields) -> None:
        if reply.get("ended"):
            self.cut_off(Halt("gone", _run_ended()))
        elif reply.get("stop"):
            self.cut_off(Halt("stop"))

    def cut_off(self, halt: Halt) -> None:
        with self.lock:
            if not self._is_sealed:
                self._halt_with(halt)

    def note_failed_write(self, error: Exception) -> None:
        """It counts after `seal` too, as the agent may not have waited for it."""
        is_gone = has_code(error, "run_ended", "redacted", "workflow_not_found")
        self._halt_with(Halt("gone" if is_gone else "failure", error))

    def _halt_with(self, halt: Halt) -> None:
        with self.lock:
            if self.halt and halt.kind != "gone":
                return
            calls, self.halt = [] if self.halt else self._on_halt, halt
            for call in calls:
                call()

    def raise_if_halted(self) -> None:
        if self.halt:
            raise Halted

    @contextmanager
    def writing(self, *, is_own: bool) -> Iterator[None]:
        """An agent would go on after a failed write, and run tools whose results it cannot save."""
        with self.lock:
            if (self.halt and self.halt.kind == "gone") or (self._is_sealed and not is_own):
                raise _run_ended()
            self._writes_under_way += 1
        try:
            yield
        except Exception as error:
            self.note_failed_write(error)
            raise
        finally:
            with self.lock:
                self._writes_under_way -= 1
                self._write_ended.notify_all()

    def wait_for_writes(self, is_enough: Callable[[], bool]) -> None:
        """Until `is_enough`, or until the agent is writing nothing."""
        with self.lock:
            while not is_enough() and not self.halt:
                was_idle = not self._writes_under_way
                if not self._write_ended.wait(QUIET_SECONDS) and was_idle and not self._writes_under_way:
                    return

    def seal(self) -> None:
        """Waits for the agent's writes, and refuses any more."""
        with self.lock:
            while self._writes_under_way:
                self._write_ended.wait_for(lambda: not self._writes_under_way)
                self._write_ended.wait(QUIET_SECONDS)
            self._is_sealed = True


def _run_ended() -> ChatfoldError:
    message = "chatfold: the run has ended: its thread was deleted, redacted or taken over"
    return ChatfoldError(message, 409, "run_ended")
