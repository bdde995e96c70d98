"""Takes a thread's lease, lets a call run under it, and tells the server how that ended."""

from __future__ import annotations

import asyncio
import sys
import threading
import uuid
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from .._api import Api, Row
from .._chat_blobs import chat_blobs, send_again
from .._chat_log import ChatLog, logger
from .._codec import Codec
from .._error import ChatfoldError
from .._reader import Reader
from .._transcript.guardrails import is_approval
from .._transcript.message import tool_calls_of
from .active_run import ActiveRun, Thread
from .closing import Conversation
from .draft_sender import DraftSender
from .interrupts import breakpoint_before
from .routes import RunRoutes
from .watcher import Halted

WIND_DOWN_SECONDS = 0.4
"""How long a graph that was halted gets to make its last writes."""
MAX_ERROR_LENGTH = 1000

ErrorText: TypeAlias = Callable[[BaseException], str | None]


@dataclass(frozen=True)
class Outcome:
    state: Literal["finished", "waiting", "stopped", "failed"]
    result: Any = None
    """What the graph returned, under `handle`."""
    error: BaseException | None = None
    """What the run raised, if it failed."""


class Done(Future[Outcome | None]):
    """A run's end. Call `result()`, or await it: neither raises what the run did."""

    def __init__(self) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()  # A waiter that gives up must not cancel it for the others.

    def __await__(self) -> Generator[Any, None, Outcome | None]:
        return asyncio.wrap_future(self).__await__()


@dataclass(frozen=True)
class RunOptions:
    graph: Any
    drafts: bool | None
    error_text: ErrorText | None


class Runs:
    def __init__(self, api: Api, chat: ChatLog) -> None:
        self.api = api
        self.chat = chat
        self.routes = RunRoutes(api.http)
        self.sender = DraftSender(self.routes)

    def begin(self, conversation: Conversation, thread: Thread, start: Row, options: RunOptions) -> Execution | None:
        """None if the thread has had a run with this id. Otherwise the execution must be entered."""
        if not self.routes.start(thread.workflow, start):
            return None
        shows_drafts = self.chat.is_kept and (not self.chat.map_entry if options.drafts is None else options.drafts)
        run = ActiveRun(start["id"], thread, self.chat, options.graph, shows_drafts=shows_drafts)
        return Execution(self, conversation, run, options.error_text)


