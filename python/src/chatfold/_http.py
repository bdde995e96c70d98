from __future__ import annotations

import json
import random
import re
import time
import weakref
from collections.abc import Mapping
from urllib.parse import urlencode

import httpx

from ._error import NOT_FOUND_CODES, ChatfoldError
from ._json import Json, to_bytes
from ._transport import FAILURES, HttpxTransport, PlainTransport, Request, Response

BASE = "api/v4/ai/duo_workflows/workflows"
TRANSIENT_STATUSES = (429, 502, 503, 504)
TIMEOUT_SECONDS = 60.0
FIRST_DELAY_SECONDS = 0.25
MAX_DELAY_SECONDS = 30.0


class Http:
    """Calls routes under the API's base. It may send a request twice, so every one must be idempotent."""

    def __init__(self, url: str, token: str, retries: int, client: httpx.Client | None) -> None:
        address = _parse_url(url)
        if not isinstance(token, str) or not re.fullmatch("[ -~]+", token.strip()):
            raise ValueError("chatfold: token must be the server's service token, in printable ASCII")
        if not isinstance(retries, int) or retries < 0:
            raise ValueError("chatfold: retries must be a whole number, 0 or more")
        if client is not None and not isinstance(client, httpx.Client):
            raise ValueError("chatfold: http_client must be an httpx.Client, which serves the async methods too")
        self._origin = f"{address.scheme}://{address.netloc.decode()}"
        self._base = f"{address.raw_path.decode().partition('?')[0].rstrip('/')}/{BASE}"
        self._headers = {
            "authorization": f"Bearer {token.strip()}",
            "content-type": "application/json",
            # Compressing a long state takes the server longer than sending it to a neighbour.
            "accept-encoding": "identity",
        }
        self._retries = retries
        is_plain = client is None and address.scheme == "http"
        self._transport = (
            PlainTransport(address.host, address.port) if is_plain else HttpxTransport(self._origin, client)
        )
        self.close = weakref.finalize(self, self._transport.close)

    def request(self, method: str, path: str, body: Json = None, *, query: Mapping[str, str] | None = None) -> Json:
        return self.exchange(method, path, body, query=query)[1]

    def exchange(
        self,
        method: str,
        path: str,
        body: Json = None,
        *,
        query: Mapping[str, str] | None = None,
        retries: int | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> tuple[int, Json]:
        """Like `request`, with the status of the success."""
        label = f"chatfold: {method} workflows{path}"
        target = self._base + path + (f"?{urlencode(query, errors='backslashreplace')}" if query else "")
        request = Request(method, target, self._headers, None if body is None else to_bytes(body), timeout)
        retry = 0
        while True:
            retry_after = 0.0
            try:
                response = self._transport.send(request)
            except FAILURES as cause:
                error = ChatfoldError(f"{label}: no answer from {self._origin}: {cause}")
                error.__cause__ = cause
            else:
                if 200 <= response.status < 300:
                    return response.status, _parse_reply(label, response)
                error = _refusal_in(label, response)
                retry_after = float(response.retry_after) if response.retry_after.isdecimal() else 0.0
            if retry >= (self._retries if retries is None else retries) or not _may_pass(error):
                raise error
            backoff = FIRST_DELAY_SECONDS * 2 ** min(retry, 10) * random.uniform(0.75, 1.25)
            time.sleep(min(max(backoff, retry_after), MAX_DELAY_SECONDS))
            retry += 1


def _parse_url(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or address.userinfo:
        raise ValueError("chatfold: url must be an http or https address without credentials")
    return address


def _may_pass(error: ChatfoldError) -> bool:
    """A 404 without a code is a proxy's, which may know the route again in a moment."""
    return error.status is None or error.status in TRANSIENT_STATUSES or (error.status == 404 and not error.code)


def _parse_reply(label: str, response: Response) -> Json:
    try:
        return None if response.status == 204 else json.loads(response.body)
    except ValueError:
        raise ChatfoldError(f"{label}: the reply is not JSON; is url a chatfold server?") from None


def _refusal_in(label: str, response: Response) -> ChatfoldError:
    try:
        fields = dict(json.loads(response.body))
    except (ValueError, TypeError):
        fields = {}  # A proxy's error page.
    status, code = response.status, fields.get("code")
    is_ours = isinstance(code, str) and (status != 404 or code in NOT_FOUND_CODES)
    message = f"{label}: {status} {fields.get('message', httpx.codes.get_reason_phrase(status))}"
    return ChatfoldError(message, status, code if is_ours else None)
