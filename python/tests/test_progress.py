"""What readers see of a tool while it works."""

import threading
import time

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, wrap_tool_call
from langgraph.config import get_stream_writer

from support import Wire
from turns import PATIENCE, Panel, Script, call, eventually, sent_by


def running(panel, field):
    drafts = panel.server.run(panel.thread)["drafts"]
    return [change["running"].get(field) for change in drafts if "running" in change]


def reporting():
    told, held = threading.Event(), threading.Event()

    def read() -> str:
        """Reads."""
        get_stream_writer()({"page": 1})
        get_stream_writer()({"page": 2, "of": "secret"})
        told.set()
        held.wait(PATIENCE)
        return "Read"

    return read, told, held


@pytest.mark.parametrize("way", ["sync", "async"])
def test_a_subagents_calls_show_beside_its_tools_progress(server, way):
    read, _, held = reporting()

    def find(q: str) -> str:
        """Finds."""
        return "secret"

    inner = create_agent(Script(replies=[["A secret", call("find", q="a")], [call("read")], ["Found"]]), [find, read])

    def task() -> str:
        """Asks another agent."""
        get_stream_writer()("Asking")
        return inner.invoke({"messages": ["Look"]})["messages"][-1].text

    panel = Panel(server, [call("task")], ["Done"], tools=[task], way=way, progress=True)
    accepted = panel.post("send", text="Hi")
    steps = [
        {"name": "find", "args": '{"q":"a"}', "status": "success"},
        {"name": "read", "args": "{}", "status": "running"},
    ]
    eventually(lambda: running(panel, "steps"), [steps])
    assert running(panel, "progress") == ["Asking"]
    assert "secret" not in str(server.run(panel.thread))
    held.set()
    assert accepted.done.result(PATIENCE).state == "finished"
    assert panel.shows() == ["Hi", "Calling `task`", "Found", "Done"]


@wrap_tool_call
def logging(request, handler):
    return handler(request)


@pytest.mark.parametrize(
    ("middleware", "options", "shows"),
    [
        ([logging], {"progress": True, "guardrails": {"logging.wrap_tool_call": False}}, True),
        ([], {}, False),
        ([logging], {"progress": True}, False),
        ([PIIMiddleware("email", apply_to_tool_results=True)], {"progress": True}, False),
    ],
)
def test_progress_shows_only_where_nothing_may_rewrite_the_result(server, middleware, options, shows):
    (read, told, held), wire = reporting(), Wire()
    panel = Panel(server, [call("read")], ["Done"], tools=[read], middleware=middleware, wire=wire, **options)
    accepted = panel.post("send", text="Hi")
    assert told.wait(PATIENCE)
    eventually(lambda: running(panel, "progress"), [{"page": 2, "of": "secret"} if shows else None])
    time.sleep(0.15)
    held.set()
    assert accepted.done.result(PATIENCE).state == "finished"
    assert ("secret" in sent_by(wire)) == shows
