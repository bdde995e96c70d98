"""When a run's writes must be durable."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from ..._agent.fields import Fields
from ..._agent.lease import Lease


class ToolGate(BaseCallbackHandler):
    """Has a tool wait until its call is durable, so that no crash can hide that it may have run.

    Unlike the watcher it does not run inline, so in async code it waits in a thread.
    """

    ignore_chain = ignore_llm = ignore_chat_model = ignore_retriever = True

    def __init__(self, lease: Lease, steps: Mapping[str, int], flush: Callable[[], None]) -> None:
        """`steps` has, by namespace, that of the last checkpoint which is stored once `flush` has returned."""
        self._lease = lease
        self._steps = steps
        self._flush = flush

    def on_tool_start(self, serialized: Any, input_str: str, *, metadata: Fields | None = None, **_: Any) -> None:
        place = metadata or {}
        namespace, step = place.get("langgraph_checkpoint_ns", "").rpartition("|")[0], place.get("langgraph_step", 0)
        self._lease.wait_for_writes(lambda: self._steps.get(namespace, -1) >= step - 1)
        self._flush()
        self._lease.raise_if_halted()
