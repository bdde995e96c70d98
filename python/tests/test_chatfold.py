"""`Chatfold`, for agents that keep nothing. What their events mean is the server's business, and tested there."""

import asyncio
import json
import random
import threading
import time
import uuid

import httpx
import pydantic
import pytest
from starlette.responses import StreamingResponse

from chatfold import Chatfold, ChatfoldError
from chatfold._agent.events import EventReader, StreamError

STARTED, FINISHED = {"type": "RUN_STARTED"}, {"type": "RUN_FINISHED"}
CALL = [
    {"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "look"},
    {"type": "TOOL_CALL_END", "toolCallId": "c"},
    {"type": "TOOL_CALL_RESULT", "messageId": "r", "toolCallId": "c", "content": "seen"},
]


def says(text, message="m"):
    return {"type": "TEXT_MESSAGE_CHUNK", "messageId": message, "delta": text}


def sse(*events):
    return "".join(f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events)


def until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Chat:
    def __init__(self, server, loop):
        self.server, self.loop, self.id = server, loop, str(uuid.uuid4())
        self.chats = Chatfold(server.url, server.token, format="ag-ui", prefix="p:")
        self.workflow = self.chats.reader_access(self.id)["workflow"]

    def post(self, agent, action, **options):
        action = {"id": str(uuid.uuid4())} | action
        if not self.loop:
            return self.chats.handle(agent, self.id, action, **options)
        posting = self.chats.ahandle(agent, self.id, action, **options)
        return asyncio.run_coroutine_threadsafe(posting, self.loop).result()

    def send(self, agent, **options):
        return self.post(agent, {"type": "send", "text": "Go"}, **options).done

    def present(self):
        return self.server.request("GET", f"/{self.workflow}/run")

    def drafted(self):
        return "".join(change.get("text", "") for change in self.present()["drafts"])

    def lines(self):
        entries = self.server.request("GET", f"/{self.workflow}/messages")["messages"]
        return [entry["content"] + f" ({entry['status']})" * (entry["status"] != "success") for entry in entries]


@pytest.fixture(scope="module")
def loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture(params=["handle", "ahandle"])
def chat(request, server, loop):
    return Chat(server, loop if request.param == "ahandle" else None)


class Model(pydantic.BaseModel):
    type: str = "TEXT_MESSAGE_CHUNK"
    message_id: str = pydantic.Field("m", serialization_alias="messageId")
    delta: str = "Hé"
    role: str | None = None


async def in_turn(items):
    for item in items:
        yield item


async def starlettes(_):
    return StreamingResponse(in_turn([sse(STARTED), sse(says("Hé"), FINISHED)]))


AGENTS = {
    "a list": lambda _: [STARTED, says("Hé"), FINISHED],
    "models": lambda _: in_turn([STARTED, Model(), FINISHED]),
    "bytes": lambda _: (bytes([byte]) for byte in sse(STARTED, says("Hé"), FINISHED).encode()),
    "Starlette's response": starlettes,
    "httpx's response": lambda _: httpx.Response(200, content=iter([sse(STARTED, says("Hé"), FINISHED).encode()])),
    "httpx's async one": lambda _: httpx.Response(200, content=in_turn([sse(STARTED, says("Hé"), FINISHED).encode()])),
}


@pytest.mark.parametrize("kind", AGENTS)
def test_an_agent_may_return(chat, kind):
    assert chat.send(AGENTS[kind]).result().state == "finished"
    assert chat.lines() == ["Go", "Hé"]


def test_an_imported_chat_goes_on_through_an_approval(chat):
    earlier = [{"id": "u", "role": "user", "content": "Hi"}, {"id": "a", "role": "assistant", "content": "Hello"}]
    assert chat.chats.import_messages(chat.id, earlier) == {"workflow": chat.workflow}
    inputs = []

    def agent(given):
        inputs.append(given)
        outcome = {"type": "interrupt", "interrupts": [{"id": "i", "reason": "tool_call", "toolCallId": "c"}]}
        return (
            [STARTED, CALL[2], FINISHED] if "resume" in given else [STARTED, *CALL[:2], FINISHED | {"outcome": outcome}]
        )

    asked = chat.post(agent, {"type": "send", "text": "Go", "body": {"model": "small"}})
    assert asked.done.result().state == "waiting"
    with pytest.raises(ChatfoldError, match="waiting for your answer"):
        chat.send(agent)
    answer = {"type": "answer", "run": asked["run"], "answers": {"i": {"decisions": [{"type": "approve"}]}}}
    assert chat.post(agent, answer).done.result().state == "finished"
    assert chat.lines() == ["Hi", "Hello", "Go", "Calling `look`", "seen"]
    first, second = inputs
    assert (first["threadId"], first["messages"][:2], first["forwardedProps"]) == (chat.id, earlier, {"model": "small"})
    assert second["resume"] == [{"interruptId": "i", "status": "resolved", "payload": {"approved": True}}]


@pytest.mark.parametrize("is_async", [False, True])
def test_steps_are_saved_as_they_end_and_stop_aborts_the_agent(chat, is_async):
    unwound = threading.Event()

    def blocking(_, context):
        try:
            yield from [STARTED, *CALL, says("Half")]
            context.signal.wait()
            yield says(" too late")
        finally:
            unwound.set()

    async def waiting(_):
        try:
            for event in [STARTED, *CALL, says("Half")]:
                yield event
            await asyncio.Event().wait()
        finally:
            unwound.set()

    done = chat.send(waiting if is_async else blocking)
    until(lambda: chat.drafted() == "Half" and chat.lines() == ["Go", "Calling `look`", "seen"])
    chat.server.request("POST", f"/{chat.workflow}/runs/stop", {})
    assert done.result().state == "stopped"
    assert unwound.wait(30)
    assert chat.lines()[3:] == ["Half (stopped)"]


def raising(_):
    raise KeyError("private")


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (lambda _: [], "before RUN_FINISHED"),
        (raising, "was cut off."),
        (lambda signal: [signal.wait()], "silent for 0.5 s"),
        (lambda _: ["data: {\n\n"], "not JSON"),
        (lambda _: [{"type": "CUSTOM", "value": object()}], "not JSON"),
        (lambda _: ["data: " + "[" * 450 + "]" * 450 + "\n\n"], "400 levels"),
        (lambda _: iter(lambda: "x" * 2**20, None), "32 MiB"),
        (lambda signal: ({"type": "TEXT_MESSAGE_END"} if first else signal.wait() for first in (1, 0)), "not valid"),
    ],
)
def test_a_bad_stream_fails_its_run_and_keeps_what_was_said(chat, rest, cause):
    def agent(_, context):
        yield from [STARTED, says("Half")]
        yield from rest(context.signal)

    errors = []
    outcome = chat.send(agent, idle_timeout=0.5 if "silent" in cause else 30, on_error=errors.append).result()
    assert (outcome.state, errors) == ("failed", [outcome.error])
    assert cause in chat.present()["run"]["error"]
    assert chat.lines() == ["Go", "Half (stopped)"]


