"""Copying threads, moving in from another saver, and saying whose they are."""

import asyncio
import itertools
from datetime import datetime

import httpx
import pytest
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from chatfold import ChatfoldError, ImportProgress
from support import Wire, at, echo, everywhere, history_of, id_of, line_graph, new_thread, say, texts


def agent(checkpointer):
    """Asks for approval in a subgraph when the user says "deploy"."""

    def ask(state):
        return say(interrupt({"question": "Sure?"})) if state["messages"][-1].text == "deploy" else {}

    return line_graph(checkpointer, line_graph(None, ask), echo)


def converse(graph, thread):
    """Three turns, of which the second is a retry, so that the thread has a fork."""
    graph.invoke(say("a"), thread)
    base = graph.get_state(thread).config
    graph.invoke(say("first try"), thread)
    graph.invoke(say("b"), base)
    graph.invoke(say("c"), thread)


def put_tuple(saver, thread, saved):
    place = {"configurable": saved.config["configurable"] | {"thread_id": id_of(thread)}}
    parent = at(place, saved.parent_config and saved.parent_config["configurable"]["checkpoint_id"])
    saver.put(parent, saved.checkpoint, saved.metadata, saved.checkpoint["channel_versions"])
    for task_id, writes in itertools.groupby(saved.pending_writes, lambda write: write[0]):
        saver.put_writes(place, [write[1:] for write in writes], task_id)


@pytest.mark.parametrize("order", [list, reversed, lambda found: found + found])
def test_tuples_put_under_a_new_id_in_any_order_are_a_copy(server, order):
    saver, thread, copy = server.saver(), new_thread(), new_thread()
    converse(line_graph(saver), thread)
    for saved in order(list(saver.list(thread))):
        put_tuple(saver, copy, saved)

    assert history_of(server.saver(), copy) == history_of(saver, thread)
    assert server.chat(copy) == server.chat(thread)
    assert texts(line_graph(saver).invoke(say("d"), copy))[2:] == ["b", "re b", "c", "re c", "d", "re d"]


def test_the_latest_checkpoint_can_be_put_again_with_other_values(server):
    saver, thread = server.saver(), new_thread()
    converse(line_graph(saver), thread)
    saved = saver.get_tuple(thread)
    del saved.checkpoint["channel_values"]["messages"][:4]
    put_tuple(saver, thread, saved)
    assert texts(line_graph(server.saver()).invoke(say("d"), thread)) == ["c", "re c", "d", "re d"]


def test_copy_thread_copies_everything_and_nothing_of_a_thread_that_does_not_exist(server):
    saver, thread, copy = server.saver(), new_thread(), new_thread()
    saver.copy_thread(id_of(thread), id_of(copy))
    assert server.request("GET", f"?key={id_of(copy)}") == []
    converse(agent(saver), thread)
    agent(saver).invoke(say("deploy"), thread)
    saver.copy_thread(id_of(thread), id_of(copy))

    assert history_of(saver, copy) == history_of(saver, thread)
    assert server.chat(copy) == server.chat(thread)
    assert texts(agent(saver).invoke(Command(resume="yes"), copy))[-2:] == ["yes", "re yes"]
    assert server.lines(thread)[-1] == "user: deploy"


def test_import_from_keeps_forks_subgraphs_interrupts_and_times(server):
    source, waiting, other = InMemorySaver(), new_thread(), new_thread()
    converse(agent(source), waiting)
    agent(source).invoke(say("deploy"), waiting)
    agent(source).invoke(say("hello"), other)
    saver, reports = server.saver(), []
    done = saver.import_from(source, on_progress=reports.append)

    assert done == ImportProgress(2, 2, len(history_of(source, None)), id_of(other))
    assert [(report.threads, report.thread_id) for report in reports] == [(1, id_of(waiting)), (2, id_of(other))]
    assert history_of(saver, waiting) == history_of(source, waiting)
    times = [datetime.fromisoformat(saved.checkpoint["ts"]) for saved in source.list(everywhere(waiting))]
    row = server.request("GET", f"/{server.workflow(waiting)}")
    stored_times = [row[name].replace("Z", "") for name in ("created_at", "updated_at")]
    for stored, time in zip(stored_times, (min(times), max(times)), strict=True):
        assert time.strftime("%Y-%m-%dT%H:%M:%S.%f").startswith(stored)
    assert [entry["content"] for entry in server.chat(waiting)] == ["a", "re a", "b", "re b", "c", "re c", "deploy"]
    run = server.run(waiting)["run"]
    assert (run["state"], [one["value"] for one in run["interrupts"]]) == ("waiting", [{"question": "Sure?"}])
    assert server.run(other)["run"] is None
    # The thread has InMemorySaver's versions, which are strings.
    assert texts(agent(saver).invoke(Command(resume="yes"), waiting))[-2:] == ["yes", "re yes"]
    assert texts(agent(saver).invoke(say("d"), waiting))[-1] == "re d"


