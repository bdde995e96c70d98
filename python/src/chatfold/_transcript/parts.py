"""Turns a message's blocks into the parts that the panel draws, and into plain text."""

from __future__ import annotations

from typing import NamedTuple

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage

from .attachments import attached_in
from .blocks import blocks_of, content_blocks
from .citations import cited_in
from .fields import Fields, fields_of, json_text, list_of, present, text_at, value_at
from .server_tools import ServerTool, server_tool_in
from .think_tags import split_thinking

TEXT_TYPES = ("text", "output_text", "input_text", "text_delta")
REASONING_TYPES = ("reasoning", "thinking", "reasoning_content", "redacted_thinking")
SILENT_TYPES = (
    *("tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call", "function_call", "functionCall"),
    *("custom_tool_call", "computer_call", "input_json_delta", "cache_point", "compaction", "mcp_list_tools"),
)
"""Calls that the message also lists in `tool_calls`, and blocks that are meant for the provider alone."""
WORDLESS_REFUSAL = "The model declined to answer."


class Body(NamedTuple):
    parts: list[Fields]
    text: str
    attachments: dict[str, Fields]
    """The bytes that the parts name, by id."""


def body_of(message: BaseMessage, *, reasoning: bool) -> Body:
    reader = _BlockReader(message)
    for block in blocks_of(message):
        reader.read(block)
    parts = reader.parts
    if isinstance(message, AIMessage):
        parts = [piece for part in parts for piece in _without_think_tags(part)]
    parts = [part for part in parts if not _is_blank(part) and (reasoning or part["type"] != "reasoning")]
    return Body(parts, _plain_text(parts, reader.marks), reader.attachments)


def text_in(block: Fields) -> str | None:
    """A block's words, if it is text."""
    is_text = block.get("type") in TEXT_TYPES and block.get("thought") is not True
    return (text_at(block, "text") or "") if is_text else None


def reasoning_in(block: Fields) -> str | None:
    """A block's words, if it is reasoning. They are empty where the provider keeps them to itself."""
    if block.get("type") not in REASONING_TYPES and block.get("thought") is not True:
        return None
    nested = fields_of(value_at(block, "reasoningText", "reasoning_content"))
    words = text_at(block, "reasoning", "thinking", "text", "reasoningText") or text_at(nested, "text")
    paragraphs = [item for name in ("summary", "content", "thinking") for item in list_of(block.get(name))]
    return words or "\n\n".join(filter(None, (text_at(fields_of(paragraph), "text") for paragraph in paragraphs)))


class _BlockReader:
    def __init__(self, message: BaseMessage) -> None:
        self.parts: list[Fields] = []
        self.attachments: dict[str, Fields] = {}
        self.marks: dict[int, str] = {}
        """The word that stands for each attachment in plain text, by the `id()` of its part."""
        self._server_tools: dict[str | None, Fields] = {}
        self._streamed = isinstance(message, AIMessageChunk)
        """A streamed message whose blocks have no index has one block for each token."""
        self._passage: Fields | None = None
        """The last part, if the last block was text."""
        self._was_fragment = False

    def read(self, block: Fields) -> None:
        text = text_in(block)
        if text is None:
            text = text_at(fields_of(block.get("resource")), "text")
        wrapped = _wrapped_blocks(block)
        if text is not None:
            self._add_text(block, text)
        elif wrapped is not None:
            for inner in wrapped:
                self.read(inner)
        else:
            self._passage = None
            self._add_other(block)

    def _add_text(self, block: Fields, text: str) -> None:
        cited = cited_in(block, text)
        is_token = self._streamed and block.get("type") == "text" and block.get("index") is None
        is_fragment = cited.is_fragment or is_token
        if self._passage is None or not (self._was_fragment or is_fragment):
            self._passage = {"type": "text", "text": ""}
            self.parts.append(self._passage)
        offset = len(self._passage["text"])
        self._passage["text"] += text
        for citation in cited.citations:
            shifted = citation | {"start": citation["start"] + offset, "end": citation["end"] + offset}
            self._passage.setdefault("citations", []).append(shifted)
        self._was_fragment = is_fragment

    def _add_other(self, block: Fields) -> None:
        kind = str(block.get("type"))
        if kind in SILENT_TYPES:
            return
        reasoning, attached, server_tool = reasoning_in(block), attached_in(block), server_tool_in(block)
        if reasoning is not None:
            self.parts.append({"type": "reasoning", "text": reasoning})
        elif kind == "refusal":
            self.parts.append({"type": kind, "text": text_at(block, "refusal", "text") or WORDLESS_REFUSAL})
        elif attached:
            self.parts.append(attached.part)
            self.marks[id(attached.part)] = attached.kind
            if attached.content:
                self.attachments[attached.part["attachment"]] = attached.content
        elif server_tool:
            self._add_server_tool(server_tool)
            if kind == "image_generation_call" and block.get("result"):
                self.read({"type": "image", "data": block["result"], "format": block.get("output_format") or "png"})
        else:
            self.parts.append({"type": "unknown", "name": kind})

    def _add_server_tool(self, tool: ServerTool) -> None:
        call = self._server_tools.get(tool.id) if tool.id else None
        if call and "args" not in tool.part:
            result = "\n".join(filter(None, (call.get("result"), tool.part.get("result"))))
            call.pop("status", None)
            call.update(present(result=result or None, status=tool.part.get("status")))
        else:
            self.parts.append(tool.part)
            self._server_tools[tool.id] = tool.part


def _wrapped_blocks(block: Fields) -> list[Fields] | None:
    """The content of a block that only wraps text or other blocks."""
    match block.get("type"):
        case "tool_result":
            return content_blocks(block.get("content"))
        case "json":
            return [{"type": "text", "text": json_text(block["json"]) if "json" in block else ""}]
        case "guard_content":
            return content_blocks(block.get("text") or fields_of(block.get("guardContent")).get("text"))
        case "search_result":
            annotations = [{"url": block.get("source"), "title": block.get("title")}]
            return [inner | {"annotations": annotations} for inner in content_blocks(block.get("content"))]
        case "citations_content":
            cited = fields_of(block.get("citationsContent"))
            text = "".join(text_in(inner) or "" for inner in content_blocks(cited.get("content")))
            citations = [fields_of(source) | {"cited_text": text} for source in list_of(cited.get("citations"))]
            return [{"type": "text", "text": text, "citations": citations}]
    return None


def _without_think_tags(part: Fields) -> list[Fields]:
    if part["type"] != "text":
        return [part]
    pieces = split_thinking(part["text"])
    last = next((piece for piece in reversed(pieces) if piece["type"] == "text"), None)
    if last and last["text"] == part["text"]:
        return [part]
    if last and "citations" in part:
        # The offsets counted the tags too, so the sources now stand for the whole answer.
        last["citations"] = [present(url=one.get("url"), title=one.get("title")) for one in part["citations"]]
    return pieces


def _is_blank(part: Fields) -> bool:
    return "text" in part and not part["text"].strip() and "citations" not in part


def _plain_text(parts: list[Fields], marks: dict[int, str]) -> str:
    """Passages are a blank line apart, and a mark such as `[image]` has a line of its own."""
    pieces: list[str] = []
    after_mark = False
    for part in parts:
        mark = part["name"] if part["type"] == "unknown" else marks.get(id(part))
        words = part["text"] if part["type"] in ("text", "refusal") else mark and f"[{mark}]"
        if not words:
            continue
        if pieces:
            pieces.append("\n" if mark or after_mark else "\n\n")
        pieces.append(words)
        after_mark = mark is not None
    return "".join(pieces)
