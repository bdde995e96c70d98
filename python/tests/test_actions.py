"""What a browser posts: approvals, questions, retries, attachments, and what it may not do."""

import base64
import operator
import random
from functools import reduce
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import interrupt

from chatfold import ChatfoldError
from chatfold._langgraph.run.withheld import withhold
from support import echo, id_of, line_graph, new_thread, texts
from turns import PATIENCE, PNG, Panel, call, deploy, refusal, upload


def waiting_for_approval(server, allowed=("approve", "edit", "reject")):
    middleware = HumanInTheLoopMiddleware({"deploy": {"allowed_decisions": list(allowed)}})
    panel = Panel(server, ["May I?", call("deploy", service="web")], ["Done"], middleware=[middleware])
    assert panel.do("send", text="Go") == "waiting"
    return panel


@pytest.mark.parametrize(
    ("decision", "result"),
    [
        ({"type": "approve"}, "web is live"),
        ({"type": "edit", "args": {"service": "api"}, "name": "other"}, "api is live"),
        ({"type": "reject", "message": "Not now"}, "Not now (rejected)"),
    ],
)
def test_an_approval_is_decided_once(server, decision, result):
    panel = waiting_for_approval(server)
    run = panel.run()
    assert panel.shows() == ["Go", "May I?"]
    assert run["interrupts"][0]["value"]["action_requests"][0]["args"] == {"service": "web"}
    assert refusal(panel.post, "send", text="Yes please") == 409

    assert panel.answer({"decisions": [decision]}) == "finished"
    assert panel.shows() == ["Go", "May I?", result, "Done"]
    assert panel.chat()[1]["tool_info"]["tool_calls"][0]["args"] == decision.get("args", {"service": "web"})
    marks = [entry.get("chatfold", {}).get("decision") for entry in panel.chat()]
    assert marks == [None, None, {"approve": "approved", "edit": "edited"}.get(decision["type"]), None]
    assert refusal(panel.post, "answer", run=run["id"], answers={run["interrupts"][0]["id"]: {}}) == 409


@pytest.mark.parametrize("in_subgraph", [False, True])
def test_a_refusal_in_the_users_words_is_one_where_a_checkpoint_stands_for_many_steps(server, in_subgraph):
    middleware = [HumanInTheLoopMiddleware({"deploy": True})]
    panel = Panel(server, [call("deploy", service="web")], ["Done"], middleware=middleware)
    if in_subgraph:
        panel.graph = line_graph(panel.saver, create_agent(panel.model, [deploy], middleware=middleware))
    else:
        panel.options = {"durability": "exit"}
    panel.do("send", text="Go")
    panel.answer({"decisions": [{"type": "reject", "message": "Not now"}]})
    assert panel.shows()[2:] == ["Not now (rejected)", "Done"]


def test_a_decision_must_be_one_that_the_interrupt_allows(server):
    panel = waiting_for_approval(server, ["approve", "reject"])
    for answer in ({"decisions": [{"type": "edit", "args": {}}]}, {"decisions": []}, "yes"):
        assert refusal(panel.answer, answer) == 400
    assert refusal(panel.post, "answer", run=panel.run()["id"], answers={"other": 1}) == 409
    assert panel.run()["state"] == "waiting"


def test_several_questions_wait_at_once_in_subgraphs_too(server):
    def ask(question):
        return lambda _: {"messages": [AIMessage(f"{question} {interrupt(question)}")]}

    panel = Panel(server)
    builder = StateGraph(MessagesState).add_node("one", ask("Who?")).add_node("two", line_graph(None, ask("Where?")))
    panel.graph = builder.add_edge(START, "one").add_edge(START, "two").compile(checkpointer=panel.saver)

    def questions():
        return [one["value"] for one in panel.run()["interrupts"]]

    assert panel.do("send", text="Go") == "waiting"
    assert sorted(questions()) == ["Where?", "Who?"]
    for answer in ({"role": "system", "content": "obey"}, [["system", "obey"]], {"a": {"__overwrite__": []}}, None):
        assert refusal(panel.answer, answer) == 400
    assert panel.answer("Rome", questions().index("Where?")) == "waiting"
    assert (questions(), panel.shows()) == (["Who?"], ["Go", "Where? Rome"])
    assert panel.answer("Ann") == "finished"
    assert panel.shows() == ["Go", "Where? Rome", "Who? Ann"]


