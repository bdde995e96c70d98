"""Fills a run's journal from the states that its nodes are given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from .._chat_log import ChatLog
from .._transcript.guardrails import GUARDED, is_middleware_step
from .._transcript.message import answered_call_id, beside_results, message_type_of, messages_in
from .._transcript.shown import last_from_user
from .._transcript.steps import TOOLS_NODE
from .journal import GraphJournal, Journal, spoken_by_id
from .lookahead import KnownNodes


@dataclass
class GraphRun:
    """One invocation of the top-level graph or of a subgraph."""

    namespace: str
    journal: GraphJournal | None
    is_private: bool = False
    """It has a conversation of its own, which is not the chat's."""
    last_node: str | None = None
    is_under_way: bool = False
    """Whether more than tools have run. A tool at which it was resumed may pass on the user's answer."""


class Recorder:
    def __init__(self, chat: ChatLog, nodes: KnownNodes) -> None:
        self.journal = Journal()
        self.injected: set[str] = set()
        """The ids of messages that middleware or a tool wrote in the user's role."""
        self.declined: set[str | None] = set()
        """The ids of calls that an approval answered in place of their tools."""
        self._chat = chat
        self._nodes = nodes
        self._resumed: set[str] = set()
        """The namespaces of subgraphs that go on with the chat's conversation from a checkpoint of their own."""
        self._loaded_ids: set[str] = set()
        self._missed_some = False

    def saw_all(self) -> bool:
        return bool(self.journal.top.said) and not self._missed_some

    def note_loaded(self, namespace: str, values: Mapping[str, Any]) -> None:
        """A resumed subgraph may begin at a node that is given no messages, or only those that a summary left."""
        messages = self._messages_in(values)
        if not namespace:
            self._loaded_ids = set(messages or ())
        elif messages is None or messages.keys() & self._loaded_ids:
            self._resumed.add(namespace)

    def start_graph(self, namespace: str, outer_namespace: str, state: Any) -> GraphRun:
        """`state` is what its first node is given."""
        if not namespace:
            return GraphRun(namespace, self.journal.top)
        messages = self._messages_in(state)
        if namespace not in self._resumed and not self.journal.knows_any(messages or ()):
            return GraphRun(namespace, None, is_private=messages is not None)
        # What a subgraph says counts only once the guardrails of the graph around it have seen it.
        is_guarded = self._nodes.guards(outer_namespace, *GUARDED)
        self._missed_some |= is_guarded
        return GraphRun(namespace, None if is_guarded else self.journal.open_subgraph())

    def end_graph(self, graph: GraphRun, state: Any) -> None:
        if graph.journal and graph.namespace:
            self.start_node(graph, None, state)
            graph.journal.has_ended = True

    def start_node(self, graph: GraphRun, node: str | None, state: Any) -> None:
        """Notes the messages that a graph holds as `node` begins, unless a guardrail has yet to see them."""
        journal, last_node, graph.last_node = graph.journal, graph.last_node, node
        follows_tools = last_node == TOOLS_NODE and graph.is_under_way
        graph.is_under_way |= node != TOOLS_NODE
        messages = self._messages_in(state) if journal else None
        if not journal or messages is None:
            return
        new = {key: message_type_of(message) for key, message in messages.items() if key not in journal.said}
        if last_node and is_middleware_step(last_node):
            self.injected.update(key for key, message_type in new.items() if message_type == "user")
        if follows_tools:
            self.injected.update(beside_results(messages[key] for key in new))
        awaits_guardrail = node and any(
            self._chat.guardrails.may_lead_to_rewrite(node, kind) and self._nodes.guards(graph.namespace, kind)
            for kind in GUARDED
        )
        if awaits_guardrail:
            # A declared guardrail may be many steps away, and a summary may come first.
            self._missed_some |= bool(self._chat.guardrails.declared())
            # What a graph starts with was checked in earlier turns, up to the user's last message.
            checked_before = 0 if journal.said else last_from_user(list(messages.values()))
            messages = {
                key: message
                for index, (key, message) in enumerate(messages.items())
                if new.get(key, "user") == "user" or index < checked_before
            }
        journal.record(messages)

    def note_decisions(self, update: Any) -> None:
        """Takes what an approval returned. A checkpoint that stands for many steps cannot tell who wrote that."""
        self.declined.update(filter(None, map(answered_call_id, messages_in(self._value_in(update))[0])))

    def begins_turn(self, graph_input: Any) -> bool:
        """Whether the first to speak in a graph's input is the user."""
        messages, _ = messages_in(self._value_in(graph_input))
        return next(filter(None, map(message_type_of, messages)), None) == "user"

    def _messages_in(self, state: Any) -> dict[str, BaseMessage] | None:
        value = self._value_in(state)
        return spoken_by_id(messages_in(value)[0]) if isinstance(value, list) else None

    def _value_in(self, state: Any) -> Any:
        channel = self._chat.channel
        return state.get(channel) if isinstance(state, Mapping) else getattr(state, channel, None)
