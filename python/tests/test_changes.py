"""What the saver sends for a value, and that the server folds it back into that value."""

import copy
import random

import httpx
import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage

from chatfold import ChatfoldError
from support import Server, Twin, Wire, at, body_of, line_graph, new_thread, noise, put, say, texts
from turns import Panel, call


def read(server, config):
    return server.saver().get(config)["channel_values"]["value"]


@pytest.mark.parametrize(
    ("before", "after", "sent"),
    [
        ([1, [2]], [1, [2], [3], 4], ("delta", [[3], 4])),
        ([], [1], ("delta", [1])),
        ([1], [1], None),
        ([1], [True, 2], ("snapshot", [True, 2])),
        ([1], [1.0], ("snapshot", [1.0])),
        ([1, 2], [1], ("snapshot", [1])),
        ({"a": [1]}, {"a": [1], "b": None}, ("delta", {"b": None})),
        ({"a": [1], "n": 1, "s": "s"}, {"a": [1, 2], "n": 2, "s": "s"}, ("delta", {"a": [2], "n": 2})),
        ({"a": [1]}, {"a": [], "b": 1}, ("snapshot", {"a": [], "b": 1})),
        ({"a": 1, "b": 1}, {"b": 1, "a": 1}, ("snapshot", {"b": 1, "a": 1})),
        ({}, [], ("snapshot", [])),
    ],
)
def test_what_is_sent(server, before, after, sent):
    wire = Wire()
    saver = server.saver(wire)
    child = put(saver, put(saver, new_thread(), value=before), value=after)

    assert wire.blobs("value")[1:] == ([sent] if sent else [])
    assert repr(read(server, child)) == repr(after)


ITEMS = [{"id": number, "text": noise(600, number)} for number in range(100)]
NUMBERS = [number * 7919 % 100_003 for number in range(5000)]
TABLE = {f"k{number}": number for number in NUMBERS}
CHANGES = {
    "a list that slides": (ITEMS, [*ITEMS[2:], {"id": "new"}]),
    "an edit beside a long text": (ITEMS, [*ITEMS[:50], ITEMS[50] | {"id": "edited"}, *ITEMS[51:]]),
    "two halves that change places": (ITEMS, ITEMS[50:] + ITEMS[:50]),
    "a list of numbers that slides": (NUMBERS, [*NUMBERS[10:], 1]),
    "a deep list that grows": ({"a": {"b": [ITEMS]}}, {"a": {"b": [[*ITEMS, 1]]}}),
    "a value that moves to another key": ({"draft": ITEMS}, {"final": {"items": ITEMS}}),
    "one of many small members": ({"table": TABLE}, {"table": TABLE | {"k7919": "changed"}}),
    "a message with a new field": (HumanMessage(noise(9000, 1)), HumanMessage(noise(9000, 1), name="me")),
}


@pytest.mark.parametrize("baseline_bytes", [2**26, 1])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_at_any_depth_uploads_under_2_kb(server, change, baseline_bytes):
    wire, (before, after) = Wire(), CHANGES[change]
    saver = server.saver(wire, baseline_bytes=baseline_bytes)
    parent = put(saver, new_thread(), value=before)
    wire.requests.clear()
    child = put(saver, parent, value=after)

    assert wire.uploaded() < 2000
    assert repr(read(server, child)) == repr(after)


def test_a_thread_with_three_3_mb_photos_goes_on_when_its_window_slides(server):
    wire, thread = Wire(), new_thread()

    def slide(state):
        return {"messages": [*(RemoveMessage(old.id) for old in state["messages"][:-7]), AIMessage("seen")]}

    graph = line_graph(server.saver(wire), slide)
    graph.invoke(say("hello"), thread)
    for seed in range(3):
        photo = {"type": "image", "mime_type": "image/png", "base64": noise(3_000_000, seed)}
        graph.invoke({"messages": [HumanMessage([photo])]}, thread)
    wire.requests.clear()
    state = graph.invoke(say("and now?"), thread)

    assert wire.uploaded() < 6000
    assert len(state["messages"]) == 8
    assert server.saver().get(thread)["channel_values"]["messages"] == state["messages"]


def test_a_thread_past_the_limit_of_a_blob_goes_on_through_a_subgraph_and_a_tool_that_get_all_of_it():
    photos = [noise(180_000, seed) for seed in range(2)]
    with Server("--max-blob", "300KiB") as server:
        panel = Panel(server, ["seen"], [call("deploy", service="web")], ["seen"], ["too large"])
        graph = panel.graph
        for photo in photos:
            graph.invoke(say(photo), panel.thread)
        nested = line_graph(panel.saver, line_graph(None, lambda _: {"messages": [AIMessage("inside")]}))
        nested.invoke(say("a"), panel.thread)

        said = [photos[0], "seen", photos[1], "", "web is live", "seen", "a", "inside"]
        assert texts(nested.get_state(panel.thread).values) == said
        with pytest.raises(ChatfoldError, match="413"):
            graph.invoke(say(noise(400_000, 3)), panel.thread)


