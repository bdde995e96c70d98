"""Some models write their reasoning into the text, between <think> tags."""

from __future__ import annotations

import re

from .fields import Fields

TAGS = ("<think>", "<thinking>", "</think>", "</thinking>")
MARKS = re.compile("`+|</?think(?:ing)?>")


class ThinkSplitter:
    """Splits text that arrives in chunks into parts. A tag inside Markdown code is text."""

    def __init__(self) -> None:
        self.thinking = False
        self._undecided = ""
        """The end of the last chunk, if the next may complete a tag or a run of backticks."""
        self._before = ""
        """The two characters before it."""
        self._fence = 0
        """How many backticks opened the code that the text is in, or 0."""

    def push(self, chunk: str) -> list[Fields]:
        text = self._undecided + chunk
        end = _undecided_from(text)
        self._undecided = text[end:]
        return self._split(text[:end])

    def end(self, last_chunk: str = "") -> list[Fields]:
        text, self._undecided = self._undecided + last_chunk, ""
        return self._split(text)

    def _split(self, text: str) -> list[Fields]:
        pieces = []
        around, shift = self._before + text, len(self._before)
        self._before = around[-2:]
        start = 0
        for match in MARKS.finditer(text):
            mark = match.group()
            if mark.startswith("`"):
                self._pass_backticks(len(mark))
            elif self._fence == 0 and mark.startswith("</") == self.thinking:
                if not self.thinking and _stands_as_word(around, match.start() + shift, match.end() + shift):
                    continue
                pieces.append(self._piece(text[start : match.start()]))
                start = match.end()
                self.thinking = not self.thinking
        pieces.append(self._piece(text[start:]))
        return [piece for piece in pieces if piece["text"]]

    def _piece(self, text: str) -> Fields:
        return {"type": "reasoning" if self.thinking else "text", "text": text}

    def _pass_backticks(self, count: int) -> None:
        if self.thinking:
            return
        if self._fence == 0:
            self._fence = count
        elif self._fence == count:
            self._fence = 0


def _stands_as_word(text: str, start: int, end: int) -> bool:
    """A tag with a word's spacing in the middle of a sentence is one that the text talks about."""
    return bool(re.fullmatch(r"\S ", text[max(start - 2, 0) : start])) and text.startswith((" ", ","), end)


def _undecided_from(text: str) -> int:
    end = len(text.rstrip("`"))
    tag_start = text.rfind("<")
    if end < len(text) or tag_start < 0:
        return end
    tail = text[tag_start:]
    # What follows a whole opening tag tells whether it is only mentioned.
    is_closing = tail.startswith("</") and tail.endswith(">")
    return tag_start if not is_closing and any(tag.startswith(tail) for tag in TAGS) else end


def split_thinking(whole: str) -> list[Fields]:
    """Splits a finished text."""
    if not re.search("</?think", whole):
        return [{"type": "text", "text": whole}]
    text = f"<think>{whole}" if _lacks_opening_tag(whole) else whole
    splitter = ThinkSplitter()
    pieces = splitter.end(text)
    if pieces and pieces[0]["text"] == text:
        return pieces
    # A tag that is never closed is one that the text talks about, unless the text was cut off while thinking.
    if splitter.thinking and not text.lstrip().startswith("<think"):
        return [{"type": "text", "text": text}]
    return [piece | {"text": piece["text"].strip()} for piece in pieces]


def _lacks_opening_tag(text: str) -> bool:
    """Some chat templates put the opening tag into the prompt, so that only the closing one is generated."""
    before, closing, _ = text.partition("</think>")
    is_mention = before.endswith((" ", "`", '"', "'"))
    return bool(closing) and not is_mention and not re.search("<think|```", before)
