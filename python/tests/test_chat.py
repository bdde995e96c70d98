"""What the chat shows of a graph's messages, and what it holds back."""

import base64
import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    TodoListMiddleware,
    after_agent,
    after_model,
    before_model,
    dynamic_prompt,
    wrap_model_call,
)
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt

from support import Masking, Wire, echo, id_of, line_graph, new_thread, say
from turns import Panel, Pause, call, eventually, seen_by_readers, upload

EMAIL = "ann@example.org"


@pytest.mark.parametrize("baseline_bytes", [2**26, 1])
def test_the_chat_outlives_removals_and_follows_edits(server, baseline_bytes):
    graph, thread = line_graph(server.saver(baseline_bytes=baseline_bytes)), new_thread()
    asked, answer = graph.invoke(say("a"), thread)["messages"]
    graph.update_state(thread, {"messages": [RemoveMessage(asked.id), AIMessage("edited", id=answer.id)]})
    assert len(graph.invoke(say("b"), thread)["messages"]) == 3
    assert server.lines(thread) == ["user: a", "agent: edited", "user: b", "agent: re b"]


def test_plain_messages_without_ids_show_once_each_in_any_channel(server, caplog):
    class State(TypedDict):
        talk: Annotated[list, operator.add]

    saver, thread = server.saver(messages_channel="talk"), new_thread()
    graph = line_graph(saver, lambda _: {"talk": [("ai", "ok"), 7]}, state=State)
    for _ in range(2):
        graph.invoke({"talk": [{"role": "user", "content": "same"}]}, thread)
    assert server.lines(thread) == ["user: same", "agent: ok"] * 2
    assert caplog.text.count("holds items that are not messages") == 1


def test_an_attachment_is_served_by_its_id(server):
    thread = new_thread()
    image = {"type": "image", "mime_type": "image/png", "base64": base64.b64encode(b"\x89PNG").decode()}
    line_graph(server.saver()).invoke({"messages": [HumanMessage([image])]}, thread)
    digest = server.chat(thread)[0]["chatfold"]["parts"][0]["attachment"]
    assert server.fetch("GET", f"/{server.workflow(thread)}/attachments/{digest}").content == b"\x89PNG"


def test_map_entry_changes_and_hides_entries_and_chat_false_keeps_none(server):
    def map_entry(entry, message):
        return None if message.type == "tool" else entry | {"content": entry["content"].upper()}

    for options, shown in [({"map_entry": map_entry}, ["GO", "CALLING `DEPLOY`", "DONE"]), ({"chat": False}, [])]:
        panel = Panel(server, [call("deploy", service="web")], ["done"], **options)
        assert panel.do("send", text="go") == "finished"
        assert (panel.shows(), len(panel.messages())) == (shown, 4)


@pytest.mark.parametrize("way", ["invoke", "run", "handle"])
def test_readers_never_see_what_a_guardrail_rewrites(server, way):
    def look_up() -> str:
        """Finds an address."""
        return EMAIL

    wire, guard = Wire(), PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    panel = Panel(
        server, [call("look_up")], ["Write to ", EMAIL, Pause()], tools=[look_up], middleware=[guard], wire=wire
    )
    if way == "handle":
        panel.do("send", text="Go")
    elif way == "invoke":
        panel.graph.invoke(say("Go"), panel.thread)
    else:
        with panel.saver.run(id_of(panel.thread)) as config:
            panel.graph.invoke(say("Go"), config)

    assert panel.shows() == ["Go", "Calling `look_up`", "[REDACTED_EMAIL]", "Write to [REDACTED_EMAIL]"]
    assert EMAIL not in seen_by_readers(server, wire)


def test_a_guardrail_behind_an_approval_sees_the_answer_first_also_in_a_first_turn_outside_a_run(server):
    wire, guard = Wire(), PIIMiddleware("email", apply_to_output=True)
    middleware = [guard, HumanInTheLoopMiddleware({"deploy": True})]
    panel = Panel(server, [f"Ask {EMAIL}", call("deploy", service="web")], ["Done"], middleware=middleware, wire=wire)
    panel.graph.invoke(say("Go"), panel.thread)
    panel.graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), panel.thread)

    assert panel.shows() == ["Go", "Ask [REDACTED_EMAIL]", "web is live", "Done"]
    assert EMAIL not in seen_by_readers(server, wire)


