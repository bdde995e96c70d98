"""Turns one LangChain message into one entry."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from itertools import dropwhile
from typing import NamedTuple

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.types import Overwrite

from .fields import Fields, as_json, fields_of, first_text, parsed_or_text, present
from .parts import Body, body_of

MESSAGE_TYPES: dict[str, str | None] = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("ai", "assistant", "model"), "agent"),
    **dict.fromkeys(("tool", "function"), "tool"),
    **dict.fromkeys(("system", "developer", "remove"), None),
}
ROLES = {AIMessage: "ai", HumanMessage: "human", ToolMessage: "tool", FunctionMessage: "tool", SystemMessage: "system"}
"""By class, since the `type` of a chunk is its class's name."""

REMOVE_ALL = "__remove_all__"
"""The id by which a `RemoveMessage` empties its channel."""
SUMMARY_LENGTH = 40
"""A tool entry's content is the line that it folds to; its whole result is in `tool_response`."""
MARKED_STATUSES = ("stopped", "rejected", "cancelled", "pending")
REJECTION = "User rejected the tool call for `"
"""How the human-in-the-loop middleware words a refusal, in releases that do not mark it."""


class Placed(NamedTuple):
    id: str
    message: BaseMessage
    call: Fields | None = None
    """For a tool's result, the call that it answers."""
    is_rejection: bool = False
    """An approval wrote it, so an error in it is a person's refusal, which in their own words bears no other mark."""


def messages_in(value: object) -> tuple[list[BaseMessage], int]:
    """Reads a channel's value or a write as LangGraph's reducer does, and counts the items that are no messages."""
    replacement = value.value if isinstance(value, Overwrite) else fields_of(value).get("__overwrite__")
    if isinstance(replacement, list):
        value = [RemoveMessage(REMOVE_ALL), *replacement]
    items = value if isinstance(value, list) else [] if value is None else [value]
    read = [item if isinstance(item, BaseMessage) else _to_message(item) for item in items]
    messages = [message for message in read if message is not None]
    return messages, len(items) - len(messages)


def _to_message(item: object) -> BaseMessage | None:
    fields = fields_of(item)
    if fields.get("content_blocks"):
        item = {name: value for name, value in fields.items() if name != "content_blocks"}
        item["content"] = fields["content_blocks"]
    try:
        return convert_to_messages([item])[0]  # type: ignore[list-item]
    except (ValueError, TypeError, LookupError, AttributeError, NotImplementedError):
        # LangChain refuses a plain dict of a role that it does not know.
        if not isinstance(fields.get("role"), str) or fields.get("content") is None:
            return None
        return ChatMessage.model_construct(
            role=fields["role"], content=fields["content"], id=first_text(fields.get("id"))
        )


def message_type_of(message: BaseMessage) -> str | None:
    """Its entry's `message_type`, or None for what only the model is meant to read."""
    message_type = MESSAGE_TYPES.get(ROLES.get(type(message)) or role_of(message).lower(), "agent")
    # Middleware names itself on the messages that it writes in the user's role, such as a summary.
    if message_type == "user" and message.additional_kwargs and "lc_source" in fields_of(message.additional_kwargs):
        return None
    # Context editing replaces old calls and results with placeholders, which nobody said.
    if message.response_metadata and "context_editing" in fields_of(message.response_metadata):
        return None
    return message_type


def in_own_role(message: BaseMessage, nodes: Container[str]) -> BaseMessage:
    """Graphs of several agents pass on one's answer in the user's role, named after its node. This undoes that."""
    name = message.name
    if not name or name not in nodes or re.search("(?i)human|user", name) or message_type_of(message) != "user":
        return message
    return ChatMessage.model_construct(role=name, content=message.content, id=message.id)


def beside_results(added: Iterable[BaseMessage]) -> list[str]:
    """Of the messages that one step added, the ids of those in the user's role that follow a tool's result."""
    following = dropwhile(lambda message: answered_call_id(message) is None, added)
    return [message.id for message in following if message.id and message_type_of(message) == "user"]


def role_of(message: BaseMessage) -> str:
    if isinstance(message, ChatMessage):
        return message.role
    return next((role for kind, role in ROLES.items() if isinstance(message, kind)), message.type)


def tool_calls_of(message: BaseMessage) -> list[Fields]:
    if not isinstance(message, AIMessage):
        return []
    if not (message.tool_calls or message.invalid_tool_calls or message.additional_kwargs):
        return []
    calls = [
        present(id=call.get("id"), name=call.get("name") or "", args=call.get("args"))
        for call in (*message.tool_calls, *message.invalid_tool_calls)
    ]
    legacy = fields_of(fields_of(message.additional_kwargs).get("function_call"))
    if calls or not legacy:
        return calls
    return [present(name=legacy.get("name") or "", args=parsed_or_text(legacy.get("arguments")))]


def answered_call_id(message: BaseMessage) -> str | None:
    return message.tool_call_id if isinstance(message, ToolMessage) else None


def entry_of(placed: Placed, *, timestamp: str, reasoning: bool) -> tuple[Fields, dict[str, Fields]]:
    """The entry of a message that has a speaker, and the attachments that it names."""
    message, call = placed.message, placed.call or {}
    role = role_of(message)
    speaker = present(message_type=message_type_of(message), role=None if role.lower() in MESSAGE_TYPES else role)
    body = body_of(message, reasoning=reasoning)
    status = _status_of(placed, body)
    entry = {"message_id": placed.id, **speaker, "content": body.text, "timestamp": timestamp, "status": status}
    calls = tool_calls_of(message)
    if speaker["message_type"] == "tool":
        entry["content"] = _summary_of(body.text)
        tool_info = present(name=message.name or call.get("name"), args=call.get("args"), tool_response=body.text)
        entry |= present(correlation_id=answered_call_id(message), tool_info=tool_info)
    else:
        entry["content"] = body.text or _stand_in(calls, body.parts)
        entry |= present(tool_info={"tool_calls": calls} if calls else None)
    is_plain = all(part["type"] == "text" and "citations" not in part for part in body.parts)
    if not is_plain or (calls and not body.text):
        entry["chatfold"] = {"parts": body.parts}
    return as_json(entry), body.attachments


def _stand_in(calls: list[Fields], parts: list[Fields]) -> str:
    """Models often call tools without a word, which would leave a blank in the chat while the tools run."""
    tools = [part for part in parts if part["type"] == "server_tool"] + calls
    return "Calling " + ", ".join(f"`{tool['name']}`" for tool in tools) if tools else ""


def _status_of(placed: Placed, body: Body) -> str:
    message = placed.message
    own = message.status if isinstance(message, ToolMessage) else None
    marked = fields_of(message.response_metadata).get("chatfold_status") or own
    if marked in MARKED_STATUSES:
        return str(marked)
    if own != "error":
        return "success"
    decision = fields_of(fields_of(message.additional_kwargs).get("lc_data")).get("decision")
    return "rejected" if placed.is_rejection or decision == "reject" or body.text.startswith(REJECTION) else "failure"


def _summary_of(text: str) -> str:
    """Lengths count UTF-16 units, as in JavaScript."""
    units = text[: SUMMARY_LENGTH + 1].encode("utf-16-le", "surrogatepass")
    if len(units) <= 2 * SUMMARY_LENGTH:
        return text
    return units[: 2 * (SUMMARY_LENGTH - 1)].decode("utf-16-le", "ignore") + "…"
