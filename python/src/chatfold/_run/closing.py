"""Ends a turn that its graph did not finish, so that the next can begin.

What was said stays, and every tool call gets a result, as providers demand.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any, cast

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.base.id import uuid6
from langgraph.checkpoint.serde.types import TASKS

from .._chat_log import CLOSES_TURN, unwrap
from .._transcript.fields import Fields, fields_of
from .._transcript.guardrails import GUARDED
from .._transcript.message import answered_call_id, message_type_of, messages_in, tool_calls_of
from .._transcript.shown import apply_writes
from .._transcript.steps import START, TRIGGER_PREFIX, next_nodes

if TYPE_CHECKING:
    from .._checkpointer import Checkpointer
    from .active_run import ActiveRun

CANCELLED = "The call was cancelled, and gave no result."
CHECKPOINT_FORMAT = 4


@dataclass(frozen=True)
class Conversation:
    """The messages channel of a saver's threads."""

    saver: Checkpointer
    channel: str

    def items_at(self, saved: CheckpointTuple) -> list[Any]:
        """The channel's items at a checkpoint, also where it is a DeltaChannel."""
        if self.channel in saved.checkpoint["channel_values"]:
            value = unwrap(saved.checkpoint["channel_values"][self.channel])
            return list(value) if isinstance(value, list) else [] if value is None else [value]
        if self.channel not in saved.checkpoint["channel_versions"]:
            return []
        history = self.saver.get_delta_channel_history(config=saved.config, channels=[self.channel])[self.channel]
        values = [unwrap(history.get("seed")), *(value for _, _, value in history["writes"])]
        return apply_writes(message for value in values for message in messages_in(value)[0])

    def messages_at(self, saved: CheckpointTuple | None) -> list[BaseMessage]:
        return messages_in(self.items_at(saved))[0] if saved else []

    def start_empty(self, run: ActiveRun) -> str:
        """Under `durability="exit"` a thread's first message has no checkpoint before it. This writes one."""
        fields = {"v": CHECKPOINT_FORMAT, "channel_values": {}, "channel_versions": {}, "versions_seen": {}}
        checkpoint = _new_checkpoint(fields, -2)
        self.saver.put(run.own_config(None), checkpoint, {"source": "input", "step": -2, "parents": {}}, {})
        return checkpoint["id"]

    def fork(self, run: ActiveRun, checkpoint_id: str) -> str:
        """Writes a copy of a checkpoint as its child, which begins an attempt with the same steps to come."""
        saved = self.saver.get_tuple(run.own_config(checkpoint_id))
        if not saved:
            return checkpoint_id
        step = saved.metadata.get("step", -1) + 1
        copy = _new_checkpoint({**saved.checkpoint}, step)
        if self.channel in copy["channel_versions"]:
            # Without a value, a DeltaChannel would take on what the earlier attempt wrote after the original.
            copy["channel_values"] = {self.channel: self.items_at(saved)} | copy["channel_values"]
        self.saver.put(run.own_config(checkpoint_id), copy, {**saved.metadata, "source": "fork", "step": step}, {})
        return copy["id"]

    def close_turn(self, run: ActiveRun, saved: CheckpointTuple, said: Sequence[BaseMessage] = ()) -> str:
        """Writes a checkpoint after `saved` with no step to come, unless it has nothing to close.

        `said` is what the run generated that no task has written. Gives the id of the checkpoint to go on from.
        """
        checkpoint, items = saved.checkpoint, self.items_at(saved)
        earlier, _ = messages_in(items)
        added = _with_cancellations(_open_calls_at_end(earlier), self._unsaved(run, saved, earlier, said))
        if not added and not next_nodes(checkpoint["channel_values"]):
            return checkpoint["id"]

        values = {name: value for name, value in checkpoint["channel_values"].items() if not _triggers_task(name)}
        new_versions = {}
        if items or added:
            values[self.channel] = items + added
            new_versions[self.channel] = self.saver.get_next_version(
                max(checkpoint["channel_versions"].values(), default=None)
            )
        step = saved.metadata.get("step", -1) + 1
        changes = {"channel_values": values, "channel_versions": checkpoint["channel_versions"] | new_versions}
        closed = _new_checkpoint({**checkpoint, **changes}, step)
        metadata = {"parents": {}, **saved.metadata, "source": "update", "step": step, CLOSES_TURN: True}
        self.saver.put(run.own_config(checkpoint["id"]), closed, cast(CheckpointMetadata, metadata), new_versions)
        return closed["id"]

    def _unsaved(
        self, run: ActiveRun, saved: CheckpointTuple, earlier: list[BaseMessage], said: Sequence[BaseMessage]
    ) -> list[BaseMessage]:
        known = {message.id for message in earlier}
        # Such as the result of a quick tool, while a slow one of the same step was still running.
        values = [value for _, channel, value in saved.pending_writes or () if channel == self.channel]
        finished = _with_ids(one for value in values for one in messages_in(value)[0] if message_type_of(one))
        written = [message for message in finished if message.id not in known]
        with run.lock:
            if run.nodes.guards("", *GUARDED):
                run.unchecked.update(str(message.id) for message in written if message_type_of(message) != "user")
        if not written and run.halt and run.halt.kind == "stop":
            given = fields_of(saved.checkpoint["channel_values"].get(START)).get(self.channel)
            written = _with_ids(messages_in(given)[0])
        return [message for message in apply_writes([*written, *said]) if message.id not in known]


def _new_checkpoint(fields: Fields, step: int) -> Checkpoint:
    now = datetime.now(timezone.utc).isoformat()
    return cast(Checkpoint, fields | {"id": str(uuid6(clock_seq=step)), "ts": now, "updated_channels": None})


def _triggers_task(channel: str) -> bool:
    return channel in (START, TASKS) or channel.startswith((TRIGGER_PREFIX, "join:"))


def _with_ids(messages: Iterable[BaseMessage]) -> list[BaseMessage]:
    return [message if message.id else message.model_copy(update={"id": str(uuid.uuid4())}) for message in messages]


def _open_calls_at_end(messages: list[BaseMessage]) -> list[Fields]:
    answered = set()
    for message in reversed(messages):
        if answered_call_id(message) is None:
            return [call for call in tool_calls_of(message) if call.get("id") not in answered]
        answered.add(answered_call_id(message))
    return []


def _with_cancellations(open_calls: list[Fields], messages: list[BaseMessage]) -> list[BaseMessage]:
    """A call's result must come before anyone speaks again."""
    closed: list[BaseMessage] = []
    for message in messages:
        answered = answered_call_id(message)
        if answered is None:
            closed += [*cancellations(open_calls), message]
            open_calls = tool_calls_of(message)
        elif any(call.get("id") == answered for call in open_calls):
            closed.append(message)
            open_calls = [call for call in open_calls if call.get("id") != answered]
    return closed + cancellations(open_calls)


def cancellations(calls: list[Fields]) -> list[BaseMessage]:
    return [
        ToolMessage(
            CANCELLED,
            id=str(uuid.uuid4()),
            tool_call_id=call["id"],
            name=call["name"],
            status="error",
            response_metadata={"chatfold_status": "cancelled"},
        )
        for call in calls
        if call.get("id")
    ]
