"""The tokens that models report."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.outputs import LLMResult

from .._agent.fields import Fields
from .messages import Told, items_in

COUNTS = ("input_tokens", "output_tokens")


def _nothing(call: object, model: object = None) -> Fields:
    return {"call": str(call), "model": model if isinstance(model, str) else None} | dict.fromkeys(COUNTS, 0)


def _add(usage: Fields, message: object) -> Fields:
    """What a message, or a chunk of one, adds to its call's usage."""
    metadata = getattr(message, "response_metadata", None) or {}
    if isinstance(model := metadata.get("model_name") or metadata.get("model"), str):
        usage["model"] = model
    for name, count in (getattr(message, "usage_metadata", None) or {}).items():
        if name in COUNTS and isinstance(count, int):
            usage[name] += count
    return usage


def _has_counts(usage: Fields) -> bool:
    return any(usage[name] for name in COUNTS)


def _answers_in(values: Iterable[object]) -> Iterator[Told]:
    """What follows the last question in channels' values or writes. Earlier answers may have come with an input."""
    for value in values:
        items = reversed(items_in(value))
        answers = takewhile(lambda item: isinstance(item, BaseMessage) and not isinstance(item, HumanMessage), items)
        yield from (Told(message.id, message) for message in answers if message.id)


class Tally:
    """Outside a run, calls are known only by their messages, which an invocation saves many times over.

    Threads may share it: the server takes once what two of them count.
    """

    def __init__(self) -> None:
        self._known: set[object] = set()

    def skip(self, values: Iterable[object]) -> None:
        """Takes values that were read. A run may have counted their answers, under names of its own."""
        self._known.update([getattr(item, "id", None) for value in values for item in items_in(value)])

    def count_values(self, values: Iterable[object]) -> list[Fields]:
        return self.count(_answers_in(values))

    def count(self, messages: Iterable[Told]) -> list[Fields]:
        """Leaves out the messages that it has had before."""
        fresh = [told for told in messages if told.id not in self._known]
        self._known.update([told.id for told in fresh])
        return list(filter(_has_counts, (_add(_nothing(told.id), told.message) for told in fresh)))


class Meter(BaseCallbackHandler):
    """Hears every call of a run's models, whether or not it is the agent's voice. Each call has one thread."""

    run_inline = ignore_chain = ignore_agent = ignore_retriever = True

    def __init__(self, send: Callable[[list[Fields]], None]) -> None:
        self._send = send
        self._open: dict[UUID, Fields] = {}
        """The calls that are under way, with what their chunks have reported."""

    def on_chat_model_start(self, *_: Any, run_id: UUID, metadata: Fields | None = None, **__: Any) -> None:
        self._open[run_id] = _nothing(run_id, (metadata or {}).get("ls_model_name"))

    def on_llm_new_token(self, *_: Any, run_id: UUID, chunk: Any = None, **__: Any) -> None:
        if usage := self._open.get(run_id):
            _add(usage, getattr(chunk, "message", None))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        """A provider gives each of several completions the counts of them all."""
        first = next((one for generations in response.generations for one in generations), None)
        if streamed := self._open.get(run_id):
            whole = _add(_nothing(run_id, streamed["model"]), getattr(first, "message", None))
            self._open[run_id] = whole if _has_counts(whole) else streamed
        self.end([run_id])

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.end([run_id])

    def end(self, run_ids: list[UUID] | None = None) -> None:
        """By default, of all calls that are still under way."""
        calls = [self._open.pop(run_id, None) for run_id in run_ids or list(self._open)]
        if counted := [usage for usage in calls if usage and _has_counts(usage)]:
            self._send(counted)
