"""Tells the server what each top-level checkpoint did to the graph's messages. The server makes the chat of that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, TypeAlias

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.constants import START

from .._agent.error import log_error, logger
from .._agent.fields import Fields, as_json, plain
from .._agent.turns import Answerer
from .api import Row
from .header import own_fields
from .messages import Outgoing, Told, apply_writes, by_id, digest_of, from_server, items_in, messages_in, type_of
from .pending import decode_writes
from .reader import Reader
from .steps import JOIN_PREFIX, joined_node, next_nodes
from .usage import Tally

MapEntry: TypeAlias = Callable[[Fields, BaseMessage], Fields | None]

CLOSES_TURN = "chatfold_closes_turn"
"""In the metadata of a checkpoint that ends a turn which its graph did not finish."""


@dataclass(frozen=True)
class Known:
    """What must be known of a checkpoint to tell what its child changes."""

    digests: Mapping[str, int] = field(default_factory=dict)
    """Of its messages, by id."""
    is_partial: bool = False
    """They are only those that a DeltaChannel has been given since the thread was read."""
    next: Sequence[str] = ()
    step: int | None = -2
    input: object = None
    """Changes whenever the graph is given an input."""
    joins: Mapping[str, object] = field(default_factory=dict)
    """For each channel of a join, the version that its node has seen."""
    was_read: bool = False
    was_interrupted: bool = False
    has_record: bool = True
    """The server made its chat, and so has a record of what that holds back."""


class Parent(NamedTuple):
    """The stored parent of a checkpoint whose chat is to be made."""

    reader: Reader
    id: str
    known: Known | None
    appended: int | None = None
    """How many items the child's messages have gained at their end, if it is known that nothing else changed."""


class Watched(Protocol):
    def step_fields(self, place: Known, outgoing: Outgoing) -> Fields:
        """What a run adds to the step of a checkpoint."""

    def draft_of(self, message_id: str) -> str | None: ...


