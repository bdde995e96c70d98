"""Finds what each top-level checkpoint adds to the chat."""

from __future__ import annotations

import logging
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import Any, Protocol

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.types import INTERRUPT

from ._header import own_fields, stored_values
from ._pending import decode_writes
from ._reader import Reader
from ._transcript.advance import News, Step, advance, may_have_gap, skipped_steps
from ._transcript.fields import Fields
from ._transcript.guardrails import GUARDED, Guardrails, with_implied_hooks
from ._transcript.message import beside_results, in_own_role, messages_in
from ._transcript.scribe import MapEntry, Page, Scribe, notice
from ._transcript.shown import Shown, apply_writes, confirmed, latest_replies, place, shown_in
from ._transcript.steps import START, TOOLS_NODE, next_nodes

logger = logging.getLogger("chatfold")

CLOSES_TURN = "chatfold_closes_turn"
"""In the metadata of a checkpoint that ends a turn which its graph did not finish."""
GAP = "Some messages may be missing here: they were summarized before they were saved."


@dataclass(frozen=True)
class Testimony:
    """What a run knows that its checkpoints do not tell."""

    nodes: Iterable[str]
    knows_all_nodes: bool = False
    injected: Collection[str] = ()
    unchecked: Container[str] = ()
    declined: Container[str | None] = ()
    saw_all: bool = False
    """Whether `restore` knows of every message that was said."""


class Witness(Protocol):
    def testimony(self) -> Testimony: ...

    def restore(
        self, messages: list[BaseMessage], before: Shown, *, skipped_steps: bool, closes_turn: bool
    ) -> list[BaseMessage]: ...

    def draft_of(self, message: BaseMessage) -> str | None: ...


@dataclass(frozen=True)
class Arriving:
    """A top-level checkpoint that is about to be stored."""

    reader: Reader
    checkpoint: Checkpoint
    metadata: Mapping[str, Any]
    parent_id: str | None
    shown: Shown | None
    """What the parent shows, if that is remembered."""
    changed: bool = True
    """False if the messages are known to be the parent's."""
    appended: int | None = None
    """How many items the channel gained at its end, if it is known that nothing else changed."""
    witness: Witness | None = None


def is_delta_snapshot(value: object) -> bool:
    """By its name, as older releases of LangGraph lack the class."""
    return type(value).__name__ == "_DeltaSnapshot"


def unwrap(value: Any) -> Any:
    """A channel's value, also from a DeltaChannel's snapshot."""
    return value.value if is_delta_snapshot(value) else value


