"""The server's routes for a turn, which are the same for every kind of agent."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from .fields import Fields
from .http import Http

Answerer: TypeAlias = Callable[[Fields], Fields]
"""Answers what the server asks before it can do a request, with fields for that request's `given`."""

DRAFTS_TIMEOUT_SECONDS = 3
"""Well under a lease, so that one silent node does not cost a run its thread."""


class Turns:
    def __init__(self, http: Http) -> None:
        self._http = http

    def begin(self, request: Fields, answer: Answerer) -> Fields:
        """If the reply has a `plan`, the caller holds the run."""
        return self._post("/turns", lambda given: request | given, answer)

    def write(self, workflow: int, checkpoint: Fields, turn: Fields | None, answer: Answerer) -> Fields:
        def body_of(given: Fields) -> Fields:
            return checkpoint | {"turn": turn | given} if turn else checkpoint

        return self._post(f"/{workflow}/checkpoints", body_of, answer)

    def close(self, workflow: int, request: Fields, answer: Answerer) -> list[Fields] | None:
        """What the state must gain, or None if the chat has gone another way."""
        return self._post(f"/{workflow}/turns/close", lambda given: request | given, answer).get("additions")

    def end(self, workflow: int, ending: Fields, answer: Answerer) -> None:
        self._post(f"/{workflow}/turns/end", lambda given: ending | given, answer)

    def save(self, workflow: int, request: Fields) -> Fields:
        """Stores a stateless agent's events, and tells how its run stands."""
        return dict(self._http.request("POST", f"/{workflow}/turns/events", request))

    def send_drafts(self, runs: list[Fields]) -> list[Fields]:
        reply = self._http.request("POST", "/drafts", {"runs": runs}, retries=0, timeout=DRAFTS_TIMEOUT_SECONDS)
        return list(reply["runs"])

    def _post(self, path: str, body_of: Callable[[Fields], Fields], answer: Answerer) -> Fields:
        """Each ask is for something new, so this ends."""
        given: Fields = {}
        while True:
            reply: Fields = self._http.request("POST", path, body_of({"given": given} if given else {}))
            if "ask" not in reply:
                return reply
            for name, more in answer(reply["ask"]).items():
                given[name] = given.get(name, {}) | more if isinstance(more, dict) else more
