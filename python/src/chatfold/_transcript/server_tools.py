"""Tools that the model's provider runs: searches, code, MCP servers."""

from __future__ import annotations

from typing import NamedTuple

from .fields import Fields, fields_of, first_text, json_text, list_of, parsed_or_text, present, text_at, value_at

CALLS = ("server_tool_use", "mcp_tool_use", "server_tool_call", "server_tool_call_chunk")
RESULTS = (
    "server_tool_call_result",
    "code_execution_result",
    "codeExecutionResult",
    "tool_search_output",
)
WORDS = (
    *("title", "filename", "url", "urls", "text", "logs", "stdout", "stderr", "error_code", "error"),
    *("content", "output", "outputs", "results"),
)
"""The fields in which results keep their words."""
MAX_DEPTH = 8


class ServerTool(NamedTuple):
    """A call, its result, or both. A result with the id of an earlier call completes that call's part."""

    id: str | None
    part: Fields


def server_tool_in(block: Fields) -> ServerTool | None:
    kind = str(block.get("type"))
    if kind in CALLS:
        args = value_at(block, "partial_json", "input", "args")
        return ServerTool(text_at(block, "id"), _call_part(text_at(block, "name") or "tool", args))
    if kind in ("executableCode", "executable_code"):
        code = first_text(fields_of(block.get(kind)).get("code"), block.get(kind))
        return ServerTool("code", _call_part("code_execution", present(code=code)))
    if kind in RESULTS or kind.endswith("_tool_result"):
        return _result_in(block, kind)
    if kind.endswith("_call") or kind.startswith("mcp_"):
        return _openai_item(block, kind)
    return None


def _call_part(name: str, args: object) -> Fields:
    return present(type="server_tool", name=name, args=parsed_or_text(args or "{}") if isinstance(args, str) else args)


def _result_in(block: Fields, kind: str) -> ServerTool:
    output = value_at(block, "content", "output", "tools", kind)
    is_gemini = kind in block
    failed = (
        block.get("is_error") is True
        or block.get("status") == "error"
        or str(fields_of(output).get("type")).endswith("_error")
        or fields_of(output).get("return_code")
    )
    part = present(
        type="server_tool",
        name=text_at(block, "name") or kind.removesuffix("_tool_result"),
        result=_words_in(output) or None,
        status="failure" if failed else "success",
    )
    return ServerTool("code" if is_gemini else text_at(block, "tool_use_id", "toolCallId", "tool_call_id"), part)


def _openai_item(item: Fields, kind: str) -> ServerTool:
    """An item of OpenAI's Responses API holds both a call and its result."""
    args = value_at(item, "arguments", "action")
    loose_args = present(code=item.get("code"), queries=item.get("queries"), prompt=item.get("revised_prompt"))
    if args is None and any(loose_args.values()):
        args = loose_args
    part = _call_part(text_at(item, "name") or kind.removesuffix("_call"), args)
    result = _words_in(value_at(item, "error", "output", "outputs", "results")) or None
    status = None
    if item.get("status") in ("failed", "incomplete") or item.get("error"):
        status = "failure"
    elif item.get("status") == "completed" or result:
        status = "success"
    return ServerTool(text_at(item, "id"), part | present(result=result, status=status))


def _words_in(value: object, depth: int = 0) -> str:
    """A result as text, without the encrypted copies and encoded files that providers put beside it."""
    if value is None or depth > MAX_DEPTH:
        return ""
    if not isinstance(value, (list, tuple, dict)):
        return value if isinstance(value, str) else json_text(value)
    items = list_of(value)
    if isinstance(value, dict):
        items = [value[key] for key in WORDS if key in value]
        is_of_unknown_shape = value and not items and depth == 0
        if is_of_unknown_shape:
            return json_text(value)
    return "\n".join(filter(None, (_words_in(item, depth + 1).rstrip() for item in items)))
