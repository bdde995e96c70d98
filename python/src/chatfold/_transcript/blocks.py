"""A message's content as one list of blocks, with what providers keep beside the content put in its place.

LangChain's own `content_blocks` will not do: it drops blocks that it does not know, and differs in JavaScript.
"""

from __future__ import annotations

from langchain_core.messages import AIMessage, BaseMessage

from .attachments import attached_text_in
from .fields import Fields, fields_of, json_text, list_of, text_at, value_at


def blocks_of(message: BaseMessage) -> list[Fields]:
    content = content_blocks(message.content)
    if not isinstance(message, AIMessage):
        return [attached_text_in(block, message) or block for block in content]
    extra, metadata = fields_of(message.additional_kwargs), fields_of(message.response_metadata)
    blocks = _openai_output(metadata, content)
    if blocks is None:
        blocks = _unlisted(extra.get("tool_outputs"), content) + content
    types = [block.get("type") for block in blocks]

    reasoning = value_at(extra, "reasoning_content", "reasoning") or metadata.get("chatfold_reasoning")
    if reasoning and "reasoning" not in types and "thinking" not in types:
        blocks.insert(0, (fields_of(reasoning) or {"reasoning": reasoning}) | {"type": "reasoning"})
    audio = fields_of(extra.get("audio"))
    if audio.get("transcript"):
        blocks.append({"type": "text", "text": audio["transcript"]})
    if audio.get("data"):
        blocks.append({"type": "audio", "data": audio["data"], "mime_type": "audio/wav"})
    blocks += _objects_in(extra.get("images"))
    refusal = _refusal_of(extra | metadata)
    if refusal is not None and "refusal" not in types:
        blocks.append({"type": "refusal", "refusal": refusal})
    return blocks


def content_blocks(content: object) -> list[Fields]:
    blocks: list[Fields] = []
    for item in content if isinstance(content, list) else [content]:
        fields = fields_of(item)
        if isinstance(item, str):
            blocks.append({"type": "text", "text": item})
        elif fields.get("type") == "non_standard":
            blocks += content_blocks(fields.get("value"))
        elif isinstance(fields.get("type"), str):
            blocks.append(fields)
        elif item is not None:
            blocks.append({"type": "text", "text": text_at(fields, "text") or json_text(item)})
    return blocks


def _openai_output(metadata: Fields, content: list[Fields]) -> list[Fields] | None:
    """OpenAI's own list of items, which alone has tools and passages in their order.

    It is not used if the content says something else, as it does once a guardrail has rewritten it.
    """
    if not list_of(metadata.get("output")):
        return None
    output: list[Fields] = []
    for item in _objects_in(metadata["output"]):
        output += content_blocks(item.get("content")) if item.get("type") == "message" else [item]
    return output if _text_in(output) == _text_in(content) else None


def _text_in(blocks: list[Fields]) -> str:
    return "".join(text_at(block, "text") or "" for block in blocks if block.get("type") in ("text", "output_text"))


def _objects_in(items: object) -> list[Fields]:
    return [item for item in list_of(items) if isinstance(item, dict)]


def _unlisted(items: object, content: list[Fields]) -> list[Fields]:
    ids = {text_at(block, "id") for block in content} - {None}
    return [item for item in _objects_in(items) if text_at(item, "id") not in ids]


def _refusal_of(fields: Fields) -> str | None:
    """Empty for a refusal without words."""
    if fields.get("stop_reason") == "refusal" or fields.get("finish_reason") == "content_filter":
        return text_at(fields, "refusal") or text_at(fields_of(fields.get("stop_details")), "explanation") or ""
    return text_at(fields, "refusal")
