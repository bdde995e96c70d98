"""Stop, failures and what a run knows beyond its checkpoints."""

import asyncio
import json
import sys
import threading

import httpx
import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph import MessagesState

from chatfold import ChatfoldError
from support import Wire, bodies_of, id_of, line_graph, say, texts
from turns import PATIENCE, Panel, call, eventually


def has_step(request, step):
    return any(body.get("metadata", {}).get("step") == step for body in bodies_of(request))


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_stop_keeps_what_was_said_even_if_the_model_hangs(server, gate, durability):
    panel = Panel(server, ["Once ", "upon", gate, " a time"], ["Hello"])
    panel.options = {"durability": durability}
    accepted = panel.post("send", text="Tell")
    eventually(panel.drafts, [("text", "Once upon")])
    panel.stop()

    assert accepted.done.result(PATIENCE).state == panel.run()["state"] == "stopped"
    assert panel.shows() == ["Tell", "Once upon (stopped)"]
    assert panel.do("send", text="Hi") == "finished"
    gate.set()
    assert [message.text for message in panel.messages()] == ["Tell", "Once upon", "Hi", "Hello"]


def test_stop_during_a_tool_keeps_finished_results_and_cancels_the_rest(server, gate):
    def slow() -> str:
        """Blocks."""
        gate.wait(PATIENCE)
        return "late"

    def quick() -> str:
        """Returns."""
        return "quick result"

    panel = Panel(server, [call("slow"), call("quick", 1)], ["Hello"], tools=[slow, quick])
    accepted = panel.post("send", text="Go")
    eventually(lambda: ("tool", "slow") in panel.drafts(), True)
    eventually(lambda: len(panel.saver.get_tuple(panel.thread).pending_writes) > 0, True)
    panel.stop()

    assert accepted.done.result(PATIENCE).state == "stopped"
    assert [entry["status"] for entry in panel.chat()] == ["success", "success", "success", "cancelled"]
    gate.set()
    assert panel.do("send", text="Hi") == "finished"
    assert [message.type for message in panel.messages()] == ["human", "ai", "tool", "tool", "human", "ai"]
    assert "late" not in str(panel.chat())


def test_a_stop_leaves_the_block_of_run_and_unwinds_the_model(server):
    def endless():
        for number in range(PATIENCE * 100):
            if number == 3:
                panel.stop()
            threading.Event().wait(0.01)
            yield "x"

    panel, went_on = Panel(server, endless()), False
    with panel.saver.run(id_of(panel.thread), graph=panel.graph) as config:
        panel.graph.invoke(say("Go"), config)
        went_on = True

    assert not went_on
    assert panel.run()["state"] == panel.chat()[1]["status"] == "stopped"
    assert panel.chat()[1]["content"].startswith("xxx")


def test_arun_and_ahandle_stream_and_a_stop_cancels_what_they_await(server):
    panel = Panel(server, ["First"], ["Second"])

    async def answer(state, config):
        async for _ in panel.model.astream(state["messages"], config):
            await asyncio.to_thread(panel.stop)
            await asyncio.sleep(PATIENCE)

    async def story():
        graph = line_graph(panel.saver, answer)
        async with panel.saver.arun(id_of(panel.thread), graph=graph) as config:
            await graph.ainvoke(say("a"), config)
            raise AssertionError("it went on")
        accepted = await panel.saver.ahandle(graph, id_of(panel.thread), {"type": "send", "id": "1", "text": "b"})
        return (await accepted.done).state

    assert asyncio.run(story()) == "stopped"
    assert panel.shows() == ["a", "First (stopped)", "b", "Second (stopped)"]


@pytest.mark.skipif(sys.version_info < (3, 11), reason="async LangGraph passes no config to an agent's model")
def test_an_async_agent_streams_waits_for_approval_and_is_stopped_in_a_tool(server, gate):
    async def hang() -> str:
        """Never returns."""
        await asyncio.sleep(PATIENCE)

    panel = Panel(
        server, ["May I?", gate, call("hang")], tools=[hang], middleware=[HumanInTheLoopMiddleware({"hang": True})]
    )

    async def post(action, drafts):
        accepted = await panel.saver.ahandle(panel.graph, id_of(panel.thread), action | {"id": action["type"]})
        await asyncio.to_thread(eventually, panel.drafts, drafts)
        return accepted.done

    async def story():
        done = await post({"type": "send", "text": "Go"}, [("text", "May I?")])
        gate.set()
        assert (await done).state == "waiting"
        answers = {panel.run()["interrupts"][0]["id"]: {"decisions": [{"type": "approve"}]}}
        done = await post({"type": "answer", "run": "send", "answers": answers}, [("tool", "hang")])
        panel.stop()
        assert (await done).state == "stopped"

    asyncio.run(story())
    assert [entry["status"] for entry in panel.chat()] == ["success", "success", "cancelled"]


