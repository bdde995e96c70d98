"""Real graphs on chatfold, with every answer compared with InMemorySaver's."""

import asyncio
import operator
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, NamedTuple, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Overwrite, Send, interrupt

from support import Twin, Wire, at, echo, everywhere, history_of, id_of, line_graph, new_thread, put, say, texts


class Log(TypedDict):
    log: Annotated[list, operator.add]


@pytest.mark.parametrize("durability", ["async", "sync", "exit"])
def test_a_chat_round_trips(server, durability):
    saver, thread = Twin(server), new_thread()
    for text in "abc":
        state = line_graph(saver).invoke(say(text), thread | {"metadata": {"user": "u"}}, durability=durability)
        if text == "b":
            saver.restart()

    assert texts(state) == ["a", "re a", "b", "re b", "c", "re c"]
    assert server.lines(thread) == [
        f"{who}: {text}" for who, text in zip(["user", "agent"] * 3, texts(state), strict=True)
    ]
    assert saver.check_history(thread)[-1][2]["user"] == "u"


def test_pending_writes_may_arrive_before_their_checkpoint(server):
    wire, thread, has_written = Wire(), new_thread(), threading.Event()

    def note_writes(request, forward):
        response = forward()
        if b"checkpoint_writes" in request.content:
            has_written.set()
        return response

    def put_later(*arguments):
        assert has_written.wait(30)
        return put_now(*arguments)

    wire.intercept = note_writes
    saver = Twin(server, wire=wire)
    put_now, saver.put = saver.put, put_later
    line_graph(saver).invoke(say("a"), thread)
    assert len(saver.check_history(thread)) == 3


@pytest.mark.parametrize("restarts", [False, True])
def test_forks_keep_their_own_values(server, restarts):
    saver, thread = Twin(server), new_thread()
    graph = line_graph(saver)
    graph.invoke(say("a"), thread)
    base = graph.get_state(thread).config
    graph.invoke(say("left"), base)
    left = graph.get_state(thread).config
    if restarts:
        saver.restart()
    graph.invoke(say("right"), base)
    copied = graph.update_state(left, None, as_node="__copy__")

    assert texts(graph.invoke(say("on"), copied)) == ["a", "re a", "left", "re left", "on", "re on"]
    assert [entry["content"] for entry in server.chat(thread)] == ["a", "re a", "left", "re left", "on", "re on"]
    saver.check_history(thread)


def test_a_subgraph_that_interrupts_twice_is_resumed_by_new_savers(server):
    def ask(_):
        return {"messages": [AIMessage(f"{interrupt('first?')} {interrupt('second?')}")]}

    saver, thread = Twin(server), new_thread()
    graph = line_graph(saver, line_graph(None, echo, ask))
    graph.invoke(say("a"), thread)
    for answer in ("one", "two"):
        saver.restart()
        assert graph.get_state(thread, subgraphs=True).tasks[0].state.next in (("ask",), ())
        graph.invoke(Command(resume=answer), thread)

    assert server.lines(thread) == ["user: a", "agent: re a", "agent: one two"]
    assert len({namespace for namespace, *_ in saver.check_history(thread)}) == 2


def test_a_parallel_task_that_succeeded_is_not_run_again_after_a_failure(server):
    calls, others_done = [], threading.Barrier(3)

    def work(name):
        calls.append(name)
        if len(calls) <= 3:
            others_done.wait(30)
        if name == "b" and calls.count("b") == 1:
            raise RuntimeError("once")
        return {"log": [name]}

    saver, thread = Twin(server), new_thread()
    builder = StateGraph(Log).add_node(work).add_conditional_edges(START, lambda _: [Send("work", n) for n in "abc"])
    graph = builder.compile(checkpointer=saver)
    with pytest.raises(RuntimeError, match="once"):
        graph.invoke({"log": []}, thread)
    saver.restart()

    assert graph.invoke(None, thread) == {"log": ["a", "b", "c"]}
    assert sorted(calls) == ["a", "b", "b", "c"]
    saver.check_history(thread)


def test_the_functional_api_remembers_its_tasks_and_its_previous_state(server):
    calls, saver, thread = [], Twin(server), new_thread()

    @task
    def double(number):
        calls.append(number)
        return 2 * number

    @entrypoint(checkpointer=saver)
    def total(number, *, previous=None):
        return (previous or 0) + double(number).result() + interrupt("and?")

    for number, expected in ((1, 12), (2, 26)):
        total.invoke(number, thread)
        assert total.invoke(Command(resume=10), thread) == expected
    assert calls == [1, 2]


@pytest.mark.parametrize("names", [[f"c{n}" for n in range(130)], ["x" * 300, "ui_chat_log", "a,b", " ", "nul\0"]])
def test_channels_that_the_server_would_not_take_as_blobs(server, names):
    saver, thread = Twin(server), new_thread()
    config = put(saver, put(saver, thread, **{name: [1] for name in names}), **{name: [1, 2] for name in names})
    saver.put_writes(config, [(name, 3) for name in names], "task")
    saver.check_history(thread)
    assert server.chat(thread) == []


