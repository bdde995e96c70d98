from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.constants import START

from ..._agent.drafts import Drafts
from ..._agent.fields import Fields
from ..._agent.lease import Lease
from ..chat import Chat, Known
from ..graph import is_agents_model
from ..messages import Outgoing, interrupts_in, items_in, messages_in
from ..outbox import Outbox, Write
from ..pins import PIN, Carrier, Pin, is_invocation
from ..steps import next_nodes
from ..usage import Meter
from .durability import Durability, ToolGate
from .tasks import tell_tasks
from .watcher import StreamingWatcher, Watcher


class Head(NamedTuple):
    id: str
    next: Sequence[str] = ()
    seen: Sequence[str] = ()
    is_interrupted: bool = False

    @staticmethod
    def of(checkpoint: Checkpoint) -> Head:
        due = next_nodes(checkpoint["channel_values"])
        return Head(checkpoint["id"], due, list(checkpoint["versions_seen"]))


class ActiveRun(Lease):
    """A graph's run: what it has written, and what it knows beyond its checkpoints."""

    def __init__(
        self, begun: Fields, thread_id: str, chat: Chat, graph: Fields | None, outbox: Outbox, *, shows_drafts: bool
    ) -> None:
        """`begun` is the server's reply, and `graph` is as the server was told of it."""
        super().__init__(begun["run"], begun["workflow"], Drafts(is_shown=shows_drafts))
        self.plan: Fields = begun["plan"]
        self.thread_id = thread_id
        self.durability = Durability()
        watcher_class = StreamingWatcher if chat.is_kept else Watcher
        self.watcher = watcher_class(
            self, str(thread_id), chat.channel, graph, self._may_keep, self._shows_progress, self.durability.note_task
        )
        self.head = Head(self.plan["from"])
        """The top-level checkpoint that it last wrote or, before that, read."""
        self.on_input_stored: Callable[[], object] = lambda: None
        """Called for each stored checkpoint that has applied the graph's input."""
        self._key, self._chat, self._graph, self._shows_drafts = begun["key"], chat, graph, shows_drafts
        self._voices: Fields = begun.get("voices", {})
        self._interrupts: dict[str, tuple[str, list[Fields]]] = {}
        self._outbox = outbox
        self._meter = Meter(lambda calls: outbox.gather_usage({"format": chat.settings["format"], "calls": calls}))
        self._steps: dict[str, int] = {}
        """By namespace, that of the last checkpoint that is stored or in the outbox."""
        self._sent: Head | None = None
        """The top-level checkpoint that it last sent, which may still be on its way."""
        self._saw_graph = False

    def graph_config(self) -> RunnableConfig:
        pin = Carrier.of(Pin(self._key, self.workflow, None, self, outbox=self._outbox))
        callbacks = [ToolGate(self, self._steps, self._outbox.flush), self.watcher, self._meter]
        return {"configurable": {"thread_id": self.thread_id, PIN: pin}, "callbacks": callbacks}

    def note_written(self, value: object) -> None:
        """What the top-level graph's stream writer got."""
        with self.lock:
            if not self.halt:
                self.watcher.progress.write(self.watcher.only_worker(), value)

    def own_config(self, checkpoint_id: str | None) -> RunnableConfig:
        """For the run's own writes, which go on after its graph's are refused."""
        pin = Carrier.of(Pin(self._key, self.workflow, None, self, is_runs_own=True, outbox=self._outbox))
        return {"configurable": {"thread_id": self.thread_id, "checkpoint_id": checkpoint_id, PIN: pin}}

    def latest_id(self) -> str | None:
        """The top-level checkpoint to go on from, where that needs no asking."""
        return (self._sent or self.head).id if self.plan["do"] != "nothing" else None

    def take_header(self, checkpoint_id: str) -> Fields | None:
        """The one that came with the plan, for the first read if that is of its checkpoint. None: there is none."""
        header: Fields | None = self.plan.pop("header", {})
        return header if checkpoint_id == self.plan["from"] and not self._sent else {}

    def gathers(self, namespace: str) -> bool:
        return self.durability.lets_gather(namespace)

    def may_hold_result(self, writes: Sequence[tuple[str, Any]]) -> bool:
        """A tool's result leaves at once."""
        lasts = (items_in(value)[-1:] for channel, value in writes if channel == self._chat.channel)
        with self.lock:
            return self.watcher.has_run_tools() or any(isinstance(one, ToolMessage) for last in lasts for one in last)

    def flush(self, *, has_returned: bool) -> bool:
        """Sends what has gathered, and the run's end if its graph has nothing left to do. Whether that has ended it."""
        replies: list[Fields | None] = [None]
        self._meter.end()
        if has_returned and self._sent and not self._sent.next and not any(one for _, one in self._interrupts.values()):
            body = self._chat.settings | {"run": self.id, "at": self._sent.id, "state": "finished"}
            with suppress(Exception):
                self._outbox.send(Write("end", body, lambda: None, replies.append))
        self._outbox.flush()
        return replies[-1] is not None

    def interrupts(self) -> list[Fields]:
        waiting = (one for at, raised in self._interrupts.values() if at == self.head.id for one in raised)
        return list({one["id"]: one for one in waiting}.values())

    def paused_before(self) -> Sequence[str]:
        """The nodes that were still due when its graph returned, as at `interrupt_before`."""
        return self.head.next if self._saw_graph else ()

    def unfinished(self) -> Fields:
        """What the server needs with any account of the work after `head`."""
        is_stopped = self.halt is not None and self.halt.kind == "stop"
        with self.lock:
            drafts = self.watcher.calls.unfinished_answers() if is_stopped or self._shows_drafts else []
        place = {"run": self.id, "at": self.head.id, "seen": self.head.seen, "resumed": self.head.is_interrupted}
        return self._chat.settings | place | {"graph": self._graph, "drafts": drafts}

    def begin_call(self, config: RunnableConfig, saved: CheckpointTuple | None) -> bool:
        """Takes each read once. Whether a graph makes it to put a user's message after it."""
        place = config["configurable"]
        if not is_invocation(config) or place.get("checkpoint_ns"):
            return False
        self.durability.begin_call(saved.metadata.get("step", -1) if saved else -2)
        with self.lock:
            is_own_call = self.plan["do"] == "nothing" and self.watcher.begins_turn
            self._saw_graph, self.watcher.begins_turn = True, False
        return bool(self.plan.get("closes") or is_own_call) and not place.get("checkpoint_id")

    def note_read(self, saved: CheckpointTuple) -> None:
        namespace = saved.config["configurable"]["checkpoint_ns"]
        value = saved.checkpoint["channel_values"].get(self._chat.channel)
        is_interrupted = any(channel == INTERRUPT for _, channel, _ in saved.pending_writes or ())
        with self.lock:
            self._steps[namespace] = saved.metadata.get("step", -1)
            if namespace and isinstance(value, list):
                self.watcher.loaded[namespace] = [message.id for message in messages_in(value)]
            elif not namespace and not self._sent:
                self.head = Head.of(saved.checkpoint)._replace(is_interrupted=is_interrupted)

    def note_writes(self, checkpoint_id: str, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        """For the pending writes of a top-level task, which has its subgraphs' interrupts too."""
        raised = interrupts_in(writes)
        with self.lock:
            self._interrupts[task_id] = checkpoint_id, raised

    def step_fields(self, place: Known, outgoing: Outgoing) -> Fields:
        with self.lock:
            tasks = [] if START in place.next else self.watcher.untold(-1 if place.step is None else place.step)
        # What the subgraphs of a process that died had said is unknown.
        watched = bool(tasks) and not (self.plan.get("follows_lost") and self.plan["do"] == "continue")
        return {"graph": self._graph, "watched": watched, "tasks": tell_tasks(tasks, outgoing)}

    def draft_of(self, message_id: str) -> str | None:
        with self.lock:
            return self.watcher.calls.draft_of(message_id) if self._shows_drafts else None

    def note_sent(self, namespace: str, checkpoint: Checkpoint, step: int) -> Callable[[Sequence[str]], None]:
        if namespace:
            return lambda _: None
        head = self._sent = Head.of(checkpoint)
        if START not in head.next:
            with self.lock:
                self.watcher.step_sent(step)

        def note_stored(held: Sequence[str]) -> None:
            with self.lock:
                self.head = head
                if START in head.next:
                    return
                self.watcher.step_stored(step, held)
            self.on_input_stored()

        return note_stored

    def note_handed_over(self, namespace: str, step: int) -> None:
        with self.lock:
            self._steps[namespace] = step
        if not namespace:
            self.durability.note_put(step)

    def voices_held_back(self) -> list[Fields | None]:
        """What the server said of each node whose answer did not stream. None if it was not told of that graph."""
        return list(map(self._voice_of, self.watcher.held_back)) if self._shows_drafts else []

    def _voice_of(self, nodes: list[str]) -> Fields | None:
        paths = ["|".join(nodes), *("|".join([*nodes[:depth], "*"]) for depth in reversed(range(len(nodes))))]
        return next((self._voices[path] for path in paths if path in self._voices), None)

    def _shows_progress(self, nodes: list[str]) -> bool:
        return self._chat.shows_progress and self._shows_drafts and "progress" in (self._voice_of(nodes) or {})

    def _may_keep(self, nodes: list[str]) -> bool:
        """Drafts may be off because a node rewrites its model's answer, so a Stop must not keep that either."""
        streams = self._chat.is_kept and "streams" in (self._voice_of(nodes) or {})
        return streams and (self._shows_drafts or is_agents_model(self._graph, nodes))
