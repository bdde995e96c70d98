"""Finds out, before a model speaks, whether a guardrail will follow it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from langchain_core.runnables.config import var_child_runnable_config

from .._transcript.guardrails import Guardrails
from .middleware import is_agents_model, is_switched_off, wrappers_in


class Outlook(NamedTuple):
    """Whether something may rewrite what a model says and, if that is only a guess, how to settle it."""

    may_be_rewritten: bool
    advice: str | None = None


class KnownNodes:
    """The nodes that a run's graphs are known to have. A graph is known by its namespace without task ids."""

    def __init__(self, guardrails: Guardrails, graph: Any) -> None:
        self._guardrails = guardrails
        self._by_graph: defaultdict[str, set[str]] = defaultdict(set)
        self._compiled: dict[str, Mapping[str, Any]] = {}
        """The nodes themselves, of those graphs that were given or found."""
        self.is_complete = hasattr(graph, "nodes")
        """Whether the graph itself was given. If not, nodes are learnt as they are met."""
        if self.is_complete:
            self._add_graph("", graph)
        else:
            self.add("", guardrails.declared())

    def add(self, namespace: str, nodes: Iterable[str]) -> None:
        self._by_graph[_path_of(namespace)].update(nodes)

    def top_level(self) -> list[str]:
        return list(self._by_graph[""])

    def guards(self, namespace: str, *kinds: str) -> bool:
        """Whether this graph, or one that it runs in, has a step that may rewrite such messages."""
        return bool(self._guards_of(namespace, *kinds))

    def add_calling_graph(self, namespace: str) -> None:
        """Learns the graph in whose node this is called.

        Callbacks are not told of it, but a node's config has a function that is bound to the loop that runs its
        nodes. That is private to LangGraph, so an agent whose graph is not found here does not stream.
        """
        configurable = (var_child_runnable_config.get() or {}).get("configurable", {})
        schedule = getattr(configurable.get("__pregel_call"), "keywords", {}).get("schedule_task")
        self._add_graph(namespace, getattr(schedule, "__self__", None))

    def outlook_for_speech(self, namespace: str, name: str, *, is_in_agent: bool) -> Outlook:
        if is_in_agent and not self._node(namespace, name):
            return Outlook(True, "the agent's middleware is unknown; give saver.run the graph")
        wrappers = wrappers_in(self._node(namespace, name)) if self.sees_inside(namespace, name) else {}
        rewriters = [wrapper for wrapper, default in wrappers.items() if self._guardrails.declared_of(wrapper, default)]
        rewriters += self._guards_of(namespace, "agent")
        if not rewriters or any(map(self._guardrails.is_evident, rewriters)):
            return Outlook(bool(rewriters))
        return Outlook(True, f'"{min(rewriters)}" may rewrite them; say in the saver\'s guardrails whether it does')

    def sees_inside(self, namespace: str, name: str) -> bool:
        """Whether all that this node does with an answer is known. An application's own node may do anything."""
        return is_agents_model(self._node(namespace, name))

    def _guards_of(self, namespace: str, *kinds: str) -> list[str]:
        own = _path_of(namespace)
        return [
            name
            for path, names in self._by_graph.items()
            if own.startswith(path)
            for name in names
            if self._guardrails.may_rewrite(name, *kinds) and not self._is_switched_off(path, name)
        ]

    def _node(self, namespace: str, name: str) -> Any:
        return self._compiled.get(_path_of(namespace), {}).get(name)

    def _is_switched_off(self, path: str, name: str) -> bool:
        return name not in self._guardrails.declared() and is_switched_off(self._compiled.get(path, {}).get(name))

    def _add_graph(self, namespace: str, graph: Any) -> None:
        nodes = getattr(graph, "nodes", {})
        self.add(namespace, nodes)
        if nodes:
            self._compiled[_path_of(namespace)] = nodes
        for name, node in nodes.items():
            for subgraph in getattr(node, "subgraphs", ()):
                self._add_graph(f"{namespace}|{name}:", subgraph)


def _path_of(namespace: str) -> str:
    return "".join(f"{task.partition(':')[0]}|" for task in namespace.split("|") if ":" in task)
