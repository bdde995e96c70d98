"""The messages that a run's graphs held between their steps.

A saver sees only the top-level graph's checkpoints, and under `durability="exit"` only its last: what a
summary replaced meanwhile is here.
"""

from __future__ import annotations

from collections.abc import Container, Iterable

from langchain_core.messages import BaseMessage

from .._transcript.message import message_type_of


def spoken_by_id(messages: Iterable[BaseMessage]) -> dict[str, BaseMessage]:
    """Only these go into a journal. A summary is not one, though it may take the id of a message that it replaces."""
    return {message.id: message for message in messages if message.id and message_type_of(message)}


class GraphJournal:
    """One graph's conversation."""

    def __init__(self) -> None:
        self.said: dict[str, BaseMessage] = {}
        """Every message that it has held, in order, in its latest form."""
        self.current: dict[str, BaseMessage] = {}
        self.has_ended = False

    def record(self, messages: dict[str, BaseMessage]) -> None:
        newest = next(reversed(self.current), None)
        # Summaries and trimming take the oldest messages. To take the newest alone is to take it back.
        if newest and newest not in messages and self.current.keys() & messages.keys():
            del self.said[newest]
        self.said |= messages
        self.current = messages


class Journal:
    def __init__(self) -> None:
        self.top = GraphJournal()
        self._subgraphs: list[GraphJournal] = []
        """Those that share the top-level conversation, outer ones first."""
        self._settled: set[str] = set()
        """The ids that the chat has shown or left out."""

    def knows_any(self, ids: Iterable[str]) -> bool:
        return any(graph.said.keys() & ids for graph in (self.top, *self._subgraphs))

    def open_subgraph(self) -> GraphJournal:
        self._subgraphs.append(GraphJournal())
        return self._subgraphs[-1]

    def settle(self, ids: Iterable[str]) -> None:
        self._settled.update(ids)

    def restore(self, messages: list[BaseMessage], *, skipped_steps: bool) -> list[BaseMessage]:
        """A checkpoint's messages, with those that were said and removed before it was saved."""
        if skipped_steps:
            messages, left = self._insert_removed(messages, self.top, spoken_by_id(messages))
            unseen = spoken_by_id(messages).keys() - self.top.said.keys()
            first_unseen = next((index for index, one in enumerate(messages) if one.id in unseen), len(messages))
            messages[first_unseen:first_unseen] = left
        for subgraph in self._subgraphs:
            messages, _ = self._insert_removed(messages, subgraph, subgraph.current)
        return messages

    def unfinished(self) -> list[BaseMessage]:
        """What subgraphs have said that the top-level graph will not get, since they did not end."""
        said = {key: message for one in self._subgraphs if not one.has_ended for key, message in one.said.items()}
        return self.unsettled(said)

    def unsettled(self, messages: dict[str, BaseMessage]) -> list[BaseMessage]:
        return [message for key, message in messages.items() if key not in self._settled]

    def _insert_removed(
        self, messages: list[BaseMessage], graph: GraphJournal, kept: Container[str]
    ) -> tuple[list[BaseMessage], list[BaseMessage]]:
        """Puts each removed message before the next one that its graph kept, and gives those that had none.

        If that one is not among `messages`, the graph's work was not passed on, and neither is the removed message.
        """
        present = spoken_by_id(messages)
        removed_before: dict[str, list[BaseMessage]] = {}
        left: list[BaseMessage] = []
        for key, message in graph.said.items():
            if key in kept:
                removed_before[key], left = left, []
            elif key not in present and key not in self._settled:
                left.append(message)
        restored = []
        for message in messages:
            if message.id in present:
                restored += removed_before.pop(message.id, [])
            restored.append(message)
        return restored, left
