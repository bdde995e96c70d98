from __future__ import annotations


class ChatfoldError(Exception):
    """A request or an action was refused or, without a `status`, the server did not answer."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        """The HTTP status."""
        self.code = code
        """The server's name for the cause, such as `redacted`, where it has one."""


NOT_FOUND_CODES = ("workflow_not_found", "checkpoint_not_found")