def censor(state, runtime):
    return {"messages": [AIMessage("Censored", id=state["messages"][-1].id)]}


@wrap_model_call
def censoring(request, handler):
    handler(request)
    return AIMessage("Censored")


class Censoring(ModelRetryMiddleware):
    def wrap_model_call(self, request, handler):
        return censoring.wrap_model_call(request, handler)


class Logging(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request)


def take_turn(panel, way):
    if way == "handle":
        panel.do("send", text="Go")
    else:
        with panel.saver.run(id_of(panel.thread), graph=panel.graph if way == "run" else None) as config:
            panel.graph.invoke(say("Go"), config)


@pytest.mark.parametrize("way", ["handle", "run"])
@pytest.mark.parametrize("guard", [after_model(censor), after_agent(censor), censoring, Censoring()])
def test_no_draft_goes_round_a_guardrail_among_harmless_middleware(server, way, guard):
    wire, middleware = Wire(), [TodoListMiddleware(), guard, ModelRetryMiddleware(), HumanInTheLoopMiddleware({})]
    panel = Panel(server, [EMAIL, Pause()], middleware=middleware, wire=wire)
    take_turn(panel, way)
    assert panel.shows() == ["Go", "Censored"]
    assert EMAIL not in seen_by_readers(server, wire)


@pytest.mark.parametrize("way", ["handle", "run"])
def test_middleware_that_cannot_rewrite_an_answer_lets_it_stream_and_show_at_an_approval(server, way):
    def reply():
        yield "Hello"
        eventually(panel.drafts, [("text", "Hello")])
        yield call("deploy", service="web")

    prompt, approval = dynamic_prompt(lambda _: "Be brief"), HumanInTheLoopMiddleware({"deploy": True})
    middleware = [PIIMiddleware("email"), TodoListMiddleware(), prompt, Logging(), approval]
    panel = Panel(server, reply(), ["Done"], middleware=middleware, guardrails={"Logging.wrap_model_call": False})
    take_turn(panel, way)
    assert panel.shows() == ["Go", "Hello"]
    panel.answer({"decisions": [{"type": "approve"}]})
    assert panel.shows() == ["Go", "Hello", "web is live", "Done"]


@pytest.mark.parametrize(
    ("middleware", "advice"),
    [(Logging(), '"Logging.wrap_model_call" may rewrite them'), (PIIMiddleware("email", apply_to_output=True), "")],
)
def test_the_application_is_told_once_if_answers_do_not_stream_for_want_of_its_word(server, caplog, middleware, advice):
    panel = Panel(server, ["a"], ["b"], middleware=[middleware])
    for _ in range(2):
        take_turn(panel, "run")
    assert [advice in message for message in caplog.messages] == ([True] if advice else [])