def test_a_task_that_its_application_cancels_frees_the_thread(server):
    panel = Panel(server)

    async def story():
        async with panel.saver.arun(id_of(panel.thread)):
            asyncio.current_task().cancel()
            await asyncio.sleep(PATIENCE)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(story())
    assert panel.run()["state"] == "failed"


def test_a_failure_keeps_its_text_from_readers_and_logs_and_can_be_retried(server, caplog):
    panel = Panel(server, ["Half", ValueError("secret")], [ValueError("shown")], ["Whole"])
    assert panel.do("send", text="Go") == "failed"
    assert (panel.run()["error"], panel.shows()) == (None, ["Go", "Half (stopped)"])
    eventually(lambda: "ValueError" in caplog.text, True)
    assert "secret" not in caplog.text

    panel.options = {"error_text": str, "on_error": lambda _: None}
    assert panel.do("retry", run=panel.run()["id"]) == "failed"
    assert panel.run()["error"] == "shown"
    assert panel.do("retry", run=panel.run()["id"]) == "finished"
    assert panel.shows() == ["Go", "Half (stopped)", "Whole"]
    assert [message.text for message in panel.messages()] == ["Go", "Whole"]


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_regenerated_answer_that_breaks_off_stays_in_its_own_attempt(server, durability):
    panel = Panel(server, ["One"], ["Tw", call("deploy", service="web"), ValueError()], ["Two"], ["Next"])
    panel.options = {"durability": durability, "on_error": lambda _: None}
    panel.do("send", text="Go")
    first = panel.target(1)
    assert panel.do("retry", **first) == "failed"
    assert panel.shows() == ["Go", "Tw (stopped)"]
    assert panel.do("retry", run=panel.run()["id"]) == panel.do("send", text="On") == "finished"

    assert panel.shows() == ["Go", "Tw (stopped)", "Two", "On", "Next"]
    assert "'Tw'" not in str(
        server.request("GET", f"/{server.workflow(panel.thread)}/messages?thread_ts={first['thread_ts']}")
    )


def test_a_regeneration_that_fails_at_once_is_retried_and_one_that_is_stopped_is_kept(server, gate):
    panel = Panel(server, ["One"], [ValueError()], ["Two"], ["Thr", gate], ["Next"])
    panel.options = {"on_error": lambda _: None}
    panel.do("send", text="Go")
    assert panel.do("retry", **panel.target(1)) == "failed"
    assert panel.do("retry", run=panel.run()["id"]) == "finished"
    assert panel.shows() == ["Go", "Two"]

    accepted = panel.post("retry", **panel.target(1))
    eventually(panel.drafts, [("text", "Thr")])
    panel.stop()
    accepted.done.result(PATIENCE)
    assert panel.shows() == ["Go", "Thr (stopped)"]
    panel.do("send", text="On")
    assert [message.text for message in panel.messages()] == ["Go", "Thr", "On", "Next"]


def test_a_whole_answer_that_its_node_refuses_stays_out_and_one_whose_write_fails_is_shown_once(server):
    def speak(state):
        answer = panel.model.invoke("a")
        if answer.text == "Refused":
            raise ValueError
        return {"messages": [answer]}

    wire = Wire()
    panel = Panel(server, ["Refused"], ["Unsaved"], ["Unsaved"], wire=wire)
    panel.graph, panel.options = line_graph(panel.saver, speak), {"on_error": lambda _: None}
    assert panel.do("send", text="Go") == "failed"
    assert panel.shows() == ["Go"]

    wire.intercept = lambda request, forward: httpx.Response(500) if has_step(request, 1) else forward()
    assert panel.do("retry", run=panel.run()["id"]) == "failed"
    assert panel.shows() == ["Go", "Unsaved"]
    wire.intercept = lambda _, forward: forward()
    panel.do("retry", run=panel.run()["id"])
    assert panel.shows() == ["Go", "Unsaved"]


