"""What ran must be what the chat says, and what the model is told."""

import asyncio
import json
import threading
import time

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelRetryMiddleware
from langchain_core.messages import AIMessage, ChatMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from support import Wire, line_graph, new_thread, say
from turns import PATIENCE, Panel, call, deploy, eventually


class Tools:
    def __init__(self, gate, way):
        self.deploys, self.deployed = 0, threading.Event()

        def deploy() -> str:
            """Returns at once."""
            self.deploys += 1
            self.deployed.set()
            return "live"

        def broken() -> str:
            """Raises a moment after the deploy."""
            self.deployed.wait(PATIENCE)
            gate.wait(0.2)
            raise KeyError("private")

        def slow() -> str:
            """Blocks."""
            gate.wait(PATIENCE)
            return "late"

        async def wait() -> str:
            """Can be cancelled."""
            await asyncio.sleep(PATIENCE)

        wait.__name__ = "slow"
        self.all = [deploy, broken, slow if way == "sync" else wait]


def approved(server, gate, way, other, depth, durability="async"):
    """An agent so many graphs deep, or that a node calls. Its `deploy` and another tool have just been approved."""
    tools, approval = Tools(gate, way), HumanInTheLoopMiddleware({"deploy": True})
    panel = Panel(server, [call("deploy"), call(other, 1)], ["Next"], way=way)
    graph = create_agent(panel.model, tools.all, middleware=[approval])
    if depth == "called":
        inner = RunnableLambda(lambda state, agent=graph: agent.invoke(state), afunc=graph.ainvoke)
        graph, depth = line_graph(None, inner), 0
    for _ in range(depth):
        graph = line_graph(None, graph)
    panel.graph = graph.copy({"checkpointer": panel.saver})
    panel.options = {"durability": durability, "on_error": lambda _: None}
    assert panel.do("send", text="Go") == "waiting"
    run = panel.run()
    answers = {run["interrupts"][0]["id"]: {"decisions": [{"type": "approve"}]}}
    accepted = panel.post("answer", run=run["id"], answers=answers)
    assert tools.deployed.wait(PATIENCE)
    return panel, tools, accepted


def results_in(panel):
    return {message.name: message.text for message in panel.messages() if message.type == "tool"}


@pytest.mark.parametrize(
    ("depth", "durability"), [(0, "async"), (1, "async"), (2, "sync"), (0, "exit"), (1, "exit"), ("called", "async")]
)
def test_a_finished_tool_keeps_its_result_after_a_stop(server, gate, way, depth, durability):
    panel, tools, accepted = approved(server, gate, way, "slow", depth, durability)
    eventually(lambda: [name for kind, name in panel.drafts() if kind == "tool"], ["slow"])
    panel.stopped(accepted)
    gate.set()

    assert panel.outcomes() == [("deploy", "success"), ("slow", "cancelled")]
    assert panel.graph.get_state(panel.thread).next == ()
    asyncio.run(panel.graph.ainvoke(None, panel.thread))
    assert panel.do("send", text="On") == "finished"
    assert [message.type for message in panel.messages()] == ["human", "ai", "tool", "tool", "human", "ai"]
    assert (results_in(panel)["deploy"], tools.deploys) == ("live", 1)
    assert panel.outcomes() == [("deploy", "success"), ("slow", "cancelled")]


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize("then", ["send", "retry", "stop"])
def test_both_outcomes_show_at_once_when_a_sibling_raises(server, gate, way, depth, then):
    panel, tools, accepted = approved(server, gate, way, "broken", depth)
    assert accepted.done.result(PATIENCE).state == "failed"
    assert panel.outcomes() == [("broken", "failure"), ("deploy", "success")]

    if then == "retry":
        assert panel.do("retry", run=panel.run()["id"]) == "failed"
    elif then == "stop":
        panel.stop()
    assert panel.do("send", text="On") == "finished"
    # LangGraph runs all of a subgraph's step again, with any saver. The chat then says so.
    assert tools.deploys == (2 if depth and then == "retry" else 1)
    assert panel.outcomes() == [("broken", "failure"), *[("deploy", "success")] * tools.deploys]
    assert results_in(panel) == {"deploy": "live", "broken": "The call failed, and gave no result."}
    assert "private" not in str(panel.chat())


