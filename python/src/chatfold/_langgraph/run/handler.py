"""Passes on what the panel or the list posted, and runs the server's plan: in a thread, or in a task."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.types import Command

from ..._agent.client import FailureOptions, acting
from ..._agent.error import ChatfoldError, for_browser, has_code, log_error
from ..._agent.execution import Accepted, Outcome
from ..._agent.fields import Fields
from ..._agent.workers import Workers, start_task, start_thread
from ..messages import from_server
from .active_run import ActiveRun
from .closing import Services, fork
from .runs import RunOptions, Runs
from .withheld import withhold


class HandleOptions(FailureOptions, total=False):
    config: RunnableConfig
    """Added to the graph's config: `recursion_limit`, `callbacks`, more of `configurable`…"""
    context: Any
    durability: str
    input: Callable[[BaseMessage], Any]
    """Makes the graph's input from the user's message. By default that goes into the messages channel alone."""
    drafts: bool
    """Whether readers see answers as they are generated: true, unless the saver has `map_entry`."""


class Handler:
    """Serves one action."""

    def __init__(self, services: Services, runs: Runs, graph: Any, options: HandleOptions) -> None:
        for name in options.keys() - HandleOptions.__annotations__.keys():
            raise TypeError(f"chatfold: handle has no option {name}")
        self._services, self._runs, self._graph, self._options = services, runs, graph, options
        self._accepted: Future[Accepted] = Future()
        """The browser lets go of the user's text on this, so by then that is saved."""
        self._content: Fields = {}
        """The fields of the user's message that the server was not given."""

    def handle(self, thread: Callable[[], Fields], body: object) -> Accepted:
        """`thread` gives the fields by which the server finds the thread."""

        def carry_out(run: ActiveRun) -> None:
            with suppress(Exception), self._execution.enter():  # `done` has what it raises.
                arguments = self._arguments(run)
                if arguments and self._services.chat.shows_progress:
                    for mode, value in self._graph.stream(**arguments, stream_mode=["custom", "values"]):
                        self._hear(run, mode, value)
                else:
                    self._execution.result = arguments and self._graph.invoke(**arguments)

        run = self._begin(thread, body)
        if run:
            start_thread(lambda: carry_out(run), daemon=False)
        return self._accepted.result()

    async def ahandle(self, thread: Callable[[], Fields], body: object, workers: Workers) -> Accepted:
        async def carry_out(run: ActiveRun) -> None:
            with suppress(Exception):  # `done` has what it raises.
                async with self._execution.aenter():
                    arguments = await workers.run(lambda: self._arguments(run))
                    if arguments and self._services.chat.shows_progress:
                        async for mode, value in self._graph.astream(**arguments, stream_mode=["custom", "values"]):
                            self._hear(run, mode, value)
                    else:
                        self._execution.result = arguments and await self._graph.ainvoke(**arguments)

        async def start() -> Accepted:
            run = await workers.run(lambda: self._begin(thread, body))
            if run:
                start_task(carry_out(run))
            return await asyncio.wrap_future(self._accepted)

        # A web framework may cancel a request whose browser has left, and that stops nothing.
        return await asyncio.shield(start())

    def _begin(self, thread: Callable[[], Fields], body: object) -> ActiveRun | None:
        graph, options, own_input = self._graph, self._options, "input" in self._options
        run_options = RunOptions(graph, options.get("drafts"), options.get("error_text"))
        with acting(self._runs.drain, body):
            if hasattr(graph, "nodes") and not getattr(graph, "checkpointer", None):
                raise ChatfoldError("chatfold: the graph needs this saver as its checkpointer", 500)
            if not self._services.chat.is_kept:
                body, self._content = withhold(body, any_file=own_input)
            # The application's `input` may change the thread before the graph reads it.
            request = thread() | {"action": body, "own_input": own_input, "wants_header": not own_input}
            begun, run = self._runs.begin(self._services, request, run_options)
            self._reply = partial(Accepted, begun, str(request["prefix"]))
            if not run:
                self._accepted.set_result(self._reply())
                return None
            self._execution = self._runs.execute(self._services, run, run_options)
        self._execution.done.add_done_callback(lambda done: self._report(run, done.result()))
        if run.plan.get("saved"):
            self._accept(run)
        return run

    def _arguments(self, run: ActiveRun) -> Fields | None:
        """None if the graph need not run."""
        plan, options = run.plan, self._options
        if plan["do"] == "nothing":
            if plan.get("closes"):
                self._runs.close(self._services, run)
            return None
        if plan["from"] not in ("", plan["newest"]):
            fork(self._services, run, self._graph)
        graph_input: Any = Command(resume=plan["answers"]) if plan["do"] == "resume" else None
        if plan["do"] == "send":
            messages = [from_server(message | self._content) for message in plan["messages"]]
            graph_input = (
                options["input"](messages[-1]) if "input" in options else {self._services.chat.channel: messages}
            )
        run.on_input_stored = lambda: self._accept(run)
        if options.get("durability") == "exit":
            self._accept(run)
        passed_on = {name: value for name, value in options.items() if name in ("context", "durability")}
        # LangGraph would replace the graph's own callbacks and `configurable` with these, so they are merged here.
        config = merge_configs(getattr(self._graph, "config", None), options.get("config"), run.graph_config())
        run.durability.given = options.get("durability") or "async"
        return {"input": graph_input, "config": config} | passed_on

    def _hear(self, run: ActiveRun, mode: str, value: object) -> None:
        if mode == "custom":
            run.note_written(value)
        else:
            self._execution.result = value

    def _accept(self, run: ActiveRun) -> None:
        with suppress(InvalidStateError):
            self._accepted.set_result(self._reply(self._execution.done))

    def _report(self, run: ActiveRun, outcome: Outcome | None) -> None:
        if not outcome or outcome.state in ("finished", "waiting"):
            return self._accept(run)
        with suppress(InvalidStateError):
            self._accepted.set_exception(_not_saved(outcome.error))
        if outcome.state == "failed" and outcome.error and not (run.halt and run.halt.kind == "gone"):
            self._options.get("on_error", log_error)(outcome.error)


def _not_saved(cause: BaseException | None) -> ChatfoldError:
    error = ChatfoldError("The message was not saved. Try again.", 500)
    if has_code(cause, "workflow_not_found"):
        error = ChatfoldError("There is no such chat.", 404, "workflow_not_found")
    elif isinstance(cause, ChatfoldError) and (cause.status == 413 or cause.code == "draining"):
        error = for_browser(cause)
    error.__cause__ = cause
    return error
