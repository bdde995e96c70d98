"""When a run's writes must be durable."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from ..._agent.fields import Fields
from ..._agent.lease import Lease

PROOF_SECONDS = 0.002
"""How long a call's first writes wait for its graph to show that it goes on without them."""


class Durability:
    """Says whether a run's writes may gather, and so return before they are durable. Under "sync" they may not.

    `handle` knows the `durability` that it gives a graph. But LangGraph has no public way to tell a saver, so under
    `run` it is read off what the graph does: under "sync", no node starts before the last step's put has returned.
    Until one has, every write is durable when it returns. So are a subgraph's, which may have a durability of its own.
    """

    def __init__(self) -> None:
        self.given: str | None = None
        self.begin_call(-2)

    def begin_call(self, step: int) -> None:
        """The top-level graph has read the checkpoint of this step."""
        self._put_step = step
        self._first_task_step: int | None = None
        self._went_ahead = threading.Event()
        self._deadline: float | None = None

    def note_put(self, step: int) -> None:
        """Call it before a top-level put returns."""
        self._put_step = step

    def note_task(self, step: int) -> None:
        """A node of the top-level graph starts."""
        if self._first_task_step is None:
            self._first_task_step = step
        # A call may begin with a checkpoint that is no step's, such as a fork, and for which LangGraph never waits.
        awaited = step - (2 if step == self._first_task_step else 1)
        if self._put_step < awaited:
            self._went_ahead.set()

    def lets_gather(self, namespace: str) -> bool:
        """It may wait a moment."""
        if self.given:
            return self.given != "sync"
        if namespace:
            return False
        self._deadline = self._deadline or time.monotonic() + PROOF_SECONDS
        self._went_ahead.wait(self._deadline - time.monotonic())
        return self._went_ahead.is_set()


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