class ChatLog:
    def __init__(
        self, channel: str, *, is_kept: bool, reasoning: bool, map_entry: MapEntry | None, guardrails: Guardrails
    ) -> None:
        if not isinstance(channel, str) or not channel:
            raise ValueError("chatfold: messages_channel must be the name of a channel")
        if map_entry is not None and not callable(map_entry):
            raise ValueError("chatfold: map_entry must be a function")
        self.channel = channel
        self.is_kept = is_kept
        self.reasoning = reasoning
        self.map_entry = map_entry
        self.guardrails = guardrails
        self._warned: set[str] = set()

    def shown_at(self, checkpoint: Checkpoint, metadata: Mapping[str, Any], known: Shown | None = None) -> Shown:
        """What a checkpoint that was read back shows. `known` is what was remembered of it."""
        if not self.is_kept:
            return Shown()
        due = next_nodes(checkpoint["channel_values"])
        # In the middle of a turn, messages may be held back, or a run may have added those of a subgraph.
        is_mid_turn = bool(due) and START not in due
        if known:
            return replace(known, is_guess=True) if is_mid_turn else known
        messages = self._messages_at(checkpoint) if self._was_written(checkpoint) else []
        if messages is None:
            return Shown(next=due, step=_step_of(metadata), is_guess=True)
        held = latest_replies(messages) if self._may_hold_back(due) else []
        return replace(shown_in(messages), next=due, step=_step_of(metadata), held=held, is_guess=is_mid_turn)

    def additions(self, arriving: Arriving) -> tuple[Page, Shown]:
        """Only entries that are new may be sent, and no blob without one.

        The server counts every checkpoint with a chat blob as a turn, and would credit a retry's alternatives
        to the wrong one.
        """
        checkpoint, witness = arriving.checkpoint, arriving.witness
        due, number = next_nodes(checkpoint["channel_values"]), _step_of(arriving.metadata)
        if not self.is_kept or not self._was_written(checkpoint):
            return Page(), Shown(next=due, step=number)
        before = self._shown_before(arriving)
        is_whole = self.channel in checkpoint["channel_values"]
        written = [] if is_whole or not arriving.changed else self._written_at(arriving, arriving.parent_id)
        has_news = arriving.changed if is_whole else bool(written)
        if not has_news and not self._may_hold_back(before.next):
            return Page(), replace(before, next=due, step=number)

        standing = None
        if before.is_guess:
            standing = self._chat_before(arriving)
            held = before.held if before.digests else latest_replies(self._written_while_held(arriving))
            before = confirmed(replace(before, held=held), standing)
        closes_turn, skipped = arriving.metadata.get(CLOSES_TURN) is True, skipped_steps(before, number)
        messages = None if closes_turn or skipped else self._appended(arriving, before)
        is_whole = is_whole and messages is None
        if messages is None:
            messages = self._messages_at(checkpoint)
        if messages is None:
            messages = apply_writes([*(one.message for one in before.held), *written])
        if witness:
            messages = witness.restore(messages, before, skipped_steps=skipped, closes_turn=closes_turn)
        known = witness.testimony() if witness else Testimony(self.guardrails.declared())
        step = Step(
            messages=messages,
            is_whole=is_whole,
            next=due,
            number=number,
            is_update=arriving.metadata.get("source") == "update",
            abandons=START in due or closes_turn,
            nodes=[*with_implied_hooks(checkpoint["versions_seen"]), *known.nodes],
            knows_all_nodes=known.knows_all_nodes,
            injected={*known.injected, *self._added_by_tools(arriving, before, messages)},
            unchecked=known.unchecked,
        )
        news, shown = advance(before, step, self.guardrails)
        if standing is None and any(kind == "changed" for _, kind in news):
            standing = self._chat_before(arriving)
        page = self._scribe(checkpoint["ts"], witness).write(news, standing or [])
        if not known.saw_all and may_have_gap(before, shown, news):
            page.entries.insert(0, notice(f"gap-{checkpoint['id']}", GAP, checkpoint["ts"]))
            self._warn("messages were summarized before they were saved; run the graph through saver.run or handle")
        return page, shown

    def beside(self, reader: Reader, checkpoint_id: str, messages: list[BaseMessage], witness: Witness) -> Page:
        """The entries for messages that no top-level checkpoint holds, but for those that are in the chat already."""
        shown = confirmed(Shown(), reader.api.messages(reader.workflow, checkpoint_id))
        placed, _ = place(messages, shown.open_calls)
        injected = witness.testimony().injected
        missing = [News(one, "added") for one in placed if one.id not in shown.digests and one.id not in injected]
        return self._scribe(datetime.now(timezone.utc).isoformat(), witness).write(missing, [])

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning("chatfold: %s", message)

    def _scribe(self, timestamp: str, witness: Witness | None) -> Scribe:
        draft_of = witness.draft_of if witness else lambda _: None
        declined = witness.testimony().declined if witness else ()
        return Scribe(timestamp, self.reasoning, self.map_entry, draft_of, declined, self._warn)

    def _added_by_tools(self, arriving: Arriving, before: Shown, messages: list[BaseMessage]) -> list[str]:
        """Such as a screenshot in the user's role. A tool that has asked the user may pass on their own words."""
        metadata, reader = arriving.metadata, arriving.reader
        is_next_step = metadata.get("source") == "loop" and not skipped_steps(before, _step_of(metadata))
        if not arriving.parent_id or not is_next_step or set(before.next) != {TOOLS_NODE}:
            return []
        ids = beside_results(message for message in messages if message.id not in before.digests)
        parent = reader.api.header(reader.workflow, arriving.parent_id) if ids else None
        has_asked = parent and any(write["channel"] == INTERRUPT for write in parent["checkpoint_writes"])
        return [] if has_asked else ids

    def _may_hold_back(self, nodes: Iterable[str]) -> bool:
        return any(self.guardrails.may_lead_to_rewrite(node, *GUARDED) for node in nodes)

    def _was_written(self, checkpoint: Checkpoint) -> bool:
        """Until then the channel holds its default, whose messages have yet to be given their ids."""
        return self.channel in checkpoint["channel_versions"]

    def _messages_at(self, checkpoint: Checkpoint) -> list[BaseMessage] | None:
        values = checkpoint["channel_values"]
        return self._read(unwrap(values[self.channel]), checkpoint) if self.channel in values else None

    def _appended(self, arriving: Arriving, before: Shown) -> list[BaseMessage] | None:
        """The new messages alone, where the older ones need no second look. That is most steps of a long chat."""
        if arriving.appended is None or before.held or not before.digests:
            return None
        items = arriving.checkpoint["channel_values"][self.channel]
        messages = self._read(items[len(items) - arriving.appended :], arriving.checkpoint)
        return messages if all(message.id for message in messages) else None

    def _chat_before(self, arriving: Arriving) -> list[Fields]:
        reader = arriving.reader
        return reader.api.messages(reader.workflow, arriving.parent_id) if arriving.parent_id else []

    def _shown_before(self, arriving: Arriving) -> Shown:
        if not arriving.parent_id:
            return Shown(step=-2)
        if arriving.shown:
            return arriving.shown
        reader = arriving.reader
        row = reader.api.checkpoint(reader.workflow, arriving.parent_id)
        if not row or not own_fields(row) or row.get("incomplete"):
            return Shown(is_guess=True)
        return self.shown_at(reader.checkpoint_in(row), reader.codec.decode(row["metadata"]))

    def _written_at(self, arriving: Arriving, checkpoint_id: str | None) -> list[BaseMessage]:
        """Between snapshots, a DeltaChannel's value is its parent's plus the parent's pending writes.

        LangGraph waits for those before it saves the child.
        """
        reader = arriving.reader
        row = reader.api.header(reader.workflow, checkpoint_id) if checkpoint_id else None
        writes = decode_writes(reader.codec, row["checkpoint_writes"] if row else [], self.channel)
        messages = [message for _, _, value in writes for message in self._read(value, arriving.checkpoint)]
        if not all(message.id for message in messages):
            self._warn(f'channel "{self.channel}" is a DeltaChannel with messages that have no id; give them ids')
        return [message for message in messages if message.id]

    def _written_while_held(self, arriving: Arriving) -> list[BaseMessage]:
        """What a DeltaChannel was given in the steps before the parent, for as long as they held messages back."""
        reader, checkpoint_id = arriving.reader, arriving.parent_id
        writes: list[BaseMessage] = []
        while checkpoint_id:
            row = reader.api.header(reader.workflow, checkpoint_id)
            if not row or not self._may_hold_back(next_nodes(stored_values(row))):
                break
            checkpoint_id = row["parent_ts"]
            writes[:0] = self._written_at(arriving, checkpoint_id)
        return apply_writes(writes)

    def _read(self, value: object, checkpoint: Checkpoint) -> list[BaseMessage]:
        messages, unreadable = messages_in(value)
        if unreadable:
            self._warn(f'channel "{self.channel}" holds items that are not messages; is messages_channel right?')
        return [in_own_role(message, checkpoint["versions_seen"]) for message in messages]

    def _warn(self, problem: str) -> None:
        """The state is stored all the same, so this is no reason to fail a run."""
        self.warn_once(f"the chat leaves items out: {problem}")


def _step_of(metadata: Mapping[str, Any]) -> int | None:
    step = metadata.get("step")
    return step if isinstance(step, int) else None
