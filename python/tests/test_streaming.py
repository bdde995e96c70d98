"""Nothing private shows, and ordinary agents stream."""

import importlib
import inspect
import re
import threading
from typing import Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition
from langgraph.types import Command

from support import REPOSITORY, Wire, line_graph
from turns import PATIENCE, Panel, Pause, Script, call, deploy, eventually, seen_by_readers, sent_by


def speaker(model):
    def answer(state):
        return {"messages": [model.invoke(state["messages"])]}

    return answer


def test_a_node_on_the_way_to_the_end_holds_the_answer_whatever_its_name(server, way, caplog):
    def safety_check(state):
        return {"messages": [AIMessage("Safe", id=state["messages"][-1].id)]}

    wire = Wire()
    panel = Panel(server, ["Raw", Pause()], wire=wire, way=way)
    panel.graph = line_graph(panel.saver, speaker(panel.model), safety_check)
    panel.do("send", text="Go")
    assert (panel.shows(), "Raw" in sent_by(wire)) == (["Go", "Safe"], False)
    assert 'guardrails={"safety_check": False}' in caplog.text


@pytest.mark.parametrize("tools", [ToolNode([deploy]), lambda state: ToolNode([deploy]).invoke(state)])
def test_a_node_that_only_leads_back_to_the_model_lets_it_stream(server, gate, way, tools):
    panel = Panel(server, [call("deploy", service="web")], ["Done", gate], way=way)
    builder = StateGraph(MessagesState).add_node(speaker(panel.model)).add_node("vanguard_lookup", tools)
    builder.add_conditional_edges("answer", tools_condition, {"tools": "vanguard_lookup", END: END})
    panel.graph = builder.add_edge(START, "answer").add_edge("vanguard_lookup", "answer").compile(panel.saver)
    accepted = panel.post("send", text="Go")
    eventually(panel.drafts, [("text", "Done")])
    gate.set()
    assert accepted.done.result(PATIENCE).state == "finished"


def check(state):
    return {"messages": [AIMessage("Checked", id=state["messages"][-1].id)]}


def started(model):
    return StateGraph(MessagesState).add_node(speaker(model)).add_edge(START, "answer")


def behind_a_command(model):
    def answer(state) -> Command[Literal["check"]]:
        return Command(update=speaker(model)(state), goto="check")

    return StateGraph(MessagesState).add_node(answer).add_node(check).add_edge(START, "answer")


def behind_a_join(model):
    builder = started(model).add_sequence([("a", lambda _: {}), ("b", lambda _: {})]).add_edge(START, "a")
    return builder.add_node(check).add_edge(["answer", "b"], "check")


def after_an_agent(model):
    return StateGraph(MessagesState).add_sequence([("inner", create_agent(model)), check]).add_edge(START, "inner")


def behind_an_edge_without_a_map(model):
    return started(model).add_node(check).add_conditional_edges("answer", lambda _: "check")


@pytest.mark.parametrize("build", [behind_a_command, behind_a_join, after_an_agent, behind_an_edge_without_a_map])
def test_the_answer_waits_wherever_its_check_is(server, build):
    wire = Wire()
    panel = Panel(server, ["Raw", Pause()], wire=wire)
    panel.graph = build(panel.model).compile(panel.saver)
    assert panel.do("send", text="Go") == "finished"
    assert panel.shows() == ["Go", "Checked"]
    assert "Raw" not in seen_by_readers(server, wire)


def test_a_stop_before_the_check_has_run_keeps_the_answer_out(server, gate, way):
    checking = threading.Event()
    panel = Panel(server, ["Raw"], way=way)
    panel.graph = line_graph(
        panel.saver, speaker(panel.model), lambda _: checking.set() or (gate.wait(PATIENCE) and {})
    )
    accepted = panel.post("send", text="Go")
    assert checking.wait(PATIENCE)
    panel.stopped(accepted)
    assert panel.shows() == ["Go", "A message is not shown, because it was never checked."]


@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_langgraphs_prebuilt_agent_streams(server, gate, way):
    panel = Panel(server, ["Hello", gate], way=way)
    panel.graph = create_react_agent(panel.model, [deploy], checkpointer=panel.saver)
    accepted = panel.post("send", text="Go")
    eventually(panel.drafts, [("text", "Hello")])
    panel.stopped(accepted)


