"""Processes that end in mid-turn, and threads that an earlier release wrote."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from agent_process import EMAIL, agent_for
from chatfold import ChatfoldError
from support import REPOSITORY, Server, everywhere, id_of, new_thread, say
from turns import PATIENCE, Panel, eventually, refusal

RELEASE = "2916c23"
APPROVE = {"decisions": [{"type": "approve"}]}


def panel_for(server, kind, *replies):
    panel = Panel(server, *replies)
    panel.thread["configurable"]["thread_id"] = f"{kind}/{id_of(panel.thread)}"
    panel.graph = agent_for(kind, panel.model, panel.saver)
    return panel


def start_process(server, panels, source=REPOSITORY / "python/src"):
    script = Path(__file__).with_name("agent_process.py")
    command = [sys.executable, script, server.url, server.token, *(id_of(panel.thread) for panel in panels)]
    return subprocess.Popen(
        command,
        env=os.environ | {"PYTHONPATH": str(source)},
        stderr=subprocess.DEVNULL,
        # A shell starts a background job with Ctrl+C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_a_drain_refuses_actions_waits_for_runs_and_lets_them_be_stopped(server, gate, way):
    panel = Panel(server, ["Half", gate, " and whole"], ["Other", threading.Event()], way=way)
    first_thread, first = panel.thread, panel.post("send", text="Go")
    eventually(panel.drafts, [("text", "Half")])
    panel.thread = new_thread()
    second = panel.post("send", text="Go")
    eventually(panel.drafts, [("text", "Other")])
    draining = threading.Thread(target=lambda: asyncio.run(panel.saver.adrain(timeout=PATIENCE)))
    draining.start()

    eventually(lambda: refusal(panel.post, "send", text="More"), 503)
    with pytest.raises(ChatfoldError, match="restarting"), panel.saver.run("other"):
        pass
    panel.post("stop")
    assert second.done.result(PATIENCE).state == "stopped"
    assert draining.is_alive()
    gate.set()
    draining.join(PATIENCE)
    assert first.done.result(1).state == "finished"
    assert server.lines(first_thread) == ["user: Go", "agent: Half and whole"]


@pytest.mark.parametrize("then", ["send", "retry", "invoke"])
def test_what_outlasts_a_drain_is_lost_at_once_and_keeps_its_text(server, gate, way, then):
    panel = Panel(server, ["Half", gate], ["Next"], way=way)
    panel.post("send", text="Go")
    eventually(panel.drafts, [("text", "Half")])
    panel.saver.drain(timeout=0.05)
    assert (panel.run()["state"], panel.shows()) == ("lost", ["Go", "Half (stopped)"])

    panel.saver = server.saver()
    panel.graph = panel.graph.copy({"checkpointer": panel.saver})
    if then == "invoke":
        panel.graph.invoke(say("On"), panel.thread)
    else:
        panel.do(then, **({"text": "On"} if then == "send" else {"run": panel.run()["id"]}))
    assert panel.shows() == ["Go", "Half (stopped)", *["On"] * (then != "retry"), "Next"]


def test_ctrl_c_without_a_drain_ends_the_process_and_keeps_the_text(server):
    panel = panel_for(server, "speaks")
    with start_process(server, [panel]) as process:
        eventually(panel.drafts, [("text", "Half")])
        process.send_signal(signal.SIGINT)
        process.wait(PATIENCE / 2)
    assert (panel.run()["state"], panel.shows()) == ("lost", ["Go", "Half (stopped)"])


@pytest.fixture(scope="module")
def impatient():
    with Server("--run-lease", "2s") as running:
        yield running


def results_stored(panel):
    writes = (write for saved in panel.saver.list(everywhere(panel.thread)) for write in saved.pending_writes)
    return sum(channel == "messages" and "content='quick'" in str(value) for _, channel, value in writes)


def test_after_sigkill_the_text_stays_and_a_tools_outcome_is_unknown(impatient):
    kinds = ["speaks"] * 3 + ["speaks-exit", "works", "works", "works-inside"]
    panels = [panel_for(impatient, kind, ["Next"]) for kind in kinds]
    with start_process(impatient, panels) as process:
        running = [[("text", "Half")]] * 4 + [[("tool", "slow")]] * 3
        eventually(lambda: [[one for one in panel.drafts() if one[0] in ("text", "tool")] for panel in panels], running)
        eventually(lambda: min(results_stored(panel) for panel in panels[4:]), 1)
        process.kill()
    eventually(lambda: {panel.run()["state"] for panel in panels}, {"lost"})
    sent, retried, invoked, unsaved, working, repeated, nested = panels

    assert sent.do("send", text="On") == "finished"
    invoked.graph.invoke(say("On"), invoked.thread)
    assert sent.shows() == invoked.shows() == ["Go", "Half (stopped)", "On", "Next"]
    for panel in (retried, unsaved):
        assert panel.do("retry", run=panel.run()["id"]) == "finished"
        assert panel.shows() == ["Go", "Half (stopped)", "Next"]
        assert [message.text for message in panel.messages()] == ["Go", "Next"]

    for panel in (working, nested):
        assert "The outcome of `slow` is unknown" in panel.run()["error"]
        assert panel.do("send", text="On") == "finished"
        assert panel.outcomes() == [("quick", "success"), ("slow", "unknown")]
        assert [message.text[:21] for message in panel.messages()[2:4]] == ["quick", "The call was cut off."]
    assert repeated.do("retry", run=repeated.run()["id"]) == "finished"
    assert repeated.shows()[2] == "quick"
    assert "The outcome of `slow` is unknown" in repeated.shows()[3]
    assert repeated.shows()[4:] == ["late", "Next"]


def test_threads_that_the_released_saver_wrote_go_on(server, tmp_path):
    archive = subprocess.run(["git", "archive", f"{RELEASE}:python/src"], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks the commit {RELEASE}")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=tmp_path, check=True)
    panels = [panel_for(server, kind, ["Two"], ["Three"], ["Four"]) for kind in ("answers", "asks", "guarded", "fails")]
    assert start_process(server, panels, tmp_path).wait(PATIENCE) == 0
    answered, asking, guarded, failed = panels
    assert (
        "turn"
        not in server.request("GET", f"/{server.workflow(asking.thread)}/checkpoints")[0]["checkpoint"]["chatfold_py"]
    )

    answered.do("retry", **answered.target(1))
    assert answered.shows() == ["Go\n[image]", "Two"]
    answered.do("edit", text="See", **answered.target(0))
    answered.do("send", text="On")
    assert answered.shows() == ["See\n[image]", "Three", "On", "Four"]
    assert [block["type"] for block in answered.messages()[0].content] == ["text", "image"]

    assert asking.answer(APPROVE) == guarded.answer(APPROVE) == "finished"
    assert asking.shows() == ["Go", "May I?", "web is live", "Two"]
    assert guarded.shows() == ["Go", "Ask [REDACTED_EMAIL]", "web is live", "Two"]
    assert EMAIL not in str(guarded.chat())

    assert failed.do("send", text="On") == "finished"
    assert [entry["message_type"] for entry in failed.chat()] == ["user", "agent", "tool", "user", "agent"]
    assert [message.type for message in failed.messages()] == ["human", "ai", "tool", "human", "ai"]