def test_run_raises_what_its_block_did_allows_no_second_and_closes_open_calls(server):
    def broken() -> str:
        """Fails."""
        raise KeyError("broken")

    panel = Panel(server, [call("broken")], ["Hello"], tools=[broken])
    with pytest.raises(KeyError), panel.saver.run(id_of(panel.thread)) as config:
        panel.graph.invoke(say("a"), config)
    with panel.saver.run(id_of(panel.thread)) as config:
        with pytest.raises(ChatfoldError) as raised, panel.saver.run(id_of(panel.thread)):
            pass
        list(panel.graph.stream({"messages": [("system", "Be brief"), ("user", "b")]}, config))

    assert raised.value.code == "run_active"
    assert [message.type for message in panel.messages()] == ["human", "ai", "tool", "system", "human", "ai"]
    assert panel.chat()[2]["status"] == "failure"


def test_an_approval_goes_on_waiting_when_the_application_reads_the_state_in_its_run(server):
    approval = HumanInTheLoopMiddleware({"deploy": True})
    panel = Panel(server, [call("deploy", service="web")], ["Done"], middleware=[approval])
    with panel.saver.run(id_of(panel.thread)) as config:
        panel.graph.invoke(say("Go"), config)
        assert panel.graph.get_state(config).interrupts

    assert panel.answer({"decisions": [{"type": "approve"}]}) == "finished"
    assert panel.shows() == ["Go", "Calling `deploy`", "web is live", "Done"]


def test_a_write_that_fails_in_mid_turn_fails_the_run_at_once(server, gate):
    wire, errors = Wire(), []
    wire.intercept = lambda request, forward: httpx.Response(500) if has_step(request, 1) else forward()
    panel = Panel(server, [call("deploy", service="web")], [gate, "Done"], wire=wire)
    panel.options = {"on_error": errors.append}
    assert panel.do("send", text="Go") == panel.run()["state"] == "failed"
    eventually(lambda: [error.status for error in errors], [500])


@pytest.mark.parametrize("erase", ["delete", "redact"])
def test_a_run_cannot_undo_a_deletion_or_a_redaction(server, gate, erase):
    secret = "sk-live-0123456789abcdef"
    panel = Panel(server, ["Your key: ", gate, secret])
    accepted = panel.post("send", text=f"Keep {secret}")
    eventually(panel.drafts, [("text", "Your key: ")])
    eventually(lambda: secret in str(server.saver().get_tuple(panel.thread)), True)  # A token may outrun the state.
    if erase == "delete":
        panel.saver.delete_thread(id_of(panel.thread))
    else:
        server.request("POST", f"/{accepted['workflow']}/redactions", {"text": secret})
    gate.set()

    assert accepted.done.result(PATIENCE).state == "failed"
    assert (panel.saver.get_tuple(panel.thread) is None) == (erase == "delete")
    assert secret not in str(list(panel.saver.list(panel.thread)))


@pytest.mark.parametrize("in_a_run", [True, False])
def test_what_a_summary_takes_before_it_is_saved_stays_in_a_run_and_is_marked_otherwise(server, in_a_run):
    def first(state):
        return {"messages": [AIMessage("first")]}

    def shorten(state):
        summary = HumanMessage("So far", additional_kwargs={"lc_source": "summarization"})
        return {"messages": [RemoveMessage("__remove_all__"), summary]}

    def second(state):
        return {"messages": [AIMessage("second")]}

    panel = Panel(server, guardrails={"shorten": False, "second": False})
    panel.graph = line_graph(panel.saver, first, shorten, second, state=MessagesState)
    if in_a_run:
        panel.options = {"durability": "exit"}
        panel.do("send", text="Go")
        assert panel.shows() == ["Go", "first", "second"]
    else:
        assert texts(panel.graph.invoke(say("Go"), panel.thread, durability="exit")) == ["So far", "second"]
        assert [entry["message_type"] for entry in panel.chat()] == ["notice", "agent"]


def test_a_run_shows_in_no_stream_and_a_config_from_one_is_not_the_runs(server):
    panel = Panel(server, ["One"], ["Two"])
    with panel.saver.run(id_of(panel.thread), graph=panel.graph) as config:
        *_, last = panel.graph.stream(say("a"), config, stream_mode="checkpoints")
    assert "chatfold" not in str(last["metadata"])
    assert json.loads(json.dumps(last["config"]["configurable"]))["thread_id"] == id_of(panel.thread)
    panel.graph.invoke(say("b"), {"configurable": last["config"]["configurable"]})
    assert panel.shows() == ["a", "One", "b", "Two"]
