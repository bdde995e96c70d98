from __future__ import annotations

from collections.abc import Callable

from .._agent.client import key_of
from .._agent.error import ChatfoldError
from .api import Api, Row
from .header import own_fields
from .lru import Lru
from .pins import Pin

MAX_REMEMBERED = 10_000


class Threads:
    """Finds each thread's workflow. Ids are remembered, and looked up again when they prove stale."""

    def __init__(self, api: Api, prefix: str) -> None:
        self._api = api
        self.prefix = prefix
        self._workflows: Lru[str, int] = Lru(MAX_REMEMBERED)

    def key_of(self, thread_id: object) -> str:
        return key_of(self.prefix, thread_id)

    def thread_id_of(self, key: str | None) -> str | None:
        """None for a workflow that is not one of this saver's threads."""
        return key.removeprefix(self.prefix) or None if key and key.startswith(self.prefix) else None

    def remember(self, key: str, workflow: int) -> str:
        """Gives the id of the thread with this key."""
        self._workflows.set(key, workflow)
        return key.removeprefix(self.prefix)

    def find(self, key: str) -> Row | None:
        """Asks the server, and creates nothing."""
        found = self._api.find_workflow(key)
        if found:
            self._workflows.set(key, found["id"])
        else:
            self._workflows.delete(key)
        return found

    def ensure(self, key: str, fields: Row | None = None) -> int:
        """Asks the server, which creates the workflow, with these `fields`, if there is none."""
        workflow = self._api.ensure_workflow({**(fields or {}), "key": key})
        self._workflows.set(key, workflow)
        return workflow

    def all(self) -> dict[str, int]:
        threads = ((self.thread_id_of(key), workflow) for workflow, key in self._api.workflow_keys().items())
        return {thread_id: workflow for thread_id, workflow in threads if thread_id}

    def read(self, key: str, read: Callable[[int], Row | None]) -> tuple[Pin, Row | None]:
        """Reads a checkpoint.

        The remembered id is trusted only if it yields one written under this key: the thread may have been
        deleted and begun again, or the database replaced.
        """
        remembered = self._workflows.get(key)
        row = None if remembered is None else read(remembered)
        if row and own_fields(row).get("key") == key:
            return Pin(key, remembered, row.get("epoch")), row
        found = self.find(key)
        if not found:
            return Pin(key, None, 0), None
        if found["id"] != remembered:
            row = read(found["id"])
        return Pin(key, found["id"], (row or found).get("epoch")), row

    def write(self, key: str, pin: Pin | None, write: Callable[[int], None]) -> None:
        """Writes to a thread's workflow. If that was deleted, a graph's write fails, and any other makes a new one."""
        if pin and pin.workflow is None:
            with pin.creating:
                pin.workflow = pin.workflow or self.ensure(key)
        known = pin.workflow if pin else self._workflows.get(key)
        try:
            if known is not None:
                return write(known)
        except ChatfoldError as error:
            if error.code != "workflow_not_found":
                raise
            if pin:
                raise ChatfoldError("chatfold: the thread was deleted while its graph ran", 404, error.code) from error
        write(self.ensure(key))
