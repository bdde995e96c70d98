"""What a checkpoint tells of the step that follows it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langgraph.checkpoint.serde.types import TASKS

from .fields import list_of

TRIGGER_PREFIX = "branch:to:"
"""LangGraph triggers a node through the channel with this and the node's name."""
START = "__start__"
"""The channel that holds a graph's input, and the node that applies it."""
TOOLS_NODE = "tools"
"""The node in which `create_agent` runs tools, with the middleware that wraps them."""


def next_nodes(values: Mapping[str, Any]) -> list[str]:
    triggered = [
        name.removeprefix(TRIGGER_PREFIX) for name in values if name == START or name.startswith(TRIGGER_PREFIX)
    ]
    return triggered + [send.node for send in list_of(values.get(TASKS)) if hasattr(send, "node")]
