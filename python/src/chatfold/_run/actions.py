"""Reads what a browser posted. Only the fields named here get any further."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.messages import HumanMessage

from .._error import ChatfoldError
from .._json import to_text
from .._transcript.fields import Fields, fields_of

MAX_TEXT_LENGTH = 1_000_000
MAX_NAME_LENGTH = 255
MAX_TITLE_LENGTH = 1000
MAX_ID_LENGTH = 100
MAX_UPLOADS = 10
MAX_UPLOAD_BYTES = 5 * 2**20
"""A step's messages go into one blob, which the server limits to 8 MiB."""
PDF = "application/pdf"
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Upload(NamedTuple):
    name: str
    mime_type: str
    content: bytes

    def text(self) -> str | None:
        try:
            return None if b"\0" in self.content else self.content.decode()
        except UnicodeDecodeError:
            return None

    def is_widely_read(self) -> bool:
        """A file that the provider refuses would fail every later turn too, as it stays in the conversation."""
        return self.mime_type in (*IMAGE_TYPES, PDF) or self.text() is not None


@dataclass(frozen=True)
class Action:
    """Each type has only some of the fields. A retry of a run has the type `resume`."""

    type: str
    workflow: int | None
    id: str = ""
    text: str = ""
    attachments: list[Upload] = field(default_factory=list)
    leaf: str | None = None
    """The end of an earlier attempt to go on from."""
    thread_ts: str = ""
    message_id: str = ""
    run: str | None = None
    answers: Fields = field(default_factory=dict)
    title: str | None = None


def parse_action(body: object) -> Action:
    if not isinstance(body, dict):
        raise _invalid("An action must be a JSON object.")
    workflow = body.get("workflow")
    if workflow is not None and not (type(workflow) in (int, str) and re.fullmatch("[1-9][0-9]{0,15}", str(workflow))):
        raise _invalid("An action's workflow must be a whole number above 0.")
    fields: Fields = {"type": body.get("type"), "workflow": workflow and int(workflow)}
    return Action(**fields | _fields_of_type(body))


def _fields_of_type(body: Fields) -> Fields:
    match body.get("type"):
        case "send":
            uploads = _uploads_in(body.get("attachments"))
            text = "" if uploads and not body.get("text") else _text_in(body, may_be_blank=bool(uploads))
            return {"id": _id_in(body), "text": text, "attachments": uploads, "leaf": _optional_name_in(body, "from")}
        case "edit":
            return {"id": _id_in(body), "text": _text_in(body, may_be_blank=False)} | _target_in(body)
        case "retry" if body.get("run") is None:
            return {"id": _id_in(body)} | _target_in(body)
        case "retry":
            return {"type": "resume", "id": _id_in(body), "run": _name_in(body, "run")}
        case "answer":
            if not fields_of(body.get("answers")):
                raise _invalid("An answer needs answers, by the ids of interrupts.")
            return {"id": _id_in(body), "run": _name_in(body, "run"), "answers": body["answers"]}
        case "stop":
            return {"run": _optional_name_in(body, "run")}
        case "create":
            return {"id": _id_in(body)}
        case "rename":
            title = body.get("title")
            if not isinstance(title, str) or len(title) > MAX_TITLE_LENGTH:
                raise _invalid(f"A title must be text of at most {MAX_TITLE_LENGTH} characters.")
            # Without a title, a chat is named after its first message again.
            return {"title": title.strip() or None}
        case "delete":
            return {}
    raise _invalid("An action's type must be send, retry, edit, answer or stop.")


def _target_in(body: Fields) -> Fields:
    return {name: _name_in(body, name) for name in ("thread_ts", "message_id")}


def _id_in(body: Fields) -> str:
    given = body.get("id")
    if isinstance(given, str) and re.fullmatch(f"[!-~]{{1,{MAX_ID_LENGTH}}}", given):
        return given
    raise _invalid(f"An action needs an id of 1 to {MAX_ID_LENGTH} printable ASCII characters.")


def _name_in(fields: Fields, name: str) -> str:
    given = fields.get(name)
    if isinstance(given, str) and re.fullmatch(f"[^\0\ud800-\udfff]{{1,{MAX_NAME_LENGTH}}}", given):
        return given
    raise _invalid(f"The {name} must be text of 1 to {MAX_NAME_LENGTH} characters.")


def _optional_name_in(fields: Fields, name: str) -> str | None:
    return None if fields.get(name) is None else _name_in(fields, name)


def _text_in(body: Fields, *, may_be_blank: bool) -> str:
    text = body.get("text")
    if not isinstance(text, str) or not (may_be_blank or text.strip()):
        raise _invalid("A message needs text.")
    if len(text) > MAX_TEXT_LENGTH:
        raise ChatfoldError("A message may have at most a million characters.", 413)
    # No client of a model can send half a character, so one would fail every later turn.
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def _uploads_in(given: object) -> list[Upload]:
    if given is None:
        return []
    if not isinstance(given, list):
        raise _invalid("Attachments must be a list.")
    if len(given) > MAX_UPLOADS:
        raise ChatfoldError(f"A message may have at most {MAX_UPLOADS} attachments.", 413)
    uploads = []
    room = MAX_UPLOAD_BYTES
    for upload in map(fields_of, given):
        data, mime_type = upload.get("data"), upload.get("mime_type") or "application/octet-stream"
        if not isinstance(data, str) or not data:
            raise _invalid("An attachment needs its data, in base64.")
        room -= len(data.rstrip("=")) * 3 // 4
        if room < 0:
            raise ChatfoldError("A message's attachments may have at most 5 MiB in all.", 413)
        try:
            content = base64.b64decode(data, validate=True)
        except ValueError:
            raise _invalid("An attachment needs its data, in base64.") from None
        if not isinstance(mime_type, str) or not re.fullmatch(r"[\w.+-]{1,100}/[\w.+-]{1,100}", mime_type, re.ASCII):
            raise _invalid("An attachment's mime_type must be such as image/png.")
        uploads.append(Upload(_name_in(upload, "name"), mime_type.lower(), content))
    return uploads


def user_message(message_id: str, text: str, uploads: list[Upload]) -> HumanMessage:
    """In LangChain's standard blocks, which each provider's client translates."""
    if not uploads:
        return HumanMessage(text, id=message_id)
    blocks: list[Any] = [{"type": "text", "text": text}] if text.strip() else []
    files = [{"name": one.name, "mime_type": one.mime_type, "heading": _heading_of(one)} for one in uploads]
    return HumanMessage(
        blocks + list(map(_block_of, uploads)), id=message_id, response_metadata={"chatfold_files": files}
    )


def _block_of(upload: Upload) -> Fields:
    text = None if upload.mime_type in (*IMAGE_TYPES, PDF) else upload.text()
    if text is not None:
        # Providers differ on text files, and all read text.
        return {"type": "text", "text": _heading_of(upload) + text}
    return {
        "type": "image" if upload.mime_type in IMAGE_TYPES else "file",
        "mime_type": upload.mime_type,
        "base64": base64.b64encode(upload.content).decode(),
        "extras": {"filename": upload.name},
    }


def _heading_of(upload: Upload) -> str:
    return f"File {to_text(upload.name)}:\n"


def _invalid(message: str) -> ChatfoldError:
    return ChatfoldError(message, 400)
