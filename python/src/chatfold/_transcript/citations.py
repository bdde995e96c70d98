"""The sources of a text block."""

from __future__ import annotations

from typing import NamedTuple

from .fields import Fields, fields_of, list_of, present, text_at, value_at, web_url


class Cited(NamedTuple):
    citations: list[Fields]
    is_fragment: bool
    """Anthropic cuts its text into a block for each cited stretch, even in the middle of a sentence."""


def cited_in(block: Fields, text: str) -> Cited:
    sources = [_flatten(source) for source in list_of(block.get("citations")) + list_of(block.get("annotations"))]
    citations = []
    for source in sources:
        url = web_url(text_at(source, "url", "source"))
        title = text_at(source, "title", "document_title", "filename") or (None if url else _quote_of(source))
        if url or title:
            start, end = _span_of(source, len(text))
            citations.append(present(url=url, title=title, start=start, end=end))
    return Cited(citations, any(_quote_of(source) for source in sources))


def _flatten(source: object) -> Fields:
    """OpenAI's chat completions nest a citation's fields under its type."""
    fields = fields_of(source)
    return fields | fields_of(fields.get("url_citation"))


def _quote_of(source: Fields) -> str | None:
    return text_at(source, "cited_text", "citedText")


def _span_of(source: Fields, length: int) -> tuple[int, int]:
    """The offsets of a citation that quotes its source are the source's, so it stands for the whole block."""
    start = value_at(source, "startIndex", "start_index", "index")
    end = value_at(source, "endIndex", "end_index", "startIndex", "start_index", "index")
    if _quote_of(source) or type(start) is not int or type(end) is not int or not 0 <= start <= end:
        return 0, length
    return min(start, length), min(end, length)
