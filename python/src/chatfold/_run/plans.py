"""What each action asks of the graph.

A plan is checked before its run begins, so that a refused action changes nothing, and carried out under the
run's lease.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeAlias

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.types import Command

from .._api import Api, Row
from .._error import ChatfoldError
from .._header import stored_values
from .._reader import config_of
from .._transcript.attachments import attached_text_in
from .._transcript.blocks import content_blocks
from .._transcript.guardrails import is_preparation
from .._transcript.parts import text_in
from .._transcript.shown import place
from .._transcript.steps import next_nodes
from .actions import Action, user_message
from .active_run import ActiveRun, Thread
from .closing import Conversation
from .interrupts import BREAKPOINT, resume_value

LANGGRAPH_FORKS = find_spec("langgraph.channels.delta") is not None
"""Releases with DeltaChannel are left to fork: a plain copy would give such a channel the earlier attempt's writes."""


class Invocation(NamedTuple):
    message: BaseMessage | None = None
    input: Any = None
    """The graph's whole input, if there is no message of the user's."""
    checkpoint_id: str | None = None
    """By default the thread's latest."""


Plan: TypeAlias = Callable[[ActiveRun], Invocation | None]
"""Gives None if the graph need not run."""


def message_id_of(action_id: str) -> str:
    """It comes from the action's id, which is the browser's choice, so it must not be able to name another message."""
    return hashlib.sha256(f"chatfold message {action_id}".encode()).hexdigest()[:32]


def still_working() -> ChatfoldError:
    return ChatfoldError("The agent is still working.", 409, "run_active")


def out_of_date() -> ChatfoldError:
    return ChatfoldError("This is out of date: the chat has moved on since it was shown.", 409, "out_of_date")


