"""The two ways in which a request travels."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTP_PORT, HTTPConnection, HTTPException
from typing import Any, NamedTuple

import httpx

IDLE_SECONDS = 30
"""A firewall may drop a connection that has been idle for longer, and tell neither end."""

FAILURES = (OSError, HTTPException, httpx.RequestError)
"""What either raises when there is no whole answer."""


class Request(NamedTuple):
    method: str
    target: str
    """The path and the query."""
    headers: Mapping[str, str]
    body: bytes | None
    timeout: float


class Response(NamedTuple):
    status: int
    retry_after: str
    body: bytes


class HttpxTransport:
    """For https, and for a client of the user's."""

    def __init__(self, origin: str, client: httpx.Client | None) -> None:
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=IDLE_SECONDS)
        self._origin = origin
        self._client = client or httpx.Client(limits=limits)
        self._owns_client = client is None

    def send(self, request: Request) -> Response:
        method, target, headers, body, timeout = request
        reply = self._client.request(
            method, self._origin + target, content=body, headers=headers, timeout=timeout, follow_redirects=False
        )
        return Response(reply.status_code, reply.headers.get("retry-after", ""), reply.content)

    def close(self) -> None:
        if self._owns_client:
            self._client.close()


class _Connection(HTTPConnection):
    """Sends a request in one piece. Between its head and its body, a graph's thread would take the GIL."""

    def send(self, data: Any) -> None:
        self._pieces.append(data)

    def exchange(self, request: Request) -> Response:
        if not self.sock:
            self.connect()
        elif self.sock.gettimeout() != request.timeout:
            self.sock.settimeout(request.timeout)
        self._pieces: list[bytes] = []
        self.request(request.method, request.target, request.body, request.headers)
        # A body that is too large is refused before it has all been sent, and the reply says so.
        with suppress(ConnectionError):
            self.sock.sendall(b"".join(self._pieces))
        self._pieces.clear()
        reply = self.getresponse()
        return Response(reply.status, reply.getheader("retry-after", ""), reply.read())


class PlainTransport:
    """For plain http, which leads to a neighbour. There, httpx would make a short turn a sixth slower."""

    def __init__(self, host: str, port: int | None) -> None:
        self._address = host, port or HTTP_PORT
        self._idle: deque[tuple[_Connection, float]] = deque()
        """With when each was last used, the newest last."""

    def send(self, request: Request) -> Response:
        # The other end may have closed an idle connection, and a proxy may first have said 408.
        with suppress(ConnectionError):
            idle = self._take_idle()
            if idle and (response := self._exchange(idle, request)).status != HTTPStatus.REQUEST_TIMEOUT:
                return response
        return self._exchange(_Connection(*self._address, timeout=request.timeout), request)

    def close(self) -> None:
        while idle := self._take_idle():
            idle.close()

    def _take_idle(self) -> _Connection | None:
        with suppress(IndexError):
            while self._idle[0][1] < time.monotonic() - IDLE_SECONDS:
                self._idle.popleft()[0].close()
            return self._idle.pop()[0]
        return None

    def _exchange(self, connection: _Connection, request: Request) -> Response:
        try:
            response = connection.exchange(request)
        except BaseException:
            connection.close()
            raise
        if connection.sock:
            self._idle.append((connection, time.monotonic()))
        return response
