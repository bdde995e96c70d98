"""The two ways in which a request travels."""

from __future__ import annotations

import http.client
import os
from collections.abc import Mapping
from typing import NamedTuple

import httpx

MAX_IDLE_CONNECTIONS = 20

FAILURES = (OSError, http.client.HTTPException, httpx.RequestError)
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
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=MAX_IDLE_CONNECTIONS)
        self._origin = origin
        self._client = client or httpx.Client(limits=limits)
        self._owns_client = client is None

    def send(self, request: Request) -> Response:
        response = self._client.request(
            request.method,
            self._origin + request.target,
            content=request.body,
            headers=request.headers,
            timeout=request.timeout,
            follow_redirects=False,
        )
        return Response(response.status_code, response.headers.get("retry-after", ""), response.content)

    def close(self) -> None:
        if self._owns_client:
            self._client.close()


class PlainTransport:
    """For plain http, which leads to a neighbour. There, httpx's own work took a third of a turn's time."""

    def __init__(self, host: str, port: int | None) -> None:
        self._address = (host, port or http.client.HTTP_PORT)
        self._idle: list[http.client.HTTPConnection] = []
        self._process = os.getpid()

    def send(self, request: Request) -> Response:
        connection = self._take_idle() or http.client.HTTPConnection(*self._address, timeout=request.timeout)
        try:
            if connection.sock:
                connection.sock.settimeout(request.timeout)
            connection.request(request.method, request.target, request.body, request.headers)
            reply = connection.getresponse()
            response = Response(reply.status, reply.getheader("retry-after", ""), reply.read())
        except BaseException:
            connection.close()
            raise
        if connection.sock and len(self._idle) < MAX_IDLE_CONNECTIONS:
            self._idle.append(connection)
        else:
            connection.close()
        return response

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _take_idle(self) -> http.client.HTTPConnection | None:
        # A forked worker must not share its parent's connections.
        if self._process != os.getpid():
            self._process = os.getpid()
            self.close()
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if _is_open(connection):
                return connection
            connection.close()


def _is_open(connection: http.client.HTTPConnection) -> bool:
    """An idle connection has nothing to read until the server closes it."""
    connection.sock.settimeout(0)
    try:
        connection.sock.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
