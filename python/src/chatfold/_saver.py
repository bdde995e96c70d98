from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypedDict, cast

import httpx
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol

from ._api import Api
from ._catalog import AsyncSource, Source
from ._chat_log import ChatLog
from ._checkpointer import Checkpointer
from ._codec import is_plain
from ._http import Http
from ._importer import ImportProgress
from ._run.active_run import Thread
from ._run.closing import Conversation
from ._run.handler import Handler
from ._run.runs import ErrorText, Execution, RunOptions, Runs
from ._run.turn import Accepted, HandleOptions, Turn
from ._threads import Threads
from ._transcript.guardrails import Guardrails
from ._transcript.scribe import MapEntry

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class OwnerAccess(TypedDict):
    """What `<chatfold-list>` needs to show an owner's chats. It may go to that user's browser as JSON."""

    token: str
    expires_at: str
    """In RFC 3339."""


class ReaderAccess(OwnerAccess):
    """What `<chatfold-panel>` needs to show one thread. The token reads that chat and nothing else."""

    workflow: int


class ChatfoldSaver(Checkpointer):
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
        map_entry: Gets an entry and its message before the entry is stored. Returns the entry to show, or None
            to hide it. Drafts are then off by default.
        guardrails: Says of nodes, by name, whether they may rewrite what a model or a tool said. Readers see
            nothing before such a node has run. By default these are the hooks of middleware.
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
        map_entry: MapEntry | None = None,
        guardrails: Mapping[str, bool] | None = None,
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
        known = Guardrails(guardrails or {})
        log = ChatLog(
            messages_channel, is_kept=chat is not False, reasoning=reasoning, map_entry=map_entry, guardrails=known
        )
        super().__init__(api, Threads(api, prefix), log, baseline_bytes, serde)
        self._runs = Runs(api, log)

    def handle(self, graph: Any, thread_id: str, action: object, **options: Unpack[HandleOptions]) -> Accepted:
        """Does what `<chatfold-panel>` posted, once you have checked that the thread is the user's.

        It returns when the action is accepted, and the run goes on in a thread. It raises a `ChatfoldError`
        whose `status` and `message` are for the browser.
        """
        return _start(self._handler(graph, options).in_thread(thread_id, action))

    def handle_for(self, owner: str, graph: Any, action: object, **options: Unpack[HandleOptions]) -> Accepted:
        """Like `handle`, for whichever of this owner's chats the action names. It does the list's actions too."""
        return _start(self._handler(graph, options).for_owner(owner, action))

    @contextmanager
    def run(
        self, thread_id: str, *, graph: Any = None, drafts: bool | None = None, error_text: ErrorText | None = None
    ) -> Iterator[RunnableConfig]:
        """Makes a run of your own call of a graph, which must be given this config.

        If a reader stops it, the rest of the block is skipped. With `graph`, it knows all guardrails from the start.
        """
        with self._begin(thread_id, RunOptions(graph, drafts, error_text)).enter() as config:
            yield config

    def reader_access(self, thread_id: str, *, ttl_seconds: int | None = None) -> ReaderAccess:
        """A thread's workflow and a reader token for it. A thread that has not begun gets an empty chat."""
        workflow = self._threads.ensure(self._threads.key_of(thread_id))
        reply = self._api.http.request("POST", f"/{workflow}/tokens", {"ttl_seconds": ttl_seconds})
        return {"workflow": workflow, "token": reply["token"], "expires_at": reply["expires_at"]}

    def owner_access(self, owner: str, *, ttl_seconds: int | None = None) -> OwnerAccess:
        """A token for all the chats of one owner, which `describe` sets."""
        reply = self._api.http.request("POST", "/tokens", {"owner": owner, "ttl_seconds": ttl_seconds})
        return {"token": reply["token"], "expires_at": reply["expires_at"]}

    def describe(
        self,
        thread_id: str,
        *,
        owner: str | EllipsisType | None = ...,
        title: str | EllipsisType | None = ...,
        metadata: Mapping[str, Any] | EllipsisType | None = ...,
    ) -> None:
        """Sets the fields that are given, and None removes one. A thread that has not begun gets an empty chat."""
        given = {
            "owner": owner,
            "title": title,
            "metadata": dict(metadata) if isinstance(metadata, Mapping) else metadata,
        }
        fields = {name: value for name, value in given.items() if value is not ...}
        self._api.update_workflow(self._threads.ensure(self._threads.key_of(thread_id), fields), fields)

    def import_from(
        self,
        source: BaseCheckpointSaver[Any],
        *,
        thread_ids: Iterable[str] | None = None,
        on_progress: Callable[[ImportProgress], object] | None = None,
    ) -> ImportProgress:
        """Copies another saver's threads, and checks the copies. Run again, it copies only what is missing."""
        return self._importer(Source(source)).import_threads(thread_ids, on_progress)

    def close(self) -> None:
        """Closes the connections, which otherwise last until the saver is collected."""
        self._workers.close()
        self._api.http.close()

    async def ahandle(self, graph: Any, thread_id: str, action: object, **options: Unpack[HandleOptions]) -> Accepted:
        """The run goes on in a task of this event loop."""
        return await self._astart(lambda: self._handler(graph, options).in_thread(thread_id, action))

    async def ahandle_for(self, owner: str, graph: Any, action: object, **options: Unpack[HandleOptions]) -> Accepted:
        return await self._astart(lambda: self._handler(graph, options).for_owner(owner, action))

    @asynccontextmanager
    async def arun(
        self, thread_id: str, *, graph: Any = None, drafts: bool | None = None, error_text: ErrorText | None = None
    ) -> AsyncIterator[RunnableConfig]:
        beginning = self._workers.submit(lambda: self._begin(thread_id, RunOptions(graph, drafts, error_text)))
        try:
            execution = await asyncio.wrap_future(beginning)
        except asyncio.CancelledError as error:
            _abandon(beginning, error)
            raise
        async with execution.aenter() as config:
            yield config

    async def areader_access(self, thread_id: str, *, ttl_seconds: int | None = None) -> ReaderAccess:
        return await self._workers.run(lambda: self.reader_access(thread_id, ttl_seconds=ttl_seconds))

    async def aowner_access(self, owner: str, *, ttl_seconds: int | None = None) -> OwnerAccess:
        return await self._workers.run(lambda: self.owner_access(owner, ttl_seconds=ttl_seconds))

    async def adescribe(
        self,
        thread_id: str,
        *,
        owner: str | EllipsisType | None = ...,
        title: str | EllipsisType | None = ...,
        metadata: Mapping[str, Any] | EllipsisType | None = ...,
    ) -> None:
        await self._workers.run(lambda: self.describe(thread_id, owner=owner, title=title, metadata=metadata))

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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _handler(self, graph: Any, options: HandleOptions) -> Handler:
        return Handler(self._conversation(graph), self._threads, self._runs, graph, options)

    def _conversation(self, graph: Any) -> Conversation:
        """The graph's own copy of this saver may be allowed to build more types."""
        saver = getattr(graph, "checkpointer", None)
        is_copy = isinstance(saver, ChatfoldSaver) and saver._api is self._api
        return Conversation(cast(ChatfoldSaver, saver) if is_copy else self, self._chat.channel)

    def _begin(self, thread_id: str, options: RunOptions) -> Execution:
        key = self._threads.key_of(thread_id)
        thread = Thread(thread_id, key, self._threads.ensure(key))
        last_run = self._runs.routes.latest(thread.workflow)
        execution = self._runs.begin(self._conversation(options.graph), thread, {"id": str(uuid.uuid4())}, options)
        assert execution, "the id is new"
        execution.run.follows_lost_run = last_run is not None and last_run["state"] == "lost"
        return execution

    async def _astart(self, check: Callable[[], Turn | Accepted]) -> Accepted:
        async def start() -> Accepted:
            turn = await self._workers.run(check)
            if isinstance(turn, Accepted):
                return turn
            turn.start_task(self._workers.run)
            return await asyncio.wrap_future(turn.accepted)

        # A web framework may cancel a request whose browser has left, and that stops nothing.
        return await asyncio.shield(start())


def _start(turn: Turn | Accepted) -> Accepted:
    if isinstance(turn, Accepted):
        return turn
    turn.start_thread()
    return turn.accepted.result()


def _abandon(beginning: Future[Execution], error: BaseException) -> None:
    """A run that begins after its caller has left would hold its thread for good."""

    def end(begun: Future[Execution]) -> None:
        if not begun.cancelled() and not begun.exception():
            begun.result().end_call(error)

    beginning.add_done_callback(end)
