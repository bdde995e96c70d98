"""What a turn may cost, in requests and bytes, and that gathering writes gives up nothing."""

import asyncio
import threading
import uuid

import httpx
import pytest
from langchain_core.messages import HumanMessage

from chatfold import ChatfoldError
from chatfold._langgraph.writer import Writer
from support import Wire, at, bodies_of, body_of, echo, id_of, line_graph, new_thread, noise, say, texts
from turns import PATIENCE, Panel, call, eventually


class Chat:
    """A process that stays, with a thread."""

    def __init__(self, server, *nodes):
        self.wire, self.thread, self.server = Wire(), new_thread(), server
        self.saver = server.saver(self.wire, retries=1)
        self.graph = line_graph(self.saver, *nodes)

    def post(self, text, **options):
        action = {"type": "send", "id": str(uuid.uuid4()), "text": text}
        return self.saver.handle(self.graph, id_of(self.thread), action, on_error=lambda _: None, **options)

    def handle(self, text, **options):
        return self.post(text, **options).done.result(PATIENCE).state

    def ahandle(self, text):
        async def turn():
            action = {"type": "send", "id": str(uuid.uuid4()), "text": text}
            await (await self.saver.ahandle(self.graph, id_of(self.thread), action)).done

        asyncio.run(turn())

    def run(self, text, **options):
        with self.saver.run(id_of(self.thread), graph=self.graph) as config:
            self.graph.invoke(say(text), config, **options)

    def arun(self, text, **options):
        async def turn():
            async with self.saver.arun(id_of(self.thread), graph=self.graph) as config:
                await self.graph.ainvoke(say(text), config, **options)

        asyncio.run(turn())

    def invoke(self, text):
        self.graph.invoke(say(text), self.thread)

    def stored(self):
        return texts(line_graph(self.server.saver()).get_state(self.thread).values)

    def cost(self, way):
        """A turn's requests but for drafts, and their bytes up and down."""
        sizes = []

        def count(request, forward):
            response = forward()
            if not request.url.path.endswith("/drafts"):
                sizes.append((len(request.content), len(response.read())))
            return response

        self.wire.intercept = count
        getattr(self, way)("again")
        return len(sizes), *map(sum, zip(*sizes, strict=True))


@pytest.fixture
def patient(monkeypatch):
    """Writes gather by the clock, so a busy machine would split those of one turn."""
    monkeypatch.setattr("chatfold._langgraph.outbox.GATHER_SECONDS", PATIENCE)
    monkeypatch.setattr("chatfold._langgraph.run.durability.PROOF_SECONDS", 0.3)


@pytest.mark.parametrize(("way", "most"), [("handle", 2), ("ahandle", 2), ("run", 3), ("arun", 3), ("invoke", 6)])
def test_a_turn_takes_few_requests_and_no_more_bytes_in_a_long_thread(server, patient, way, most):
    chat = Chat(server)
    first = chat.cost(way)
    short = chat.cost(way)
    chat.graph.invoke({"messages": [HumanMessage(noise(1000, seed)) for seed in range(200)]}, chat.thread)

    for requests, up, down in (short, chat.cost(way)):
        assert requests <= most
        assert up < 8000
        assert down < 2500
    assert way != "handle" or first[0] == 2
    assert len(chat.stored()) == 4 + 201 + 2


def test_writes_leave_while_a_node_works(server):
    released = threading.Event()
    chat = Chat(server, lambda state: released.wait(PATIENCE) and echo(state))
    accepted = chat.post("a")
    eventually(lambda: [body["metadata"]["step"] for body in chat.wire.bodies() if "metadata" in body], [-1, 0])
    released.set()
    assert accepted.done.result(PATIENCE).state == "finished"


def test_under_sync_durability_each_step_is_stored_before_the_next(server, patient):
    seen = []
    chat = Chat(server, echo, lambda _: seen.append(chat.stored()))
    assert chat.handle("a", durability="sync") == "finished"
    assert seen == [["a", "re a"]]


def stored_at_each_put(chat, monkeypatch):
    """For each put, whether another saver finds its checkpoint when it returns."""
    found, put, other = [], Writer.put, chat.server.saver()

    def checked(writer, one):
        put(writer, one)
        place = {"checkpoint_ns": one.target.namespace, "checkpoint_id": one.checkpoint["id"]}
        found.append(other.get_tuple({"configurable": chat.thread["configurable"] | place}) is not None)

    monkeypatch.setattr(Writer, "put", checked)
    return found


@pytest.mark.parametrize("way", ["run", "arun"])
def test_run_finds_out_which_calls_have_sync_durability(server, patient, monkeypatch, way):
    chat = Chat(server, echo, lambda _: None)
    found = stored_at_each_put(chat, monkeypatch)
    getattr(chat, way)("a")
    getattr(chat, way)("b", durability="sync")
    assert found == [False] * 4 + [True] * 4


