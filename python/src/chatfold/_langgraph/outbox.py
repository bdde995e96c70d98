"""Sends the writes of one invocation or run in order, and in one request as many as have gathered."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from .._agent.error import ChatfoldError
from .._agent.fields import Fields
from .._agent.json import to_bytes

GATHER_SECONDS = 0.02
"""How long a write that nobody waits for may wait for others."""
LINGER_SECONDS = 0.002
"""How long pending writes wait for the checkpoint that mostly follows them."""
MAX_BYTES = 900_000
"""Under the megabyte that proxies take by default."""
MAX_WRITES = 100


@dataclass
class Write:
    kind: Literal["checkpoint", "pending", "usage", "end"]
    body: Fields
    alone: Callable[[], Fields | None]
    """Sends it by its own route, which tells why it is refused and asks what it needs."""
    on_stored: Callable[[Fields | None], object] = lambda _: None
    on_failure: Callable[[Exception], object] | None = None
    """Set if its graph does not wait for it. It is then not stored if a write that it `needs` has failed."""
    json: bytes = b""
    error: Exception | None = None
    settled: threading.Event = field(default_factory=threading.Event)

    def needs(self, earlier: Write) -> bool:
        """A quick node's pending writes may come before the checkpoints that led to it, which do not need them."""
        if not self.on_failure or self.kind == "pending":
            return False
        return earlier.kind != "pending" or bool(self.body["thread_ts"] > earlier.body["thread_ts"])


class Outbox:
    """It has no thread of its own: whichever waits for a write sends all that is queued. Threads may share it."""

    def __init__(self, send_all: Callable[[bytes], list[Fields]]) -> None:
        """`send_all` gives the replies to as many of a list's writes as were done."""
        self._send_all = send_all
        self._queue: deque[Write] = deque()
        self._lock = threading.Lock()
        self._sending = threading.Lock()
        self._timer: threading.Timer | None = None
        self._failed: list[Write] = []

    def gather(self, write: Write) -> None:
        with self._lock:
            self._queue.append(write)
            if self._timer:
                return
            timer = self._timer = threading.Timer(GATHER_SECONDS, self.flush)
        # Some releases start no thread while Python exits. The run's end then sends it.
        with suppress(RuntimeError):
            timer.start()

    def gather_usage(self, usage: Fields) -> None:
        """Usage has no route of its own, and is no reason to fail a run."""

        def alone() -> None:
            with suppress(ChatfoldError):
                self._send_all(to_bytes({"writes": [{"usage": usage}]}))

        self.gather(Write("usage", usage, alone))

    def send(self, write: Write, *, lingers: bool = False) -> None:
        """Returns when the write is durable."""
        with self._lock:
            self._queue.append(write)
        if lingers:
            with self._sending:
                pass
            write.settled.wait(LINGER_SECONDS)
        self._send_up_to(write)
        if write.error:
            raise write.error

    def flush(self) -> None:
        """Returns when the writes so far are durable, or have failed."""
        with self._lock:
            last, timer, self._timer = self._queue[-1] if self._queue else None, self._timer, None
        if timer:
            timer.cancel()
        if last:
            self._send_up_to(last)

    def _send_up_to(self, write: Write) -> None:
        while not write.settled.is_set():
            with self._sending:
                if not write.settled.is_set():
                    self._send_next()

    def _send_next(self) -> None:
        with self._lock:
            writes = list(islice(self._queue, MAX_WRITES))
        try:
            replies = self._send_list(writes) if len(writes) > 1 and not self._failed else []
            for reply in replies:
                self._settle(reply)
            if len(replies) == len(writes):
                return
            write = writes[len(replies)]
            if failed := next(filter(write.needs, self._failed), None):
                self._settle(error=failed.error)
            else:
                self._settle(write.alone())
        except Exception as error:
            is_away = isinstance(error, ChatfoldError) and not _is_refusal(error)
            for _ in range(len(self._queue) if is_away else 1):
                self._settle(error=error)

    def _send_list(self, writes: list[Write]) -> list[Fields]:
        texts, size = [], 0
        for write in writes:
            write.json = write.json or to_bytes({write.kind: write.body})
            size += len(write.json)
            if size > MAX_BYTES:
                break
            texts.append(write.json)
        try:
            return self._send_all(b'{"writes":[%s]}' % b",".join(texts)) if len(texts) > 1 else []
        except ChatfoldError as error:
            if _is_refusal(error):
                return []
            raise

    def _settle(self, reply: Fields | None = None, *, error: Exception | None = None) -> None:
        """Of the first in the queue. It stays there meanwhile, so that `flush` waits for its callback too."""
        write = self._queue[0]
        write.error = error
        if error:
            self._failed.append(write)
            if write.on_failure:
                write.on_failure(error)
        else:
            write.on_stored(reply)
        with self._lock:
            self._queue.popleft()
        write.settled.set()


def _is_refusal(error: ChatfoldError) -> bool:
    """As against a server that is away or busy, which would fail any other write too."""
    return error.status is not None and error.status <= 500 and error.status != 429