class Chat:
    def __init__(
        self,
        channel: str,
        *,
        is_kept: bool,
        reasoning: bool,
        progress: bool,
        map_entry: MapEntry | None,
        guardrails: Mapping[str, bool],
        reader_channels: Sequence[str],
    ) -> None:
        if not isinstance(channel, str) or not channel:
            raise ValueError("chatfold: messages_channel must be the name of a channel")
        if map_entry is not None and not callable(map_entry):
            raise ValueError("chatfold: map_entry must be a function")
        if not isinstance(guardrails, Mapping) or not all(isinstance(value, bool) for value in guardrails.values()):
            raise ValueError("chatfold: guardrails must be a dict from the names of nodes to True or False")
        if not isinstance(reader_channels, (list, tuple)) or not all(isinstance(one, str) for one in reader_channels):
            raise ValueError("chatfold: reader_channels must be a list of the names of channels")
        self.channel = channel
        self.is_kept = is_kept
        self.shows_progress = bool(progress)
        self.reader_channels = list(reader_channels)
        flags = {"reasoning": bool(reasoning), "no_chat": not is_kept, "maps": is_kept and map_entry is not None}
        self.settings = plain(format="langchain.py", **flags, guardrails=dict(guardrails))
        """Go with every request that may make entries."""
        self._map_entry = map_entry
        self._warned: set[str] = set()

    def outgoing(self) -> Outgoing:
        return Outgoing(with_words=self.is_kept)

    def message_values(self, by_channel: Iterable[tuple[str, object]]) -> list[object]:
        """Those of some channels' values or writes that hold messages. A subagent's channel may have the usual name."""
        return [value for name, value in by_channel if name in (self.channel, "messages")]

    def answerer(self, outgoing: Outgoing) -> Answerer:
        """Maps the entries that the server asks about. False stands for one on which that raised."""

        def mapped(entry: Fields, made: Fields | None) -> object:
            try:
                message = from_server(made) if made else outgoing.by_id[entry["message_id"]]
                return as_json(self._map_entry(entry, message)) if self._map_entry else entry
            except Exception as error:
                log_error(error, "map_entry failed")
                return False

        return lambda ask: {
            "entries": {one["entry"]["message_id"]: mapped(one["entry"], one.get("message")) for one in ask["entries"]}
        }

    def known_at(self, saved: CheckpointTuple, row: Row, remembered: Known | None = None) -> Known:
        """Of a checkpoint that was read. `remembered` spares going through its messages again."""
        known = remembered or _place_of(saved.checkpoint, saved.metadata)
        if not remembered and self.is_kept:
            whole = self._messages_at(saved.checkpoint)
            known = replace(known, digests=_digests_of(by_id(whole or ())), is_partial=whole is None)
        was_interrupted = any(channel == INTERRUPT for _, channel, _ in saved.pending_writes or ())
        return replace(known, was_read=True, was_interrupted=was_interrupted, has_record="turn" in own_fields(row))

    def step(
        self,
        checkpoint: Checkpoint,
        metadata: Mapping[str, Any],
        parent: Parent | None,
        outgoing: Outgoing,
        run: Watched | None = None,
        tally: Tally | None = None,
    ) -> tuple[Fields, Known]:
        """The field `turn` of a checkpoint's write, and what is then known of it."""
        place, is_whole = _place_of(checkpoint, metadata), self.channel in checkpoint["channel_values"]
        before, earlier = self._before(parent, is_whole=is_whole) if parent else (Known(), None)
        digests, messages = self._changes(checkpoint, parent, before)
        told = [
            Told(key, message, key in before.digests, not message.id, run.draft_of(key) if run else None)
            for key, message in messages.items()
            if digests[key] != before.digests.get(key)
        ]
        removed = sorted(before.digests.keys() - digests.keys())
        source = metadata.get("source")
        # An input may bring answers of earlier times.
        asked = [at for at, one in enumerate(told) if place.input != before.input and type_of(one.message) == "human"]
        answers = (one for one in told[max(asked, default=-1) + 1 :] if not one.changed)
        turn = self.settings | plain(
            usage=not run and source == "loop" and (tally or Tally()).count(answers),
            time=checkpoint["ts"],
            ran=[] if source != "loop" else _ran_between(before, place),
            skipped=place.step is not None and before.step is not None and place.step > before.step + 1,
            resumed=before.was_interrupted,
            first=before.was_read or not parent,
            next=place.next,
            seen=list(checkpoint["versions_seen"]),
            removed=removed,
            kept=len(before.digests) - len(removed),
            closes=metadata.get(CLOSES_TURN) is True and source == "update",
        )
        if earlier is not None:
            turn |= {"earlier": list(map(outgoing.add, earlier)), "pending": before.next}
        turn |= run.step_fields(place, outgoing) if run else {}
        turn["messages"] = list(map(outgoing.add, told))
        return turn, replace(place, digests=digests, is_partial=before.is_partial and not is_whole)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning("chatfold: %s", message)

    def _before(self, parent: Parent, *, is_whole: bool) -> tuple[Known, list[Told] | None]:
        """Also the replies of the parent's last turn, if an earlier release wrote it and may have held them back."""
        reader, before = parent.reader, parent.known
        if not before:
            row = reader.api.checkpoint(reader.workflow, parent.id)
            is_sound = row and own_fields(row) and not row.get("incomplete")
            before = self.known_at(reader.to_tuple(row), row) if row and is_sound else Known()
        is_mid_turn = before.was_read and any(node != START for node in before.next)
        lacks_record = is_mid_turn and not before.has_record
        if not lacks_record and not (before.is_partial and (is_whole or is_mid_turn)):
            return before, None
        saved = reader.load(parent.id)
        messages = messages_in(reader.items_at(saved, self.channel)) if saved else []
        asked = max((at for at, message in enumerate(messages) if type_of(message) == "human"), default=-1)
        replies = [Told(message.id, message) for message in messages[asked + 1 :] if message.id]
        return replace(
            before, digests=_digests_of(by_id(messages)), is_partial=False
        ), replies if lacks_record else None

    def _changes(
        self, checkpoint: Checkpoint, parent: Parent | None, before: Known
    ) -> tuple[Mapping[str, int], dict[str, BaseMessage]]:
        """The digests of all of a checkpoint's messages, and those of its messages that may be news."""
        value: Any = checkpoint["channel_values"].get(self.channel)
        # Most steps of a long chat need no second look at its older messages.
        if parent and parent.appended is not None and before.digests:
            added = self._read(value[len(value) - parent.appended :]) if parent.appended else []
            if all(message.id for message in added):
                return {**before.digests, **_digests_of(by_id(added))}, by_id(added)
        whole = self._messages_at(checkpoint)
        if whole is not None:
            messages = by_id(whole)
            return _digests_of(messages), messages
        now = apply_writes(dict(before.digests), self._written_at(parent) if parent else ())
        messages = {key: message for key, message in now.items() if isinstance(message, BaseMessage)}
        return now | _digests_of(messages), messages

    def _messages_at(self, checkpoint: Checkpoint) -> list[BaseMessage] | None:
        """None between the snapshots of a DeltaChannel."""
        # Until it is written the channel holds its default, whose messages have yet to be given their ids.
        if self.channel not in checkpoint["channel_versions"]:
            return []
        values = checkpoint["channel_values"]
        return self._read(values[self.channel]) if self.channel in values else None

    def _written_at(self, parent: Parent) -> list[BaseMessage]:
        """A DeltaChannel's value is its parent's plus the parent's pending writes, which LangGraph saves first."""
        row = parent.reader.api.header(parent.reader.workflow, parent.id)
        writes = decode_writes(parent.reader.codec, row["checkpoint_writes"] if row else [], self.channel)
        messages = [message for _, _, value in writes for message in self._read(value)]
        if not all(message.id for message in messages):
            self._leaves_out("is a DeltaChannel with messages that have no id; give them ids")
        return [message for message in messages if message.id]

    def _read(self, value: object) -> list[BaseMessage]:
        messages = messages_in(value)
        if len(messages) < len(items_in(value)):
            self._leaves_out("holds items that are not messages; is messages_channel right?")
        return messages

    def _leaves_out(self, problem: str) -> None:
        """The state is stored all the same, so this is no reason to fail a run."""
        self.warn_once(f'the chat leaves items out: channel "{self.channel}" {problem}')


def _place_of(checkpoint: Checkpoint, metadata: Mapping[str, Any]) -> Known:
    step, seen = metadata.get("step"), checkpoint["versions_seen"]
    joins = (channel for channel in checkpoint["channel_values"] if channel.startswith(JOIN_PREFIX))
    return Known(
        next=next_nodes(checkpoint["channel_values"]),
        step=step if isinstance(step, int) else None,
        input=seen.get(START, {}).get(START),
        joins={channel: seen.get(joined_node(channel), {}).get(channel) for channel in joins},
    )


def _ran_between(before: Known, after: Known) -> list[str]:
    if after.input != before.input:
        return [START]
    # LangGraph fills a join's set in place while its checkpoint is being saved, so the join may look ready too soon.
    idle = {
        joined_node(name) for name, seen in before.joins.items() if name in after.joins and after.joins[name] == seen
    }
    return [node for node in before.next if node not in idle]


def _digests_of(messages: Mapping[str, BaseMessage]) -> dict[str, int]:
    return {key: digest_of(message) for key, message in messages.items()}
