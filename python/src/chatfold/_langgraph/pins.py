"""Tells invocations of graphs apart, as others may read a thread through the same saver while one runs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint
from langgraph.runtime import Runtime

from .chat import Watched
from .outbox import Outbox
from .usage import Tally

PIN = "__chatfold_pin"
"""LangGraph hands `configurable` to every call of the saver, in subgraphs too, and keeps such keys out of metadata."""


class PinnedRun(Watched, Protocol):
    """What a write needs of the run that it belongs to."""

    id: str

    def gathers(self, namespace: str) -> bool:
        """Whether its graph's writes may return before they are durable."""

    def writing(self, *, is_own: bool) -> AbstractContextManager[None]: ...

    def note_handed_over(self, namespace: str, step: int) -> None: ...

    def note_failed_write(self, error: Exception) -> None: ...

    def note_sent(self, namespace: str, checkpoint: Checkpoint, step: int) -> Callable[[Sequence[str]], None]:
        """Gives what to call when it is stored, with the drafts whose entries wait for a guardrail."""


@dataclass
class Pin:
    """What one invocation of a graph found when it read its thread.

    Its writes go to that workflow and carry that epoch, so that they cannot undo a deletion or a redaction that
    came meanwhile.
    """

    key: str
    workflow: int | None
    """None until a new thread's first write."""
    epoch: int | None
    run: PinnedRun | None = None
    """The run that the writes belong to. They are refused once it has ended."""
    is_runs_own: bool = False
    """The run writes, and not its graph."""
    is_bound: bool = False
    """It is one invocation's, and means nothing in a config that the application kept from that one's stream."""
    outbox: Outbox | None = None
    """A run's, or made at the first write."""
    creating: threading.Lock = field(default_factory=threading.Lock)
    """The first writes come side by side."""
    tally: Tally = field(default_factory=Tally)
    """Unused in a run, which hears the calls themselves."""


class Carrier(str):
    """A pin in a config. Some of LangGraph's streams show configs, and there it is a string like any other."""

    pin: Pin

    @classmethod
    def of(cls, pin: Pin) -> Carrier:
        carrier = cls("chatfold")
        carrier.pin = pin
        return carrier

    def __reduce_ex__(self, _: Any) -> Any:
        return str, ("chatfold",)


def pin_in(config: RunnableConfig, key: str) -> Pin | None:
    pin: Pin | None = getattr(config.get("configurable", {}).get(PIN), "pin", None)
    return pin if pin and pin.key == key and (not pin.is_bound or is_invocation(config)) else None


def is_invocation(config: RunnableConfig) -> bool:
    """Whether this is the copy of a config that LangGraph has made to run a graph, which has its runtime."""
    return any(isinstance(value, Runtime) for value in config["configurable"].values())


def pin_invocation(config: RunnableConfig, pin: Pin) -> None:
    configurable, earlier = config["configurable"], pin_in(config, pin.key)
    # A subgraph's input comes from what the top-level graph read.
    if not is_invocation(config) or (earlier and configurable.get("checkpoint_ns")):
        return
    if earlier and earlier.run and not earlier.is_bound:
        # A run writes to its own workflow, whatever has become of the thread since.
        pin = replace(earlier, epoch=pin.epoch)
    configurable[PIN] = Carrier.of(replace(pin, is_bound=True))
