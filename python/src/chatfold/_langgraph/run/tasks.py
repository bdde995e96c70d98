"""The tasks of a run's graphs.

A top-level checkpoint shows neither what a subgraph said and summarized, nor, under `durability="exit"`, the steps
before it, nor what was said after the last one.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Command

from ..._agent.fields import Fields, list_of, plain
from ..messages import Outgoing, Told, digest_of, items_in, messages_in


@dataclass
class ToolRun:
    id: str | None
    name: str
    threw: bool = False
    returned: bool = False
    result: Told | None = None


@dataclass(eq=False)
class Task:
    path: list[str]
    """The tasks that it runs in, and then itself, each as node:id."""
    step: int
    """Its number in its own graph."""
    open: bool = False
    messages: list[Told] = field(default_factory=list)
    tools: dict[str, ToolRun] = field(default_factory=dict)


def tell_tasks(tasks: Iterable[Task], outgoing: Outgoing) -> list[Fields]:
    def tell(tool: ToolRun) -> Fields:
        result = {"result": outgoing.add(tool.result)} if tool.result else {}
        return plain(id=tool.id, name=tool.name, threw=tool.threw, returned=tool.returned) | result

    return [
        {"path": task.path, "step": task.step, "open": task.open, "messages": list(map(outgoing.add, task.messages))}
        | ({"tools": list(map(tell, task.tools.values()))} if task.open else {})
        for task in tasks
    ]


class Conversation:
    """What one invocation of the top-level graph or of a subgraph is known to hold."""

    def __init__(self, channel: str) -> None:
        self.digests: dict[str | None, int] = {}
        self._channel = channel
        self._unnamed: list[Told] = []
        """Those that were written without an id, until the reducer has given them one."""
        self._has_seen_state = False

    def see(self, state: object) -> None:
        """Takes what a node is given, which may be the state or a part of it."""
        value = value_in(state, self._channel)
        if not isinstance(value, list) or (self._has_seen_state and not self._unnamed):
            return
        unknown = [message for message in messages_in(value) if message.id and message.id not in self.digests]
        for told, message in zip(reversed(self._unnamed), reversed(unknown), strict=False):
            if digest_of(message) == digest_of(told.message):
                told.id, told.message, told.unnamed = str(message.id), message, False
        self.digests.update((message.id, digest_of(message)) for message in unknown)
        self._unnamed, self._has_seen_state = [], True

    def write(self, output: object, given: object) -> list[Told]:
        """What is new in a node's output, which may be an update, a Command or a list of those."""
        told, is_cleared = [], False
        held = {id(item) for item in items_in(value_in(given, self._channel))}
        for item in (item for value in self._values_in(output) for item in items_in(value)):
            # One without an id that the node only hands on is known by what it says, and must stay so.
            if id(item) in held and not getattr(item, "id", None):
                continue
            for message in messages_in([named(item) if given and isinstance(item, BaseMessage) else item]):
                earlier, digest = self.digests.get(message.id), digest_of(message)
                is_cleared |= message.type == "remove"
                # After a removal, the server has to hear which messages come back.
                if earlier == digest and not is_cleared:
                    continue
                told.append(Told(message.id or str(uuid.uuid4()), message, earlier is not None, not message.id))
                if message.type == "remove":
                    self.digests.pop(message.id, None)
                elif message.id:
                    self.digests[message.id] = digest
        self._unnamed += (one for one in told if one.unnamed)
        return told

    def _values_in(self, output: object) -> Iterator[Any]:
        for one in list_of(output) or [output]:
            update = one.update if isinstance(one, Command) else one
            yield from (pair[1] for pair in map(list_of, list_of(update)) if pair[:-1] == [self._channel])
            yield value_in(update, self._channel)


@dataclass(eq=False, kw_only=True)
class LiveTask(Task):
    """One that the run has seen start."""

    conversation: Conversation
    given: object = field(repr=False)
    top_step: int
    """The number of the top-level task that it is, or runs in."""
    model_error: BaseException | None = None
    """What its last call of a model raised."""
    was_held_back: bool = False
    is_told: bool = False
    """A checkpoint that is on its way has told of it."""


def value_in(state: object, channel: str) -> Any:
    """A state is a dict, a dataclass or a model."""
    return state.get(channel) if isinstance(state, Mapping) else getattr(state, channel, None)


def named(message: BaseMessage) -> BaseMessage:
    """The reducer would give it an id a moment later. With one now, a pending write has it too."""
    if not message.id:
        message.id = str(uuid.uuid4())
    return message
