"""Follows a run through LangChain's callbacks: its tasks, their tools, and the calls of models that are its voice."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langgraph.constants import START, TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp

from ..._agent.fields import Fields, fields_of, plain
from ..._agent.lease import Halt, Lease
from ..graph import is_agents_model
from ..messages import Told, messages_in, type_of
from ..steps import TOOLS_NODE, id_of, node_of, path_of
from .model_calls import ModelCalls
from .progress import Progress
from .tasks import Conversation, LiveTask, Task, ToolRun, named, value_in

SILENT_NODE = re.compile(r"summar|\.(before|after)_(agent|model)$", re.IGNORECASE)
SILENCING_TAGS = {TAG_NOSTREAM, "langsmith:nostream"}
GAVE_UP = re.compile(r"Model call failed after \d+ attempts? with ")

Output = TypeVar("Output")


class _Scope(NamedTuple):
    """Where a runnable runs. It passes this on to those that it calls."""

    is_voice: bool = False
    """False inside a tool, and wherever else a model works for the agent and does not speak for it."""
    task: LiveTask | None = None


class Watcher(BaseCallbackHandler):
    """Its callbacks come from many threads, and take the lease's `lock`. Hold that to use anything else of it.

    After a halt, drafts stay as they were, and whatever starts or speaks raises `Halted`.
    """

    run_inline = True
    """They never wait, and a thread pool would deliver them out of order."""

    def __init__(
        self,
        lease: Lease,
        thread_id: str,
        channel: str,
        graph: Fields | None,
        may_keep: Callable[[list[str]], bool],
        shows_progress: Callable[[list[str]], bool],
        on_top_task: Callable[[int], None],
    ) -> None:
        """`may_keep` says whether what a model says in the node with a path counts before the node has written it.

        `on_top_task` gets the step of a node that starts, if no graph but the top-level one is under way.
        """
        self.held_back: list[list[str]] = []
        """The paths of the nodes that have written an answer which could not."""
        self.begins_turn = False
        """Whether the graph that started last was given a message of the user's."""
        self.loaded: dict[str, list[str | None]] = {}
        """By namespace, the ids of the messages that a resumed subgraph was loaded with."""
        self.failed_tasks: set[str] = set()
        """The ids of those whose writes must not be saved, as they hold a provider's error for an answer."""
        self.calls = ModelCalls(lease.drafts)
        self._lease, self._lock, self._drafts = lease, lease.lock, lease.drafts
        self._thread_id, self._channel, self._graph, self._may_keep = thread_id, channel, graph, may_keep
        self.progress, self._shows_progress = Progress(lease.drafts), shows_progress
        self._on_top_task = on_top_task
        self._scopes: dict[UUID | None, _Scope] = {}
        self._graphs: dict[UUID | None, Conversation | None] = {}
        """By the id of a graph's run. One that has a conversation of its own has none here."""
        self._input: list[Task] = []
        """LangGraph tells no callback of the task that applies the input."""
        self._is_input_told = False
        self._tasks: dict[UUID, LiveTask] = {}
        """By the id of their runs, and in the order in which they ended. They stay until a checkpoint saves them."""

    def tasks(self) -> list[Task]:
        """Those that no checkpoint has saved, as they stand now."""
        return [*self._input, *(replace(task, tools=dict(task.tools)) for task in self._tasks.values())]

    def untold(self, step: int) -> list[Task]:
        """Those that the checkpoint of a step saves."""
        saved = (task for task in self._tasks.values() if task.top_step <= step and not task.is_told)
        given = [] if self._is_input_told else self._input
        return [*given, *(replace(task, tools=dict(task.tools)) for task in saved)]

    def step_sent(self, step: int) -> None:
        self._is_input_told = True
        for task in self._tasks.values():
            task.is_told = task.is_told or task.top_step <= step

    def has_run_tools(self) -> bool:
        return any(task.tools for task in self._tasks.values())

    def step_stored(self, step: float, held: Container[str]) -> None:
        """Forgets the tasks that a checkpoint has saved, and their drafts, but for those whose entries are held."""
        if self._is_input_told or step == math.inf:
            self._input = []
        self.calls.step_stored(step, held)
        for run_id in [run_id for run_id, task in self._tasks.items() if task.top_step <= step]:
            for key in self._tasks.pop(run_id).tools:
                self._drafts.drop(key)

    def only_worker(self) -> UUID | None:
        """The one task of the latest top-level step, or its one tool. The stream does not say who wrote to it."""
        latest = max((task.top_step for task in self._tasks.values()), default=None)
        tasks = [(key, task) for key, task in self._tasks.items() if task.top_step == latest and len(task.path) == 1]
        if len(tasks) != 1:
            return None
        key, task = tasks[0]
        return UUID(next(iter(task.tools))) if len(task.tools) == 1 else key

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        metadata, name = details.get("metadata") or {}, details.get("name")
        is_ours = str(metadata.get("thread_id", self._thread_id)) == self._thread_id
        is_step = any(tag.startswith("graph:step:") for tag in details.get("tags") or ())
        with self._lock:
            outer = self._scopes.get(parent_run_id)
            if outer and not (is_step and name == metadata.get("langgraph_node")):
                self._scopes[run_id] = outer
                self.progress.enter(run_id, parent_run_id)
                return
            self._lease.raise_if_halted()
            self._scopes[run_id] = _Scope()
            if not outer and is_ours and "langgraph_node" not in metadata:
                self._start_outermost(run_id, inputs)
            elif outer and outer.is_voice and is_ours and name != START:
                self._start_task(run_id, parent_run_id, outer.task, metadata, inputs)
            if run_id not in self._tasks:
                self.progress.enter(run_id, parent_run_id)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            self._end(run_id)
            task = self._tasks.get(run_id)
            if not task:
                return
            messages = task.conversation.write(outputs, task.given)
            # LangChain's retry middleware gives up with the provider's error as an answer.
            if task.model_error and any(GAVE_UP.match(str(told.message.content)) for told in messages):
                self.failed_tasks.add(id_of(task.path[-1]))
                self._lease.cut_off(Halt("failure", task.model_error))
                self._lease.raise_if_halted()
            if task.was_held_back and messages:
                self.held_back.append(list(map(node_of, task.path)))
            task.messages, task.open = messages, False
            self.calls.end_task(self._tasks.pop(run_id))
            self._tasks[run_id] = task

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            self._end(run_id)

    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        with self._lock:
            self._lease.raise_if_halted()
            is_voice, task = self._scopes.get(parent_run_id, _Scope())
            self._scopes[run_id] = _Scope(False, task)
            tool = ToolRun(details.get("tool_call_id"), details.get("name") or fields_of(serialized).get("name", ""))
            if is_voice and task:
                task.tools[str(run_id)], running = tool, plain(type="tool", name=tool.name, id=tool.id)
                self._drafts.show_running(str(run_id), running)
                self._follow(run_id, task, running)
                self._drop_returned_tools()
            else:
                # Unlike the text, these lack the arguments that were injected, such as the graph's state.
                self.progress.begin_step(run_id, parent_run_id, tool.name, details.get("inputs") or {})

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            task, key = self._scopes.pop(run_id, _Scope()).task, str(run_id)
            if task and key in task.tools:
                result = Told(str(named(output).id), output) if isinstance(output, ToolMessage) else None
                task.tools[key] = replace(task.tools[key], returned=True, result=result)
            self.progress.end(run_id, "failure" if getattr(output, "status", None) == "error" else "success")
            self._drop_returned_tools()

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            task, key = self._scopes.get(run_id, _Scope()).task, str(run_id)
            if task and isinstance(error, GraphBubbleUp):
                task.tools.pop(key, None)
            # One that was cut off may have done its work all the same.
            elif task and key in task.tools and isinstance(error, Exception):
                task.tools[key] = replace(task.tools[key], threw=True)
            self.progress.end(run_id, "pending" if isinstance(error, GraphBubbleUp) else "failure")
            self._end(run_id)

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            self._scopes[run_id] = _Scope()

    def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        is_tagged = SILENCING_TAGS.intersection(details.get("tags") or ()) or "lc_source" in details.get("metadata", {})
        is_given_chat = any(one.id or "lc_source" in one.additional_kwargs for prompt in messages for one in prompt)
        is_value = "ls_structured_output_format" in fields_of(details.get("options"))
        with self._lock:
            self._lease.raise_if_halted()
            is_voice, task = self._scopes.get(parent_run_id, _Scope())
            if not is_voice or not task or is_tagged or node_of(task.path[-1]) == TOOLS_NODE:
                return
            nodes = list(map(node_of, task.path))
            # `with_structured_output` gives its caller a value, and no message. An agent's answer in a format is one.
            # But in an agent's node, a call with a prompt of its own is some middleware's, such as for a summary.
            if not is_given_chat if is_agents_model(self._graph, nodes) else is_value:
                return
            self._scopes[run_id] = _Scope(False, task)
            self.calls.drop_failed(task)
            if self._may_keep(nodes):
                self.calls.begin(run_id, task, is_given_chat=is_given_chat)
            else:
                task.was_held_back = True

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **_: Any) -> None:
        with self._lock:
            self._lease.raise_if_halted()
            self.calls.add_token(run_id, token, chunk)

    def on_stream_event(self, event: Fields, *, run_id: UUID, **_: Any) -> None:
        """Models report these under `stream_events` of version 3."""
        with self._lock:
            if event.get("event") in ("content-block-start", "content-block-delta"):
                self._lease.raise_if_halted()
                self.calls.add_event(run_id, event)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        first = next((generation for choices in response.generations for generation in choices), None)
        with self._lock:
            task = self._scopes.pop(run_id, _Scope()).task
            if task:
                task.model_error = None
            if not self._lease.halt:
                self.calls.end(run_id, getattr(first, "message", None))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            task = self._scopes.pop(run_id, _Scope()).task
            if task:
                task.model_error = error
            self.calls.fail(run_id)

    def _start_outermost(self, run_id: UUID, graph_input: object) -> None:
        self._scopes[run_id] = _Scope(is_voice=True)
        conversation = self._graphs[run_id] = Conversation(self._channel)
        told = conversation.write(graph_input, None)
        self._input = [Task([f"{START}:input"], -2, messages=told)] if told else []
        self._is_input_told = False
        speakers = (type_of(one.message) for one in told)
        self.begins_turn = next((one for one in speakers if one not in ("system", "remove")), None) == "human"

    def _start_task(
        self, run_id: UUID, graph_id: UUID | None, outer: LiveTask | None, metadata: Fields, state: object
    ) -> None:
        namespace, step = str(metadata.get("langgraph_checkpoint_ns")), metadata.get("langgraph_step", 0)
        if graph_id not in self._graphs:
            self._start_graph(graph_id, outer, namespace.rpartition("|")[0], state)
        conversation, path = self._graphs[graph_id], path_of(namespace)
        if not conversation or not path:
            return
        if len(self._graphs) == 1:
            self._on_top_task(step)
        conversation.see(state)
        # A node that is tried again takes the place of its last try.
        for earlier in [key for key, task in self._tasks.items() if task.open and task.path == path]:
            self.calls.end_task(self._tasks.pop(earlier))
        top_step = outer.top_step if outer else step
        self._tasks[run_id] = LiveTask(path, step, True, conversation=conversation, given=state, top_step=top_step)
        self._scopes[run_id] = _Scope(not SILENT_NODE.search(node_of(path[-1])), self._tasks[run_id])
        self._follow(run_id, self._tasks[run_id], {"type": "subgraph", "name": node_of(path[-1])})

    def _follow(self, run_id: UUID, task: LiveTask, running: Fields) -> None:
        if self._shows_progress(list(map(node_of, task.path))):
            self.progress.begin(run_id, running)

    def _start_graph(self, graph_id: UUID | None, outer: LiveTask | None, namespace: str, state: object) -> None:
        """A subgraph goes on with the chat if it is given any message of the graph around it, or has no messages."""
        given = value_in(state, self._channel)
        ids = self.loaded.get(namespace, None if given is None else [message.id for message in messages_in(given)])
        is_shared = not outer or ids is None or any(one in outer.conversation.digests for one in ids)
        self._graphs[graph_id] = Conversation(self._channel) if is_shared else None
        if outer:
            running = {"type": "subgraph", "name": node_of(outer.path[-1])}
            self._drafts.show_running(str(graph_id), running)
            if graph_id and not is_shared:
                self._follow(graph_id, outer, running)
        else:
            self._input = []  # That was given to something around the graph.

    def _drop_returned_tools(self) -> None:
        """Only the last tool of a step shows as running until its result is stored."""
        tools = {key: tool for task in self._tasks.values() for key, tool in task.tools.items()}
        if not all(tool.returned or tool.threw for tool in tools.values()):
            for key in [key for key, tool in tools.items() if tool.returned]:
                self._drafts.drop(key)

    def _end(self, run_id: UUID) -> None:
        self.progress.end(run_id)
        self._drafts.drop(str(run_id))
        self._scopes.pop(run_id, None)
        self._graphs.pop(run_id, None)


class StreamingWatcher(Watcher):
    """LangChain has a model stream, also under `invoke`, if a handler has these two methods."""

    def tap_output_iter(self, run_id: UUID, output: Output) -> Output:
        return output

    def tap_output_aiter(self, run_id: UUID, output: Output) -> Output:
        return output
