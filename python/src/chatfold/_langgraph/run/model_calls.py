"""The calls of models that are a run's voice, from their first token until a checkpoint has saved their answers."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.messages import BaseMessage

from ..._agent.drafts import Drafts
from ..._agent.fields import Fields, plain
from ..messages import Told
from .tasks import LiveTask


@dataclass
class _Call:
    task: LiveTask
    is_given_chat: bool
    """It was given the chat's messages, and not a prompt made for it, as a title's call mostly is."""
    has_thrown: bool = False
    sends_events: bool | None = None
    """Some models report both events and chunks. The kind that comes first counts."""
    message: BaseMessage | None = None
    written: Told | None = None


class ModelCalls:
    """Each has a draft, whose key is the id of its run. Other ids are ignored. Hold the lease's `lock` to use it."""

    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts
        self._calls: dict[UUID, _Call] = {}

    def begin(self, run_id: UUID, task: LiveTask, *, is_given_chat: bool) -> None:
        self._calls[run_id] = _Call(task, is_given_chat)

    def add_token(self, run_id: UUID, token: Any, chunk: Any) -> None:
        if not self._is_speaking(run_id, sends_events=False):
            return
        fields = vars(chunk.message) if hasattr(chunk, "message") else {"content": token}
        content, extra, calls = map(fields.get, ("content", "additional_kwargs", "tool_call_chunks"))
        if isinstance(content, str) and not extra and not calls:
            self._drafts.add(str(run_id), content)
        else:
            self._drafts.add(str(run_id), plain(content=content, additional_kwargs=extra, tool_call_chunks=calls))

    def add_event(self, run_id: UUID, event: Fields) -> None:
        if self._is_speaking(run_id, sends_events=True):
            self._drafts.add(str(run_id), plain(**event))

    def end(self, run_id: UUID, message: BaseMessage | None) -> None:
        if run_id in self._calls:
            self._calls[run_id].message = message
            self._drafts.end(str(run_id))

    def fail(self, run_id: UUID) -> None:
        """Its draft stays until another call takes over, or its step ends."""
        if run_id in self._calls:
            self._calls[run_id].has_thrown = True

    def drop_failed(self, task: LiveTask) -> None:
        self._drop(lambda _, call: call.task is task and call.has_thrown)

    def end_task(self, task: LiveTask) -> None:
        """A node may wrap its model's answer in a message of its own, which is then known by its text."""
        for key, call in self._calls.items():
            said = call.message
            if call.task is task and said:
                by_text = (
                    one for one in task.messages if not one.draft and said.text and one.message.text == said.text
                )
                call.written = next((one for one in task.messages if one.id == said.id), None) or next(by_text, None)
                if call.written:
                    call.written.draft = str(key)
        self._drop(lambda _, call: call.task is task and not call.written)

    def step_stored(self, step: float, held: Container[str]) -> None:
        self._drop(lambda key, call: call.task.top_step <= step and str(key) not in held)

    def draft_of(self, message_id: str) -> str | None:
        calls = ((key, call.written or call.message) for key, call in self._calls.items())
        return next((str(key) for key, message in calls if message and message.id == message_id), None)

    def unfinished_answers(self) -> list[Fields]:
        """Those that are being generated. One that has ended counts only when its node has written it."""
        calls = {key: call for key, call in self._calls.items() if not call.message and call.task.open}
        answers = [key for key, call in calls.items() if call.is_given_chat]
        return [self._drafts.whole(str(key)) for key in answers or calls]

    def _is_speaking(self, run_id: UUID, *, sends_events: bool) -> bool:
        call = self._calls.get(run_id)
        if call and call.sends_events is None:
            call.sends_events = sends_events
        return call is not None and call.sends_events == sends_events

    def _drop(self, is_over: Callable[[UUID, _Call], bool]) -> None:
        for key in [key for key, call in self._calls.items() if is_over(key, call)]:
            del self._calls[key]
            self._drafts.drop(str(key))
