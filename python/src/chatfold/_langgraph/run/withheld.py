"""With `chat=False` no message leaves the process but through the serializer.

So the server gets an action without its words and files, and this does what the server would have done with those.
"""

from __future__ import annotations

import base64
import re
from contextlib import suppress

from ..._agent.error import ChatfoldError
from ..._agent.fields import Fields, fields_of, list_of
from ..._agent.json import to_text

SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
    rb"%PDF-": "application/pdf",
}


def withhold(body: object, *, any_file: bool) -> tuple[object, Fields]:
    """The action to send, and the fields of the user's message."""
    action = fields_of(body)
    if action.get("type") not in ("send", "edit"):
        return body, {}
    try:
        files = [(file, base64.b64decode(file["data"], validate=True)) for file in list_of(action.get("attachments"))]
    except (ValueError, TypeError, KeyError):
        raise ChatfoldError("An attachment needs its data, in base64.", 400) from None
    text = action.get("text")
    # No client of a model can send half a character, so one would fail every later turn.
    words = re.sub("[\ud800-\udfff]", "\ufffd", text) if isinstance(text, str) and text.strip() else ""
    if not words and not files:
        raise ChatfoldError("A message needs text.", 400)
    if len(words) > 1_000_000 or len(files) > 10 or sum(len(data) for _, data in files) > 5 * 2**20:
        raise ChatfoldError("A message may have at most a million characters, and 10 attachments of 5 MiB in all.", 413)
    blocks = [{"type": "text", "text": words}] * bool(words) + [_block_of(*one, any_file=any_file) for one in files]
    kept = {name: action.get(name) for name in ("type", "id", "workflow", "from", "thread_ts", "message_id")}
    return kept | {"text": "withheld"}, {"content": blocks if files else words}


def _block_of(file: Fields, data: bytes, *, any_file: bool) -> Fields:
    name = str(file.get("name"))
    found = next((mime_type for start, mime_type in SIGNATURES.items() if re.match(start, data)), "")
    if not found and b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return {"type": "text", "text": f"File {to_text(name)}:\n{data.decode('utf-8-sig')}"}
    if not found and not any_file:
        raise ChatfoldError("Only images, PDFs and text files in UTF-8 can be attached.", 415)
    block = {"mime_type": found or str(file.get("mime_type")), "base64": file["data"], "extras": {"filename": name}}
    return {"type": "image" if found.startswith("image") else "file"} | block
