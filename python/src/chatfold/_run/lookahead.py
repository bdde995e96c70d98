"""Finds out, before a model speaks, whether a guardrail will follow it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config

from .._transcript.guardrails import Guardrails
from .._transcript.steps import TRIGGER_PREFIX


class KnownNodes:
    """The nodes that a run's graphs are known to have. A graph is known by its namespace without task ids."""

    def __init__(self, guardrails: Guardrails, graph: Any) -> None:
        self._guardrails = guardrails
        self._by_graph: defaultdict[str, set[str]] = defaultdict(set)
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
        own = _path_of(namespace)
        around = (node for path, nodes in self._by_graph.items() if own.startswith(path) for node in nodes)
        return any(self._guardrails.may_rewrite(node, *kinds) for node in around)

    def _add_graph(self, namespace: str, graph: Any) -> None:
        nodes = getattr(graph, "nodes", {})
        self.add(namespace, nodes)
        for name, node in nodes.items():
            for subgraph in getattr(node, "subgraphs", ()):
                self._add_graph(f"{namespace}|{name}:", subgraph)


def _path_of(namespace: str) -> str:
    return "".join(f"{task.partition(':')[0]}|" for task in namespace.split("|") if ":" in task)


def nodes_of_calling_graph() -> list[str]:
    """The nodes of the graph in whose node this is called.

    Callbacks are not told of them, but a node's config has a reader that is bound to the graph's channels, and
    each node has a channel that triggers it.
    """
    configurable = (var_child_runnable_config.get() or {}).get("configurable", {})
    bound = getattr(configurable.get("__pregel_read"), "args", ())
    names = (name for argument in bound if isinstance(argument, Mapping) for name in argument)
    return [name.removeprefix(TRIGGER_PREFIX) for name in names if name.startswith(TRIGGER_PREFIX)]
