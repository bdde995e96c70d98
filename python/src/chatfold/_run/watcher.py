"""Follows a run through LangChain's callbacks: what the agent says, what runs, and what its graphs hold."""

from __future__ import annotations

import threading
import uuid
from collections.abc import Container, Mapping
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from .._api import Row
from .._chat_log import ChatLog
from .._transcript.fields import fields_of, present
from .._transcript.guardrails import is_approval, is_hook
from .._transcript.steps import START, TOOLS_NODE
from .drafts import Drafts
from .lookahead import KnownNodes
from .recorder import GraphRun, Recorder
from .speech import Speech

SILENCING_TAGS = {"nostream", "langsmith:nostream"}

Output = TypeVar("Output")


class Halted(BaseException):
    """Unwinds a graph whose run is over. It is no `Exception`, so that no retry or fallback catches it."""


class _Scope(NamedTuple):
    """Where a runnable runs. It passes this on to those that it calls."""

    is_voice: bool = False
    """False inside a tool, and wherever else a model works for the agent and does not speak for it."""
    node: str | None = None
    namespace: str = ""
    """That of the node's graph."""
    step: int = 0
    """The top-level graph's."""
    is_in_agent: bool = False
    """Whether `create_agent` made the node's graph."""


class Watcher(BaseCallbackHandler):
    """Its callbacks come from many threads, and take the run's `lock`. Hold that to use anything else of it."""

    run_inline = True
    """They never wait, and a thread pool would deliver them out of order."""
    keeps_chat = False

    def __init__(
        self,
        thread_id: str,
        recorder: Recorder,
        nodes: KnownNodes,
        drafts: Drafts,
        lock: threading.RLock,
        *,
        chat: ChatLog,
        shows_drafts: bool,
    ) -> None:
        self.speeches: dict[UUID, Speech] = {}
        """The answers that no stored entry has replaced yet, by the id of the model's run."""
        self.begins_turn = False
        """Whether the graph that started last was given a message of the user's."""
        self.is_halted = False
        """Drafts then stay as they were, and whatever starts or speaks raises `Halted`."""
        self.shows_drafts = shows_drafts
        self._thread_id = thread_id
        self._recorder = recorder
        self._chat = chat
        self._nodes = nodes
        self._drafts = drafts
        self._lock = lock
        self._scopes: dict[UUID | None, _Scope] = {}
        self._graphs: dict[UUID | None, GraphRun] = {}
        self._running: dict[UUID | None, str] = {}
        """The keys of the drafts that show a tool or a subgraph as running."""
        self._finished_tools: dict[str, int] = {}
        self._tasks: dict[UUID, object] = {}
        """For each call of a model that has a speech, the task that made it."""
        self._broken: dict[object, UUID] = {}
        """By task, the call whose model raised. Its draft stays until another call takes over, or the step ends."""

    def step_stored(self, step: int, replaced: Container[str], *, holds_back: bool) -> None:
        """Drops the drafts that a stored checkpoint has replaced, or has shown to lead to no message."""
        for run_id, speech in list(self.speeches.items()):
            is_past = speech.step <= step and not holds_back and not self.is_halted
            if is_past or speech.key in replaced:
                self._drop_speech(run_id)
        for key, tool_step in list(self._finished_tools.items()):
            if tool_step <= step:
                self._drafts.drop(key)
                del self._finished_tools[key]

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        metadata, name = details.get("metadata") or {}, details.get("name")
        is_step = any(tag.startswith("graph:step:") for tag in details.get("tags") or ())
        with self._lock:
            self._raise_if_halted()
            outer = self._scopes.get(parent_run_id)
            is_ours = str(metadata.get("thread_id", self._thread_id)) == self._thread_id
            is_node = is_step and name == metadata.get("langgraph_node")
            if outer is None:
                self._scopes[run_id] = _Scope(is_voice=is_ours and "langgraph_node" not in metadata)
                self.begins_turn = self._recorder.begins_turn(inputs)
            elif not is_node or not outer.is_voice or not is_ours:
                self._scopes[run_id] = outer._replace(is_voice=False) if is_node else outer
            elif name == START:
                self._scopes[run_id] = outer
            else:
                self._scopes[run_id] = self._start_node(parent_run_id, str(name), metadata, inputs)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            if run_id in self._graphs:
                self._recorder.end_graph(self._graphs[run_id], outputs)
            elif is_approval(self._scopes.get(run_id, _Scope()).node or ""):
                self._recorder.note_decisions(outputs)
            self._end(run_id)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            self._end(run_id)

    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        with self._lock:
            self._raise_if_halted()
            outer = self._scopes.get(parent_run_id, _Scope())
            self._scopes[run_id] = outer._replace(is_voice=False)
            if outer.is_voice:
                name = details.get("name") or fields_of(serialized).get("name", "")
                self._show_running(run_id, present(type="tool", name=name, id=details.get("tool_call_id")))

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        """The last tool of a top-level step shows as running until its result is stored."""
        with self._lock:
            if list(self._running) == [run_id]:
                self._finished_tools[self._running.pop(run_id)] = self._scopes[run_id].step
            self._end(run_id)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            self._end(run_id)

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            self._scopes[run_id] = _Scope()

    def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        metadata = details.get("metadata") or {}
        is_silenced = SILENCING_TAGS.intersection(details.get("tags") or ()) or "lc_source" in metadata
        # `with_structured_output` gives its caller a value, and no message.
        is_value = "ls_structured_output_format" in fields_of(details.get("options"))
        with self._lock:
            self._raise_if_halted()
            scope = self._scopes.get(parent_run_id, _Scope())
            if not scope.is_voice or not scope.node or scope.node == TOOLS_NODE or not self.keeps_chat:
                return
            self._nodes.add_calling_graph(scope.namespace)
            # Drafts may be off because a node rewrites its model's answer, so a Stop must not keep that either.
            is_kept = self.shows_drafts or self._nodes.sees_inside(scope.namespace, scope.node)
            if is_silenced or is_value or not is_kept:
                return
            outlook = self._nodes.outlook_for_speech(scope.namespace, scope.node, is_in_agent=scope.is_in_agent)
            if self.shows_drafts and outlook.advice:
                self._chat.warn_once(f"answers do not stream: {outlook.advice}")
            if not outlook.may_be_rewritten:
                self._tasks[run_id] = metadata.get("langgraph_checkpoint_ns")
                self._drop_speech(self._broken.get(self._tasks[run_id]))
                drafts = self._drafts if self.shows_drafts else Drafts()
                self.speeches[run_id] = Speech(drafts, scope.step, reasoning=self._chat.reasoning)

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **_: Any) -> None:
        with self._lock:
            self._raise_if_halted()
            speech = self.speeches.get(run_id)
            if speech and hasattr(chunk, "message"):
                speech.add_chunk(chunk.message)
            elif speech and isinstance(token, str):
                speech.add_token(token)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            if run_id in self.speeches and not self.is_halted:
                first = next((generation for choices in response.generations for generation in choices), None)
                self.speeches[run_id].finish(getattr(first, "message", None))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        with self._lock:
            if run_id in self.speeches:
                self._broken[self._tasks[run_id]] = run_id

    def _drop_speech(self, run_id: UUID | None) -> None:
        if run_id in self.speeches:
            self._drafts.drop(self.speeches.pop(run_id).key)
            del self._tasks[run_id]

    def _raise_if_halted(self) -> None:
        if self.is_halted:
            raise Halted

    def _start_node(self, graph_id: UUID | None, name: str, metadata: Mapping[str, Any], state: Any) -> _Scope:
        outer = self._scopes[graph_id]
        namespace = str(metadata.get("langgraph_checkpoint_ns")).rpartition("|")[0]
        self._nodes.add(namespace, [name])
        if graph_id not in self._graphs:
            self._graphs[graph_id] = self._recorder.start_graph(namespace, outer.namespace, state)
            if namespace:
                self._show_running(graph_id, {"type": "subgraph", "name": outer.node or ""})
        graph = self._graphs[graph_id]
        self._recorder.start_node(graph, name, state)
        is_voice = not graph.is_private and not is_hook(name) and "summar" not in name.lower()
        step = outer.step if namespace else metadata.get("langgraph_step", 0)
        return _Scope(is_voice, name, namespace, step, metadata.get("ls_integration") == "langchain_create_agent")

    def _show_running(self, run_id: UUID | None, running: Row) -> None:
        if self.shows_drafts:
            self._running[run_id] = str(uuid.uuid4())
            self._drafts.show_running(self._running[run_id], running)

    def _end(self, run_id: UUID) -> None:
        if run_id in self._running:
            self._drafts.drop(self._running.pop(run_id))
        self._scopes.pop(run_id, None)
        self._graphs.pop(run_id, None)


class StreamingWatcher(Watcher):
    """LangChain has a model stream, also under `invoke`, if a handler has these two methods."""

    keeps_chat = True

    def tap_output_iter(self, run_id: UUID, output: Output) -> Output:
        return output

    def tap_output_aiter(self, run_id: UUID, output: Output) -> Output:
        return output
