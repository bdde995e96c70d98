"""The mapping from messages to entries, on the cases that the JavaScript saver shares."""

import json
import random

import pytest
from langchain_core import messages as lc

from chatfold._transcript.message import Placed, answered_call_id, entry_of, message_type_of, tool_calls_of
from chatfold._transcript.think_tags import ThinkSplitter
from support import REPOSITORY

CASES = [
    case for file in sorted(REPOSITORY.glob("testdata/transcript/*.json")) for case in json.loads(file.read_bytes())
]
CLASSES = {
    "human": lc.HumanMessage,
    "ai": lc.AIMessage,
    "tool": lc.ToolMessage,
    "system": lc.SystemMessage,
    "function": lc.FunctionMessage,
    "generic": lc.ChatMessage,
}


def build(case_message):
    fields = dict(case_message)
    message_class = CLASSES[fields.pop("type")]
    # Without validation, since Python's classes refuse some of what JavaScript's take, such as a status.
    return (lc.AIMessageChunk if fields.pop("chunk", False) else message_class).model_construct(**fields)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["about"])
def test_a_shared_case(case):
    messages = [build(one) for one in case["messages"]]
    calls = {call.get("id", ""): call for message in messages for call in tool_calls_of(message)}
    entries, attachments = [], {}
    for message in filter(message_type_of, messages):
        placed = Placed(message.id, message, calls.get(answered_call_id(message)))
        entry, attached = entry_of(placed, timestamp="now", reasoning=case.get("reasoning", False))
        assert entry.pop("timestamp") == "now"
        entries.append(entry)
        attachments |= attached
    assert (entries, attachments) == (case["entries"], case.get("attachments", {}))


def test_fuzz_a_block_with_fields_of_any_type_still_gives_an_entry_with_text():
    rng = random.Random(1)

    def spoil(value):
        if rng.randrange(6) == 0:
            return rng.choice([None, 7, "", "data:", True, [], [None], {}, {"type": "text"}, b"\xff"])
        if isinstance(value, list):
            return [spoil(item) for item in value]
        return {key: spoil(member) for key, member in value.items()} if isinstance(value, dict) else value

    given = [message for case in CASES for message in case["messages"]]
    for _ in range(3000):
        source, message = rng.choice(given), lc.AIMessage("")
        vars(message).update(
            {name: spoil(source.get(name)) for name in ("content", "additional_kwargs", "response_metadata")}
        )
        if message_type_of(message):
            entry, _ = entry_of(Placed("m", message), timestamp="now", reasoning=True)
            assert isinstance(json.loads(json.dumps(entry))["content"], str)


def test_fuzz_think_tags_split_the_same_however_the_text_is_cut():
    rng = random.Random(2)

    def split(chunks):
        splitter = ThinkSplitter()
        pieces = [piece for chunk in chunks for piece in splitter.push(chunk)] + splitter.end()
        return [(piece["type"], letter) for piece in pieces for letter in piece["text"]]

    for _ in range(2000):
        text = "".join(rng.choices(["<think>", "</think>", "<thinking>", "`", "```", "<", "<th", "a", " ", "\n"], k=12))
        size = rng.randint(1, 5)
        assert split([text[start : start + size] for start in range(0, len(text), size)]) == split([text])
