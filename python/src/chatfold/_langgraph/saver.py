from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any

import httpx
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol

from .._agent.client import Client, ErrorText
from .._agent.execution import Accepted, Execution
from .._agent.fields import Fields
from .._agent.http import Http
from .api import Api
from .catalog import AsyncSource, Source
from .chat import Chat, MapEntry
from .checkpointer import Checkpointer
from .codec import is_plain
from .importer import ImportProgress
from .run.closing import Services
from .run.handler import HandleOptions, Handler
from .run.runs import RunOptions, Runs
from .threads import Threads

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ChatfoldSaver(Checkpointer, Client):
    """Stores a graph's checkpoints in a chatfold server, and keeps a chat there from its messages.

    Threads and event loops may share one. Each method has an async twin, with `a` in front.

    Args:
        url: The server's address, such as `http://127.0.0.1:8080`.
        token: The server's service token.
        prefix: Goes before each thread id to make its workflow's key.
        messages_channel: The channel that the chat is kept from.
        chat: False keeps no chat, and sends no drafts: only the state is stored. True by default, but it must be
            given with a `serde` of your own, which the chat does not pass through.
        reasoning: True shows the model's reasoning, folded away.
        progress: True shows, while a tool runs, the calls of its subagent and what the stream writer last got.
        map_entry: Gets an entry and its message before the entry is stored. Returns the entry to show, or None
            to hide it. Drafts are then off by default.
        guardrails: Says of nodes, by name, whether they may rewrite what a model or a tool said. Readers see
            nothing before such a node has run. By default that is every node of yours, and every hook of your
            middleware, on a way to the end.
        reader_channels: The channels of the state that readers may follow, such as `["todos"]`. None by default.
        retries: How often a request is repeated while the server is busy or unreachable.
        baseline_bytes: About how much memory may go to remembering what the server holds.
        serde: LangGraph's own by default. What another one writes is stored as it is, and cannot be redacted.
        http_client: Makes every request, the async methods' too: for a proxy or a certificate of your own.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        prefix: str = "",
        messages_channel: str = "messages",
        chat: bool | None = None,
        reasoning: bool = False,
        progress: bool = False,
        map_entry: MapEntry | None = None,
        guardrails: Mapping[str, bool] | None = None,
        reader_channels: Sequence[str] | None = None,
        retries: int = 6,
        baseline_bytes: int = 64 * 2**20,
        serde: SerializerProtocol | None = None,
        http_client: httpx.Client | None = None,
    ) -> None:
        if chat is None and serde is not None and not is_plain(serde):
            raise ValueError(
                "chatfold: chat must be given with a serde of your own, as the chat, its files and its title do not "
                "pass through that: chat=True stores them in clear, and chat=False keeps no chat"
            )
        api = Api(Http(url, token, retries, http_client))
        kept = Chat(
            messages_channel,
            is_kept=chat is not False,
            reasoning=reasoning,
            progress=progress,
            map_entry=map_entry,
            guardrails=guardrails or {},
            reader_channels=reader_channels or (),
        )
        Client.__init__(self, api.http, prefix)
        Checkpointer.__init__(self, api, Threads(api, prefix), kept, baseline_bytes, serde, self._workers)
        self._runs = Runs(self._api, self._turns, kept, self._threads, self._drain)

    def handle(self, graph: Any, thread_id: str, action: object, **options: Unpack[HandleOptions]) -> Accepted:
        """Does what `<chatfold-panel>` posted, once you have checked that the thread is the user's.

        It returns when the action is accepted, and the run goes on in a thread. It raises a `ChatfoldError`
        whose `status` and `message` are for the browser.
        """
        return self._handler(graph, options).handle(lambda: self._by_key(thread_id), action)

    def handle_for(self, owner: str, graph: Any, action: object, **options: Unpack[HandleOptions]) -> Accepted:
        """Like `handle`, for whichever of this owner's chats the action names. It does the list's actions too."""
        return self._handler(graph, options).handle(lambda: self._by_owner(owner), action)

    @contextmanager
    def run(
        self, thread_id: str, *, graph: Any = None, drafts: bool | None = None, error_text: ErrorText | None = None
    ) -> Iterator[RunnableConfig]:
        """Makes a run of your own call of a graph, which must be given this config.

        If a reader stops it, the rest of the block is skipped. Without `graph` nothing streams: a guardrail may follow.
        """
        execution, config = self._begin(thread_id, RunOptions(graph, drafts, error_text))
        with execution.enter():
            yield config

    def import_from(
        self,
        source: BaseCheckpointSaver[Any],
        *,
        thread_ids: Iterable[str] | None = None,
        on_progress: Callable[[ImportProgress], object] | None = None,
    ) -> ImportProgress:
        """Copies another saver's threads, and checks the copies. Run again, it copies only what is missing."""
        return self._importer(Source(source)).import_threads(thread_ids, on_progress)

    async def ahandle(self, graph: Any, thread_id: str, action: object, **options: Unpack[HandleOptions]) -> Accepted:
        """The run goes on in a task of this event loop."""
        return await self._handler(graph, options).ahandle(lambda: self._by_key(thread_id), action, self._workers)

    async def ahandle_for(self, owner: str, graph: Any, action: object, **options: Unpack[HandleOptions]) -> Accepted:
        return await self._handler(graph, options).ahandle(lambda: self._by_owner(owner), action, self._workers)

    @asynccontextmanager
    async def arun(
        self, thread_id: str, *, graph: Any = None, drafts: bool | None = None, error_text: ErrorText | None = None
    ) -> AsyncIterator[RunnableConfig]:
        beginning = self._workers.submit(lambda: self._begin(thread_id, RunOptions(graph, drafts, error_text)))
        try:
            execution, config = await asyncio.wrap_future(beginning)
        except asyncio.CancelledError as error:
            _abandon(beginning, error)
            raise
        async with execution.aenter():
            yield config

    async def aimport_from(
        self,
        source: BaseCheckpointSaver[Any],
        *,
        thread_ids: Iterable[str] | None = None,
        on_progress: Callable[[ImportProgress], object] | None = None,
    ) -> ImportProgress:
        """Reads `source` by its async methods. `on_progress` is called in another thread."""
        reading = AsyncSource(source, asyncio.get_running_loop())
        try:
            return await self._workers.run(lambda: self._importer(reading).import_threads(thread_ids, on_progress))
        finally:
            reading.is_cancelled = True

    def _handler(self, graph: Any, options: HandleOptions) -> Handler:
        return Handler(self._services_for(graph), self._runs, graph, options)

    def _services_for(self, graph: Any) -> Services:
        """The graph's own copy of this saver may be allowed to build more types."""
        saver = getattr(graph, "checkpointer", None)
        return (saver if isinstance(saver, ChatfoldSaver) and saver._api is self._api else self)._services()

    def _ensure(self, key: str, fields: Fields) -> int:
        return self._threads.ensure(key, fields)

    def _begin(self, thread_id: str, options: RunOptions) -> tuple[Execution, RunnableConfig]:
        services = self._services_for(options.graph)
        with self._drain.admit():
            _, run = self._runs.begin(services, self._by_key(thread_id), options)
            assert run, "its id is new"
            return self._runs.execute(services, run, options), run.graph_config()


def _abandon(beginning: Future[tuple[Execution, RunnableConfig]], error: BaseException) -> None:
    """A run that begins after its caller has left would hold its thread for good."""

    def end(begun: Future[tuple[Execution, RunnableConfig]]) -> None:
        if not begun.cancelled() and not begun.exception():
            begun.result()[0].end_call(error)

    beginning.add_done_callback(end)
