"""What another saver holds, without its values."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Coroutine, Iterable, Iterator
from typing import Any, NamedTuple, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

PAGE_SIZE = 100
SQL_SAVERS = ("PostgresSaver", "AsyncPostgresSaver", "SqliteSaver", "AsyncSqliteSaver")


class Listed(NamedTuple):
    id: str
    parent_id: str | None
    namespace: str
    time: str
    write_count: int


class Source:
    """A saver to copy from, through its sync methods."""

    def __init__(self, saver: BaseCheckpointSaver[Any]) -> None:
        if not isinstance(saver, BaseCheckpointSaver):
            raise ValueError("chatfold: the source must be a checkpoint saver")
        self.saver = saver

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.saver.get_tuple(config)

    def search(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return self.saver.list(config, **options)

    def catalog(self, thread_ids: Iterable[str] | None) -> dict[Any, list[Listed]]:
        """Each thread's checkpoints: the oldest first, but never one before its parent."""
        if isinstance(thread_ids, str):
            raise ValueError("chatfold: thread_ids must be a list of ids")
        searches: list[RunnableConfig | None] = [None]
        if thread_ids is not None:
            searches = [{"configurable": {"thread_id": thread_id}} for thread_id in thread_ids]
        threads: defaultdict[Any, dict[tuple[str, str], Listed]] = defaultdict(dict)
        for search in searches:
            for saved in self._search_all(search):
                place = saved.config["configurable"]
                listed = Listed(
                    id=saved.checkpoint["id"],
                    parent_id=saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None,
                    namespace=place.get("checkpoint_ns", ""),
                    time=saved.checkpoint["ts"],
                    write_count=len(saved.pending_writes or ()),
                )
                threads[place["thread_id"]][listed.id, listed.namespace] = listed
        return {thread_id: _parents_first(listed) for thread_id, listed in threads.items()}

    def _search_all(self, config: RunnableConfig | None) -> Iterator[CheckpointTuple]:
        """May yield a checkpoint twice.

        LangGraph's SQL savers load all that they list at once, so they are asked for pages. Others are not:
        paging by `before` skips checkpoints unless all threads are sorted as one.
        """
        if not any(kind.__name__ in SQL_SAVERS for kind in type(self.saver).__mro__):
            yield from self.search(config)
            return
        before, limit = None, PAGE_SIZE
        while True:
            ids = []
            for saved in self.search(config, before=before, limit=limit):
                ids.append(saved.checkpoint["id"])
                yield saved
            if len(ids) < limit:
                return
            # Copies of a thread share ids, so the next page starts with the last id again.
            boundary = next((one for one in reversed(ids) if one != ids[-1]), None)
            if boundary:
                before = {"configurable": {"checkpoint_id": boundary}}
            else:
                limit *= 2


def _parents_first(listed: dict[tuple[str, str], Listed]) -> list[Listed]:
    ordered: dict[Listed, None] = {}
    for key in sorted(listed):
        waiting: dict[Listed, None] = {}
        checkpoint = listed.get(key)
        while checkpoint and checkpoint not in ordered and checkpoint not in waiting:
            waiting[checkpoint] = None
            checkpoint = listed.get((checkpoint.parent_id or "", checkpoint.namespace))
        ordered |= dict.fromkeys(reversed(waiting))
    return list(ordered)


class AsyncSource(Source):
    """A saver to copy from, through its async methods. They run on `loop`, while a thread of ours waits."""

    def __init__(self, saver: BaseCheckpointSaver[Any], loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(saver)
        self._loop = loop
        self.is_cancelled = False

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        try:
            return cast("CheckpointTuple | None", self._wait(self.saver.aget_tuple(config)))
        except NotImplementedError:
            return super().get_tuple(config)

    def search(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        found = self.saver.alist(config, **options)

        async def take() -> CheckpointTuple | None:
            return await anext(found, None)

        try:
            yield from iter(lambda: self._wait(take()), None)
        except NotImplementedError:  # PostgresSaver and SqliteSaver have sync methods only.
            yield from super().search(config, **options)

    def _wait(self, call: Coroutine[Any, Any, CheckpointTuple | None]) -> Any:
        if self.is_cancelled:
            call.close()
            raise asyncio.CancelledError
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()
