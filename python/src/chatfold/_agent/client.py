"""What an application does with chatfold, whatever kind of agent it has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict
from uuid import UUID

from .drain import DEFAULT_TIMEOUT_SECONDS, Drain
from .error import ChatfoldError, for_browser
from .fields import Fields, fields_of
from .http import Http
from .workers import Workers

if TYPE_CHECKING:
    from typing_extensions import Self

MAX_ERROR_LENGTH = 1000

ErrorText: TypeAlias = Callable[[BaseException], str | None]


class FailureOptions(TypedDict, total=False):
    error_text: ErrorText
    """What readers are told of an exception. By default they learn only that the run failed."""
    on_error: Callable[[BaseException], object]
    """Gets what a run raised. By default its type and traceback go to the logger `chatfold`."""


class OwnerAccess(TypedDict):
    """What `<chatfold-list>` needs to show an owner's chats. It may go to that user's browser as JSON."""

    token: str
    expires_at: str
    """In RFC 3339."""


class ReaderAccess(OwnerAccess):
    """What `<chatfold-panel>` needs to show one thread. The token reads that chat and nothing else."""

    workflow: int


def key_of(prefix: str, thread_id: object) -> str:
    if not isinstance(thread_id, (str, int, UUID)) or thread_id == "":
        raise ValueError("chatfold: thread_id must be a string that is not empty; a graph takes it in configurable")
    return f"{prefix}{thread_id}"


def text_for_readers(error: BaseException, error_text: ErrorText | None) -> str:
    try:
        return ((error_text and error_text(error)) or "")[:MAX_ERROR_LENGTH]
    except Exception:
        return ""  # The run has failed either way.


@contextmanager
def acting(drain: Drain, action: object) -> Iterator[None]:
    """Admits the work of an action, and words its failure for the browser."""
    try:
        # A run that is under way can still be stopped while its process drains.
        with nullcontext() if fields_of(action).get("type") == "stop" else drain.admit():
            yield
    except Exception as error:
        raise for_browser(error) from error


class Client:
    def __init__(self, http: Http, prefix: str) -> None:
        if not isinstance(prefix, str):
            raise ValueError("chatfold: prefix must be a string")
        self._http = http
        self._prefix = prefix
        self._drain = Drain()
        self._workers = Workers()

    def drain(self, *, timeout: float = DEFAULT_TIMEOUT_SECONDS) -> None:
        """Call it before the process exits. It refuses new actions with 503, and waits for the runs under way.

        Those that are left after `timeout` seconds end as `lost`, with what they had said in their chats.
        """
        self._drain.drain(timeout)

    def reader_access(self, thread_id: str, *, ttl_seconds: int | None = None) -> ReaderAccess:
        """A thread's workflow and a reader token for it. A thread that has not begun gets an empty chat."""
        workflow = self._ensure(key_of(self._prefix, thread_id), {})
        reply = self._http.request("POST", f"/{workflow}/tokens", {"ttl_seconds": ttl_seconds})
        return {"workflow": workflow, "token": reply["token"], "expires_at": reply["expires_at"]}

    def owner_access(self, owner: str, *, ttl_seconds: int | None = None, act: bool = False) -> OwnerAccess:
        """A token for all the chats of one owner. With `act`, it may post actions to a server that has `--agent`."""
        reply = self._http.request("POST", "/tokens", {"owner": owner, "ttl_seconds": ttl_seconds, "act": act})
        return {"token": reply["token"], "expires_at": reply["expires_at"]}

    def describe(
        self,
        thread_id: str,
        *,
        owner: str | EllipsisType | None = ...,
        title: str | EllipsisType | None = ...,
        metadata: Mapping[str, Any] | EllipsisType | None = ...,
    ) -> None:
        """Sets the fields that are given, and None removes one. A thread that has not begun gets an empty chat.

        A title never replaces one that the user gave, though None removes that too.
        """
        given = {
            "owner": owner,
            "title": title,
            "metadata": dict(metadata) if isinstance(metadata, Mapping) else metadata,
        }
        fields = {name: value for name, value in given.items() if value is not ...}
        self._http.request("PATCH", f"/{self._ensure(key_of(self._prefix, thread_id), fields)}", fields)

    def close(self) -> None:
        """Closes the connections, which otherwise last until this object is collected."""
        self._workers.close()
        self._http.close()

    async def adrain(self, *, timeout: float = DEFAULT_TIMEOUT_SECONDS) -> None:
        await self._workers.run(lambda: self.drain(timeout=timeout))

    async def areader_access(self, thread_id: str, *, ttl_seconds: int | None = None) -> ReaderAccess:
        return await self._workers.run(lambda: self.reader_access(thread_id, ttl_seconds=ttl_seconds))

    async def aowner_access(self, owner: str, *, ttl_seconds: int | None = None, act: bool = False) -> OwnerAccess:
        return await self._workers.run(lambda: self.owner_access(owner, ttl_seconds=ttl_seconds, act=act))

    async def adescribe(
        self,
        thread_id: str,
        *,
        owner: str | EllipsisType | None = ...,
        title: str | EllipsisType | None = ...,
        metadata: Mapping[str, Any] | EllipsisType | None = ...,
    ) -> None:
        await self._workers.run(lambda: self.describe(thread_id, owner=owner, title=title, metadata=metadata))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _ensure(self, key: str, fields: Fields) -> int:
        """Creates the thread's workflow, with these `fields`, if there is none."""
        return int(self._http.request("POST", "", fields | {"key": key})["id"])

    def _by_key(self, thread_id: str) -> Fields:
        return {"key": key_of(self._prefix, thread_id), "prefix": self._prefix}

    def _by_owner(self, owner: str) -> Fields:
        if not isinstance(owner, str) or not owner:
            raise ChatfoldError("chatfold: owner must be a string that is not empty", 500)
        return {"owner": owner, "prefix": self._prefix}
