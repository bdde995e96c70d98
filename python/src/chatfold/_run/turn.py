"""Carries out an action's plan in the background: in a thread under `handle`, and in a task under `ahandle`."""

from __future__ import annotations

import asyncio
import contextvars
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypedDict

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs

from .._chat_log import logger
from .._error import ChatfoldError
from .actions import Action
from .plans import Plan
from .runs import Done, ErrorText, Execution, Outcome

_tasks: set[asyncio.Task[None]] = set()
"""An event loop keeps only weak references to its tasks."""


class HandleOptions(TypedDict, total=False):
    config: RunnableConfig
    """Added to the graph's config: `recursion_limit`, `callbacks`, more of `configurable`…"""
    context: Any
    durability: str
    input: Callable[[BaseMessage], Any]
    """Makes the graph's input from the user's message. By default that goes into the messages channel alone."""
    drafts: bool
    """Whether readers see answers as they are generated: true, unless the saver has `map_entry`."""
    error_text: ErrorText
    """What readers are told of an exception. By default they learn only that the run failed."""
    on_error: Callable[[BaseException], object]
    """Gets what a run raised. By default its type and traceback go to the logger `chatfold`."""


class Accepted(dict[str, Any]):
    """Fit to be the reply to the browser: the `workflow`, and the id of the action's `run` if it has one."""

    def __init__(self, workflow: int, run: str | None = None, done: Done | None = None) -> None:
        super().__init__({"workflow": workflow} | ({"run": run} if run else {}))
        self.done = done or Done()
        """The end of the run that this call began, or None at once if it began none."""
        if not done:
            self.done.set_result(None)


class Turn:
    def __init__(
        self, graph: Any, action: Action, plan: Plan, execution: Execution, channel: str, options: HandleOptions
    ) -> None:
        self.accepted: Future[Accepted] = Future()
        """The browser lets go of the user's text on this, so by then that is saved."""
        self._graph = graph
        self._action = action
        self._plan = plan
        self._execution = execution
        self._channel = channel
        self._options = options
        execution.done.add_done_callback(lambda done: self._report(done.result()))

    def start_thread(self) -> None:
        def carry_out() -> None:
            with suppress(Exception), self._execution.enter() as config:  # `done` has what it raises.
                arguments = self._arguments(config)
                self._execution.result = arguments and self._graph.invoke(**arguments)

        threading.Thread(target=contextvars.copy_context().run, args=[carry_out], name="chatfold turn").start()

    def start_task(self, in_thread: Callable[[Callable[[], Any]], Awaitable[Any]]) -> None:
        async def carry_out() -> None:
            with suppress(Exception):  # `done` has what it raises.
                async with self._execution.aenter() as config:
                    arguments = await in_thread(lambda: self._arguments(config))
                    self._execution.result = arguments and await self._graph.ainvoke(**arguments)

        task = asyncio.create_task(carry_out())
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)

    def _arguments(self, config: RunnableConfig) -> dict[str, Any] | None:
        run, options = self._execution.run, self._options
        invocation = self._plan(run)
        if not invocation:
            return None
        run.on_input_stored = self._accept
        graph_input = invocation.input
        if invocation.message:
            input_of = options.get("input")
            graph_input = input_of(invocation.message) if input_of else {self._channel: [invocation.message]}
        if not invocation.message or options.get("durability") == "exit":
            self._accept()
        if invocation.checkpoint_id:
            config["configurable"]["checkpoint_id"] = invocation.checkpoint_id
        passed_on = {name: value for name, value in options.items() if name in ("context", "durability")}
        # LangGraph would replace the graph's own callbacks and `configurable` with these, so they are merged here.
        merged = merge_configs(getattr(self._graph, "config", None), options.get("config"), config)
        return {"input": graph_input, "config": merged} | passed_on

    def _accept(self) -> None:
        run = self._execution.run
        with suppress(InvalidStateError):
            self.accepted.set_result(Accepted(run.workflow, run.id, self._execution.done))

    def _report(self, outcome: Outcome | None) -> None:
        if not outcome or outcome.state in ("finished", "waiting"):
            self._accept()
            return
        with suppress(InvalidStateError):
            self.accepted.set_exception(_not_saved(self._action, outcome.error))
        halt = self._execution.run.halt
        if outcome.error and not (halt and halt.kind == "gone"):
            self._options.get("on_error", log_error)(outcome.error)


def log_error(error: BaseException) -> None:
    """Without the exception's text unless it is ours, as it may hold what was said."""
    name = str(error) if isinstance(error, ChatfoldError) else type(error).__name__
    logger.error("chatfold: a run failed: %s\n%s", name, "".join(traceback.format_tb(error.__traceback__)))


def no_such_chat() -> ChatfoldError:
    return ChatfoldError("There is no such chat.", 404, "workflow_not_found")


def _not_saved(action: Action, cause: BaseException | None) -> ChatfoldError:
    what = "The message was not saved." if action.type in ("send", "edit") else "That did not work."
    error = ChatfoldError(f"{what} Try again.", 500)
    if isinstance(cause, ChatfoldError) and cause.code == "workflow_not_found":
        error = no_such_chat()
    elif isinstance(cause, ChatfoldError) and cause.status == 413:
        error = ChatfoldError("The message is too large to be saved.", 413)
    error.__cause__ = cause
    return error