def test_an_agent_whose_graph_is_not_given_does_not_stream(server, caplog):
    wire = Wire()
    take_turn(Panel(server, [EMAIL, Pause()], middleware=[after_model(censor)], wire=wire), "run without the graph")
    assert EMAIL not in seen_by_readers(server, wire)
    assert "give saver.run the graph" in caplog.text


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_what_a_tool_shows_the_model_in_the_users_role_stays_out_unless_it_has_asked_the_user(server, durability):
    def look(asks: bool, runtime: ToolRuntime):
        """Adds a message in the user's role."""
        words = interrupt("Which?") if asks else "The screenshot"
        return Command(update={"messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id), HumanMessage(words)]})

    panel = Panel(server, [call("look", asks=False)], [call("look", asks=True)], ["Done"], tools=[look])
    panel.options = {"durability": durability}
    panel.do("send", text="Go")
    panel.answer("That one")
    assert [entry["content"] for entry in panel.chat() if entry["message_type"] == "user"] == ["Go", "That one"]


def test_an_agents_answer_that_its_node_passes_on_in_the_users_role_stays_the_agents(server):
    def researcher(state):
        return {"messages": [HumanMessage(panel.model.invoke("?").text, name="researcher")]}

    panel = Panel(server, ["Found"], ["Found"])
    panel.graph = line_graph(panel.saver, researcher)
    panel.do("send", text="a")
    line_graph(server.saver(), researcher).invoke({"messages": [HumanMessage("b", name="ann")]}, panel.thread)

    speakers = [(entry["message_type"], entry.get("role")) for entry in panel.chat()]
    assert speakers == [("user", None), ("agent", "researcher")] * 2
    assert panel.chat()[1]["chatfold"]["draft"]


def test_an_answer_whose_guardrail_failed_is_never_shown(server):
    @after_model
    def check(state, runtime):
        if EMAIL in state["messages"][-1].text:
            raise ValueError("blocked")

    wire = Wire()
    panel = Panel(server, [EMAIL, Pause()], ["Hello"], middleware=[check], wire=wire)
    panel.options = {"on_error": lambda _: None}
    assert panel.do("send", text="a") == "failed"
    assert panel.do("send", text="b") == "finished"
    assert [entry["message_type"] for entry in panel.chat()] == ["user", "notice", "user", "agent"]
    assert EMAIL not in seen_by_readers(server, wire)


def test_a_declared_node_is_a_guardrail_however_late_it_comes(server):
    def wait(state):
        return {}

    def review(state):
        return {"messages": [AIMessage("reviewed", id=state["messages"][-1].id)]}

    wire, thread = Wire(), new_thread()
    line_graph(server.saver(wire, guardrails={"review": True}), echo, wait, review).invoke(say("a"), thread)
    assert server.lines(thread) == ["user: a", "agent: reviewed"]
    assert "re a" not in seen_by_readers(server, wire)


def test_what_middleware_says_in_the_users_role_stays_out(server):
    @before_model
    def remind(state, runtime):
        return {"messages": [HumanMessage("Be brief")]}

    panel = Panel(server, ["Hello"], middleware=[remind])
    panel.graph.invoke(say("Hi"), panel.thread)
    assert panel.shows() == ["Hi", "Hello"]


def test_a_message_that_is_removed_and_added_back_shows_once(server):
    graph, thread = line_graph(server.saver()), new_thread()
    answer = graph.invoke(say("a"), thread)["messages"][1]
    graph.update_state(thread, {"messages": [RemoveMessage(answer.id)]})
    line_graph(server.saver()).update_state(thread, {"messages": [answer]})
    assert server.lines(thread) == ["user: a", "agent: re a"]


def test_a_node_that_hands_on_messages_without_ids_shows_none_again(server):
    class State(TypedDict):
        messages: list

    panel = Panel(server)
    panel.graph = line_graph(
        panel.saver, lambda state: {"messages": [*state["messages"], AIMessage("ok")]}, state=State
    )
    with panel.saver.run(id_of(panel.thread), graph=panel.graph) as config:
        panel.graph.invoke({"messages": [HumanMessage("a")]}, config)
    assert panel.shows() == ["a", "ok"]


def test_readers_get_only_the_channels_that_the_saver_names(server):
    class State(MessagesState):
        status: str

    for options, readable in [({}, None), ({"reader_channels": ["status"]}, "busy")]:
        panel = Panel(server, **options)
        panel.graph = line_graph(panel.saver, lambda _: {"status": "busy"}, state=State)
        panel.do("send", text="Go")
        access = panel.saver.reader_access(id_of(panel.thread))
        assert server.request("GET", f"/{access['workflow']}", token=access["token"]).get("status") == readable


def test_with_chat_false_no_word_leaves_but_through_the_serializer(server, gate, way):
    wire, options = Wire(), {"chat": False, "serde": EncryptedSerializer(Masking())}
    panel = Panel(server, ["secret", call("deploy", service="secret")], ["secret", gate], wire=wire, way=way, **options)
    accepted = panel.post("send", text="my secret", attachments=[upload("secret.txt", "text/plain", b"secret")])
    eventually(lambda: panel.model.replies, [])
    panel.stopped(accepted)
    assert [message.type for message in panel.messages()] == ["human", "ai", "tool"]
    assert "secret" not in str([[request.content for request in wire.requests], wire.blobs("messages")])
    assert panel.chat() == []


def test_an_entry_on_which_map_entry_raises_is_a_notice_and_costs_no_state(server, caplog):
    def map_entry(entry, message):
        return entry if message.type == "human" else {}[message.text]

    panel = Panel(server, ["secret"], map_entry=map_entry)
    assert panel.do("send", text="Go") == "finished"
    assert ([entry["message_type"] for entry in panel.chat()], len(panel.messages())) == (["user", "notice"], 2)
    assert "KeyError" in caplog.text
    assert "'secret'" not in caplog.text
