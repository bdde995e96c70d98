"""Every value comes back equal and of its type, through the serializer's checks."""

import dataclasses
import datetime
import decimal
import enum
import ipaddress
import json
import math
import pathlib
import re
import uuid
from collections import Counter, OrderedDict, deque
from typing import NamedTuple

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import MessagesState
from langgraph.types import Command, Interrupt, Send
from pydantic import BaseModel

from support import Masking, Twin, Wire, echo, line_graph, new_thread, put, say, texts


class Colour(enum.Enum):
    RED = "red"


class Stop(BaseModel):
    city: str
    day: datetime.date


class Trip(BaseModel):
    stops: list[Stop]


@dataclasses.dataclass
class Note:
    text: str
    tags: set


class Point(NamedTuple):
    x: int
    y: float


class Briefing(HumanMessage):
    urgent: bool = False


TRIP = Trip(stops=[Stop(city="Rome", day=datetime.date(2026, 5, 1))])
VALUES = [
    *(None, True, 0, 1.0, -0.0, 1e300, math.inf, -math.inf, 2**64 - 1, -(2**63), 10**40),
    *("", "é\0\u2028😀", "\ud83d alone", b"\x00\xff", bytearray(b"a")),
    *([], {}, (), (1, (2, [3])), {1, "a"}, {(1, 2)}, frozenset({b"x"}), deque([1], 3)),
    *({1: "a", "1": "b", None: 2, (1, 2): 3, 1.5: 4, b"k": 5}, OrderedDict(b=1, a=2), Counter("aab")),
    *({"$": "bytes", "value": "AA=="}, {"$": "HumanMessage", "content": "x"}, {"$": {"$": 1}}),
    {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", "HumanMessage"], "kwargs": {}},
    *(datetime.datetime(2026, 1, 2, 3, 4, 5, 6, datetime.timezone.utc), datetime.date(2026, 1, 2)),
    *(datetime.time(1, 2), datetime.timedelta(days=1), decimal.Decimal("1.10"), uuid.UUID(int=7)),
    *(pathlib.PosixPath("a/b"), re.compile("a+", re.I), ipaddress.ip_address("192.0.2.1"), Colour.RED),
    *({Colour.RED: 1, uuid.UUID(int=1): 2}, TRIP, Note("n", {1}), Point(1, math.inf), Document("d", metadata={"a": 1})),
    *(
        Send("node", {"messages": [HumanMessage("hi")]}),
        Interrupt({"q": b"?"}, "id"),
        Command(update={"a": 1}, goto="b"),
    ),
    *(
        HumanMessage("hi", id="1", mood="glad"),
        Briefing("now", urgent=True),
        RemoveMessage("1"),
        ChatMessage("c", role="r"),
    ),
    AIMessage([{"type": "text", "text": "a"}], tool_calls=[{"name": "t", "args": {"$": 1}, "id": "c"}]),
    AIMessageChunk("a", tool_call_chunks=[{"name": "t", "args": "{", "id": "c", "index": 0}]),
    ToolMessage("", tool_call_id="c", status="error", artifact=[TRIP, b"raw"]),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: ascii(value)[:40])
def test_a_value_comes_back_equal_and_of_its_type(server, value):
    saver = server.saver()
    config = put(saver, new_thread(), {"note": [value]}, alone=value, inside={"list": [value]})
    saver.put_writes(config, [("channel", value)], "task")

    saved = server.saver().get_tuple(config)
    values = saved.checkpoint["channel_values"]
    for copy in (values["alone"], values["inside"]["list"][0], saved.pending_writes[0][2], saved.metadata["note"][0]):
        assert (copy, type(copy)) == (value, type(value))
        assert isinstance(value, (set, frozenset)) or repr(copy) == repr(value)


def test_nan_and_an_integer_too_long_to_print(server):
    config = put(server.saver(), new_thread(), value=[math.nan, -(10**5000)])
    nan, integer = server.saver().get(config)["channel_values"]["value"]
    assert math.isnan(nan)
    assert integer == -(10**5000)


def test_messages_that_are_read_back_share_nothing(server):
    config = put(server.saver(), new_thread(), value=[AIMessage("a"), AIMessage("b")])
    first, second = server.saver().get(config)["channel_values"]["value"]
    first.additional_kwargs["mine"] = first.tool_calls.append({})
    assert second == AIMessage("b")


def test_what_the_serializer_refuses_is_refused_unless_it_may_pickle(server):
    with pytest.raises(TypeError, match="not msgpack serializable"):
        put(server.saver(), new_thread(), value=[range(3)])
    pickling = server.saver(serde=JsonPlusSerializer(pickle_fallback=True))
    config = put(pickling, new_thread(), value=[range(3)])
    assert pickling.get(config)["channel_values"] == {"value": [range(3)]}
    with pytest.raises(NotImplementedError, match="pickle"):
        server.saver().get(config)


def test_the_allowlist_decides_what_is_built(server):
    config = put(server.saver(), new_thread(), value=[Note("n", {1}), ToolMessage("", tool_call_id="c", artifact=TRIP)])
    strict = server.saver(serde=JsonPlusSerializer(allowed_msgpack_modules=None))
    allowing = strict.with_allowlist({(__name__, "Note")})

    assert allowing.get(config)["channel_values"]["value"][0] == Note("n", {1})
    note, message = strict.get(config)["channel_values"]["value"]
    assert (note, message.artifact) == ({"text": "n", "tags": {1}}, TRIP.model_dump())


def test_a_redaction_reaches_text_inside_objects(server):
    secret, thread = "sk-live-0123456789abcdef", new_thread()

    def holding(text):
        return [Note(text, {text}), Stop(city=text, day=datetime.date.min), Send("n", [HumanMessage(text)]), {1: text}]

    config = put(server.saver(), thread, value=holding(secret))
    server.saver().put_writes(config, [("value", holding(secret))], "task")
    server.request("POST", f"/{server.workflow(thread)}/redactions", {"text": secret})

    saved = server.saver().get_tuple(config)
    assert saved.checkpoint["channel_values"]["value"] == saved.pending_writes[0][2] == holding("[redacted]")


def test_an_encrypting_serializer_hides_the_state_and_still_sends_deltas(server):
    wire, thread = Wire(), new_thread()
    saver = Twin(server, wire=wire, serde=EncryptedSerializer(Masking()), chat=True)
    for text in ("my first secret", "b", "c"):
        state = line_graph(saver).invoke(say(text), thread | {"metadata": {"user": "a private name"}})

    assert texts(state) == ["my first secret", "re my first secret", "b", "re b", "c", "re c"]
    saver.check_history(thread)
    assert len(list(saver.list(thread, filter={"step": 1}))) == 1
    assert [(kind, len(items)) for kind, items in wire.blobs("messages")] == [("snapshot", 1)] + [("delta", 1)] * 5
    rows = json.dumps(server.request("GET", f"/{server.workflow(thread)}/checkpoints"))
    assert "secret" not in rows
    assert "private" not in rows
    assert server.lines(thread)[0] == "user: my first secret"


def test_a_serializer_of_the_users_needs_a_word_on_the_chat(server):
    with pytest.raises(ValueError, match=r"chat must be given.*in clear"):
        server.saver(serde=EncryptedSerializer(Masking()))


class KeyRing(Masking):
    """Writes with its first key, and reads with any."""

    def __init__(self, *keys, names_key=False):
        self.keys, self.names_key = keys, names_key

    def encrypt(self, plaintext):
        name, masked = super().encrypt(plaintext)
        return name + self.keys[0].decode() * self.names_key, self.keys[0] + masked

    def decrypt(self, name, ciphertext):
        assert ciphertext[:1] in self.keys, "its key was retired"
        return super().decrypt(name, ciphertext[1:])


@pytest.mark.parametrize("restarts", [True, False])
def test_after_one_turn_under_a_new_key_the_old_one_can_be_retired(server, restarts):
    class State(MessagesState):
        profile: dict

    def graph_with(ring):
        return line_graph(server.saver(serde=EncryptedSerializer(ring), chat=False), echo, state=State)

    ring, thread = KeyRing(b"1", names_key=not restarts), new_thread()
    graph = graph_with(ring)
    graph.invoke(say("a") | {"profile": {"name": "Ann"}}, thread)
    ring.keys = (b"2", b"1")
    (graph_with(ring) if restarts else graph).invoke(say("b"), thread)

    state = graph_with(KeyRing(b"2")).invoke(say("c"), thread)
    assert (texts(state), state["profile"]) == (["a", "re a", "b", "re b", "c", "re c"], {"name": "Ann"})
