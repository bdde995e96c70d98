"""Each call's tokens count once."""

import threading
import uuid

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from support import id_of, line_graph, say
from turns import Panel, Script, call, eventually


def counts(input_tokens, output_tokens):
    return {"input_tokens": input_tokens, "output_tokens": output_tokens, "total_tokens": input_tokens + output_tokens}


def costs(*tokens, model="large"):
    return AIMessageChunk("", usage_metadata=counts(*tokens), response_metadata={"model_name": model})


def meter_of(panel):
    owner = str(uuid.uuid4())
    panel.saver.describe(id_of(panel.thread), owner=owner)
    return lambda: [tuple(row.values()) for row in panel.server.request("GET", f"/usage?owner={owner}")]


def test_a_run_counts_hidden_calls_and_a_stopped_answer(server, way):
    def research(config: RunnableConfig) -> str:
        """Asks another model."""
        return (
            Script(replies=[["Found", costs(60, 5, model="small"), costs(40, 5, model="small")]])
            .invoke("Look", config)
            .text
        )

    gate = threading.Event()
    panel = Panel(server, [call("research"), costs(1, 2)], [costs(3, 0), "Half", gate], tools=[research], way=way)
    usage = meter_of(panel)
    accepted = panel.post("send", text="a")
    eventually(panel.drafts, [("text", "Half")])
    panel.stopped(accepted)
    assert usage() == [("large", 4, 2), ("small", 100, 10)]
    gate.set()


def test_outside_a_run_new_answers_count_and_those_of_an_input_do_not(server):
    panel = Panel(server, ["Hi", costs(7, 8)], ["Hi", costs(7, 8)])
    usage = meter_of(panel)
    for messages in [AIMessage("Old", usage_metadata=counts(50, 50)), ("user", "a")], [("user", "b")]:
        panel.graph.invoke({"messages": messages}, panel.thread)
    assert usage() == [("large", 14, 16)]


@pytest.mark.parametrize(("durability", "keeps_chat"), [("async", True), ("sync", True), ("async", False)])
def test_outside_a_run_a_subagents_answers_count(server, durability, keeps_chat):
    def research(config: RunnableConfig) -> str:
        """Asks another agent."""
        subagent = create_agent(Script(replies=[["Found", costs(100, 10, model="small")]]))
        return subagent.invoke({"messages": [("user", "Look")]}, config)["messages"][-1].text

    panel = Panel(server, [call("research"), costs(1, 2)], ["Done", costs(3, 4)], tools=[research], chat=keeps_chat)
    usage = meter_of(panel)
    panel.graph.invoke({"messages": [("user", "a")]}, panel.thread, durability=durability)
    assert usage() == [("large", 4, 6), ("small", 100, 10)]


def answer(state, config):
    return {"messages": [Script(replies=[["Hi", costs(7, 8)]]).invoke(state["messages"], config)]}


def ask(state):
    interrupt("Go on?")


def test_a_subgraphs_answers_count_once_whoever_resumes_it(server):
    def again(state, config):
        return answer(state, config)

    panel = Panel(server)
    panel.graph = line_graph(panel.saver, answer, line_graph(None, answer, ask, again), again)
    usage = meter_of(panel)

    assert panel.do("send", text="a") == "waiting"
    panel.graph.invoke(Command(resume="yes"), panel.thread)
    assert usage() == [("large", 4 * 7, 4 * 8)]
    panel.graph.invoke(say("b"), panel.thread)
    assert usage() == [("large", 6 * 7, 6 * 8)]
    with panel.saver.run(id_of(panel.thread)) as config:
        panel.graph.invoke(Command(resume="yes"), config)
    assert usage() == [("large", 8 * 7, 8 * 8)]


@pytest.mark.parametrize("begins_in_a_run", [True, False])
def test_an_answer_beside_an_interrupt_counts_once_also_if_it_is_edited(server, begins_in_a_run):
    def shorten(state):
        return {"messages": [one.model_copy(update={"content": "H"}) for one in state["messages"] if one.type == "ai"]}

    panel, graph = Panel(server), StateGraph(MessagesState).add_node(shorten).add_node(answer).add_node(ask)
    graph.add_edge(START, "shorten").add_edge("shorten", "answer").add_edge("shorten", "ask")
    panel.graph, usage = graph.compile(checkpointer=panel.saver), meter_of(panel)

    for turns in 1, 2, 3:
        if begins_in_a_run and turns == 1:
            panel.do("send", text="a")
        else:
            panel.graph.invoke(say("a"), panel.thread)
        assert usage() == [("large", 7 * turns, 8 * turns)]
        panel.graph.invoke(Command(resume="yes"), panel.thread)
        assert usage() == [("large", 7 * turns, 8 * turns)]
