"""What a turn uploads when its graph repeats the thread: in a node's result, a task's input or a subgraph's."""

import uuid

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Send

from support import Twin, Wire, line_graph, new_thread, noise, put


class State(MessagesState):
    files: dict


def line(*nodes):
    return lambda saver=None: line_graph(saver, *nodes, state=State)


def said(kind, content):
    return kind(content, id=str(uuid.uuid4()))


def see(_):
    return {"messages": [said(AIMessage, "seen")]}


def trim(state):
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *state["messages"][1:]]}


def rename(state):
    photo = next(message for message in state["messages"] if isinstance(message.content, list))
    return {"messages": [photo.model_copy(update={"name": f"edit{len(state['messages'])}"})]}


def note(state):
    return {"files": state["files"] | {"note": len(state["messages"])}}


def fan_out(saver):
    graph = StateGraph(State).add_node(see)
    graph.add_conditional_edges(START, lambda state: [Send("see", state | {"n": n}) for n in (1, 2)])
    return graph.compile(checkpointer=saver)


# With the most KB that a turn may upload. Each checkpoint's header is about 1 KB.
SHAPES = {
    "a trim that returns the messages that stay": (line(trim, see), 9),
    "an edit of one field of a photo's message": (line(rename), 7),
    "a large channel with one value changed": (line(note), 7),
    "a subgraph": (line(line(see)()), 13),
    "a trim in a subgraph's subgraph": (line(line(line(trim, see)())()), 23),
    "tasks that are sent the whole state": (fan_out, 9),
}


def album(size=60_000):
    photos = [[{"type": "image", "mime_type": "image/png", "base64": noise(size, seed)}] for seed in range(3)]
    words = [noise(150, seed) for seed in range(10, 110)]
    return {"messages": [said(HumanMessage, one) for one in words + photos], "files": {"a": noise(size, 3), "note": 0}}


def ask(text):
    return {"messages": [said(HumanMessage, text)]}


def pending_writes(wire):
    return [write for body in wire.bodies() for write in body.get("checkpoint_writes", [])]


@pytest.mark.parametrize(("shape", "baseline_bytes"), [*((shape, 2**26) for shape in SHAPES), ("a subgraph", 1)])
def test_a_turn_that_repeats_the_thread_uploads_a_few_kb(server, shape, baseline_bytes):
    wire, thread, (build, most_kb) = Wire(), new_thread(), SHAPES[shape]
    saver = Twin(server, wire=wire, baseline_bytes=baseline_bytes)
    line(see)(saver).invoke(album(), thread)
    for durability in ("async", "sync"):
        wire.requests.clear()
        build(saver).invoke(ask("and now?"), thread, durability=durability)
        assert wire.uploaded() < most_kb * 1000
        saver.restart()
    saver.check_history(thread)


def test_a_turn_that_repeats_nothing_sends_its_writes_as_they_are_and_reads_nothing_back(server):
    wire, thread = Wire(), new_thread()
    graph = line(lambda _: {"messages": [AIMessage(noise(6000, uuid.uuid4().int))]})(server.saver(wire))
    graph.invoke(album(), thread)
    wire.requests.clear()
    graph.invoke(ask("and now?"), thread)

    assert not [write for write in pending_writes(wire) if "splice" in write]
    assert [request.method for request in wire.requests].count("GET") == 1


def test_a_write_is_sent_whole_if_its_base_is_not_what_the_saver_remembers(server):
    wire, files = Wire(), {"a": noise(9000, 1)}
    saver, other = server.saver(wire), server.saver()
    thread = new_thread()
    config = put(saver, thread, files=files)
    saved = other.get_tuple(config)
    saved.checkpoint["channel_values"]["files"] = {"a": "saved again"}
    other.put(thread, saved.checkpoint, saved.metadata, {})
    saver.put_writes(config, [("files", files)], "task")

    assert ["splice" in write for write in pending_writes(wire)] == [True, False]
    assert other.get_tuple(config).pending_writes == [("task", "files", files)]


def test_a_splice_keeps_lone_surrogates_and_numbers(server):
    wire, odd = Wire(), ["\ud800 é\n", 1.0, 1e22, 2**64, -0.0]
    before = [[noise(9000, 1), *odd], 1]
    after = [before[0], *odd]
    saver = server.saver(wire)
    child = put(saver, put(saver, new_thread(), value=before), value=after)
    saver.put_writes(child, [("value", after + odd)], "task")

    saved = server.saver().get_tuple(child)
    assert repr(saved.checkpoint["channel_values"]["value"]) == repr(after)
    assert repr(saved.pending_writes) == repr([("task", "value", after + odd)])
    assert [kind for kind, _ in wire.blobs("value")] == ["snapshot", "splice"]
    assert ["splice" in write for write in pending_writes(wire)] == [True]
