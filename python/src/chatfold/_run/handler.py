"""Checks what the panel or the list posted, and takes the thread's lease for it."""

from __future__ import annotations

import hashlib
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .._api import Row
from .._error import ChatfoldError
from .._json import to_bytes
from .._threads import Threads
from .actions import Action, parse_action
from .active_run import Thread
from .closing import Conversation
from .plans import Planner, message_id_of, out_of_date, still_working
from .runs import RunOptions, Runs
from .turn import Accepted, HandleOptions, Turn, log_error, no_such_chat

NO_RUN = "no run"
"""No run has this id, so a start that must come after it only finds out whether its own id has been used."""


@dataclass(frozen=True)
class Handler:
    """Its methods give a `Turn` that must be started, or else the reply to an action that is done."""

    conversation: Conversation
    threads: Threads
    runs: Runs
    graph: Any
    options: HandleOptions

    def __post_init__(self) -> None:
        for name in self.options.keys() - HandleOptions.__annotations__.keys():
            raise TypeError(f"chatfold: handle has no option {name}")

    def in_thread(self, thread_id: str, body: object) -> Turn | Accepted:
        with _for_browser():
            action, key = parse_action(body), self.threads.key_of(thread_id)
            # An action that names its chat comes from a page that has shown it. If it is gone, it stays gone.
            begins_chat = action.type == "send" and action.workflow is None
            workflow = self.threads.ensure(key) if begins_chat else (self.threads.find(key) or {}).get("id")
            if workflow is None or action.workflow not in (None, workflow):
                raise no_such_chat()
            return self._act(Thread(thread_id, key, workflow), action)

    def for_owner(self, owner: str, body: object) -> Turn | Accepted:
        api = self.runs.api
        with _for_browser():
            if not isinstance(owner, str) or not owner:
                raise ValueError("chatfold: owner must be a string that is not empty")
            action = parse_action(body)
            if action.type == "create":
                key = self.threads.key_of(hashlib.sha256(to_bytes([owner, action.id])).hexdigest()[:32])
                return Accepted(self.threads.ensure(key, {"owner": owner}))
            found = api.workflow(action.workflow) if action.workflow else None
            thread_id = self.threads.thread_id_of(found["key"]) if found and found["owner"] == owner else None
            if not found or not thread_id:
                raise no_such_chat()
            if action.type == "rename":
                api.update_workflow(found["id"], {"title": action.title})
            elif action.type == "delete":
                api.delete_workflow(found["id"])
            else:
                return self._act(Thread(thread_id, found["key"], found["id"]), action)
            return Accepted(found["id"])

    def _act(self, thread: Thread, action: Action) -> Turn | Accepted:
        if action.type in ("create", "rename", "delete"):
            raise ChatfoldError("This route takes no actions of the list.", 400)
        if action.type == "stop":
            self.runs.routes.stop(thread.workflow, action.run)
            return Accepted(thread.workflow, action.run)
        if "input" not in self.options and not all(upload.is_widely_read() for upload in action.attachments):
            raise ChatfoldError("Only images, PDFs and text files can be attached.", 415)
        if hasattr(self.graph, "nodes") and not getattr(self.graph, "checkpointer", None):
            raise ChatfoldError("chatfold: the graph needs this saver as its checkpointer", 500)
        return self._begin(thread, action) or Accepted(thread.workflow, action.id)

    def _begin(self, thread: Thread, action: Action) -> Turn | None:
        """None if the action has been posted before."""
        last_run = self.runs.routes.latest(thread.workflow) or {}
        is_repeat = re.sub("~[0-9a-f]{8}$", "", last_run.get("id", "")) == action.id
        if is_repeat and not self._lost_its_message(thread, action, last_run):
            return None
        run_id = f"{action.id}~{uuid.uuid4().hex[:8]}" if is_repeat else action.id
        try:
            plan = Planner(self.conversation, self.runs.api, thread, last_run).plan(action)
        except ChatfoldError as error:
            if error.status == 409 and self._was_done(thread.workflow, run_id):
                return None
            raise
        options = RunOptions(self.graph, self.options.get("drafts"), self.options.get("error_text"))
        execution = self.runs.begin(self.conversation, thread, {"id": run_id, "after": last_run.get("id")}, options)
        if not execution:
            return None
        execution.run.follows_lost_run = action.type == "resume" and last_run["state"] == "lost"
        return Turn(self.graph, action, plan, execution, self.conversation.channel, self.options)

    def _was_done(self, workflow: int, run_id: str) -> bool:
        try:
            return not self.runs.routes.start(workflow, {"id": run_id, "after": NO_RUN})
        except ChatfoldError as error:
            if error.code in ("run_active", "out_of_date"):
                return False
            raise

    def _lost_its_message(self, thread: Thread, action: Action, run: Row) -> bool:
        """A message whose run ended before it was saved has not been sent, so posting it again must send it."""
        if action.type not in ("send", "edit") or run["state"] not in ("failed", "lost", "stopped"):
            return False
        saved = self.conversation.saver.get_tuple({"configurable": {"thread_id": thread.id}})
        if not saved:
            return True
        ids = [entry.get("message_id") for entry in self.runs.api.messages(thread.workflow, saved.checkpoint["id"])]
        return message_id_of(action.id) not in ids + [message.id for message in self.conversation.messages_at(saved)]


@contextmanager
def _for_browser() -> Iterator[None]:
    """The saver's own errors name routes and addresses, which are not the browser's business."""
    try:
        yield
    except Exception as cause:
        if isinstance(cause, ChatfoldError) and cause.status and not cause.message.startswith("chatfold:"):
            raise
        raise _reworded(cause) from cause


def _reworded(cause: Exception) -> ChatfoldError:
    if isinstance(cause, ChatfoldError):
        by_code = {"run_active": still_working, "out_of_date": out_of_date, "workflow_not_found": no_such_chat}
        if cause.code in by_code:
            return by_code[cause.code]()
        if cause.status == 400:
            return ChatfoldError("The chat's server refused this action.", 400)
        if not cause.status or cause.status == 429 or cause.status > 500:
            return ChatfoldError("The chat's server cannot be reached. Try again.", 503)
    log_error(cause)
    return ChatfoldError("Something went wrong on the server.", 500)