class Execution:
    """A run from its start to its end.

    A sync call cannot be aborted. So a run that is halted ends from another thread, without waiting for a tool
    that blocks. The graph's later writes are refused, and its next callback unwinds it.
    """

    def __init__(self, runs: Runs, conversation: Conversation, run: ActiveRun, error_text: ErrorText | None) -> None:
        self.run = run
        self.done = Done()
        self.result: Any = None
        self._runs = runs
        self._conversation = conversation
        self._error_text = error_text
        self._error: BaseException | None = None
        self._call_ended = threading.Event()
        self._finish_once = threading.Lock()
        runs.sender.add(run)
        run.when_halted(self._finish_in_thread)

    @contextmanager
    def enter(self) -> Iterator[RunnableConfig]:
        try:
            yield self.run.graph_config()
        except BaseException as error:
            self._error = error
        self._call_ended.set()
        self._finish()
        self._raise_unless_stopped(self.done.result(), Halted)

    @asynccontextmanager
    async def aenter(self) -> AsyncIterator[RunnableConfig]:
        """A halt also cancels the task, as `asyncio.timeout` does."""
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        has_cancelled = False

        def cancel() -> None:
            nonlocal has_cancelled
            has_cancelled = bool(task and not self._call_ended.is_set() and task.cancel())

        def cancel_soon() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(cancel)

        self.run.when_halted(cancel_soon)
        try:
            yield self.run.graph_config()
        except BaseException as error:
            self._error = error
        self.end_call(self._error)
        if sys.version_info >= (3, 11) and has_cancelled and task:
            has_cancelled = task.uncancel() == 0
        self._raise_unless_stopped(await self.done, *([Halted, asyncio.CancelledError] if has_cancelled else [Halted]))

    def end_call(self, error: BaseException | None) -> None:
        """Has the run end, without waiting for that."""
        self._error = error
        self._call_ended.set()
        self._finish_in_thread()

    def _raise_unless_stopped(self, outcome: Outcome | None, *own: type[BaseException]) -> None:
        """`own` are the exceptions by which the run itself has unwound the call."""
        is_foreign_exit = not isinstance(self._error, (Exception, *own))
        if self._error and is_foreign_exit:
            raise self._error
        if outcome and outcome.error:
            raise outcome.error

    def _finish_in_thread(self) -> None:
        threading.Thread(target=self._finish, name="chatfold run").start()

    def _finish(self) -> None:
        if not self._finish_once.acquire(blocking=False):
            return
        run = self.run
        has_returned = self._call_ended.wait(WIND_DOWN_SECONDS)
        run.seal()
        outcome = self._outcome()
        try:
            if not run.halt or run.halt.kind != "gone":
                self._keep_what_was_said(outcome, has_returned=has_returned)
        except Exception as error:
            outcome = outcome if outcome.error else Outcome("failed", error=error)
        self._end(self._ending_of(outcome))
        self._runs.sender.remove(run)
        self.done.set_result(outcome)

    def _end(self, ending: Row) -> None:
        try:
            self._runs.routes.end(self.run.workflow, self.run.id, ending)
        except Exception as error:
            if isinstance(error, ChatfoldError) and error.code in ("run_ended", "workflow_not_found"):
                return
            logger.warning("chatfold: a run could not be ended as %s: %s", ending["state"], error)
            # Its interrupts may be too large. Failing that too, its lease runs out.
            if ending["state"] == "waiting":
                self._end({"state": "failed", "thread_ts": ending["thread_ts"]})

    def _outcome(self) -> Outcome:
        run = self.run
        if run.halt:
            return Outcome("stopped") if run.halt.kind == "stop" else Outcome("failed", error=run.halt.error)
        if self._error:
            return Outcome("failed", error=self._error)
        return Outcome("waiting" if run.interrupts() or run.paused_before() else "finished", self.result)

    def _keep_what_was_said(self, outcome: Outcome, *, has_returned: bool) -> None:
        """The server drops a run's drafts at its end, so whatever they show must be in the chat by then."""
        run, conversation, journal = self.run, self._conversation, self.run.recorder.journal
        with run.lock:
            said = journal.unfinished()
            if outcome.state == "stopped":
                # Under `durability="exit"`, a graph that is stuck in a tool has saved nothing of this turn.
                unsaved = [] if has_returned else journal.unsettled(journal.top.current)
                said = [*unsaved, *said, *self._unsaved_answers()]
            elif outcome.state == "waiting":
                said += self._cleared_for_approval()
            elif outcome.state == "failed" and run.watcher.shows_drafts:
                said += self._broken_answers({message.id for message in said})
        if outcome.state == "finished" or not (run.head or said):
            return
        if not run.head and outcome.state == "stopped":
            conversation.start_empty(run)
        api = self._runs.api
        latest = api.latest_header(run.workflow)
        if not run.head or not latest:
            return
        if latest["thread_ts"] != run.head.id:
            # A retry that ends before its first write has only read a checkpoint of an earlier attempt.
            step_raised = outcome.state == "failed" and run.head.next and not run.halt
            if not said and not step_raised:
                return
            conversation.fork(run, run.head.id)
            latest = api.header(run.workflow, run.head.id)
        if outcome.state == "stopped":
            saved = conversation.saver.get_tuple(run.own_config(run.head.id))
            if saved:
                conversation.close_turn(run, saved, said)
        elif said and latest and self._runs.chat.is_kept:
            reader = Reader(api, Codec(conversation.saver.serde), run.thread.id, run.workflow)
            page = self._runs.chat.beside(reader, run.head.id, said, run)
            # A new version, as the server keeps the first blob of each.
            send_again(reader, latest, chat_blobs(page, uuid.uuid4()), run.id)

    def _cleared_for_approval(self) -> list[BaseMessage]:
        """What was held back at an approval for a step that has turned out to be no guardrail."""
        run = self.run
        is_clear = run.head and any(map(is_approval, run.head.next)) and not run.nodes.guards("", "agent")
        return run.held if is_clear else []

    def _broken_answers(self, whole: set[str | None]) -> list[BaseMessage]:
        """These stay out of the state, so that Retry asks the model what it was asked before.

        A node that raises after its model has finished may have refused the answer, so a whole one is kept only
        if a write failed.
        """
        run = self.run
        speeches = (
            one
            for one in run.watcher.speeches.values()
            if not one.message or (run.halt and one.message.id not in whole)
        )
        return [message for message in (speech.broken_off() for speech in speeches) if message]

    def _unsaved_answers(self) -> list[BaseMessage]:
        """Providers refuse a message with nothing in it, so one that is only reasoning stays out of the state."""
        answers: list[BaseMessage] = []
        for speech in self.run.watcher.speeches.values():
            message = speech.message or speech.cut_short()
            if message:
                (answers if message.content or tool_calls_of(message) else self.run.for_chat_only).append(message)
        return answers

    def _ending_of(self, outcome: Outcome) -> Row:
        run = self.run
        ending: Row = {"state": outcome.state, "thread_ts": run.head.id if run.head else None}
        if outcome.state == "waiting":
            ending["interrupts"] = run.interrupts() or [breakpoint_before(run.paused_before())]
        if outcome.error and self._error_text:
            with suppress(Exception):  # The run has failed either way.
                ending["error"] = (self._error_text(outcome.error) or "")[:MAX_ERROR_LENGTH] or None
        return ending
