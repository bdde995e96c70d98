"""What a checkpoint tells of the step that follows it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langgraph.checkpoint.serde.types import TASKS
from langgraph.constants import START

from .._agent.fields import list_of

TRIGGER_PREFIX = "branch:to:"
"""LangGraph triggers a node through the channel with this and the node's name."""
JOIN_PREFIX = "join:"
"""A node that several lead to waits in the channel `join:a+b:node`, which holds those that have run."""
TOOLS_NODE = "tools"
"""The node in which `create_agent` runs tools, with the middleware that wraps them."""


def next_nodes(values: Mapping[str, Any]) -> list[str]:
    nodes = []
    for channel, value in values.items():
        if channel == START or channel.startswith(TRIGGER_PREFIX):
            nodes.append(channel.removeprefix(TRIGGER_PREFIX))
        elif channel.startswith(JOIN_PREFIX):
            arrived = value if isinstance(value, set) else next(iter(list_of(value)), ())
            if len(arrived) > channel.count("+"):
                nodes.append(joined_node(channel))
    return nodes + [send.node for send in list_of(values.get(TASKS)) if hasattr(send, "node")]


def joined_node(channel: str) -> str:
    return channel.rpartition(":")[2]


def triggers_task(channel: str) -> bool:
    return channel in (START, TASKS) or channel.startswith((TRIGGER_PREFIX, JOIN_PREFIX))


def path_of(namespace: str) -> list[str]:
    """A namespace's tasks, each as node:id. It also numbers the subgraphs that one task calls."""
    return [segment for segment in namespace.split("|") if ":" in segment]


def node_of(task: str) -> str:
    return task.partition(":")[0]


def id_of(task: str) -> str:
    return task.partition(":")[2]
