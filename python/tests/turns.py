"""A model that says what it is told to, and a user at a panel."""

import asyncio
import base64
import functools
import json
import threading
import time
import uuid
from typing import Any

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.chat_models import BaseChatModel, generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from chatfold import ChatfoldError
from support import id_of, new_thread

PATIENCE = 30

PNG = b"\x89PNG\r\n\x1a\n"


class Script(BaseChatModel):
    """Each reply is a list of tokens, chunks, events to wait for and exceptions to raise."""

    replies: Any

    @property
    def _llm_type(self):
        return "script"

    def bind_tools(self, tools, **options):
        return self

    def _stream(self, messages, stop=None, run_manager=None, **options):
        for piece in self.replies.pop(0):
            if isinstance(piece, threading.Event):
                piece.wait(PATIENCE)
            elif isinstance(piece, Exception):
                raise piece
            else:
                yield ChatGenerationChunk(message=AIMessageChunk(piece) if isinstance(piece, str) else piece)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages))


class Pause(threading.Event):
    """Long enough for a draft to be sent."""

    def wait(self, _):
        return super().wait(0.15)


def call(name, index=0, **args):
    chunk = {"id": f"call-{uuid.uuid4()}", "name": name, "args": json.dumps(args), "index": index}
    return AIMessageChunk("", tool_call_chunks=[chunk])


def deploy(service: str) -> str:
    """Deploys."""
    return f"{service} is live"


def eventually(read, expected):
    deadline = time.monotonic() + PATIENCE
    while read() != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert read() == expected


@functools.cache
def event_loop():
    """An application's, which goes on between the calls of a test."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def refusal(act, *arguments, **fields):
    with pytest.raises(ChatfoldError) as raised:
        act(*arguments, **fields)
    return raised.value.status


def upload(name, mime_type, data):
    return {"name": name, "mime_type": mime_type, "data": base64.b64encode(data).decode()}


def sent_by(wire):
    """All the drafts that a saver has sent."""
    return b"".join(request.content for request in wire.requests if request.url.path.endswith("/drafts")).decode()


def seen_by_readers(server, wire):
    """The drafts, and the chat as it stood at each checkpoint."""
    base = next(request.url.path for request in wire.requests if request.url.path.endswith(("/checkpoints", "/writes")))
    workflow = base.split("/")[-2]
    rows = server.request("GET", f"/{workflow}/checkpoints?per_page=100")
    paths = [f"/{workflow}/messages?thread_ts={row['thread_ts']}" for row in rows if not row["checkpoint_ns"]]
    return str([sent_by(wire), *(server.request("GET", path) for path in paths)])


class Panel:
    def __init__(self, server, *replies, tools=(deploy,), middleware=(), way="sync", **options):
        self.way = way
        self.server, self.thread, self.saver = server, new_thread(), server.saver(**options)
        self.model = Script(replies=list(replies))
        self.graph = create_agent(self.model, list(tools), middleware=list(middleware), checkpointer=self.saver)
        self.options = {}

    def post(self, type, **fields):
        action = {"type": type, "id": str(uuid.uuid4())} | fields
        arguments = self.graph, id_of(self.thread), action
        if self.way == "sync":
            return self.saver.handle(*arguments, **self.options)
        return asyncio.run_coroutine_threadsafe(self.saver.ahandle(*arguments, **self.options), event_loop()).result()

    def do(self, type, **fields):
        """Posts an action, and gives the state in which its run ends."""
        return self.post(type, **fields).done.result(PATIENCE).state

    def answer(self, value, index=0):
        run = self.run()
        return self.do("answer", run=run["id"], answers={run["interrupts"][index]["id"]: value})

    def stop(self):
        """Through another saver, as from another process."""
        self.server.saver().handle(self.graph, id_of(self.thread), {"type": "stop"})

    def stopped(self, accepted):
        self.stop()
        assert accepted.done.result(PATIENCE).state == "stopped"

    def outcomes(self):
        """The status of each tool's entry, by its name."""
        tools = [entry for entry in self.chat() if entry["message_type"] == "tool"]
        return sorted((entry["tool_info"]["name"], entry["status"]) for entry in tools)

    def run(self):
        return self.server.run(self.thread)["run"]

    def drafts(self):
        return [
            (change["running"]["type"], change["running"]["name"])
            if "running" in change
            else (change["type"], change["text"])
            for change in self.server.run(self.thread)["drafts"]
        ]

    def chat(self):
        return self.server.chat(self.thread)

    def shows(self):
        return [
            entry["content"] + ("" if entry["status"] == "success" else f" ({entry['status']})")
            for entry in self.chat()
        ]

    def target(self, index):
        return {name: self.chat()[index][name] for name in ("thread_ts", "message_id")}

    def messages(self):
        return self.graph.get_state(self.thread).values["messages"]
