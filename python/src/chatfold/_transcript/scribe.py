"""Writes the entries for a checkpoint's news, as the application wants them."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from langchain_core.messages import BaseMessage

from .advance import News
from .fields import Fields, as_json, fields_of
from .message import answered_call_id, entry_of

MapEntry: TypeAlias = Callable[[dict[str, Any], BaseMessage], dict[str, Any] | None]

WITHHELD = "A message is not shown, because it was never checked."
UNSHOWABLE = "A message could not be shown."
REMOVED = "[removed]"


@dataclass
class Page:
    entries: list[Fields] = field(default_factory=list)
    attachments: dict[str, Fields] = field(default_factory=dict)
    """The bytes that the entries name, by id."""


@dataclass(frozen=True)
class Scribe:
    timestamp: str
    reasoning: bool
    map_entry: MapEntry | None
    draft_of: Callable[[BaseMessage], str | None]
    declined: Container[str | None]
    """The ids of calls that an approval answered in place of their tools."""
    warn: Callable[[str], None]

    def write(self, news: list[News], standing: list[Fields]) -> Page:
        """`standing` is the chat so far. It is needed only if a message has changed."""
        page = Page()
        by_id = {entry.get("message_id"): entry for entry in standing}
        for one in news:
            if one.kind == "withheld":
                page.entries.append(notice(one.placed.id, WITHHELD, self.timestamp))
                continue
            try:
                self._add(page, one, by_id.get(one.placed.id, {}) if one.kind == "changed" else {})
            except Exception as error:
                # The state is stored all the same, so this is no reason to fail a run.
                self.warn(f"making an entry raised {type(error).__name__}; is map_entry right?")
                if one.kind == "added":
                    page.entries.append(notice(one.placed.id, UNSHOWABLE, self.timestamp))
        return page

    def _add(self, page: Page, news: News, old: Fields) -> None:
        is_rejection = news.placed.is_rejection or answered_call_id(news.placed.message) in self.declined
        placed = news.placed._replace(call=news.placed.call or old.get("tool_info"), is_rejection=is_rejection)
        made, attachments = entry_of(placed, timestamp=old.get("timestamp", self.timestamp), reasoning=self.reasoning)
        entry = _mapped(made, placed.message, self.map_entry) if self.map_entry else made
        if news.kind == "changed":
            # What was left out stays out, and an edit cannot give a message to another speaker.
            if not old or old["message_type"] == "notice":
                return
            entry = entry or notice(placed.id, REMOVED, old["timestamp"]) | {"message_type": old["message_type"]}
            if _look_of(entry) == _look_of(old):
                return
            entry["chatfold"] = entry.get("chatfold", {}) | {"edit": True}
        if not entry:
            return
        draft = self.draft_of(placed.message)
        if draft:
            entry["chatfold"] = entry.get("chatfold", {}) | {"draft": draft}
        named = [part.get("attachment") for part in entry.get("chatfold", {}).get("parts", [])]
        page.entries.append(entry)
        page.attachments.update((digest, file) for digest, file in attachments.items() if digest in named)


def notice(message_id: str, content: str, timestamp: str) -> Fields:
    fields = {"message_type": "notice", "content": content, "timestamp": timestamp, "status": "success"}
    return {"message_id": message_id} | fields


def _mapped(original: Fields, message: BaseMessage, map_entry: MapEntry) -> Fields | None:
    """The panel draws parts in place of the text, so parts that were left behind would undo a change to the text."""
    entry = as_json(map_entry(as_json(original), message))
    if entry is None:
        return None
    if not isinstance(entry["content"], str):
        raise TypeError("an entry needs content")
    if _words_of(entry) != _words_of(original) and entry.get("chatfold") == original.get("chatfold"):
        entry.pop("chatfold", None)
    return fields_of(entry) | {"message_id": original["message_id"]}


def _words_of(entry: Fields) -> list[object]:
    return [entry["content"], fields_of(entry.get("tool_info")).get("tool_response")]


def _look_of(entry: Fields) -> list[object]:
    return [*map(entry.get, ("content", "status", "tool_info")), fields_of(entry.get("chatfold")).get("parts")]
