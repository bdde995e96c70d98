"""LangChain's own messages, taken apart and put together without validation, which is most of a turn's time.

These classes are on the list that LangGraph's serializer always allows.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langchain_core import messages
from langchain_core.messages import BaseMessage

from .._agent.json import Json

_REQUIRED = object()


class MessageFields:
    def __init__(self, message_class: type[BaseMessage]) -> None:
        self._class = message_class
        self._defaults: dict[str, Any] = {
            name: _REQUIRED if field.is_required() else field.get_default(call_default_factory=True)
            for name, field in message_class.model_fields.items()
        }
        self._containers = [name for name, default in self._defaults.items() if type(default) in (list, dict)]

    def write(self, message: BaseMessage, record: dict[str, Json], encode: Callable[[Any], Json]) -> Json:
        """Adds to `record` the fields that differ from their defaults."""
        defaults = self._defaults
        for name, value in message.__dict__.items():
            # A name without a default is that of a cached property.
            default = defaults.get(name, value)
            if value is not default and (type(value) is not type(default) or value != default):
                record[name] = value if type(value) is str else encode(value)
        if message.__pydantic_extra__:
            record |= {name: encode(value) for name, value in message.__pydantic_extra__.items()}
        return record

    def build(self, given: dict[str, Any]) -> BaseMessage:
        fields = self._defaults | given
        for name in self._containers:
            if name not in given:
                fields[name] = fields[name].copy()
        extra = {}
        if len(fields) > len(self._defaults):
            extra = {name: fields.pop(name) for name in given if name not in self._defaults}
        message = self._class.__new__(self._class)
        message.__setstate__(
            {
                "__dict__": fields,
                "__pydantic_fields_set__": set(fields),
                "__pydantic_extra__": extra,
                "__pydantic_private__": None,
            }
        )
        return message


FIELDS_BY_CLASS: dict[type, MessageFields] = {
    message_class: MessageFields(message_class)
    for message_class in (
        messages.AIMessage,
        messages.AIMessageChunk,
        messages.ChatMessage,
        messages.FunctionMessage,
        messages.HumanMessage,
        messages.RemoveMessage,
        messages.SystemMessage,
        messages.ToolMessage,
    )
}
FIELDS_BY_NAME = {message_class.__name__: fields for message_class, fields in FIELDS_BY_CLASS.items()}