@pytest.mark.parametrize(
    ("agent", "error"),
    [
        (raising, None),
        (lambda _: httpx.Response(429), "The agent answered with status 429."),
        (lambda _: ["<html>"], "The agent's reply is not server-sent events."),
        (lambda _: "Hello", "The agent returned no streaming response, and no iterable of events."),
    ],
)
def test_an_agent_that_gives_no_events_fails_its_run(chat, agent, error):
    assert chat.send(agent, on_error=lambda _: None).result().state == "failed"
    assert chat.present()["run"]["error"] == error


@pytest.mark.parametrize(("options", "told"), [({}, None), ({"error_text": lambda error: f"{error}!"}, "private!")])
def test_readers_get_the_message_of_a_run_error_only_through_error_text(chat, options, told):
    errors = []
    events = [STARTED, says("Half"), {"type": "RUN_ERROR", "message": "private"}]
    assert chat.send(lambda _: events, on_error=errors.append, **options).result().state == "failed"
    assert (chat.present()["run"]["error"], [str(error) for error in errors]) == (told, ["private"])
    assert chat.lines() == ["Go", "Half (stopped)"]


def test_a_drain_ends_a_run_whose_agent_blocks(chat, gate):
    def agent(_):
        yield from [STARTED, says("Half")]
        gate.wait()

    done = chat.send(agent)
    until(lambda: chat.drafted() == "Half")
    chat.chats.drain(timeout=0)
    assert (done.result().state, chat.lines()) == ("lost", ["Go", "Half (stopped)"])
    with pytest.raises(ChatfoldError) as refusal:
        chat.send(agent)
    assert refusal.value.status == 503