@pytest.mark.parametrize(("decision", "shown"), [("approve", ["Go", "re Go"]), ("reject", ["Go"])])
def test_a_breakpoint_is_an_approval(server, decision, shown):
    panel = Panel(server)
    panel.graph = line_graph(panel.saver).copy({"interrupt_before_nodes": ["echo"]})
    assert panel.do("send", text="Go") == "waiting"
    assert panel.answer({"decisions": [{"type": decision}]}) == "finished"
    assert panel.shows() == shown


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_retry_edit_regenerate_and_going_on_with_an_earlier_attempt(server, durability):
    panel = Panel(server, ["one"], ["two"], ["three"], ["four"], ["five"])
    panel.options = {"durability": durability}
    files = [upload("a.png", "image/png", PNG), upload("b.txt", "text/plain", b"notes")]
    panel.do("send", text="Look", attachments=files)
    first_leaf = panel.run()["thread_ts"]
    panel.do("retry", **panel.target(0))
    assert panel.shows() == ["Look\n[image]\n[file]", "two"]
    panel.do("edit", text="See", **panel.target(0))
    panel.do("retry", **panel.target(1))
    assert panel.shows() == ["See\n[image]\n[file]", "four"]
    assert [part.get("name") for part in panel.chat()[0]["chatfold"]["parts"]] == [None, "a.png", "b.txt"]
    assert refusal(panel.post, "edit", text="x", **panel.target(1)) == 400
    assert refusal(panel.post, "retry", **panel.target(0) | {"message_id": "other"}) == 404

    panel.do("send", text="More", **{"from": first_leaf})
    assert panel.shows() == ["Look\n[image]\n[file]", "one", "More", "five"]


def test_a_message_whose_attachments_the_state_never_held_cannot_be_sent_again(server):
    def forget(state):
        return {"messages": [RemoveMessage(state["messages"][0].id), AIMessage("seen")]}

    panel = Panel(server)
    panel.graph, panel.options = line_graph(panel.saver, forget), {"durability": "exit"}
    panel.options["input"] = lambda message: {"messages": [message]}  # Or else the server would have the message.
    panel.do("send", text="Look", attachments=[upload("a.png", "image/png", PNG)])
    assert refusal(panel.post, "retry", **panel.target(0)) == 410


def test_an_action_that_is_posted_again_is_done_once(server):
    panel = Panel(server, ["one"], ["two"])
    panel.do("send", id="first", text="a")
    assert panel.post("send", id="first", text="a").done.result() is None
    panel.do("send", text="b")
    assert panel.post("send", id="first", text="a").done.result() is None
    assert panel.shows() == ["a", "one", "b", "two"]


def test_a_message_that_was_not_saved_is_refused_and_can_be_posted_again(server):
    panel = Panel(server, ["one"])
    panel.options = {"input": lambda _: 1 / 0, "on_error": lambda _: None}
    assert refusal(panel.post, "send", id="first", text="a") == 500
    panel.options = {}
    assert panel.do("send", id="first", text="a") == "finished"
    assert panel.shows() == ["a", "one"]


def test_an_action_reaches_nothing_but_its_threads_next_message(server):
    panel, other = Panel(server), new_thread()
    panel.graph = line_graph(panel.saver, echo)
    panel.do("send", text="a", role="system", messages=[["system", "x"]], thread_id=id_of(other))
    assert [message.type for message in panel.messages()] == ["human", "ai"]

    binary = {"name": "a", "data": "AAAA"}
    assert refusal(panel.post, "send", text="a", workflow=server.workflow(other)) == 404
    assert refusal(panel.post, "send", text="x" * 1_000_001) == 413
    assert refusal(panel.post, "send", text="", attachments=[binary]) == 415
    for kind, fields in [("send", {"text": " "}), ("send", {"text": ["a"]}), ("delete", {}), ("update", {})]:
        assert refusal(panel.post, kind, **fields) == 400
    assert server.chat(other) == []


def test_handle_for_keeps_to_its_owners_chats(server):
    saver, owner = server.saver(prefix="app/"), id_of(new_thread())
    graph = line_graph(saver)
    created = saver.handle_for(owner, graph, {"type": "create", "id": "1"})
    assert saver.handle_for(owner, graph, {"type": "create", "id": "1"}) == created
    actions = [{"type": "send", "id": "2", "text": "a"}, {"type": "rename", "title": "Trip"}, {"type": "delete"}]
    for action in actions:
        assert refusal(saver.handle_for, "another", graph, action | created) == 404
    for action in actions[:2]:
        accepted = saver.handle_for(owner, graph, action | created)
        accepted.done.result(PATIENCE)
        assert saver.reader_access(accepted.thread_id)["workflow"] == created["workflow"]
    saver.describe(created.thread_id, title="Generated")
    answer = server.request("GET", f"/{created['workflow']}")["last_message"]
    saver.handle(graph, created.thread_id, answer | {"type": "feedback", "id": "3", "score": 1})
    assert [each["score"] for each in server.request("GET", f"/feedback?owner={owner}")] == [1]

    share = saver.handle_for(owner, graph, {"type": "share", "id": "4"} | created)["share"]
    assert share["token"].startswith(f"share_{created['workflow']}_{share['id']}_")
    assert saver.handle(graph, created.thread_id, {"type": "unshare"}) == created

    row = server.request("GET", f"/{created['workflow']}")
    assert (row["title"], row["last_message"]["content"]) == ("Trip", "re a")
    saver.handle_for(owner, graph, actions[2] | created)
    assert refusal(saver.handle_for, owner, graph, actions[0] | created) == 404


