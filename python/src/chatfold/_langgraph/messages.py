"""LangChain's messages on their way to the server and back."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    BaseMessageChunk,
    ChatMessage,
    HumanMessage,
    RemoveMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Overwrite

from .._agent.fields import Fields, as_json, fields_of, list_of, plain
from .._agent.json import to_bytes

CLASSES: dict[str, type[BaseMessage]] = {"human": HumanMessage, "ai": AIMessage, "tool": ToolMessage}
SHOWN_FIELDS = (
    "name",
    "content",
    "status",
    "tool_calls",
    "invalid_tool_calls",
    "additional_kwargs",
    "response_metadata",
)


@dataclass
class Told:
    """A message with what the saver knows of it."""

    id: str
    message: BaseMessage
    changed: bool = False
    unnamed: bool = False
    """The message has no id of its own."""
    draft: str | None = None


def is_delta_snapshot(value: object) -> bool:
    """A DeltaChannel stores its whole value as a named tuple with this one field."""
    return isinstance(value, tuple) and getattr(value, "_fields", None) == ("value",)


def items_in(value: Any) -> list[Any]:
    """The items of a channel's value or of a write, as LangGraph's reducer takes them."""
    replacement = value.value if isinstance(value, Overwrite) else fields_of(value).get("__overwrite__")
    if replacement is not None:
        return [RemoveMessage(REMOVE_ALL_MESSAGES), *items_in(replacement)]
    value = value.value if is_delta_snapshot(value) else value
    return value if isinstance(value, list) else [] if value is None else [value]


def messages_in(value: object) -> list[BaseMessage]:
    read = (item if isinstance(item, BaseMessage) else _to_message(item) for item in items_in(value))
    return [message for message in read if message is not None]


def _to_message(item: Any) -> BaseMessage | None:
    fields = fields_of(item)
    if fields.get("content_blocks"):
        item = {name: value for name, value in fields.items() if name != "content_blocks"}
        item["content"] = fields["content_blocks"]
    try:
        return convert_to_messages([item])[0]
    except Exception:
        # LangChain refuses a plain dict of a role that it does not know.
        if not isinstance(fields.get("role"), str) or fields.get("content") is None:
            return None
        given = fields.get("id") if isinstance(fields.get("id"), str) else None
        return ChatMessage.model_construct(role=fields["role"], content=fields["content"], id=given)


def type_of(message: BaseMessage) -> str:
    """By its class, since a chunk or a subclass may have a `type` of its own."""
    own = "chat" if isinstance(message, ChatMessage) else str(message.type).removesuffix("MessageChunk").lower()
    return next((name for name, kind in CLASSES.items() if isinstance(message, kind)), own)


def apply_writes(held: dict[Any, Any], writes: Iterable[BaseMessage]) -> dict[Any, Any]:
    """A DeltaChannel's messages after these writes. Each is by its id, if it has one."""
    for message in writes:
        if message.type != "remove":
            held[message.id or object()] = message
        elif message.id == REMOVE_ALL_MESSAGES:
            held.clear()
        else:
            held.pop(message.id, None)
    return held


def by_id(messages: Iterable[BaseMessage]) -> dict[str, BaseMessage]:
    """A custom reducer may assign no ids: such a message is known by what it says, and how often that was said."""
    named: dict[str, BaseMessage] = {}
    counts: Counter[str] = Counter()
    for message in messages:
        message_id = message.id
        if not message_id:
            answered = getattr(message, "tool_call_id", None) or _calls_of(message, "id", "name", "args")
            said = hashlib.sha256(to_bytes(as_json([type_of(message), message.content, answered]))).hexdigest()[:16]
            counts[said] += 1
            message_id = f"{said}-{counts[said]}"
        named[message_id] = message
    return named


def digest_of(message: BaseMessage) -> int:
    """Good within this process. A checkpoint may ask for those of all its messages, and a string keeps its hash."""
    fields = message.__dict__
    content, calls = fields.get("content"), fields.get("tool_calls")
    marked = fields_of(fields.get("response_metadata")).get("chatfold_status")
    if type(content) is str and not calls and not marked:
        return hash((content, str(fields.get("status"))))
    return hash(to_bytes(as_json([content, _calls_of(message, "id", "name", "args"), fields.get("status"), marked])))


def _calls_of(message: BaseMessage, *names: str) -> list[Fields]:
    calls = list_of(message.__dict__.get("tool_calls")) + list_of(message.__dict__.get("invalid_tool_calls"))
    return [{name: fields_of(call).get(name) for name in names} for call in calls]


class Outgoing:
    """The messages of one request. A message that it has carried once goes by its id after that."""

    def __init__(self, *, with_words: bool) -> None:
        """Without words, the server gets only which calls a message makes or answers."""
        self.by_id: dict[str, BaseMessage] = {}
        self._with_words = with_words

    def add(self, told: Told) -> Fields:
        facts = plain(changed=told.changed, unnamed=told.unnamed, draft=told.draft)
        message, fields = told.message, told.message.__dict__
        if self.by_id.get(told.id) is message:
            return facts | {"same": told.id}
        self.by_id[told.id] = message
        own: Fields = {"tool_calls": _calls_of(message, "id", "name")}
        if self._with_words:
            own = {name: fields.get(name) for name in SHOWN_FIELDS} | {"chunk": isinstance(message, BaseMessageChunk)}
        own |= {"role": fields.get("role"), "tool_call_id": fields.get("tool_call_id")}
        return facts | {"message": plain(type=type_of(message), id=told.id, **own)}


def from_server(fields: Fields) -> BaseMessage:
    """One that the server has made."""
    return CLASSES[fields["type"]](**{"content": ""} | fields)


def interrupts_in(writes: Sequence[tuple[str, Any]]) -> list[Fields]:
    raised = (one for channel, value in writes if channel == INTERRUPT for one in list_of(value) or [value])
    return [{"id": one.id, "value": as_json(one.value)} for one in raised if hasattr(one, "id")]
