"""Images, sounds and files, in each provider's spelling."""

from __future__ import annotations

import base64
import hashlib
import re
from typing import NamedTuple
from urllib.parse import unquote

from langchain_core.messages import BaseMessage

from .fields import Fields, fields_of, first_text, list_of, present, text_at, value_at, web_url

_FILE_TYPES = "file input_file document text-plain media inlineData fileData container_upload resource resource_link"
KINDS = {
    **dict.fromkeys(("image", "image_url", "input_image"), "image"),
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    **dict.fromkeys(("video", "video_url"), "video"),
    **dict.fromkeys(_FILE_TYPES.split(), "file"),
}
"""What a block of each type holds, as the word that marks it in plain text."""


class Attached(NamedTuple):
    kind: str
    part: Fields
    content: Fields | None
    """None if the block only points at its bytes."""


def attached_in(block: Fields) -> Attached | None:
    kind = KINDS.get(str(block.get("type")))
    if not kind:
        return None
    fields = _flatten(block)
    address = text_at(fields, "url", "image_url", "file_url", "uri", "fileUri", "file_uri")
    data = value_at(fields, "data", "base64", "file_data", "blob", "bytes")
    url_type, url_bytes = _parse_data_url(first_text(address, data) or "")
    is_text = "text" in (fields["sourceType"], fields.get("source_type"))
    text = first_text(data if is_text else None, fields.get("text"))
    content = url_bytes
    if content is None:
        content = _bytes_of(data) if text is None else _utf8(text)
    form = text_at(fields, "format")
    mime_type = first_text(
        url_type,
        text_at(fields, "mimeType", "mime_type", "media_type"),
        form and f"{'application' if kind == 'file' else kind}/{form}",
        text and "text/plain",
        kind == "image" and "image/*",
    )
    url = web_url(address)
    name = text_at(fields, "filename", "name", "title") or (address if url_bytes is None and not url else None)
    if content is None:
        return Attached(kind, present(type="attachment", url=url, mime_type=mime_type, name=name), None)

    mime_type = mime_type or "application/octet-stream"
    digest = hashlib.sha256(content).hexdigest()
    part = present(type="attachment", attachment=digest, mime_type=mime_type, name=name, size=len(content))
    return Attached(kind, part, {"mime_type": mime_type, "data": base64.b64encode(content).decode()})


def attached_text_in(block: Fields, message: BaseMessage) -> Fields | None:
    """`handle` gives the model a text file as text under a heading, which it notes. This is the file again."""
    text = text_at(block, "text") or ""
    for file in map(fields_of, list_of(fields_of(message.response_metadata).get("chatfold_files"))):
        heading = text_at(file, "heading")
        if heading and text.startswith(heading):
            return file | {"type": "text-plain", "text": text.removeprefix(heading)}
    return None


def _flatten(block: Fields) -> Fields:
    """Providers nest the same few fields under the block's type, its `source` or its metadata."""
    inner = fields_of(block.get(str(block["type"])))
    source = fields_of(block.get("source") or inner.get("source"))
    outer = fields_of(block.get("metadata")) | fields_of(block.get("extras"))
    return outer | block | inner | source | {"sourceType": source.get("type")}


def _bytes_of(data: object) -> bytes | None:
    if isinstance(data, (bytes, bytearray)):
        return bytes(data)
    return _from_base64(data) if isinstance(data, str) and data else None


def _from_base64(text: str) -> bytes:
    """Takes either alphabet, with or without padding, and skips other characters, as Node.js does."""
    digits = re.sub("[^A-Za-z0-9+/]", "", text.partition("=")[0].replace("-", "+").replace("_", "/"))
    return base64.b64decode((digits[:-1] if len(digits) % 4 == 1 else digits) + "==")


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _parse_data_url(url: str) -> tuple[str | None, bytes | None]:
    if not url.startswith("data:") or "," not in url:
        return None, None
    head, _, body = url.partition(",")
    mime_type, *parameters = head.removeprefix("data:").split(";")
    return mime_type, _from_base64(body) if "base64" in parameters else _utf8(unquote(body))
