"""What readers see of a run before it is saved."""

import threading

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, wrap_tool_call
from langchain_core.callbacks.manager import handle_event
from langchain_core.messages import AIMessageChunk

from support import Wire, id_of, line_graph, say
from turns import PATIENCE, Panel, Pause, Script, call, eventually, sent_by


def test_reasoning_text_and_arguments_are_drafts_until_their_message_is_saved(server, gate):
    thought = AIMessageChunk("", additional_kwargs={"reasoning_content": "Hm"})
    half = AIMessageChunk("", tool_call_chunks=[{"id": "c", "name": "deploy", "args": '{"service": ', "index": 0}])
    rest = AIMessageChunk("", tool_call_chunks=[{"args": '"web"}', "index": 0}])
    panel = Panel(server, [thought, "On ", "it", half, gate, rest], ["Done"], reasoning=True)
    accepted = panel.post("send", text="Go")

    assert accepted == {"workflow": server.workflow(panel.thread), "run": panel.run()["id"]}
    assert panel.shows() == ["Go"]
    eventually(panel.drafts, [("reasoning", "Hm"), ("text", "On it"), ("tool_call", '{"service": ')])
    key = server.run(panel.thread)["drafts"][0]["draft"]
    gate.set()
    assert accepted.done.result(PATIENCE).state == panel.run()["state"] == "finished"
    assert panel.shows() == ["Go", "On it", "web is live", "Done"]
    assert panel.chat()[1]["chatfold"]["draft"] == key
    assert panel.drafts() == []


def test_drafts_lose_no_character_to_a_server_that_was_away(server, gate):
    wire, later = Wire(), threading.Event()
    panel = Panel(server, ["a\ud83d", later, "\ude00b", gate, ValueError()], wire=wire)
    panel.options = {"on_error": lambda _: None}
    accepted = panel.post("send", text="Go")
    eventually(panel.drafts, [("text", "a")])
    answers = [httpx.Response(503), httpx.Response(200, json={"runs": [{"version": 0}]})]
    wire.intercept = lambda request, forward: (
        answers.pop(0) if answers and b'updates":[' in request.content else forward()
    )
    later.set()

    eventually(panel.drafts, [("text", "a😀b")])
    assert answers == []
    gate.set()
    accepted.done.result(PATIENCE)


def test_only_the_last_of_a_models_tries_stays(server):
    retry = ModelRetryMiddleware(max_retries=1, initial_delay=0, on_failure="error")
    panel = Panel(server, ["1", ValueError()], ["2", ValueError()], ["3", ValueError()], ["4"], middleware=[retry])
    panel.options = {"on_error": lambda _: None}
    assert [panel.do("send", text=text) for text in "ab"] == ["failed", "finished"]
    assert panel.shows() == ["a", "2 (stopped)", "b", "4"]


def test_with_drafts_off_a_stop_keeps_an_agents_answer(server, gate):
    spoken = threading.Event()

    def reply():
        yield "Half"
        spoken.set()
        yield gate

    panel = Panel(server, reply())
    panel.options = {"drafts": False}
    accepted = panel.post("send", text="Go")
    spoken.wait(PATIENCE)
    panel.stop()
    assert accepted.done.result(PATIENCE).state == "stopped"
    assert panel.shows() == ["Go", "Half (stopped)"]


def test_only_the_agents_voice_streams_and_a_subgraph_shows_as_running(server, gate):
    aside = Script(replies=[["around a tool", Pause()], ["in a tool"], ["tagged"], ["a summary"]])

    def look() -> str:
        """Asks another model."""
        return aside.invoke("?").text

    @wrap_tool_call
    def check(request, handler):
        return aside.invoke("?") and handler(request)

    def prepare(state):
        aside.with_config(tags=["nostream"]).invoke("?")

    def summarize(state):
        aside.invoke("?")

    wire, harmless = Wire(), {"prepare": False, "summarize": False}
    panel = Panel(
        server, [call("look")], ["Seen", gate], tools=[look], middleware=[check], wire=wire, guardrails=harmless
    )
    agent = panel.graph.copy({"checkpointer": None})
    panel.graph = line_graph(panel.saver, agent, prepare, summarize)
    accepted = panel.post("send", text="Go")
    eventually(lambda: {("subgraph", "subgraph"), ("text", "Seen")} <= set(panel.drafts()), True)
    gate.set()

    assert accepted.done.result(PATIENCE).state == "finished"
    assert panel.shows() == ["Go", "Calling `look`", "in a tool", "Seen"]
    assert not any(words in sent_by(wire) for words in ("a tool", "tagged", "a summary"))


def test_a_models_events_are_drafts_and_count_once_beside_its_chunks(server):
    """As under `stream_events(version="v3")`, where a tool call's arguments come whole each time."""
    chunk = {"type": "tool_call_chunk", "id": "c", "name": "deploy"}
    events = [
        {"event": "message-start", "role": "ai", "id": "m"},
        {"event": "content-block-start", "index": 0, "content": {"type": "text", "text": ""}},
        {"event": "content-block-delta", "index": 0, "delta": {"type": "text-delta", "text": "On it"}},
        {"event": "content-block-start", "index": 1, "content": chunk | {"args": ""}},
        *(
            {"event": "content-block-delta", "index": 1, "delta": {"type": "block-delta", "fields": chunk | args}}
            for args in ({"args": '{"a"'}, {"args": '{"a": 1'})
        ),
    ]

    class Reporting(Script):
        def _generate(self, messages, stop=None, run_manager=None, **options):
            for event in events:
                handle_event(run_manager.handlers, "on_stream_event", "ignore_llm", event, run_id=run_manager.run_id)
            run_manager.on_llm_new_token("On it")
            eventually(panel.drafts, [("text", "On it"), ("tool_call", '{"a": 1')])
            return super()._generate(messages)

    panel = Panel(server)
    agent = create_agent(Reporting(replies=[["On it"]], disable_streaming=True), checkpointer=panel.saver)
    with panel.saver.run(id_of(panel.thread), graph=agent) as config:
        agent.invoke(say("Go"), config)
    assert panel.shows() == ["Go", "On it"]


@pytest.mark.parametrize("refuses", ["size", "words"])
def test_a_run_whose_drafts_are_refused_costs_the_others_nothing(server, gate, caplog, refuses):
    def proxy(request, forward):
        is_refused = len(request.content) > 20_000 if refuses == "size" else b"xxx" in request.content
        return httpx.Response(413) if is_refused and request.url.path.endswith("/drafts") else forward()

    wire, later = Wire(), threading.Event()
    wire.intercept = proxy
    large, small = Panel(server, ["x" * 50_000, gate], wire=wire), Panel(server, ["Hello", later, " there", gate])
    small.saver = large.saver
    small.graph = create_agent(small.model, checkpointer=large.saver)
    runs = [panel.post("send", text="Go") for panel in (large, small)]
    eventually(lambda: ("smaller requests" if refuses == "size" else "no more drafts") in caplog.text, True)
    later.set()
    eventually(small.drafts, [("text", "Hello there")])
    eventually(large.drafts, [("text", "x" * 50_000)] if refuses == "size" else [])
    for panel, accepted in zip((large, small), runs, strict=True):
        panel.stopped(accepted)
    assert large.shows()[1] == "x" * 50_000 + " (stopped)"