def test_a_stop_after_one_tool_raised_and_while_another_blocks_leaves_nothing_to_run_again(server, gate):
    tools = Tools(gate, "sync")
    panel = Panel(server, [call("deploy"), call("broken", 1), call("slow", 2)], tools=tools.all)
    accepted = panel.post("send", text="Go")
    assert tools.deployed.wait(PATIENCE)
    eventually(panel.drafts, [("tool", "slow")])
    panel.stopped(accepted)
    assert panel.outcomes() == [("broken", "failure"), ("deploy", "success"), ("slow", "cancelled")]
    assert panel.graph.get_state(panel.thread).next == ()


def test_a_tool_that_finishes_after_its_sibling_raised_does_not_run_again(server, gate):
    tools, ran = Tools(gate, "sync"), []

    def late() -> str:
        """Outlasts the failure."""
        tools.deployed.set()
        gate.wait(0.4)
        ran.append(1)
        return "done"

    panel = Panel(server, [call("broken"), call("late", 1)], tools=[*tools.all, late])
    panel.options = {"on_error": lambda _: None}
    assert panel.do("send", text="Go") == "failed"
    assert panel.outcomes() == [("broken", "failure"), ("late", "success")]
    assert panel.do("retry", run=panel.run()["id"]) == "failed"
    assert ran == [1]


@pytest.mark.parametrize("depth", [0, 2, "called"])
def test_a_drain_keeps_a_finished_tools_result_and_says_that_the_others_is_unknown(server, gate, way, depth):
    panel, tools, accepted = approved(server, gate, way, "slow", depth)
    eventually(lambda: [name for kind, name in panel.drafts() if kind == "tool"], ["slow"])
    panel.saver.drain(timeout=0)

    assert accepted.done.result(PATIENCE).state == panel.run()["state"] == "lost"
    assert panel.outcomes() == [("deploy", "success")]
    assert "The outcome of `slow` is unknown" in panel.shows()[-1]
    panel.saver = server.saver()
    panel.graph = panel.graph.copy({"checkpointer": panel.saver})
    assert panel.do("send", text="On") == "finished"
    assert panel.outcomes() == [("deploy", "success"), ("slow", "unknown")]
    assert (results_in(panel)["deploy"], tools.deploys) == ("live", 1)


def test_a_stop_keeps_a_result_that_a_tool_node_has_yet_to_write(server, gate, way):
    tools, panel = Tools(gate, way), Panel(server, [call("deploy"), call("slow", 1)], way=way)
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools.all)).add_edge("tools", "speak")
    builder.add_node("speak", lambda state: {"messages": [panel.model.invoke(state["messages"])]})
    panel.graph = builder.add_edge(START, "speak").add_conditional_edges("speak", tools_condition).compile(panel.saver)
    accepted = panel.post("send", text="Go")
    assert tools.deployed.wait(PATIENCE)
    eventually(panel.drafts, [("tool", "slow")])
    panel.stopped(accepted)
    assert (panel.shows()[2], results_in(panel)["deploy"]) == ("live", "live")
    assert panel.outcomes() == [("deploy", "success"), ("slow", "cancelled")]


def test_a_refusal_stays_one_when_its_subgraph_ends_in_a_later_run(server):
    approval = HumanInTheLoopMiddleware({"deploy": True})
    panel = Panel(server, [call("deploy", service="a")], [call("deploy", service="b")], ["Done"])
    panel.graph = line_graph(panel.saver, create_agent(panel.model, [deploy], middleware=[approval]))
    panel.do("send", text="Go")
    assert panel.answer({"decisions": [{"type": "reject", "message": "Not a"}]}) == "waiting"
    assert panel.answer({"decisions": [{"type": "approve"}]}) == "finished"
    assert panel.shows()[2::2] == ["Not a (rejected)", "b is live"]


