"""The threads in which async methods wait, so that nothing of a saver belongs to an event loop."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from .fork import ResetAtFork

Result = TypeVar("Result")

MAX_WORKERS = 64
"""The loop's own pool would not do: it is small, and a graph's sync nodes can fill it."""


class Workers(ResetAtFork):
    def submit(self, call: Callable[[], Result]) -> Future[Result]:
        return self._pool.submit(contextvars.copy_context().run, call)

    async def run(self, call: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self.submit(call))

    def close(self) -> None:
        self._pool.shutdown(wait=False)

    def _reset(self) -> None:
        self._pool = ThreadPoolExecutor(MAX_WORKERS, "chatfold")
