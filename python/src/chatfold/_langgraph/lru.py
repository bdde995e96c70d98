from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Generic, TypeVar

from .._agent.fork import ResetAtFork

Key = TypeVar("Key")
Value = TypeVar("Value")


class Lru(ResetAtFork, Generic[Key, Value]):
    """The most recently used values, up to a total size. Threads may share it."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        super().__init__()

    def _reset(self) -> None:
        self._size = 0
        self._entries: OrderedDict[Key, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Key) -> Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def set(self, key: Key, value: Value, size: int = 1) -> None:
        with self._lock:
            self._remove(key)
            if size > self._max_size:
                return
            self._entries[key] = (value, size)
            self._size += size
            while self._size > self._max_size:
                self._remove(next(iter(self._entries)))

    def delete(self, key: Key) -> None:
        with self._lock:
            self._remove(key)

    def _remove(self, key: Key) -> None:
        if key in self._entries:
            self._size -= self._entries.pop(key)[1]