def test_a_value_is_sent_whole_if_the_server_cannot_find_what_a_splice_refers_to(server):
    wire = Wire()
    saver = server.saver(wire)
    parent = put(saver, new_thread(), value=ITEMS)
    refusal = httpx.Response(409, json={"message": "no base", "code": "no_base"})
    wire.intercept = lambda request, forward: refusal if b'"splice"' in request.content else forward()

    assert read(server, put(saver, parent, value=ITEMS[1:])) == ITEMS[1:]
    assert [kind for kind, _ in wire.blobs("value")] == ["snapshot", "splice", "snapshot"]


def test_each_message_is_sent_once_by_a_new_saver_too_and_while_someone_polls(server):
    wire, thread = Wire(), new_thread()
    for text in "abc":
        saver = server.saver(wire)

        def poll(state, saver=saver):
            saver.get_tuple(thread)
            return {"messages": [AIMessage("done")]}

        line_graph(saver, poll).invoke(say(text), thread)

    assert [(kind, len(items)) for kind, items in wire.blobs("messages")] == [("snapshot", 1)] + [("delta", 1)] * 5
    told = [(body.get("turn") or {}).get("messages", []) for body in wire.bodies()]
    assert [len(messages) for messages in told if messages] == [1] * 6


def test_a_turn_reads_values_back_only_if_another_saver_has_changed_them(server):
    wire, thread = Wire(), new_thread()
    saver, other = server.saver(wire), server.saver()

    def turn(text):
        """The messages, and how often their values were downloaded."""
        wire.requests.clear()
        said = texts(line_graph(saver).invoke(say(text), thread))
        reads = [one for one in wire.requests if one.method == "GET" and "channels" not in one.url.params]
        return said, len(reads)

    line_graph(saver).invoke(say("a"), thread)["messages"][0].additional_kwargs["changed"] = "in the caller's hands"
    assert turn("b") == (["a", "re a", "b", "re b"], 0)
    assert saver.get(thread) == other.get(thread)
    saved = other.get_tuple(thread)
    del saved.checkpoint["channel_values"]["messages"][:2]
    other.put(saved.parent_config, saved.checkpoint, saved.metadata, {})
    assert turn("c") == (["b", "re b", "c", "re c"], 1)
    line_graph(other).invoke(say("d"), thread)
    assert turn("e")[0][4:] == ["d", "re d", "e", "re e"]


def test_a_message_that_a_node_changes_in_place_is_stored_changed(server):
    def censor(state):
        state["messages"][0].content = "censored"
        return {"messages": [AIMessage("done")]}

    graph, thread = line_graph(Twin(server), censor), new_thread()
    graph.invoke(say("a"), thread, durability="sync")
    assert texts(graph.get_state(thread).values) == ["censored", "done"]


def test_a_baseline_moves_only_after_a_201(server):
    wire = Wire()
    saver = server.saver(wire)
    parent = put(saver, new_thread(), value=[1])
    wire.intercept = lambda *_: httpx.Response(500)
    with pytest.raises(ChatfoldError, match="500"):
        put(saver, parent, value=[1, 2])
    lost = at(parent, body_of(wire.requests[-1])["thread_ts"])
    wire.intercept = lambda _, forward: forward()

    assert read(server, put(saver, lost, value=[1, 2, 3])) == [1, 2, 3]
    assert read(server, put(saver, parent, value=[1, 4])) == [1, 4]
    assert wire.blobs("value")[2:] == [("snapshot", [1, 2, 3]), ("delta", [4])]


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_on_random_branches_read_back_as_from_memory(server, seed):
    rng = random.Random(seed)

    def fresh():
        long_text = noise(400, rng.randrange(20))
        return rng.choice([[], {}, [1], {"a": []}, 1, 1.0, True, None, "],", b"b", long_text, [long_text] * 3])

    def changed(value, depth=0):
        if not isinstance(value, (list, dict)) or (depth and rng.random() < 0.1):
            return fresh()
        if isinstance(value, dict):
            key = rng.choice(["a", "b", "7", 'é"', "$", 7] if depth else ["a", "b", "7"])
            kept = {name: member for name, member in value.items() if rng.random() > 0.03}
            return kept | {key: changed(value.get(key), depth + 1)}
        position = rng.randrange(len(value) + 1)
        if rng.random() < 0.4 and position < len(value):
            return [*value[:position], changed(value[position], depth + 1), *value[position + 1 :]]
        return rng.choice([[*value, fresh()]] * 3 + [value[1:], value[position:] + value[:position]])

    wire, thread = Wire(), new_thread()
    saver = Twin(server, wire=wire)
    saved = [(thread, {"items": [], "members": {}})]
    while len(saved) < 80:
        parent, values = saved[-1] if rng.random() < 0.9 else rng.choice(saved)
        if rng.random() < 0.1:
            saver.restart()
        if rng.random() < 0.3 and parent is not thread:
            saver.get_tuple(parent)
        values = {name: changed(value) if rng.random() < 0.8 else value for name, value in values.items()}
        child = put(saver, parent, {"step": len(saved)}, **copy.deepcopy(values))
        for _ in range(rng.randrange(3)):
            saver.put_writes(child, [(rng.choice(["items", "__error__", "__resume__"]), fresh())], rng.choice("ab"))
        saved.append((child, values))

    stored = [checkpoint["channel_values"] for _, checkpoint, *_ in saver.check_history(thread)]
    assert repr(stored) == repr([values for _, values in saved[1:]])
    assert {kind for kind, _ in wire.blobs("items") + wire.blobs("members")} == {"delta", "snapshot", "splice"}
