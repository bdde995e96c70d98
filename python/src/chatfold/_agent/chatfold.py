from __future__ import annotations

import asyncio
import inspect
import threading
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import httpx

from .client import Client, acting, key_of
from .draft_sender import DraftSender
from .error import logger
from .events import text_of
from .execution import Accepted
from .fields import Fields, fields_of
from .http import Http
from .json import to_text, to_utf8
from .relay import Relay, RelayOptions
from .turns import Turns
from .workers import start_task, start_thread

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class AgentContext:
    signal: threading.Event
    """Is set on Stop from any tab, and whenever the run is cut off. An async agent is cancelled too."""


Agent: TypeAlias = Callable[[Fields], Any] | Callable[[Fields, AgentContext], Any]
"""Takes what the format's own client would have posted. It gives events, or a streaming response, sync or async."""


class Chatfold(Client):
    """Keeps the chats of an agent that speaks AG-UI or the AI SDK's protocol.

    Threads and event loops may share one. Each method has an async twin, with `a` in front.

    Args:
        url: The server's address, such as `http://127.0.0.1:8080`.
        token: The server's service token.
        format: What the agent speaks.
        prefix: Goes before each thread id to make its workflow's key.
        reasoning: True shows the model's reasoning, folded away.
        retries: How often a request is repeated while the server is busy or unreachable.
        http_client: Makes every request, the async methods' too: for a proxy or a certificate of your own.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        format: Literal["ag-ui", "ai-sdk"],
        prefix: str = "",
        reasoning: bool = False,
        retries: int = 6,
        http_client: httpx.Client | None = None,
    ) -> None:
        if format not in ("ag-ui", "ai-sdk"):
            raise ValueError('chatfold: format must be "ag-ui" or "ai-sdk"')
        if not isinstance(reasoning, bool):
            raise ValueError("chatfold: reasoning must be True or False")
        super().__init__(Http(url, token, retries, http_client), prefix)
        self._settings: Fields = {"format": format, "reasoning": reasoning}
        self._turns = Turns(self._http)
        self._sender = DraftSender(self._turns, self._settings, lambda text: logger.warning("chatfold: %s", text))

    def handle(self, agent: Agent, thread_id: str, action: object, **options: Unpack[RelayOptions]) -> Accepted:
        """Does what `<chatfold-panel>` posted, once you have checked that the thread is the user's.

        It returns when the action is accepted, and the run goes on in a thread. It raises a `ChatfoldError`
        whose `status` and `message` are for the browser.
        """
        return self._handle(agent, lambda: self._by_key(thread_id), action, options, _read_in_thread)

    def handle_for(self, owner: str, agent: Agent, action: object, **options: Unpack[RelayOptions]) -> Accepted:
        """Like `handle`, for whichever of this owner's chats the action names. It does the list's actions too."""
        return self._handle(agent, lambda: self._by_owner(owner), action, options, _read_in_thread)

    def import_messages(self, thread_id: str, messages: Iterable[object]) -> dict[str, int]:
        """Stores a chat that you kept as a list of the format's messages, and gives its `workflow`.

        Called again, it adds only what is missing.
        """
        fields = to_text(self._settings | {"key": key_of(self._prefix, thread_id)}).removesuffix("}")
        body = f'{fields},"messages":[{",".join(map(text_of, messages))}]}}'
        return dict(self._http.request("POST", "/turns/import", to_utf8(body)))

    async def ahandle(self, agent: Agent, thread_id: str, action: object, **options: Unpack[RelayOptions]) -> Accepted:
        """The run goes on in a task of this event loop."""
        return await self._ahandle(agent, lambda: self._by_key(thread_id), action, options)

    async def ahandle_for(self, owner: str, agent: Agent, action: object, **options: Unpack[RelayOptions]) -> Accepted:
        return await self._ahandle(agent, lambda: self._by_owner(owner), action, options)

    async def aimport_messages(self, thread_id: str, messages: Iterable[object]) -> dict[str, int]:
        return await self._workers.run(lambda: self.import_messages(thread_id, messages))

    async def _ahandle(
        self, agent: Agent, thread: Callable[[], Fields], action: object, options: RelayOptions
    ) -> Accepted:
        loop = asyncio.get_running_loop()

        # The worker starts the task, as a web framework may cancel a request whose browser has left.
        def read(relay: Relay, call: Callable[[], Any]) -> None:
            loop.call_soon_threadsafe(lambda: start_task(relay.aread(call)))

        return await self._workers.run(lambda: self._handle(agent, thread, action, options, read))

    def _handle(
        self,
        agent: Agent,
        thread: Callable[[], Fields],
        action: object,
        options: RelayOptions,
        read: Callable[[Relay, Callable[[], Any]], None],
    ) -> Accepted:
        takes_context = _takes_context(agent)
        _check(options)
        with acting(self._drain, action):
            request = self._settings | thread() | {"action": action, "holder": str(uuid.uuid4())}
            begun = self._turns.begin(request, lambda _: {})
            if "plan" not in begun:
                return Accepted(begun, self._prefix)
            relay = Relay(begun, self._turns, self._settings, options)
            if fields_of(action).get("type") == "answer":
                relay.drafts.resend()  # A tool that has been approved shows as running before any event.
            arguments = [begun["plan"]["input"], *([AgentContext(relay.aborted)] if takes_context else [])]
            read(relay, lambda: agent(*arguments))
            relay.start(self._sender, self._drain)
            return Accepted(begun, self._prefix, relay.done)


def _read_in_thread(relay: Relay, call: Callable[[], Any]) -> None:
    start_thread(lambda: relay.read(call), daemon=True)


def _takes_context(agent: Agent) -> bool:
    """Whether it cannot do with the input alone."""
    signature = inspect.signature(agent)
    try:
        signature.bind(None)
    except TypeError:
        return True
    return False


def _check(options: RelayOptions) -> None:
    for name, value in options.items():
        if name not in RelayOptions.__annotations__:
            raise TypeError(f"chatfold: handle has no option {name}")
        if name.endswith("timeout") and not (isinstance(value, (int, float)) and value > 0):
            raise ValueError(f"chatfold: {name} must be a number of seconds above 0")
