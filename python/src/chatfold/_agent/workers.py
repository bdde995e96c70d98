"""The threads in which async methods wait, so that nothing of a client belongs to an event loop."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from .fork import ResetAtFork

Result = TypeVar("Result")

MAX_WORKERS = 64
"""The loop's own pool would not do: it is small, and a graph's sync nodes can fill it."""

_tasks: set[asyncio.Task[None]] = set()
"""An event loop keeps only weak references to its tasks."""


def start_task(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)


def start_thread(work: Callable[[], object], *, daemon: bool) -> None:
    threading.Thread(target=contextvars.copy_context().run, args=[work], name="chatfold turn", daemon=daemon).start()


class Workers(ResetAtFork):
    def submit(self, call: Callable[[], Result]) -> Future[Result]:
        return self._pool.submit(contextvars.copy_context().run, call)

    async def run(self, call: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self.submit(call))

    def close(self) -> None:
        self._pool.shutdown(wait=False)

    def _reset(self) -> None:
        self._pool = ThreadPoolExecutor(MAX_WORKERS, "chatfold")