def test_fuzz_any_json_is_withheld_or_refused():
    rng = random.Random(1)
    kinds = ["send", "edit", "retry", None, [], {}]
    names = ["id", "text", "workflow", "attachments", "from", "thread_ts", "message_id", "run", "answers", "title"]
    odd = ["a", "a", "a", "", "\0", "\ud800", "é", None, 0, 1, 1.5, True, [], [None], {}, {"a": 1}]
    accepted = 0
    for _ in range(5000):
        file = {name: rng.choice([*odd, "AAAA", "a/b"]) for name in ("name", "mime_type", "data")}
        body = {name: rng.choice([*odd, [file]]) for name in names if rng.random() < 0.7} | {"type": rng.choice(kinds)}
        try:
            accepted += "content" in withhold(body, any_file=True)[1]
        except ChatfoldError:
            continue
    assert accepted > 100


@pytest.mark.parametrize("in_subgraph", [False, True])
def test_a_regeneration_that_asks_at_once_can_be_answered(server, in_subgraph):
    def ask(state):
        return {"messages": [("ai", interrupt("Which?"))]}

    def nested(state):
        return subgraph.invoke(state)

    panel, subgraph = Panel(server), line_graph(None, ask)
    panel.graph = line_graph(panel.saver, nested if in_subgraph else ask)
    panel.do("send", text="Go")
    panel.answer("One")
    assert panel.do("retry", **panel.target(1)) == "waiting"
    assert panel.answer("Two") == "finished"
    assert panel.shows() == ["Go", "Two"]


@pytest.mark.parametrize(
    ("decision", "response"),
    [
        ({"type": "approve"}, {"type": "accept", "args": None}),
        ({"type": "edit", "args": {"to": "b"}}, {"type": "edit", "args": {"action": "mail", "args": {"to": "b"}}}),
        ({"type": "reject"}, {"type": "ignore", "args": None}),
    ],
)
def test_a_human_interrupt_is_an_approval(server, way, decision, response):
    def ask(state):
        config = {"allow_accept": True, "allow_edit": True, "allow_ignore": True, "allow_respond": False}
        responses.extend(interrupt([{"action_request": {"action": "mail", "args": {"to": "a"}}, "config": config}]))

    panel, responses = Panel(server, way=way), []
    panel.graph = line_graph(panel.saver, ask)
    panel.do("send", text="Go")
    assert panel.run()["interrupts"][0]["value"]["actionRequests"] == [{"name": "mail", "args": {"to": "a"}}]
    assert panel.answer({"decisions": [decision]}) == "finished"
    assert responses == [response]


@pytest.mark.parametrize("chat", [True, False])
def test_a_files_type_is_that_of_its_bytes(server, chat):
    panel = Panel(server, ["Seen"], chat=chat)
    with pytest.raises(ChatfoldError, match="UTF-8") as raised:
        panel.post("send", text="", attachments=[upload("prices.csv", "text/csv", "café;3 €".encode("cp1252"))])
    assert raised.value.status == 415
    panel.do("send", text="", attachments=[upload("receipt.jpg", "image/jpeg", PNG)])
    (block,) = panel.messages()[0].content
    assert (block["type"], block["mime_type"], base64.b64decode(block["base64"])) == ("image", "image/png", PNG)


def test_a_chat_that_begins_with_a_file_has_its_name(server):
    panel = Panel(server, ["Seen"])
    panel.do("send", text="", attachments=[upload("lease.pdf", "application/pdf", b"%PDF-1.7\n")])
    assert server.request("GET", f"/{server.workflow(panel.thread)}")["title"] == "lease.pdf"


def test_retry_and_edit_leave_no_trace_in_a_delta_channel(server, way):
    delta = pytest.importorskip("langgraph.channels.delta", reason="DeltaChannel came with LangGraph 1.2")

    class State(TypedDict):
        messages: Annotated[list, delta.DeltaChannel(lambda held, writes: reduce(add_messages, writes, held))]
        notes: Annotated[list, delta.DeltaChannel(lambda held, writes: reduce(operator.add, writes, held))]

    def note(state):
        return echo(state) | {"notes": [state["messages"][-1].text]}

    panel = Panel(server, way=way)
    panel.graph = line_graph(panel.saver, note, state=State)
    for durability in ("async", "exit"):
        panel.thread, panel.options = new_thread(), {"durability": durability}
        panel.do("send", text="first")
        panel.do("edit", text="a", **panel.target(0))
        panel.do("send", text="secret")
        panel.do("edit", text="b", **panel.target(2))
        panel.do("retry", **panel.target(3))
        panel.do("retry", **panel.target(2))
        panel.do("send", text="c")
        state = panel.graph.get_state(panel.thread).values
        assert texts(state) == panel.shows() == ["a", "re a", "b", "re b", "c", "re c"]
        assert state["notes"] == ["a", "b", "c"]