def test_list_filters_limits_and_pages_like_memory_in_one_request_each(server):
    wire, thread = Wire(), new_thread()
    saver, configs = Twin(server, wire=wire), [thread]
    for step in range(25):
        configs.append(put(saver, configs[-1], {"step": step, "odd": step % 2 == 1, "tags": {"a": [step]}}))

    def steps(config=thread, **options):
        return [saved.metadata["step"] for saved in saver.list(config, **options)]

    wire.requests.clear()
    assert steps(before=configs[6], limit=2) == [4, 3]
    assert steps(filter={"tags": {"a": [3]}, "absent": None}) == [3]
    assert steps(filter={"odd": True}, before=configs[9], limit=3) == [7, 5, 3]
    assert steps(configs[2]) == [1]
    assert sum("/checkpoints" in request.url.path for request in wire.requests) == 4
    assert steps(limit=0) == steps(new_thread()) == []
    assert len(steps()) == 25


def test_list_without_a_config_gives_all_threads_of_its_prefix(server):
    saver, threads = server.saver(prefix=f"{id_of(new_thread())}/"), [new_thread(), new_thread()]
    for thread in threads:
        put(saver, thread)
    assert {id_of(saved.config) for saved in saver.list(None)} == set(map(id_of, threads))
    assert len(list(saver.list(None, limit=1))) == 1


def test_a_value_that_is_left_out_stays_if_its_version_does(server):
    saver, thread = Twin(server), new_thread()
    first = empty_checkpoint() | {
        "channel_values": {"a": 1, "b": 1, "c": 1},
        "channel_versions": dict.fromkeys("abc", 1),
    }
    second = empty_checkpoint() | {"channel_values": {"a": 2}, "channel_versions": {"a": 2, "b": 1, "c": 2}}
    parent = saver.put(thread, first, {}, first["channel_versions"])
    assert saver.get(saver.put(parent, second, {}, {"a": 2, "c": 2}))["channel_values"] == {"a": 2, "b": 1}


class _DeltaSnapshot(NamedTuple):
    """As newer releases of LangGraph store a DeltaChannel's value."""

    value: object


def test_a_delta_channel_has_its_seed_and_its_ancestors_writes(server):
    wire, config = Wire(), new_thread()
    saver = server.saver(wire)
    # The ids are out of order, as when writers' clocks disagree.
    for checkpoint_id in "bfeadc":
        values = {"log": _DeltaSnapshot([checkpoint_id])} if checkpoint_id in "bfc" else {}
        config = saver.put(config, empty_checkpoint() | {"id": checkpoint_id, "channel_values": values}, {}, {})
        saver.put_writes(config, [("log", f"{checkpoint_id}2")], "first", "~2")
        saver.put_writes(config, [("log", f"{checkpoint_id}1"), ("other", checkpoint_id)], "second", "~1")
    put(saver, at(config, "e"), log=_DeltaSnapshot(["a fork"]))

    history = asyncio.run(saver.aget_delta_channel_history(config=config, channels=["log", "other", "none"]))
    assert history["log"]["seed"] == _DeltaSnapshot(["f"])
    assert [value for *_, value in history["log"]["writes"]] == ["f1", "f2", "e1", "e2", "a1", "a2", "d1", "d2"]
    assert history["other"] == {"writes": [("second", "other", name) for name in "bfead"]}
    assert history["none"] == {"writes": []}
    assert saver.get_delta_channel_history(config=new_thread(), channels=["log"]) == {"log": {"writes": []}}


def test_the_chat_of_a_delta_channel_comes_from_its_writes(server):
    saver, thread = server.saver(), new_thread()
    config = saver.put(thread, empty_checkpoint(), {"step": -1}, {})
    messages = [AIMessage(text, id=text) for text in "abcd"]
    for step, message in enumerate(messages):
        write = Overwrite(messages[:2]) if step == 1 else [message]
        saver.put_writes(config, [("messages", write)], "task")
        values = {"messages": _DeltaSnapshot(messages[:3])} if step == 2 else {}
        checkpoint = empty_checkpoint() | {"channel_values": values, "channel_versions": {"messages": step + 1}}
        saver = server.saver() if step % 2 else saver
        config = saver.put(config, checkpoint, {"step": step}, {"messages": step + 1})
        assert server.lines(thread) == ["agent: a", "agent: b", "agent: c", "agent: d"][: step + 1]


def test_threads_and_event_loops_share_a_saver(server):
    graph = line_graph(server.saver())

    def converse(_):
        thread = new_thread()
        asyncio.run(graph.ainvoke(say("a"), thread))
        graph.invoke(say("b"), thread)
        return texts(asyncio.run(graph.ainvoke(say("c"), thread)))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(converse, range(4))) == [["a", "re a", "b", "re b", "c", "re c"]] * 4


def test_the_async_methods_give_what_the_sync_ones_do(server):
    thread, copy = new_thread(), new_thread()

    async def story():
        async with server.saver() as saver:
            await line_graph(saver, line_graph(None)).ainvoke(say("a"), thread)
            assert [saved async for saved in saver.alist(everywhere(thread))] == list(saver.list(everywhere(thread)))
            await saver.acopy_thread(id_of(thread), id_of(copy))
            assert history_of(saver, copy) == history_of(saver, thread)
            await saver.adelete_thread(id_of(thread))
            assert await saver.aget_tuple(thread) is None
            assert texts((await saver.aget(copy))["channel_values"]) == ["a", "re a"]

    asyncio.run(story())
