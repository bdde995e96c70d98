from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import INTERRUPT

from .._api import Row
from .._chat_log import ChatLog, Testimony
from .._error import ChatfoldError
from .._threads import PIN, Pin, is_invocation
from .._transcript.message import message_type_of, tool_calls_of
from .._transcript.parts import body_of
from .._transcript.shown import Shown
from .._transcript.steps import START, next_nodes
from .closing import cancellations
from .drafts import Drafts
from .interrupts import for_readers
from .lookahead import KnownNodes
from .recorder import Recorder
from .watcher import StreamingWatcher, Watcher

QUIET_SECONDS = 0.02
"""LangGraph begins a checkpoint's write when the last has ended, and no later than this."""


class Thread(NamedTuple):
    id: str
    key: str
    workflow: int


class Halt(NamedTuple):
    """Why a run was cut off: a reader asked, the server ended it, or a write failed."""

    kind: Literal["stop", "gone", "failure"]
    error: BaseException | None = None


class Head(NamedTuple):
    id: str
    next: Sequence[str]


class ActiveRun:
    """A run that this process holds: what it has written, and what it knows beyond its checkpoints.

    The graph's threads, the saver's and the draft sender all use it. `lock` guards all of it, with its watcher
    and its drafts, and is never held during a request.
    """

    def __init__(self, run_id: str, thread: Thread, chat: ChatLog, graph: Any, *, shows_drafts: bool) -> None:
        self.id = run_id
        self.thread = thread
        self.workflow = thread.workflow
        self.lock = threading.RLock()
        self.drafts = Drafts()
        self.nodes = KnownNodes(chat.guardrails, graph)
        watcher_class = StreamingWatcher if chat.is_kept else Watcher
        self.recorder = Recorder(chat, self.nodes)
        self.watcher = watcher_class(
            str(thread.id),
            self.recorder,
            self.nodes,
            self.drafts,
            self.lock,
            chat=chat,
            shows_drafts=shows_drafts,
        )
        self.unchecked: set[str] = set()
        self.for_chat_only: list[BaseMessage] = []
        """Messages for the chat alone, which the checkpoint that closes its turn adds."""
        self.held: list[BaseMessage] = []
        """The messages that its last checkpoint held back."""
        self.follows_lost_run = False
        """It goes on where a process died, so what that one's subgraphs said is unknown."""
        self.saw_graph = False
        """Whether a graph was invoked under it."""
        self.sends_message = False
        """Its graph is about to get a message of the user's, in whatever form the application gives its input."""
        self.halt: Halt | None = None
        self.head: Head | None = None
        """The top-level checkpoint that it last wrote or, before that, read."""
        self.on_input_stored: Callable[[], object] = lambda: None
        """Called for each stored checkpoint that has applied the graph's input."""
        self._on_halt: list[Callable[[], object]] = []
        self._interrupts: dict[tuple[str | None, str], list[Row]] = {}
        self._writes_under_way = 0
        self._write_ended = threading.Condition(self.lock)
        self._is_sealed = False

    def graph_config(self) -> RunnableConfig:
        pin = Pin(self.thread.key, self.workflow, None, self)
        return {"configurable": {"thread_id": self.thread.id, PIN: pin}, "callbacks": [self.watcher]}

    def own_config(self, checkpoint_id: str | None) -> RunnableConfig:
        """For the run's own writes, which go on after its graph's are refused."""
        pin = Pin(self.thread.key, self.workflow, None, self, is_runs_own=True)
        return {"configurable": {"thread_id": self.thread.id, "checkpoint_id": checkpoint_id, PIN: pin}}

    def when_halted(self, call: Callable[[], object]) -> None:
        """`call` must not block."""
        with self.lock:
            self._on_halt.append(call)
            if self.halt:
                call()

    def hear(self, reply: Row) -> None:
        with self.lock:
            self.drafts.answered(reply.get("version", 0))
            if self._is_sealed:
                return
            if reply.get("ended"):
                self._cut_off(Halt("gone", _run_ended()))
            elif reply.get("stop"):
                self._cut_off(Halt("stop"))

    @contextmanager
    def writing(self, *, is_own: bool) -> Iterator[None]:
        """A graph would go on after a failed write, and run tools whose results it cannot save."""
        with self.lock:
            if (self.halt and self.halt.kind == "gone") or (self._is_sealed and not is_own):
                raise _run_ended()
            self._writes_under_way += 1
        try:
            yield
        except Exception as error:
            is_gone = isinstance(error, ChatfoldError) and error.code in ("run_ended", "redacted", "workflow_not_found")
            self._cut_off(Halt("gone" if is_gone else "failure", error))
            raise
        finally:
            with self.lock:
                self._writes_under_way -= 1
                self._write_ended.notify_all()

    def seal(self) -> None:
        """Waits for the graph's writes, and refuses any more."""
        with self.lock:
            while self._writes_under_way:
                self._write_ended.wait_for(lambda: not self._writes_under_way)
                self._write_ended.wait(QUIET_SECONDS)
            self._is_sealed = True

    def interrupts(self) -> list[Row]:
        head_id = self.head.id if self.head else None
        waiting = (one for (at, _), raised in self._interrupts.items() if at == head_id for one in raised)
        return list({one["id"]: one for one in waiting}.values())

    def paused_before(self) -> Sequence[str]:
        """The nodes that were still due when its graph returned, as at `interrupt_before`."""
        return self.head.next if self.head and self.saw_graph else ()

    def reads_for_new_turn(self, config: RunnableConfig) -> bool:
        """Whether a graph makes this read to put a user's message after the latest checkpoint. Ask once for each."""
        place = config["configurable"]
        if not is_invocation(config) or place.get("checkpoint_ns"):
            return False
        with self.lock:
            begins_turn = self.sends_message or self.watcher.begins_turn
            self.sends_message = self.watcher.begins_turn = False
        return begins_turn and not place.get("checkpoint_id")

    def note_read(self, saved: CheckpointTuple) -> None:
        namespace = saved.config["configurable"]["checkpoint_ns"]
        with self.lock:
            self.nodes.add(namespace, saved.checkpoint["versions_seen"])
            self.recorder.note_loaded(namespace, saved.checkpoint["channel_values"])
            if not namespace and not self.head:
                self.head = Head(saved.checkpoint["id"], next_nodes(saved.checkpoint["channel_values"]))

    def note_writes(self, checkpoint_id: str, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        """For the pending writes of a top-level task, which has its subgraphs' interrupts too."""
        raised = [one for channel, value in writes if channel == INTERRUPT for one in for_readers(value)]
        with self.lock:
            self._interrupts[checkpoint_id, task_id] = raised

    def note_stored(self, checkpoint_id: str, due: Sequence[str], shown: Shown, entries: list[Row]) -> None:
        replaced = {entry.get("chatfold", {}).get("draft") for entry in entries}
        with self.lock:
            self.head = Head(checkpoint_id, due)
            self.held = [one.message for one in shown.held]
            self.recorder.journal.settle(entry["message_id"] for entry in entries)
            self.watcher.step_stored(-1 if shown.step is None else shown.step, replaced, holds_back=bool(shown.held))
        if START not in due:
            self.on_input_stored()

    def testimony(self) -> Testimony:
        with self.lock:
            return Testimony(
                nodes=self.nodes.top_level(),
                knows_all_nodes=self.nodes.is_complete,
                injected=self.recorder.injected,
                unchecked=self.unchecked,
                declined=self.recorder.declined,
                saw_all=self.recorder.saw_all() and not self.follows_lost_run,
            )

    def restore(
        self, messages: list[BaseMessage], before: Shown, *, skipped_steps: bool, closes_turn: bool
    ) -> list[BaseMessage]:
        with self.lock:
            self.recorder.journal.settle(before.digests)
            messages = self.recorder.journal.restore(messages, skipped_steps=skipped_steps)
        if not closes_turn:
            return messages
        # The chat may show calls of a subgraph that never ended, which the top-level state knows nothing of.
        in_state = {call.get("id") for message in messages for call in tool_calls_of(message)}
        only_in_chat = [call for call_id, call in before.open_calls.items() if call_id not in in_state]
        return messages + cancellations(only_in_chat) + self.for_chat_only

    def draft_of(self, message: BaseMessage) -> str | None:
        """A node may wrap the model's answer in a message of its own, which is then known by its text."""
        with self.lock:
            finished = [speech for speech in self.watcher.speeches.values() if speech.message]
            if not finished or message_type_of(message) != "agent" or not self.watcher.shows_drafts:
                return None
            for speech in finished:
                if speech.message and speech.message.id == message.id:
                    return speech.key
            text = body_of(message, reasoning=False).text
            return next((speech.key for speech in finished if text and speech.text() == text), None)

    def _cut_off(self, halt: Halt) -> None:
        with self.lock:
            was_halted = self.halt is not None
            if not was_halted or halt.kind == "gone":
                self.halt = halt
            self.watcher.is_halted = True
            if not was_halted:
                for call in self._on_halt:
                    call()


def _run_ended() -> ChatfoldError:
    return ChatfoldError(
        "chatfold: the run has ended: its thread was deleted, redacted or taken over", 409, "run_ended"
    )
