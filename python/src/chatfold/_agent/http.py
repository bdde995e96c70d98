from __future__ import annotations

import json
import random
import re
import time
import weakref
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import urlencode

import httpx

from .error import NOT_FOUND_CODES, ChatfoldError
from .fork import ResetAtFork
from .json import Json, to_bytes
from .transport import FAILURES, HttpxTransport, PlainTransport, Request, Response

BASE = "api/v4/ai/duo_workflows/workflows"
TRANSIENT_STATUSES = (429, 502, 503, 504)
TIMEOUT_SECONDS = 60.0
FIRST_DELAY_SECONDS = 0.25
MAX_DELAY_SECONDS = 30.0


class Http(ResetAtFork):
    """Calls routes under the API's base. It may send a request twice, so every one must be idempotent."""

    def __init__(self, url: str, token: str, retries: int, client: httpx.Client | None) -> None:
        address = _parse_url(url)
        if not isinstance(token, str) or not re.fullmatch("[ -~]+", token.strip()):
            raise ValueError("chatfold: token must be the server's service token, in printable ASCII")
        if not isinstance(retries, int) or retries < 0:
            raise ValueError("chatfold: retries must be a whole number, 0 or more")
        if client is not None and not isinstance(client, httpx.Client):
            raise ValueError("chatfold: http_client must be an httpx.Client, which serves the async methods too")
        self._address = address
        self._origin = f"{address.scheme}://{address.netloc.decode()}"
        self._base = f"{address.raw_path.decode().partition('?')[0].rstrip('/')}/{BASE}"
        self._headers = {
            "authorization": f"Bearer {token.strip()}",
            "content-type": "application/json",
            # Compressing a long state takes the server longer than sending it to a neighbour.
            "accept-encoding": "identity",
        }
        self._retries = retries
        self._given_client = client
        self._close_transport = weakref.finalize(self, lambda: None)
        super().__init__()
        self._open()

    def close(self) -> None:
        self._close_transport()

    def request(
        self,
        method: str,
        path: str,
        body: Json = None,
        *,
        query: Mapping[str, str] | None = None,
        retries: int | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Json:
        label = f"chatfold: {method} workflows{path}"
        target = self._base + path + (f"?{urlencode(query, errors='backslashreplace')}" if query else "")
        content = body if body is None or isinstance(body, bytes) else to_bytes(body)
        request = Request(method, target, self._headers, content, timeout)
        retry = 0
        while True:
            retry_after = 0.0
            try:
                response = (self._transport or self._open()).send(request)
            except FAILURES as cause:
                error = ChatfoldError(f"{label}: no answer from {self._origin}: {cause}")
                error.__cause__ = cause
            else:
                if 200 <= response.status < 300:
                    return _parse_reply(label, response)
                error = _refusal_in(label, response)
                retry_after = _seconds_until(response.retry_after)
            if retry >= (self._retries if retries is None else retries) or not _may_pass(error):
                raise error
            backoff = FIRST_DELAY_SECONDS * 2 ** min(retry, 10) * random.uniform(0.75, 1.25)
            time.sleep(min(max(backoff, retry_after), MAX_DELAY_SECONDS))
            retry += 1

    def _reset(self) -> None:
        self._close_transport.detach()
        self._transport: HttpxTransport | PlainTransport | None = None

    def _open(self) -> HttpxTransport | PlainTransport:
        if self._address.scheme == "http" and not self._given_client:
            self._transport = PlainTransport(self._address.raw_host.decode(), self._address.port)
        else:
            self._transport = HttpxTransport(self._origin, self._given_client)
        self._close_transport = weakref.finalize(self, self._transport.close)
        return self._transport


def _seconds_until(retry_after: str) -> float:
    """The header is a number of seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return mktime_tz(date) - time.time() if date and date[0] <= 9999 else 0.0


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
    is_ours = isinstance(code, str) and (status != 404 or code in (*NOT_FOUND_CODES, "action_refused"))
    message = f"{label}: {status} {fields.get('message', httpx.codes.get_reason_phrase(status))}"
    return ChatfoldError(message, status, code if is_ours else None, fields.get("message"))
