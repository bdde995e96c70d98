"""agent.mjs in Python. Usage: agent.py URL THREAD play|go-on, with CHATFOLD_TOKEN set. It prints JSON."""

import json
import os
import sys

from chatfold import ChatfoldSaver
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt


class State(MessagesState):
    turns: int


def model(state):
    last = state["messages"][-1].content
    call = {"id": f"call-{len(state['messages'])}", "name": "clean", "args": {"folder": "build"}}
    reply = AIMessage("", tool_calls=[call]) if last == "clean up" else AIMessage(f"re {last}")
    return {"messages": [reply], "turns": state.get("turns", 0) + 1}


def tool(state):
    [call] = state["messages"][-1].tool_calls
    result = f"cleaned: {interrupt('May I?')}"
    return {"messages": [ToolMessage(result, tool_call_id=call["id"], name=call["name"])]}


url, thread, command = sys.argv[1:]
config = {"configurable": {"thread_id": thread}}
saver = ChatfoldSaver(url=url, token=os.environ["CHATFOLD_TOKEN"])
builder = StateGraph(State).add_node(model).add_node(tool).add_edge(START, "model").add_edge("tool", "model")
builder.add_conditional_edges("model", lambda state: "tool" if state["messages"][-1].tool_calls else END)
agent = builder.compile(checkpointer=saver)


def say(text, config=config):
    return agent.invoke({"messages": [("user", text)]}, config)


def plain(value):
    """Of a message, only the fields that every release of LangChain has."""
    if hasattr(value, "content"):
        return [value.type, value.id, value.content, getattr(value, "tool_calls", None)]
    return [value.id, value.value]  # an interrupt


def tuples():
    return json.loads(json.dumps([each._asdict() for each in saver.list(config)], default=plain))


if command == "play":
    say("A long first message. " * 500)
    say("hello ✓")
    before_retry = agent.get_state(config).config
    say("first try")
    say("second try", before_retry)
    say("clean up")
    agent.invoke(Command(resume="yes"), config)
    say("clean up")
    print(json.dumps({"tuples": tuples()}))
else:
    before = tuples()
    agent.invoke(Command(resume="again"), config)
    state = say("bye")
    print(json.dumps({"tuples": before, "messages": len(state["messages"]), "turns": state["turns"]}))
