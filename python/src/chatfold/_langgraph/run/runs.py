"""Begins a run, and tells the server how it ended."""

from __future__ import annotations

import json
import uuid
from dataclasses import replace
from typing import Any, NamedTuple

from ..._agent.client import ErrorText, text_for_readers
from ..._agent.draft_sender import DraftSender
from ..._agent.drain import Drain
from ..._agent.error import ChatfoldError, has_code, logger
from ..._agent.execution import Execution, Outcome
from ..._agent.fields import Fields
from ..._agent.turns import Turns
from ..api import Api
from ..chat import Chat
from ..graph import describe
from ..messages import Told, by_id, messages_in
from ..threads import Threads
from .active_run import ActiveRun
from .closing import Services, close_turn, stored_tasks
from .tasks import tell_tasks


class RunOptions(NamedTuple):
    graph: Any
    drafts: bool | None
    error_text: ErrorText | None


class Runs:
    def __init__(self, api: Api, turns: Turns, chat: Chat, threads: Threads, drain: Drain) -> None:
        self.drain = drain
        self._api = api
        self._turns = turns
        self._chat = chat
        self._threads = threads
        settings = {name: chat.settings.get(name) for name in ("format", "reasoning")}
        self._sender = DraftSender(turns, settings, chat.warn_once)

    def begin(self, services: Services, request: Fields, options: RunOptions) -> tuple[Fields, ActiveRun | None]:
        """The server's reply. If that gives a run, `execute` must follow."""
        chat, outgoing, graph = self._chat, self._chat.outgoing(), describe(options.graph)

        def answer(ask: Fields) -> Fields:
            if "entries" in ask:
                return chat.answerer(outgoing)(ask)
            reader = services.reader_of(ask["workflow"])
            top = reader.load(ask["state"])
            if ask.get("tasks"):
                return {"tasks": tell_tasks(stored_tasks(reader, top, chat.channel) if top else (), outgoing)}
            wanted = ask["message"]
            message = by_id(messages_in(reader.items_at(top, chat.channel))).get(wanted) if top else None
            return {"messages": {wanted: message and chat.outgoing().add(Told(wanted, message))["message"]}}

        begun = self._turns.begin(chat.settings | request | {"graph": graph, "holder": str(uuid.uuid4())}, answer)
        if "plan" not in begun:
            return begun, None
        thread_id = self._threads.remember(begun["key"], begun["workflow"])
        shows_drafts = chat.is_kept and ("maps" not in chat.settings if options.drafts is None else options.drafts)
        outbox = self._api.gathering[begun["workflow"]] = self._api.outbox(begun["workflow"])
        return begun, ActiveRun(begun, thread_id, chat, graph, outbox, shows_drafts=shows_drafts)

    def execute(self, services: Services, run: ActiveRun, options: RunOptions) -> Execution:
        """The result must be entered."""

        def end(outcome: Outcome) -> Outcome:
            try:
                if not run.flush(has_returned=outcome.state == "finished"):
                    outcome = self._settle(services, run, outcome)
                    self._end(run, outcome, options.error_text)
            finally:
                self._sender.remove(run)
            self._advise(run)
            return outcome

        self._sender.add(run)
        return Execution(run, self.drain, end)

    def close(self, services: Services, run: ActiveRun) -> None:
        """Closes the turn at the run's last checkpoint."""
        with run.lock:
            live = run.watcher.tasks()
        close_turn(services, run, services.saver.get_tuple(run.own_config(run.head.id)) if run.head.id else None, live)

    def _settle(self, services: Services, run: ActiveRun, outcome: Outcome) -> Outcome:
        if outcome.state == "finished" and run.halt:
            return Outcome("failed", error=run.halt.error)
        if outcome.state == "finished" and (run.interrupts() or run.paused_before()):
            return replace(outcome, state="waiting")
        if outcome.state == "lost":
            # A request for drafts would revive it.
            self._sender.remove(run)
            self._sender.wait_for_round()
        if outcome.state == "stopped":
            try:
                self.close(services, run)
            except Exception as error:
                return Outcome("failed", error=error)
        return outcome

    def _end(self, run: ActiveRun, outcome: Outcome, error_text: ErrorText | None) -> None:
        """The server drops a run's drafts at its end, and first puts whatever they show into the chat."""
        outgoing, state = self._chat.outgoing(), outcome.state
        bare = self._chat.settings | {"run": run.id, "at": run.head.id, "state": state}
        if state == "failed" and outcome.error and error_text:
            bare["error"] = text_for_readers(outcome.error, error_text)
        endings = [bare]
        if state not in ("finished", "stopped"):
            with run.lock:
                whole = bare | run.unfinished() | {"tasks": tell_tasks(run.watcher.tasks(), outgoing)}
            if state == "waiting":
                whole |= {"interrupts": run.interrupts(), "paused_before": run.paused_before()}
            # What it has to keep may be too large. If the bare end fails too, its lease runs out.
            endings = [whole, bare | {"state": "failed" if state == "waiting" else state}]
        for ending in endings:
            try:
                return self._turns.end(run.workflow, ending, self._chat.answerer(outgoing))
            except ChatfoldError as error:
                if has_code(error, "run_ended", "workflow_not_found"):
                    return
                logger.warning("chatfold: a run could not be ended as %s: %s", ending["state"], error)
                if not error.status or error.status >= 500:
                    return

    def _advise(self, run: ActiveRun) -> None:
        voices = run.voices_held_back()
        if None in voices:
            self._chat.warn_once("answers do not stream: a guardrail may follow them; give saver.run the graph")
        suspects = {name for voice in voices if voice for name in voice.get("suspects", ())}
        if suspects:
            names = [json.dumps(name, ensure_ascii=False) for name in sorted(suspects)]
            line = "guardrails={" + ", ".join(f"{name}: False" for name in names) + "}"
            self._chat.warn_once(
                f"answers do not stream: {', '.join(names)} may rewrite them; if none does, give the saver {line}"
            )
