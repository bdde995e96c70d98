"""What a process must not take over from its parent: threads, connections, and locks that a thread may have held."""

from __future__ import annotations

import os
import weakref
from abc import ABC, abstractmethod


class ResetAtFork(ABC):
    """Servers such as gunicorn import the application, and with it a saver, before they fork their workers."""

    def __init__(self) -> None:
        self._reset()
        _instances.add(self)

    @abstractmethod
    def _reset(self) -> None:
        """Makes the state of one process: at first, and in each child. It must take no lock that it had before."""


_instances: weakref.WeakSet[ResetAtFork] = weakref.WeakSet()


def _reset_all() -> None:
    for instance in list(_instances):
        instance._reset()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=_reset_all)