def test_each_call_in_a_run_has_its_own_durability_and_so_has_a_subgraph(server, patient, monkeypatch):
    inner = line_graph(None)

    def call_inner(state, config):
        eventually(lambda: len(found), 2)  # or its writes would take those two along before they are looked for
        return inner.invoke(state, config, durability="sync")

    chat = Chat(server, call_inner)
    found = stored_at_each_put(chat, monkeypatch)
    with chat.saver.run(id_of(chat.thread), graph=chat.graph) as config:
        chat.graph.invoke(say("a"), config)
        assert found == [False, False, True, True, True, False]
        found.clear()
        chat.graph.invoke(say("b"), config, durability="sync")
        assert found == [True] * 6


def test_a_sync_call_that_goes_on_from_an_earlier_checkpoint_does_not_gather(server, patient, monkeypatch):
    chat = Chat(server, echo, lambda _: None)
    chat.invoke("a")
    earlier = list(chat.graph.get_state_history(chat.thread))[2].config["configurable"]["checkpoint_id"]
    found = stored_at_each_put(chat, monkeypatch)
    with chat.saver.run(id_of(chat.thread), graph=chat.graph) as config:
        chat.graph.invoke(None, config | at(config, earlier), durability="sync")
    assert len(found) >= 2
    assert all(found)


def test_run_raises_the_refusal_of_a_write_that_had_gathered_and_keeps_what_led_to_it(server, patient, monkeypatch):
    chat, answered, put, put_writes = Chat(server), threading.Event(), Writer.put, Writer.put_writes

    def put_writes_first(writer, target, checkpoint_id, rows, values):
        put_writes(writer, target, checkpoint_id, rows, values)
        if "re a" in str(rows):
            answered.set()

    monkeypatch.setattr(Writer, "put_writes", put_writes_first)
    monkeypatch.setattr(Writer, "put", lambda *arguments: answered.wait(PATIENCE) and put(*arguments))
    chat.wire.intercept = lambda request, forward: httpx.Response(413) if b"re a" in request.content else forward()
    with pytest.raises(ChatfoldError, match="413"):
        chat.run("a")
    assert chat.stored() == ["a"]
    assert server.run(chat.thread)["run"]["state"] == "failed"


def test_a_read_in_a_run_waits_for_what_has_gathered(server, patient):
    chat = Chat(server)
    with chat.saver.run(id_of(chat.thread), graph=chat.graph) as config:
        chat.graph.invoke(say("a"), config)
        assert texts(chat.graph.get_state(chat.thread).values) == ["a", "re a"]
        chat.graph.invoke(say("b"), config)
        chat.graph.invoke(say("c"), config)
    assert server.lines(chat.thread) == [line for text in "abc" for line in (f"user: {text}", f"agent: re {text}")]


def test_a_run_finishes_once_though_the_reply_to_its_end_is_lost(server, patient):
    chat, losses = Chat(server), [httpx.Response(502)]

    def lose(request, forward):
        response = forward()
        return losses.pop() if losses and "writes" in body_of(request) else response

    chat.wire.intercept = lose
    assert chat.handle("a") == "finished"
    assert losses == []
    assert server.lines(chat.thread) == ["user: a", "agent: re a"]


def test_writes_go_one_by_one_if_a_proxy_refuses_their_list(server, patient):
    chat = Chat(server)
    chat.wire.intercept = lambda request, forward: httpx.Response(413) if "writes" in body_of(request) else forward()
    assert chat.handle("a") == "finished"
    assert chat.stored() == ["a", "re a"]


def test_no_checkpoint_is_stored_after_a_write_that_is_refused(server, patient):
    def refuse_answer(request, forward):
        is_answer = any("re a" in str(body.get("checkpoint_writes")) for body in bodies_of(request))
        return httpx.Response(413) if is_answer else forward()

    chat = Chat(server)
    chat.wire.intercept = refuse_answer
    assert chat.handle("a") == "failed"
    assert chat.stored() == ["a"]
    assert chat.handle("b") == "finished"
    assert chat.stored()[-2:] == ["b", "re b"]


def test_no_tool_starts_if_its_call_is_refused(server):
    def deploy() -> str:
        """Deploys."""
        runs.append("ran")
        return "done"

    def refuse_call(request, forward):
        has_call = any(body.get("metadata", {}).get("step") == 1 for body in bodies_of(request))
        return httpx.Response(413) if has_call else forward()

    wire, runs = Wire(), []
    wire.intercept = refuse_call
    panel = Panel(server, [call("deploy")], ["Done"], tools=[deploy], wire=wire)
    panel.options = {"on_error": lambda _: None}
    assert panel.do("send", text="Go") == "failed"
    assert runs == []