def test_an_owner_acts_only_on_their_own_chats_in_their_format(server):
    chats, agent = Chatfold(server.url, server.token, format="ag-ui"), AGENTS["a list"]
    workflow = chats.handle_for("ann", agent, {"type": "create", "id": str(uuid.uuid4())})["workflow"]
    action = {"type": "send", "id": "1", "workflow": workflow, "text": "Go"}
    with pytest.raises(ChatfoldError, match="no such chat"):
        chats.handle_for("bob", agent, action)
    accepted = chats.handle_for("ann", agent, action)
    accepted.done.result()
    assert chats.reader_access(accepted.thread_id)["workflow"] == workflow
    with pytest.raises(ChatfoldError, match=r"^This chat has the format ag-ui"):
        Chatfold(server.url, server.token, format="ai-sdk").handle_for("ann", agent, action | {"id": "2"})
    statuses = [
        server.fetch("POST", "/actions", {}, chats.owner_access("ann", act=act)["token"]) for act in (False, True)
    ]
    assert [reply.status_code for reply in statuses] == [403, 404]  # This server has no agent.


def test_an_owners_chat_is_found_pinned_archived_rated_counted_and_shared(server):
    chats, owner = Chatfold(server.url, server.token, format="ag-ui"), str(uuid.uuid4())
    finished = FINISHED | {"usage": [{"model": "large", "inputTokens": 3, "outputTokens": 5}]}

    def act(type, **fields):
        action = {"type": type, "id": str(uuid.uuid4())} | fields
        accepted = chats.handle_for(owner, lambda _: [STARTED, says("Zanzibar"), finished], action)
        accepted.done.result()
        return accepted

    chat = act("create")
    act("send", text="Go", **chat)
    act("rename", title="Mine", **chat)
    chats.describe(chat.thread_id, title="Generated")
    act("pin", pinned=True, **chat)
    act("archive", archived=True, **chat)
    assert server.request("GET", f"?owner={owner}") == []
    (row,) = server.request("GET", f"?owner={owner}&q=zanzibar")
    assert (row["title"], row["pinned"], row["archived"]) == ("Mine", True, True)

    act("feedback", score=-1, **chat, **{name: row["match"][name] for name in ("thread_ts", "message_id")})
    assert [each["score"] for each in server.request("GET", f"/feedback?owner={owner}")] == [-1]
    assert server.request("GET", f"/usage?owner={owner}") == [{"model": "large", "input_tokens": 3, "output_tokens": 5}]

    path, token = f"/{chat['workflow']}/messages", act("share", **chat)["share"]["token"]
    assert server.request("GET", path, token=token)["messages"][-1]["content"] == "Zanzibar"
    act("unshare", **chat)
    assert server.fetch("GET", path, token=token).is_client_error


def test_fuzzed_text_reads_the_same_however_it_is_cut():
    def read(chunks):
        events = []
        reader = EventReader(lambda event, _: events.append(event))
        try:
            for chunk in chunks:
                reader.feed(chunk)
            reader.end()
        except StreamError as error:
            events.append(str(error))
        return events

    assert read([b'\xef\xbb\xbfdata: {"a":\r\n: hm\r\ndata:1}\r\n\r\nevent: x\rdata: [DONE]']) == [
        {"a": 1},
        {"type": "[DONE]"},
    ]
    words, seeded = (
        ['data: "é😀"', "data:1", "data:", "\n", "\n\n", "\r", "\r\n\r\n", ":", "id: 1", "["],
        random.Random(1),
    )
    for _ in range(3000):
        text = "".join(seeded.choices(words, k=10)).encode() + seeded.randbytes(seeded.randrange(2))
        cuts = sorted(seeded.choices(range(len(text)), k=6))
        assert read(text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)) == read([text])
