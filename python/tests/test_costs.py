"""What a turn may cost, in requests and bytes, and that gathering writes gives up nothing."""

import threading
import uuid

import httpx
import pytest
from langchain_core.messages import HumanMessage

from support import Wire, bodies_of, body_of, echo, id_of, line_graph, new_thread, noise, say, texts
from turns import PATIENCE, Panel, call, eventually


class Chat:
    """A process that stays, with a thread."""

    def __init__(self, server, *nodes):
        self.wire, self.thread, self._server = Wire(), new_thread(), server
        self.saver = server.saver(self.wire, retries=1)
        self.graph = line_graph(self.saver, *nodes)

    def post(self, text, **options):
        action = {"type": "send", "id": str(uuid.uuid4()), "text": text}
        return self.saver.handle(self.graph, id_of(self.thread), action, on_error=lambda _: None, **options)

    def handle(self, text, **options):
        return self.post(text, **options).done.result(PATIENCE).state

    def run(self, text):
        with self.saver.run(id_of(self.thread), graph=self.graph) as config:
            self.graph.invoke(say(text), config)

    def invoke(self, text):
        self.graph.invoke(say(text), self.thread)

    def stored(self):
        return texts(line_graph(self._server.saver()).get_state(self.thread).values)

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


@pytest.mark.parametrize(("way", "most"), [("handle", 2), ("run", 8), ("invoke", 6)])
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
