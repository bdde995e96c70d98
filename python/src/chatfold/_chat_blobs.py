"""The chat's entries and attachments as blobs."""

from __future__ import annotations

from ._api import DELTA, SNAPSHOT, Row, to_blob
from ._header import CHAT_CHANNEL, OWN_FIELD, own_fields, resend_of
from ._reader import Reader
from ._transcript.scribe import Page

ATTACHMENT_CHANNEL = "chatfold:attachment"


def chat_blobs(page: Page, version: object) -> list[Row]:
    """Attachments come first, so that no reader sees an entry before what it names."""
    if not page.entries:
        return []
    files = [to_blob(ATTACHMENT_CHANNEL, digest, SNAPSHOT, file) for digest, file in page.attachments.items()]
    return [*files, to_blob(CHAT_CHANNEL, version, DELTA, page.entries)]


def send_again(reader: Reader, row: Row, blobs: list[Row], run: str | None = None) -> None:
    """Adds blobs to a stored top-level checkpoint, which is an orphan no longer."""
    own = own_fields(row)
    was_orphan = own.pop("orphan", False)
    if blobs or was_orphan:
        body: Row = resend_of(row) | {"run": run}
        body["checkpoint"][OWN_FIELD] = own
        reader.api.put_checkpoint(reader.workflow, body, blobs)
