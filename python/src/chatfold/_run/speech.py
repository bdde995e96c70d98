"""One call of a model, as a draft."""

from __future__ import annotations

import uuid

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.utils.json import parse_partial_json

from .._transcript.blocks import content_blocks
from .._transcript.fields import Fields, fields_of, present, text_at
from .._transcript.parts import reasoning_in, text_in
from .._transcript.think_tags import ThinkSplitter
from .drafts import DraftPart, Drafts, without_half_pair


class Speech:
    def __init__(self, drafts: Drafts, step: int, *, reasoning: bool) -> None:
        self.key = str(uuid.uuid4())
        self.step = step
        """The step of the top-level graph in which it is spoken."""
        self.message: BaseMessage | None = None
        """Set when the model has finished."""
        self._drafts = drafts
        self._shows_reasoning = reasoning
        self._splitter = ThinkSplitter()
        self._parts: list[DraftPart] = []
        self._calls: dict[object, DraftPart] = {}
        self._current: DraftPart | None = None
        """The part that further words of its type go to. Anything else in between ends it."""

    def text(self) -> str:
        return self._joined("text")

    def add_token(self, token: str) -> None:
        for piece in self._splitter.push(token):
            self._add_words(piece["type"], piece["text"])

    def add_chunk(self, chunk: BaseMessage) -> None:
        extra = chunk.additional_kwargs
        if isinstance(chunk.content, str):
            self._add_words("reasoning", text_at(extra, "reasoning_content", "reasoning") if extra else None)
            self.add_token(chunk.content)
        else:
            for block in content_blocks(chunk.content):
                self._add_block(block)
        if extra:
            self._add_words("text", text_at(extra, "refusal"))
        if extra.get("tool_outputs"):
            self._current = None
        for call in getattr(chunk, "tool_call_chunks", ()):
            self._add_arguments(call)

    def finish(self, message: BaseMessage | None) -> None:
        for piece in self._splitter.end():
            self._add_words(piece["type"], piece["text"])
        self.message = message

    def cut_short(self) -> BaseMessage | None:
        """What was said before a stop, as a message. None if nothing was."""
        self.finish(None)
        if not self._parts:
            return None
        calls = [
            {"id": part.head.get("id") or str(uuid.uuid4()), "name": part.head["name"], "args": _partial_args(part)}
            for part in self._parts
            if part.head["type"] == "tool_call"
        ]
        # Providers refuse reasoning that lacks its signature, so it stays out of the content.
        metadata = present(chatfold_status="stopped", chatfold_reasoning=self._joined("reasoning") or None)
        self.message = AIMessage(self.text(), id=self.key, tool_calls=calls, response_metadata=metadata)
        return self.message

    def broken_off(self) -> BaseMessage | None:
        """Its words alone, for the chat of a run that failed. Its calls will never be made."""
        message_id = (self.message and self.message.id) or self.key
        message = self.cut_short()
        if not message or not (message.content or self._joined("reasoning")):
            return None
        self.message = AIMessage(message.content, id=message_id, response_metadata=message.response_metadata)
        return self.message

    def _joined(self, kind: str) -> str:
        texts = [part.text() for part in self._parts if part.head["type"] == kind]
        return without_half_pair(("" if kind == "text" else "\n\n").join(texts))

    def _add_block(self, block: Fields) -> None:
        text, reasoning = text_in(block), reasoning_in(block)
        if text is not None:
            self.add_token(text)
        elif reasoning is not None:
            self._add_words("reasoning", reasoning)
        else:
            self._current = None

    def _add_words(self, kind: str, words: str | None) -> None:
        if not words:
            return
        if self._current and self._current.head["type"] == kind:
            self._drafts.append(self._current, words)
            return
        self._current = None
        if not words.strip() or (kind == "reasoning" and not self._shows_reasoning):
            return
        # A draft's content is its text parts joined, so each later passage brings its own blank line.
        is_later_passage = kind == "text" and any(part.head["type"] == "text" for part in self._parts)
        self._current = self._drafts.add_part(self.key, {"type": kind})
        self._parts.append(self._current)
        self._drafts.append(self._current, ("\n\n" if is_later_passage else "") + words.lstrip("\n"))

    def _add_arguments(self, call: Fields) -> None:
        """Arguments without a named call before them are those of a tool that the provider runs."""
        place = call.get("id") if call.get("index") is None else call["index"]
        # Some providers give every call the same index.
        is_new = place not in self._calls or text_at(call, "id") not in (None, self._calls[place].head.get("id"))
        if is_new and call.get("name"):
            head = present(type="tool_call", name=call["name"], id=text_at(call, "id"))
            self._calls[place] = self._drafts.add_part(self.key, head)
            self._parts.append(self._calls[place])
            self._current = None
        if place in self._calls:
            self._drafts.append(self._calls[place], text_at(call, "args") or "")


def _partial_args(part: DraftPart) -> Fields:
    try:
        return fields_of(parse_partial_json(part.text()))
    except ValueError:
        return {}
