"""Carries one run of a stateless agent to the server, which alone knows what its events mean."""

from __future__ import annotations

import asyncio
import inspect
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .client import FailureOptions, text_for_readers
from .draft_sender import DraftSender
from .drafts import Drafts
from .drain import Drain, shutting_down
from .error import ChatfoldError, has_code, log_error
from .events import EventReader, StreamError, aclosing_chunks, closing_chunks, is_async
from .execution import Done, Outcome
from .fields import Fields, fields_of
from .json import Json
from .lease import Halt, Lease
from .turns import Turns
from .workers import start_thread

EVENTS = "events"
"""The one draft that has all events."""
MAX_DRAFTED_SIZE = 256 * 1024
"""A larger event would hold up other runs' drafts, so it shows only once it is saved."""
CHUNKS_AT_A_TIME = 1000
"""A stream that always has its next event ready would keep all other tasks waiting."""
GONE = ("run_ended", "redacted", "workflow_not_found")


class RelayOptions(FailureOptions, total=False):
    idle_timeout: float
    """The run fails if its agent is silent for this many seconds: 600 by default."""
    timeout: float
    """The run fails if it lasts this many seconds: 7200 by default."""


class Relay(Lease):
    """The agent is read in a thread or a task of its own. Another thread saves its events and ends the run, so that
    neither waits for an agent that blocks.
    """

    def __init__(self, begun: Fields, turns: Turns, settings: Fields, options: RelayOptions) -> None:
        super().__init__(begun["run"], begun["workflow"], Drafts(is_shown=True, memo=begun["plan"]["memo"]))
        self.done = Done()
        self.aborted = threading.Event()
        self._turns, self._settings, self._options = turns, settings, options
        self._reader = EventReader(self._receive)
        self._unsaved: list[tuple[Json, int]] = []
        """The events after the first `_saved`, with their sizes."""
        self._saved = 0
        self._began = self._last_heard = time.monotonic()
        self._wants_save = self._is_closed = self._has_run_error = False
        self._ended_by_server: Outcome | None = None
        self._wake = threading.Event()
        self.when_halted(self.aborted.set)
        self.when_halted(self._wake.set)

    def start(self, sender: DraftSender, drain: Drain) -> None:
        """Begins to send what `read` or `aread` gives."""
        untrack = drain.track(lambda: self.cut_off(Halt("drain", shutting_down())))
        sender.add(self)

        def supervise() -> None:
            try:
                outcome = self._supervise(sender)
            except Exception as error:
                outcome = Outcome("failed", error=error)
            self.aborted.set()
            sender.remove(self)
            try:
                if outcome.state == "failed" and outcome.error and not has_code(outcome.error, *GONE):
                    self._options.get("on_error", log_error)(outcome.error)
            finally:
                untrack()
                self.done.set_result(outcome)

        start_thread(supervise, daemon=False)

    def hear(self, reply: Fields) -> None:
        super().hear(reply)
        if reply.get("save"):
            self._wants_save = True
            self._wake.set()

    def read(self, call: Callable[[], Any]) -> None:
        """Never raises."""
        try:
            reply = call()
            if is_async(reply):
                return asyncio.run(self.aread(lambda: reply))
            with closing_chunks(reply) as chunks:
                for chunk in chunks:
                    if not self._feed(chunk):
                        return
            self._close()
        except BaseException as error:
            self._fail(error)

    async def aread(self, call: Callable[[], Any]) -> None:
        """Never raises. A halt cancels its task."""
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def cancel() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(lambda: task and task.cancel())

        self.when_halted(cancel)
        try:
            reply = call()
            reply = await reply if inspect.isawaitable(reply) else reply
            if not is_async(reply):
                return start_thread(lambda: self.read(lambda: reply), daemon=True)
            async with aclosing_chunks(reply) as chunks:
                count = 0
                async for chunk in chunks:
                    if not self._feed(chunk):
                        return
                    if (count := count + 1) % CHUNKS_AT_A_TIME == 0:
                        await asyncio.sleep(0)
            self._close()
        except asyncio.CancelledError:
            self.cut_off(Halt("drain", shutting_down()))  # Unless the run was halted, its loop is closing.
        except Exception as error:
            self._fail(error)

    def _feed(self, chunk: object) -> bool:
        """Whether the run goes on."""
        self._last_heard = time.monotonic()
        self._reader.feed(chunk)
        return not self.halt

    def _receive(self, event: Json, size: int) -> None:
        with self.lock:
            if not self.halt:
                self._unsaved.append((event, size))
                self._draft(event, size)
                # It stands for an exception, so its text goes to `on_error`, and to readers only by `error_text`.
                if fields_of(event).get("type") == "RUN_ERROR" and self._settings["format"] == "ag-ui":
                    self._has_run_error = True
                    self._fail(RuntimeError(fields_of(event).get("message") or "The agent failed."))

    def _draft(self, event: Json, size: int) -> None:
        self.drafts.add(EVENTS, event if type(event) is dict and size <= MAX_DRAFTED_SIZE else None)

    def _close(self) -> None:
        self._reader.end()
        self._is_closed = True
        self._wake.set()

    def _fail(self, error: BaseException) -> None:
        self.cut_off(Halt("failure", error))

    def _supervise(self, sender: DraftSender) -> Outcome:
        while not (self.halt or self._is_closed):
            self._wake.wait(self._seconds_left())
            self._wake.clear()
            if self._wants_save and not (self.halt or self._is_closed):
                self._save()
        halt = self.halt
        if halt and halt.kind == "gone":
            return self._ended_by_server or Outcome("failed", error=halt.error)
        if halt and halt.kind == "drain":
            sender.remove(self)  # A request for drafts would revive it.
            sender.wait_for_round()
        return self._end(halt)

    def _seconds_left(self) -> float:
        """Fails the run if there are none."""
        idle, whole = self._options.get("idle_timeout", 600), self._options.get("timeout", 7200)
        end, cause = min(
            (self._last_heard + idle, f"The agent was silent for {idle:g} s."),
            (self._began + whole, f"The agent's stream did not end in {whole:g} s."),
        )
        if (left := end - time.monotonic()) <= 0:
            self._fail(StreamError(cause))
        return min(left, threading.TIMEOUT_MAX)

    def _post(self, **fields: Json) -> Fields:
        with self.lock:
            events = [event for event, _ in self._unsaved]
        request = self._settings | {"run": self.id, "first": self._saved, "events": events} | fields
        return self._turns.save(self.workflow, request)

    def _save(self) -> None:
        """What this fails to save goes with the next step, or with the end."""
        self._wants_save = False
        try:
            reply = self._post()
        except ChatfoldError as error:
            if has_code(error, *GONE):
                self.cut_off(Halt("gone", error))
            return
        with self.lock:
            if reply["state"] != "running":
                self._ended_by_server = _outcome_of(reply, None)
                self.cut_off(Halt("gone"))
            elif reply["saved"] > self._saved:
                del self._unsaved[: reply["saved"] - self._saved]
                self._saved = reply["saved"]
                with self.drafts.beginning_anew(reply["memo"]):
                    for event, size in self._unsaved:
                        self._draft(event, size)

    def _end(self, halt: Halt | None) -> Outcome:
        end = {"stop": "stopped", "drain": "lost", "failure": "failed"}[halt.kind] if halt else "closed"
        error, text = halt.error if halt else None, ""
        if isinstance(error, StreamError):
            text = str(error)
        elif error and end == "failed":
            text = text_for_readers(error, self._options.get("error_text"))
            if (self._saved or self._unsaved) and not self._has_run_error:
                text = text or "The agent's stream was cut off."
        try:
            return _outcome_of(self._post(end=end, error=text), error)
        except ChatfoldError as refusal:
            # The server then keeps what the drafts show. If this fails too, the lease runs out.
            if refusal.status and refusal.status < 500 and not has_code(refusal, *GONE):
                cause = "is too large to be saved" if refusal.status == 413 else "was not saved"
                with suppress(ChatfoldError):
                    self._post(events=None, end="failed", error=text or f"The answer {cause} whole.")
            raise


def _outcome_of(reply: Fields, error: BaseException | None) -> Outcome:
    if reply["state"] == "failed":
        return Outcome("failed", error=error or StreamError(reply["error"] or "The run failed."))
    return Outcome(reply["state"], error=error if reply["state"] == "lost" else None)
