"""What a running tool or node is doing: the calls of the subagent in it, and what it gives the stream writer."""

from __future__ import annotations

from dataclasses import dataclass, field
from uuid import UUID

from ..._agent.drafts import Drafts
from ..._agent.fields import Fields, as_json, plain
from ..._agent.json import to_text

# These keep it within what the server takes.
MOST_STEPS = 12
LONGEST_ARGS = 200
LONGEST_PROGRESS = 16 * 1024


@dataclass
class _Work:
    key: UUID
    running: Fields
    steps: dict[UUID, Fields] = field(default_factory=dict)
    progress: object = None


class Progress:
    """Hold the lease's `lock` to use it."""

    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts
        self._works: dict[UUID | None, _Work] = {}
        """By the id of its run, the work that a runnable is part of."""

    def begin(self, key: UUID, running: Fields) -> None:
        """Follows a tool or a node, of which the server has said that its progress may show."""
        self._works[key] = _Work(key, running)

    def enter(self, run_id: UUID, parent_id: UUID | None) -> None:
        """A runnable that is neither the agent's node nor its tool belongs to the work of its parent."""
        if work := self._works.get(parent_id):
            self._works[run_id] = work

    def begin_step(self, run_id: UUID, parent_id: UUID | None, name: str, args: object) -> None:
        """A call that is being made has passed the subagent's own guardrails. Its words and results may not have."""
        self.enter(run_id, parent_id)
        if work := self._works.get(run_id):
            steps, text = work.steps, args if isinstance(args, str) else to_text(as_json(args))
            steps[run_id] = {"name": name, "args": text[:LONGEST_ARGS], "status": "running"}
            if len(steps) > MOST_STEPS:
                del steps[next(iter(steps))]
            self._show(work)

    def end(self, run_id: UUID, status: str = "success") -> None:
        work = self._works.pop(run_id, None)
        if work and run_id in work.steps:
            work.steps[run_id]["status"] = status
            self._show(work)

    def write(self, run_id: UUID | None, value: object) -> None:
        if work := self._works.get(run_id):
            progress = as_json(value)
            work.progress = progress if len(to_text(progress)) <= LONGEST_PROGRESS else None
            self._show(work)

    def _show(self, work: _Work) -> None:
        if work.key in self._works:
            more = plain(steps=list(work.steps.values()), progress=work.progress)
            self._drafts.show_running(str(work.key), work.running | more)