def chat_openai(*choices):
    """The real client, with a canned stream of choices for its provider."""
    chunks = ({"id": "c", "model": "m", "object": "chat.completion.chunk", "choices": [one]} for one in choices)
    stream = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    provider = httpx.MockTransport(lambda _: httpx.Response(200, text=stream))
    clients = {
        "http_client": httpx.Client(transport=provider),
        "http_async_client": httpx.AsyncClient(transport=provider),
    }
    return pytest.importorskip("langchain_openai").ChatOpenAI(
        model="m", api_key="none", base_url="http://127.0.0.1/v1", **clients
    )


def test_a_reply_without_a_role_is_the_agents(server, way):
    panel = Panel(server, way=way)
    model = chat_openai({"index": 0, "delta": {"content": "Hel"}}, {"index": 0, "delta": {"content": "lo"}})
    panel.graph = create_agent(model, checkpointer=panel.saver)
    assert panel.do("send", text="Hi") == "finished"
    panel.graph.update_state(panel.thread, {"messages": [ChatMessage("Again", role="")]})
    assert server.lines(panel.thread) == ["user: Hi", "agent: Hello", "agent: Again"]


def test_a_tool_starts_only_when_its_call_is_stored(server, way):
    def look() -> str:
        """Tells what a crash would leave."""
        return panel.shows()[-1]

    wire = Wire()
    wire.intercept = lambda request, forward: (b"tool_calls" in request.content and time.sleep(0.1)) or forward()
    panel = Panel(server, [call("look")], ["Done"], tools=[look], wire=wire, way=way)
    panel.do("send", text="Go")
    assert panel.shows() == ["Go", "Calling `look`", "Calling `look`", "Done"]


@pytest.mark.parametrize("field", ["content", "name", "tool_calls", "additional_kwargs", "response_metadata", "status"])
def test_no_message_fails_a_write(server, field):
    odd = [None, 7, float("nan"), 10**5000, "\ud800\0", b"\xff", [None], [{"type": 1}], {"a": {1, 2}}, {1: []}, [[[]]]]
    messages = [AIMessage("a", id=str(at)).model_copy(update={field: value}) for at, value in enumerate(odd)]
    panel = Panel(server)
    panel.graph = line_graph(panel.saver, lambda _: {"messages": [*messages, AIMessage("last")]})
    assert panel.do("send", text="Go") == "finished"
    assert (len(panel.messages()), panel.shows()[-1]) == (len(odd) + 2, "last")


def test_records_that_look_like_blocks_are_data(server):
    records = [{"type": "file", "name": "notes.txt"}, {"type": "directory", "name": "drafts"}]
    thread, result = new_thread(), ToolMessage(records, tool_call_id="c")
    line_graph(server.saver(), lambda _: {"messages": [result]}).invoke(say("ls"), thread)
    response = server.chat(thread)[1]["tool_info"]["tool_response"]
    assert all(record["name"] in response for record in records)


def test_an_answer_that_the_provider_cut_off_is_marked(server, way):
    panel, words = Panel(server, way=way), {"role": "assistant", "content": "Once"}
    model = chat_openai({"index": 0, "delta": words}, {"index": 0, "delta": {}, "finish_reason": "length"})
    panel.graph = create_agent(model, checkpointer=panel.saver)
    panel.do("send", text="Tell")
    assert panel.shows() == ["Tell", "Once (truncated)"]


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_retry_middleware_that_gives_up_is_a_failure(server, way, durability):
    errors, retry = [], ModelRetryMiddleware(max_retries=1, initial_delay=0)
    panel = Panel(server, [ValueError("org-123")], [ValueError("org-123")], ["Whole"], middleware=[retry], way=way)
    panel.options = {"on_error": errors.append, "durability": durability}
    assert panel.do("send", text="Go") == "failed"
    assert (panel.shows(), panel.run()["error"]) == (["Go"], None)
    eventually(lambda: list(map(str, errors)), ["org-123"])
    assert panel.do("retry", run=panel.run()["id"]) == "finished"
    assert panel.shows() == [message.text for message in panel.messages()] == ["Go", "Whole"]


def test_outside_a_run_its_words_stay_out_of_the_chat(server):
    panel = Panel(server, [ValueError("org-123")], middleware=[ModelRetryMiddleware(max_retries=0)])
    panel.graph.invoke(say("Go"), panel.thread)
    assert panel.shows() == ["Go", "The model could not answer. (failure)"]