@dataclass(frozen=True)
class Planner:
    conversation: Conversation
    api: Api
    thread: Thread
    last_run: Row
    """Empty if there has been none."""

    def plan(self, action: Action) -> Plan:
        if self.last_run.get("state") == "running":
            raise still_working()
        planners = {"send": self._send, "answer": self._answer, "resume": self._resume}
        return planners.get(action.type, self._again)(action)

    def _send(self, action: Action) -> Plan:
        if action.leaf:
            leaf = self.api.header(self.thread.workflow, action.leaf)
            if not leaf or leaf["checkpoint_ns"]:
                raise _not_in_chat()
        elif self._still_waits():
            raise ChatfoldError("The agent is waiting for your answer. Decide on that first.", 409, "run_waiting")
        message = user_message(message_id_of(action.id), action.text, action.attachments)

        def plan(run: ActiveRun) -> Invocation:
            run.sends_message = True
            return Invocation(message, checkpoint_id=self._close_turn(run, action.leaf) if action.leaf else None)

        return plan

    def _answer(self, action: Action) -> Plan:
        waiting = {interrupt["id"]: interrupt for interrupt in self.last_run.get("interrupts") or ()}
        if self.last_run.get("id") != action.run or not self._still_waits() or action.answers.keys() - waiting:
            raise out_of_date()
        resume = {key: resume_value(waiting[key], answer) for key, answer in action.answers.items()}
        if BREAKPOINT not in resume:
            return lambda _: Invocation(input=Command(resume=resume))
        if resume[BREAKPOINT]["decisions"][0]["type"] == "approve":
            return lambda _: Invocation()

        def decline(run: ActiveRun) -> None:
            self._close_turn(run, None)

        return decline

    def _resume(self, action: Action) -> Plan:
        if self.last_run.get("id") != action.run or self.last_run["state"] not in ("failed", "lost"):
            raise out_of_date()
        has_begun = self.api.latest_header(self.thread.workflow) is not None
        return lambda _: Invocation() if has_begun else None

    def _again(self, action: Action) -> Plan:
        """Retries or edits a user's message, or regenerates the answer to one."""
        asked, following = self._user_entry_at(action)
        if following and action.type == "edit":
            raise ChatfoldError("Only your own messages can be edited.", 400)
        # Where an answer was saved together with its question, there is no checkpoint between them to go on from.
        if following and following["thread_ts"] != asked["thread_ts"]:
            checkpoint_id = self._before_answer(asked, following)
            if checkpoint_id:
                return lambda run: Invocation(checkpoint_id=self._fork(run, checkpoint_id))

        has_files = any(part["type"] == "attachment" for part in asked.get("chatfold", {}).get("parts", ()))
        if has_files and not self._message_of(asked):
            raise ChatfoldError("The agent no longer has this message's attachments. Send them in a new message.", 410)

        def plan(run: ActiveRun) -> Invocation:
            # Read under the lease, so that a redaction from here on ends the run.
            original = self._message_of(asked) or HumanMessage(asked["content"])
            message = HumanMessage(
                _with_text(original, action.text) if action.type == "edit" else original.content,
                id=message_id_of(action.id),
                name=original.name,
                additional_kwargs=original.additional_kwargs,
                response_metadata=original.response_metadata,
            )
            return Invocation(message, checkpoint_id=asked.get("parent_ts") or self.conversation.start_empty(run))

        return plan

    def _fork(self, run: ActiveRun, checkpoint_id: str) -> str:
        """Without a checkpoint of its own, an attempt that fails or waits in its first step could not go on."""
        return checkpoint_id if LANGGRAPH_FORKS else self.conversation.fork(run, checkpoint_id)

    def _before_answer(self, asked: Row, answer: Row) -> str | None:
        """The checkpoint from which a question was answered, if a step follows it.

        That is after middleware has prepared the model's call, so its edit of the question is no part of an attempt.
        """
        due_at: dict[str, list[str]] = {}
        checkpoint_id = answer.get("parent_ts")
        while checkpoint_id and asked["thread_ts"] not in due_at:
            row = self.api.header(self.thread.workflow, checkpoint_id)
            if not row:
                return None
            due_at[checkpoint_id] = next_nodes(stored_values(row))
            checkpoint_id = row["parent_ts"]
        prepared = (one for one in reversed(due_at) if not any(map(is_preparation, due_at[one])))
        found = next(prepared, answer.get("parent_ts"))
        return found if found and due_at[found] else None

    def _user_entry_at(self, action: Action) -> tuple[Row, Row | None]:
        """The user's entry that is the target. Or else the last one before it, and the entry that follows that."""
        entries = self.api.messages(self.thread.workflow, action.thread_ts)
        while entries and entries[-1].get("message_id") != action.message_id:
            entries.pop()
        if not entries:
            raise _not_in_chat()
        following = None
        for entry in reversed(entries):
            if entry["message_type"] == "user":
                return entry, following
            following = entry
        raise ChatfoldError("No message of yours comes before this one.", 400)

    def _message_of(self, entry: Row) -> BaseMessage | None:
        """From the state, which has its attachments as they were sent. A summary may have taken it."""
        saved = self.conversation.saver.get_tuple(config_of(self.thread.id, "", entry["thread_ts"]))
        placed, _ = place(self.conversation.messages_at(saved), {})
        return next((one.message for one in placed if one.id == entry["message_id"]), None)

    def _close_turn(self, run: ActiveRun, checkpoint_id: str | None) -> str | None:
        saved = self.conversation.saver.get_tuple(run.own_config(checkpoint_id))
        return self.conversation.close_turn(run, saved) if saved else None

    def _still_waits(self) -> bool:
        """The application may have gone on with the thread outside any run."""
        if self.last_run.get("state") != "waiting":
            return False
        latest = self.api.latest_header(self.thread.workflow)
        return latest is not None and latest["thread_ts"] == self.last_run["thread_ts"]


def _with_text(message: BaseMessage, text: str) -> Any:
    blocks = content_blocks(message.content)
    others = [block for block in blocks if text_in(block) is None or attached_text_in(block, message)]
    return [{"type": "text", "text": text}, *others] if others else text


def _not_in_chat() -> ChatfoldError:
    return ChatfoldError("That message is not in this chat.", 404)
