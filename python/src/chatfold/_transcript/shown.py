"""What must be known of a chat to continue it."""

from __future__ import annotations

import hashlib
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from langchain_core.messages import BaseMessage

from .._json import to_utf8
from .fields import Fields, fields_of, json_text
from .message import REMOVE_ALL, Placed, answered_call_id, message_type_of, role_of, tool_calls_of
from .parts import body_of

UNKNOWN = -1
"""Stands for the digest of a message that is known only by its entry. Python's hashes are never -1."""


@dataclass(frozen=True)
class Shown:
    digests: Mapping[str, int] = field(default_factory=dict)
    """By id, a digest of each message that the chat has shown or left out for good."""
    open_calls: Mapping[str, Fields] = field(default_factory=dict)
    """Tool calls without a result so far, by id."""
    summary: int | None = None
    """The digest of the summary that middleware keeps among the messages."""
    held: Sequence[Placed] = ()
    """Messages that wait for a guardrail, and those after them."""
    passed: Sequence[str] = ()
    """The steps that have run since the first of them was held."""
    next: Sequence[str] = ()
    """The nodes that run after this checkpoint."""
    step: int | None = None
    is_guess: bool = False
    """The state alone could not tell all this, so the server's chat has to be read before it is used."""


def place(
    messages: Iterable[BaseMessage], earlier_calls: Mapping[str, Fields]
) -> tuple[list[Placed], dict[str, Fields]]:
    """The messages that have a speaker, once each, and the calls that are left open after them."""
    by_id: dict[str, Placed] = {}
    open_calls = dict(earlier_calls)
    for message in messages:
        message_type = message_type_of(message)
        if not message_type:
            continue
        message_id, call = message.id or _derived_id(message, by_id), None
        if message_type == "agent":
            open_calls.update((one["id"], one) for one in tool_calls_of(message) if "id" in one)
        elif message_type == "tool":
            earlier = by_id.get(message_id)
            call = open_calls.pop(answered_call_id(message) or "", earlier.call if earlier else None)
        by_id[message_id] = Placed(message_id, message, call)
    return list(by_id.values()), open_calls


def shown_in(messages: list[BaseMessage]) -> Shown:
    placed, open_calls = place(messages, {})
    return Shown(digests_of(placed), open_calls, summary_in(messages))


def digests_of(placed: list[Placed]) -> dict[str, int]:
    return {one.id: _digest_of(one.message) for one in placed}


def summary_in(messages: list[BaseMessage]) -> int | None:
    for message in messages:
        if message.additional_kwargs and fields_of(message.additional_kwargs).get("lc_source") == "summarization":
            return _digest_of(message)
    return None


def confirmed(guess: Shown, entries: list[Fields]) -> Shown:
    """Corrects a guess by the chat that the server has. Messages that are in the chat are not held."""
    in_chat = {entry.get("message_id", ""): UNKNOWN for entry in entries}
    held = [one for one in guess.held if one.id not in in_chat]
    digests = in_chat | dict(guess.digests)
    for one in held:
        digests.pop(one.id, None)
    open_calls = dict(guess.open_calls)
    for entry in entries:
        calls = fields_of(entry.get("tool_info")).get("tool_calls", [])
        open_calls.update((call["id"], call) for call in calls if "id" in call)
        open_calls.pop(entry.get("correlation_id", ""), None)
    return replace(guess, digests=digests, open_calls=open_calls, held=held, is_guess=False)


def latest_replies(messages: list[BaseMessage]) -> list[Placed]:
    """The messages since the user last spoke, which are all that a guardrail can still be due to see."""
    placed, _ = place(messages, {})
    return placed[last_from_user([one.message for one in placed]) + 1 :]


def last_from_user(messages: list[BaseMessage]) -> int:
    """Its index, or -1."""
    return next((index for index in reversed(range(len(messages))) if message_type_of(messages[index]) == "user"), -1)


def apply_writes(messages: Iterable[BaseMessage]) -> list[BaseMessage]:
    """What LangGraph's reducer leaves of these messages, which replace and remove each other by id."""
    by_id: dict[object, BaseMessage] = {}
    for message in messages:
        if message.type != "remove":
            by_id[message.id or object()] = message
        elif message.id == REMOVE_ALL:
            by_id.clear()
        else:
            by_id.pop(message.id, None)
    return list(by_id.values())


def _digest_of(message: BaseMessage) -> int:
    """Good within this process. Every checkpoint asks for those of all its messages, and a string keeps its hash."""
    fields = message.__dict__
    content, calls, metadata = fields["content"], fields.get("tool_calls"), fields["response_metadata"]
    return hash(
        (
            content if type(content) is str else _hash_of(content),
            _hash_of(calls) if calls else None,
            fields.get("status"),
            _hash_of(fields_of(metadata).get("chatfold_status")) if metadata else _hash_of(None),
        )
    )


def _hash_of(value: object) -> int:
    if isinstance(value, (list, tuple)):
        return hash(tuple(map(_hash_of, value)))
    if isinstance(value, dict):
        return hash(tuple((key, _hash_of(member)) for key, member in value.items()))
    return hash(value if isinstance(value, (str, bytes)) else repr(value))


def _derived_id(message: BaseMessage, taken: Container[str]) -> str:
    """A custom reducer may assign no ids. Such a message is known by what it says and how often that was said."""
    text = message.content if isinstance(message.content, str) else body_of(message, reasoning=False).text
    said = json_text([role_of(message), text, answered_call_id(message) or tool_calls_of(message)])
    digest = hashlib.sha256(to_utf8(said)).hexdigest()[:16]
    occurrence = 1
    while f"{digest}-{occurrence}" in taken:
        occurrence += 1
    return f"{digest}-{occurrence}"
