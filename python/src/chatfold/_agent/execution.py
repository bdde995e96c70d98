"""A call under a lease, sync or async, from its start to its end."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

from .drain import Drain, shutting_down
from .lease import Halt, Halted, Lease

WIND_DOWN_SECONDS = 0.4
"""How long an agent that was halted gets to make its last writes."""


@dataclass(frozen=True)
class Outcome:
    state: Literal["finished", "waiting", "stopped", "failed", "lost"]
    result: Any = None
    """What the agent returned, under `handle`."""
    error: BaseException | None = None
    """What the run raised, if it failed or was lost."""


class Done(Future[Outcome | None]):
    """A run's end. Call `result()`, or await it: neither raises what the run did."""

    def __init__(self) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()  # A waiter that gives up must not cancel it for the others.

    def __await__(self) -> Generator[Any, None, Outcome | None]:
        return asyncio.wrap_future(self).__await__()


class Accepted(dict[str, Any]):
    """Fit to be the reply to the browser: the `workflow`, and the action's `run` or `share` if it has one."""

    def __init__(self, begun: Mapping[str, Any], prefix: str, done: Done | None = None) -> None:
        super().__init__({name: begun[name] for name in ("workflow", "run", "share") if name in begun})
        self.thread_id: str = begun["key"].removeprefix(prefix)
        """The thread that the action was for."""
        self.done = done or Done()
        """The end of the run that this call began, or None at once if it began none."""
        if not done:
            self.done.set_result(None)


class Execution:
    """A sync call cannot be aborted. So a run that is halted ends from another thread, without waiting for a tool
    that blocks. The agent's later writes are refused, and its next callback unwinds it.
    """

    def __init__(self, lease: Lease, drain: Drain, end: Callable[[Outcome], Outcome]) -> None:
        """`end` tells the server of an outcome, and gives the final one."""
        self.done = Done()
        self.result: Any = None
        self._lease = lease
        self._end = end
        self._error: BaseException | None = None
        self._call_ended = threading.Event()
        self._finish_once = threading.Lock()
        self._untrack = drain.track(lambda: lease.cut_off(Halt("drain", shutting_down())))
        lease.when_halted(self._finish_in_thread)

    @contextmanager
    def enter(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._error = error
        self._call_ended.set()
        self._finish()
        self._raise_unless_stopped(self.done.result(), Halted)

    @asynccontextmanager
    async def aenter(self) -> AsyncIterator[None]:
        """A halt also cancels the task, as `asyncio.timeout` does."""
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        has_cancelled = False

        def cancel() -> None:
            nonlocal has_cancelled
            has_cancelled = bool(task and not self._call_ended.is_set() and task.cancel())

        def cancel_soon() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(cancel)

        self._lease.when_halted(cancel_soon)
        try:
            yield
        except BaseException as error:
            self._error = error
        self.end_call(self._error)
        if sys.version_info >= (3, 11) and has_cancelled and task:
            has_cancelled = task.uncancel() == 0
        self._raise_unless_stopped(await self.done, *([Halted, asyncio.CancelledError] if has_cancelled else [Halted]))

    def end_call(self, error: BaseException | None) -> None:
        """Has the run end, without waiting for that."""
        self._error = error
        self._call_ended.set()
        self._finish_in_thread()

    def _raise_unless_stopped(self, outcome: Outcome | None, *own: type[BaseException]) -> None:
        """`own` are the exceptions by which the run itself has unwound the call."""
        is_foreign_exit = not isinstance(self._error, (Exception, *own))
        if self._error and is_foreign_exit:
            raise self._error
        if outcome and outcome.error:
            raise outcome.error

    def _finish_in_thread(self) -> None:
        # Some releases start no thread while Python exits. A sync call then finishes its run as it unwinds.
        with suppress(RuntimeError):
            threading.Thread(target=self._finish, name="chatfold run", daemon=False).start()

    def _finish(self) -> None:
        if not self._finish_once.acquire(blocking=False):
            return
        self._call_ended.wait(WIND_DOWN_SECONDS)
        self._lease.seal()
        try:
            outcome = self._end(self._outcome())
        except Exception as error:
            outcome = Outcome("failed", error=error)
        self._untrack()
        self.done.set_result(outcome)

    def _outcome(self) -> Outcome:
        halt = self._lease.halt
        if not halt:
            return Outcome("failed", error=self._error) if self._error else Outcome("finished", self.result)
        if halt.kind == "stop":
            return Outcome("stopped")
        return Outcome("lost" if halt.kind == "drain" else "failed", error=halt.error)
