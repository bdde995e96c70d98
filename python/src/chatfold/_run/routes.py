"""The server's routes for runs."""

from __future__ import annotations

import uuid

from .._api import Row
from .._http import Http

DRAFTS_TIMEOUT_SECONDS = 3
"""Well under a lease, so that one silent node does not cost a run its thread."""


class RunRoutes:
    def __init__(self, http: Http) -> None:
        self._http = http

    def latest(self, workflow: int) -> Row | None:
        run: Row | None = self._http.request("GET", f"/{workflow}/run")["run"]
        return run

    def start(self, workflow: int, fields: Row) -> bool:
        """False if the workflow has had a run with this `id`. With `after`, that run must be the latest."""
        status, _ = self._http.exchange("POST", f"/{workflow}/runs", {"holder": str(uuid.uuid4())} | fields)
        return status == 201

    def stop(self, workflow: int, run: str | None) -> None:
        self._http.request("POST", f"/{workflow}/runs/stop", {"run": run})

    def end(self, workflow: int, run: str, ending: Row) -> None:
        self._http.request("POST", f"/{workflow}/runs/end", {"run": run} | ending)

    def send_drafts(self, updates: list[Row]) -> list[Row]:
        _, reply = self._http.exchange("POST", "/drafts", {"runs": updates}, retries=0, timeout=DRAFTS_TIMEOUT_SECONDS)
        return list(reply["runs"])