def test_a_routers_label_does_not_stream(server, gate, way):
    def route(state):
        Script(replies=[["billing", Pause()]]).invoke(state["messages"])

    wire = Wire()
    panel = Panel(server, ["Hello", gate], wire=wire, way=way)
    panel.graph = line_graph(panel.saver, route, speaker(panel.model))
    accepted = panel.post("send", text="Go")
    eventually(panel.drafts, [("text", "Hello")])
    panel.stopped(accepted)
    assert (panel.shows(), "billing" in sent_by(wire)) == (["Go", "Hello (stopped)"], False)


@pytest.mark.parametrize("aside", ["a title that has ended", "a title under way", "a digest"])
def test_a_stop_keeps_the_answer_and_nothing_said_beside_it(server, gate, way, aside):
    spoken = threading.Event()

    def words():
        yield "Aside"
        spoken.set()
        yield from [gate] * (aside == "a title under way")

    def generate_title(state):
        Script(replies=[words()]).invoke(f"Sum up: {state['messages'][0].text}")

    def answer(state):
        if aside == "a digest":
            generate_title(state)
        spoken.wait(PATIENCE)
        return speaker(panel.model)(state)

    panel = Panel(server, ["Half", gate], way=way)
    builder = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer")
    if aside != "a digest":
        builder.add_node(generate_title).add_edge(START, "generate_title")
    panel.graph = builder.compile(panel.saver)
    accepted = panel.post("send", text="Go")
    eventually(lambda: ("text", "Half") in panel.drafts(), True)
    panel.stopped(accepted)
    assert panel.shows() == ["Go", "Half (stopped)"]
    assert [message.text for message in panel.messages()] == ["Go", "Half"]


def test_a_deep_agent_streams_as_it_comes_and_keeps_its_summary_to_itself(server, gate, way, caplog):
    deepagents = pytest.importorskip("deepagents")
    wire = Wire()
    panel = Panel(server, wire=wire, way=way)

    summarizer = Script(replies=[["Summary", Pause()]] * 3)

    class Summarizing(Script):
        def _stream(self, messages, *arguments, **options):
            is_for_summary = not any(message.type == "system" for message in messages)
            return Script._stream(summarizer if is_for_summary else self, messages)

    model = Summarizing(replies=[["word " * 12_000]] * 2 + [["Half", gate]], profile={"max_input_tokens": 30_000})
    panel.graph = deepagents.create_deep_agent(
        model, skills=["/skills/"], memory=["/AGENTS.md"], checkpointer=panel.saver
    )
    assert [panel.do("send", text=text) for text in "ab"] == ["finished"] * 2
    accepted = panel.post("send", text="c")
    eventually(panel.drafts, [("text", "Half")])
    panel.stopped(accepted)

    assert panel.shows()[::2] + panel.shows()[5:] == ["a", "b", "c", "Half (stopped)"]
    assert panel.messages()[-1].text == "Half"
    assert len(summarizer.replies) < 3
    assert "Summary" not in sent_by(wire)
    assert [record for record in caplog.records if record.name == "chatfold"] == []


def test_an_agent_whose_wrappers_cannot_be_read_does_not_stream(server, monkeypatch):
    monkeypatch.setattr("chatfold._langgraph.graph._variables_of", lambda _: {})
    wire = Wire()
    Panel(server, ["Raw", Pause()], wire=wire).do("send", text="Go")
    assert "Raw" not in sent_by(wire)


@pytest.mark.parametrize("package", ["langchain.agents.middleware", "deepagents.middleware"])
def test_the_servers_table_knows_all_installed_middleware_that_sees_a_reply(package):
    """One that is missing needs a look at its source: does it take anything out of an answer or a result?"""
    pytest.importorskip(package)
    table = (REPOSITORY / "server/internal/turn/langchain/middleware.go").read_text()
    harmless = re.search(r"var harmless = strings.Fields\(`(.*?)`", table, re.DOTALL)[1].split()
    guardrails = re.findall(r'"(\w+)"', re.search(r"var guardrails = .*", table)[0])
    hooks = ["after_model", "after_agent", "before_model", "wrap_model_call"]
    installed = {
        name.lower().removesuffix("middleware")
        for name, kind in inspect.getmembers(importlib.import_module(package), inspect.isclass)
        if issubclass(kind, AgentMiddleware)
        and any(getattr(kind, hook) is not getattr(AgentMiddleware, hook) for hook in hooks + [f"a{h}" for h in hooks])
    }
    assert len(installed) >= 5
    assert installed - {*harmless, *guardrails} <= {"rubric"}  # It sends the agent back after an answer that fails.
    assert "pii" not in harmless