def test_import_from_goes_on_after_an_interruption_and_takes_newer_turns(server):
    wire, source, thread = Wire(), InMemorySaver(), new_thread()
    saver = server.saver(wire)
    converse(agent(source), thread)
    agent(source).invoke(say("deploy"), thread)
    wire.intercept = lambda _, forward: httpx.Response(500) if len(wire.requests) > 30 else forward()
    with pytest.raises(ChatfoldError, match="500"):
        saver.import_from(source)
    wire.intercept = lambda _, forward: forward()
    saver.import_from(source)
    agent(source).invoke(Command(resume="yes"), thread)
    asyncio.run(saver.aimport_from(source, thread_ids=[id_of(thread)]))

    assert saver.import_from(source).checkpoints == 0
    assert history_of(saver, thread) == history_of(source, thread)
    assert ",".join(entry["content"] for entry in server.chat(thread)) == "a,re a,b,re b,c,re c,deploy,yes,re yes"
    assert server.run(thread)["run"]["state"] == "finished"


def test_aimport_from_reads_a_saver_that_has_only_sync_methods(server):
    class SyncOnly(InMemorySaver):
        alist, aget_tuple = BaseCheckpointSaver.alist, BaseCheckpointSaver.aget_tuple

    source, thread = SyncOnly(), new_thread()
    line_graph(source).invoke(say("a"), thread)
    assert asyncio.run(server.saver().aimport_from(source)).checkpoints == 3


def test_import_from_names_a_thread_that_reads_back_wrong_and_copies_the_others(server):
    wire, source, spoilt, sound = Wire(), InMemorySaver(), new_thread(), new_thread()
    line_graph(source).invoke(say("spoilt"), spoilt)
    line_graph(source).invoke(say("sound"), sound)

    def spoil(_, forward):
        response = forward()
        return httpx.Response(response.status_code, content=response.read().replace(b"re spoilt", b"other"))

    wire.intercept = spoil
    with pytest.raises(ChatfoldError, match=f"1 of 2 threads were not imported: '{id_of(spoilt)}' .*reads back"):
        server.saver(wire).import_from(source)
    assert server.lines(sound) == ["user: sound", "agent: re sound"]


def test_describe_sets_what_it_is_given_and_tokens_open_what_they_name(server):
    saver, owner, thread = server.saver(), id_of(new_thread()), new_thread()
    saver.describe(id_of(thread), owner=owner, title="Trip", metadata={"plan": "pro"})
    asyncio.run(saver.adescribe(id_of(thread), title="Trip to Rome", metadata=None))
    access = asyncio.run(saver.areader_access(id_of(thread), ttl_seconds=60))

    (row,) = server.request("GET", f"?key={id_of(thread)}")
    assert (row["owner"], row["title"], row.get("metadata") or None) == (owner, "Trip to Rome", None)
    listed = server.request("GET", "", token=asyncio.run(saver.aowner_access(owner))["token"])
    assert [one["id"] for one in listed] == [access["workflow"]]
    assert server.request("GET", f"/{row['id']}/messages", token=access["token"])["messages"] == []
    with pytest.raises(httpx.HTTPStatusError, match="404"):
        server.request("GET", f"/{server.workflow(new_thread())}/messages", token=access["token"])


def test_import_from_leaves_a_thread_that_was_deleted_here_deleted(server):
    saver, source, thread = server.saver(), InMemorySaver(), new_thread()
    line_graph(source).invoke(say("a"), thread)
    saver.import_from(source)
    saver.delete_thread(id_of(thread))
    assert saver.import_from(source) == ImportProgress(1, 1, 0, id_of(thread))
    assert server.request("GET", f"?key={id_of(thread)}") == []
