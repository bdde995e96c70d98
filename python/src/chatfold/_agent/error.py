from __future__ import annotations

import logging
import traceback

logger = logging.getLogger("chatfold")

NOT_FOUND_CODES = ("workflow_not_found", "checkpoint_not_found")
WORDED_CODES = ("action_refused", "workflow_not_found", "run_active", "run_waiting", "out_of_date", "other_format")
"""The server words these for the user."""


class ChatfoldError(Exception):
    """A request or an action was refused or, without a `status`, the server did not answer."""

    def __init__(
        self, message: str, status: int | None = None, code: str | None = None, reason: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        """The HTTP status."""
        self.code = code
        """The server's name for the cause, such as `redacted`, where it has one."""
        self.reason = reason
        """The server's own words, without the route."""


def has_code(error: object, *codes: str) -> bool:
    return isinstance(error, ChatfoldError) and error.code in codes


def log_error(error: BaseException, what: str = "a run failed") -> None:
    """Without the exception's text unless it is ours, as it may quote what was said."""
    name = str(error) if isinstance(error, ChatfoldError) else type(error).__name__
    logger.error("chatfold: %s: %s\n%s", what, name, "".join(traceback.format_tb(error.__traceback__)))


def for_browser(cause: Exception) -> ChatfoldError:
    """The errors of requests name routes and addresses, which are not the browser's business."""
    if isinstance(cause, ChatfoldError):
        if cause.status and not cause.message.startswith("chatfold:"):
            return ChatfoldError(cause.message, cause.status, cause.code)
        if cause.code in WORDED_CODES and cause.reason:
            return ChatfoldError(cause.reason, cause.status, cause.code)
        if cause.status == 400:
            return ChatfoldError("The chat's server refused this action.", 400)
        if cause.status == 413:
            return ChatfoldError("The message is too large to be saved.", 413)
        if not cause.status or cause.status == 429 or cause.status > 500:
            return ChatfoldError("The chat's server cannot be reached. Try again.", 503)
    log_error(cause)
    return ChatfoldError("Something went wrong on the server.", 500)
